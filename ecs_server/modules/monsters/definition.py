"""The module's components: what a designer writes, and what each monster is doing."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_server import Column, Component, Game, Prefab, column, reference, table_name
from ecs_server.modules import effects

game = Game()
game.needs(effects.game)  # for stuns, and so that a death leaves a prefab's `Pace` as it is

Array = NDArray[Any]

FAR = 0, 100_000  # UU
LONG = 0, 1e7  # s
HIDDEN = np.uint32(1 << 31)  # the bit of `Visibility.concealed` that hides a body


class Mode(IntEnum):
    """What a monster is doing. From SCRIPTED up to 255, the numbers are the game's own."""

    IDLE = 0
    WANDERING = 1
    PATROLLING = 2
    CHASING = 3
    ATTACKING = 4
    RETURNING = 5
    DEAD = 6
    SCRIPTED = 7


def _number(default: float, meaning: str, within: tuple[float, float]) -> Column[np.float32]:
    return column(np.float32, default=default, meaning=meaning, within=within)


@game.component(optional=True)
class Monster(Component):
    """Makes a character a monster, and says how it behaves."""

    wander_radius = _number(400, "UU from home that it strolls; with 0 it stands guard", FAR)
    rest_seconds = _number(3, "Average pause between strolls", LONG)
    walk_speed = _number(0.4, "Share of its top speed, when it strolls or patrols", (0.01, 1))
    patrol = reference()  # the first PatrolPoint

    sight_range = _number(1000, "UU; with 0 it fights only those who hit it", FAR)
    sight_degrees = _number(140, "Whole width of its field of view", (0, 360))
    near_range = _number(250, "UU within which it notices in every direction", FAR)
    memory_seconds = _number(5, "How long it chases one that it cannot see or reach", LONG)
    leash_range = _number(3000, "UU from home at which it gives up; 0 is never", FAR)
    heals_at_home = column(np.bool_, default=True, meaning="It regains all health on returning")

    attack_range = _number(150, "UU, from centre to centre", FAR)
    attack_seconds = _number(1.5, "Time from the start of one attack to the next", (0.05, 1e7))
    windup_seconds = _number(0.3, "Time from the start of an attack until it strikes", LONG)
    damage = _number(10, "Health that a strike takes", (0, 4e9))
    effect = table_name("effects", meaning="An effect that a strike applies")
    projectile = table_name("projectiles", meaning="A projectile to shoot, in place of a strike")
    ability = table_name("abilities", meaning="An ability that it also uses, whenever it can")
    ability_range = _number(0, "UU within which it uses that; 0 is its attack_range", FAR)

    loot = table_name("loot_tables", meaning="The loot table that it drops from")
    corpse_seconds = _number(5, "How long its body shows", LONG)
    respawn_seconds = _number(30, "Time from its death to its return; 0 is never", LONG)

    @classmethod
    def problems(cls, settings: Any, prefab: Prefab, values: Mapping[str, Any]) -> Iterator[str]:
        """What would keep a monster from working."""
        if not prefab.character:
            yield "only a character can be a monster; write character = true"
        if not settings.combat.enabled:
            yield "monsters need [combat], and combat.enabled is false"
        if values["projectile"] and values["effect"]:
            yield "effect: it shoots and does not strike, so list this in the projectile's effects"
        if 0 < values["leash_range"] < values["wander_radius"]:
            yield f"wander_radius: is beyond its leash_range, which is {values['leash_range']:g}"


@game.component(optional=True)
class PatrolPoint(Component):
    """A stop on a patrol. After one with no `next`, the patrol begins again."""

    next = reference()
    wait_seconds = _number(0, "How long a monster stands here", LONG)


@game.component(optional=True)
class MonsterState(Component):
    """What a monster is doing. The module adds it, and a game may read and write it."""

    mode = column(np.uint8, replicate="viewers")  # a Mode
    attacks = column(np.uint8, replicate="viewers")  # goes up by one as each attack starts
    target = reference()
    home = column(np.float32, 3, persist=True)  # what it strolls around, and returns to
    spawn_position = column(np.float32, 3, persist=True)
    spawn_yaw = column(np.float32, persist=True)
    patrol_point = reference()  # where it goes next, or is going
    # By `world.now`:
    rests_until = column(np.float64)
    forgets_at = column(np.float64)
    ready_at = column(np.float64)  # for its next attack
    strikes_at = column(np.float64, default=np.inf)  # during a wind-up
    hides_at = column(np.float64)
    respawns_at = column(np.float64)
    # The module's own. The last two show it what a game has written to `mode` and `target`.
    has_home = column(np.bool_, persist=True)
    home_space = column(np.int32, persist=True)
    known_mode = column(np.uint8)
    known_target = reference()
