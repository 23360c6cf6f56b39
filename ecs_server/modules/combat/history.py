"""Where everyone was in the last few ticks, so that an attack is judged by what its sender saw."""

from collections import deque
from typing import NamedTuple

import numpy as np

from ecs_server import Identity, Motion, Pace, Visibility, World

from .definition import game

MAX_REWIND_SECONDS = 0.25
WIRE_TICKS = 2**32


class Moment(NamedTuple):
    """Everyone at the end of one tick, by row."""

    tick: int
    time: float
    id: np.ndarray
    teleports: np.ndarray
    position: np.ndarray
    concealed: np.ndarray


class History(deque[Moment]):
    """The ticks that an attack can be rewound to, oldest first."""


@game.system("after_movement")
def keep_history(world: World) -> None:
    """Copy whole columns, since a query would leave out the targets that other nodes own."""
    history = world.state(History)
    columns = (
        world[Identity].id,
        world[Pace].teleports,
        world[Motion].position,
        world[Visibility].concealed,
    )
    history.append(Moment(world.tick, world.now, *(each.copy() for each in columns)))
    while world.now - history[0].time > MAX_REWIND_SECONDS:
        history.popleft()


def where_seen(
    world: World, viewers: np.ndarray, targets: np.ndarray, seen_ticks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For pairs of rows: where each viewer's client was showing its target, and whether it was."""
    places, was_concealed = _rewind(world, targets, seen_ticks)
    space, sight = world[Identity].space, world[Visibility]
    blind_to, party = ~sight.detects[viewers], sight.party[viewers]
    is_hidden = (sight.concealed[targets] & blind_to != 0) & (was_concealed & blind_to != 0)
    is_ally = (party != 0) & (party == sight.party[targets])
    return places, (space[viewers] == space[targets]) & (is_ally | ~is_hidden)


def _rewind(
    world: World, rows: np.ndarray, seen_ticks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each one's position and `concealed`, at the first moment from that tick on since which it has
    only walked. Without such a moment, as they are now."""
    ids, teleports = world[Identity].id[rows], world[Pace].teleports[rows]
    places = world[Motion].position[rows].astype(np.float64)
    concealed = world[Visibility].concealed[rows]
    ticks_ago = (world.tick - seen_ticks) % WIRE_TICKS
    first_ticks = world.tick - ticks_ago
    sought, earliest = ticks_ago < WIRE_TICKS // 2, first_ticks.min()  # others are in the future
    for moment in world.state(History):
        if moment.tick >= earliest and len(moment.id) and sought.any():
            then = np.minimum(rows, len(moment.id) - 1)  # a newer row finds another id there
            found = sought & (moment.tick >= first_ticks)
            found &= (moment.id[then] == ids) & (moment.teleports[then] == teleports)
            places[found] = moment.position[rows[found]]
            concealed[found] = moment.concealed[rows[found]]
            sought &= ~found
    return places, concealed
