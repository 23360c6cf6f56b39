"""The monsters' tick: its steps, in their order."""

from collections.abc import Mapping

import numpy as np

from ecs_server import Identity, Pace, World

from .chasing import fight
from .columns import Monsters
from .definition import Array, Mode, Monster, MonsterState, game
from .life import settle_in, tend_the_dead
from .roaming import go_home, roam
from .senses import Senses

TURN_SECONDS = 0.2  # between a monster's looks around; each tick is the turn of a share of them
TURNS_A_RETRY = 5


@game.system("before_movement")
def run_monsters(world: World) -> None:
    """A game's own systems come after this one, and what they write counts from the next tick."""
    rows = world.query(Monster, MonsterState, Pace).rows
    if not len(rows := rows[~world[Identity].is_player[rows]]):
        return
    monsters = Monsters(world)
    state, senses = monsters.state, Senses(monsters)
    settle_in(monsters, rows)
    rows = tend_the_dead(monsters, rows)
    _obey_the_game(monsters, rows[state.mode[rows] != state.known_mode[rows]])

    ticks = max(round(TURN_SECONDS * world.settings.simulation.tick_rate), 1)
    is_turn, is_retry = (
        _every(each, world.tick, len(monsters.id)) for each in (ticks, ticks * TURNS_A_RETRY)
    )
    alert = rows[state.mode[rows] < Mode.RETURNING]
    senses.turn_on_attackers(alert)
    senses.look(alert[is_turn[alert] & (state.target[alert] == 0)])

    rows = rows[state.mode[rows] <= Mode.RETURNING]
    modes = state.mode[rows]
    is_fighting = (state.target[rows] != 0) | (modes == Mode.CHASING) | (modes == Mode.ATTACKING)
    roam(monsters, rows[is_turn[rows] & ~is_fighting])
    if is_fighting.any():
        fight(monsters, senses, rows[is_fighting], is_turn, is_retry)


class Census:
    """How many of this node's monsters are in each mode. The game's own modes count as scripted."""

    by_mode: Mapping[str, int] = {"idle": 0}


@game.provides("metrics.monsters")
def census(world: World) -> Mapping[str, int]:
    """For the metrics' thread, which must not make queries."""
    return world.state(Census).by_mode


@game.system("after_movement", every=1)
def count_monsters(world: World) -> None:
    """Take the census."""
    modes = world[MonsterState].mode[world.query(MonsterState, Pace).rows]
    counts = np.bincount(np.minimum(modes, Mode.SCRIPTED), minlength=len(Mode))
    world.state(Census).by_mode = {mode.name.lower(): int(counts[mode]) for mode in Mode}


def _every(ticks: int, tick: int, rows: int) -> Array:
    """A mask that marks each row once in so many ticks."""
    mask = np.zeros(rows, np.bool_)
    mask[tick % ticks :: ticks] = True
    return mask


def _obey_the_game(monsters: Monsters, rows: Array) -> None:
    """The game has written another mode to these."""
    if not len(rows):
        return
    state = monsters.state
    modes = state.known_mode[rows] = state.mode[rows]
    state.known_target[rows], state.strikes_at[rows] = 0, np.inf
    go_home(monsters, rows[(modes == Mode.RETURNING) | (modes == Mode.DEAD)])
    monsters.enter(freed := rows[modes < Mode.RETURNING], Mode.IDLE)
    monsters.world.stop(freed)
