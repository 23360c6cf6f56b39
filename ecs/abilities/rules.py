"""Abilities in the form that the server and its clients step by.

An ability has a slot, which is its place in `Rules.abilities` and its bit in every mask. Timers are
whole microseconds of simulated time, so that they round the same everywhere.
"""

from typing import NamedTuple

import numpy as np

from ecs.abilities.settings import AbilitySettings
from ecs.arrays import Array

MAX_ABILITIES = 32
MIN_COOLDOWN_US = 50_000  # so that a script presses no faster than a hand
NO_ABILITY = -1

EVERYONE, ON_GROUND, IN_AIR, ONCE_IN_AIR, GOES_FACING = 1, 2, 4, 8, 16  # a rule's flags
IDLE, CASTING, MOVING = range(3)  # a user's phase

RULE = np.dtype(
    [
        ("button", "i8"),  # 0 for none
        ("flags", "i8"),
        ("charges", "i8"),  # 0 in a slot with no ability
        ("cooldown_us", "i8"),
        ("cast_us", "i8"),
        ("move_us", "i8"),
        ("cast_speed_scale", "f8"),
        ("speed", "f8"),
        ("up_speed", "f8"),
        ("distance", "f8"),
        ("cost", "f8"),
    ]
)

# One character's abilities. All zeros is one that is rested. Each value fits 32 bits on the wire.
USER = np.dtype(
    [
        ("ability", "i8"),  # the slot of its latest use
        ("phase", "i8"),
        ("use", "i8"),  # the sequence of the input that began that use; 0 if the server did
        ("left_us", "i8"),  # of the phase
        ("velocity_x", "f8"),  # UU/s, held while MOVING
        ("velocity_y", "f8"),
        ("spent", "f8"),  # stamina
        ("given", "i8"),  # masks of slots, from here on
        ("revoked", "i8"),
        ("used_in_air", "i8"),  # since it last stood
        ("recharging", "i8"),  # those whose `recharge_us` is not 0
        ("recharge_us", "i8", MAX_ABILITIES),  # until all charges are back
    ]
)


class Rules(NamedTuple):
    """One revision of the abilities' settings."""

    abilities: Array  # (MAX_ABILITIES,) RULE
    max_stamina: float
    stamina_per_second: float


def rule_of(ability: AbilitySettings) -> tuple[float, ...]:
    """The fields of its RULE."""
    once_in_air = ability.up_speed > 0 if ability.once_in_air is None else ability.once_in_air
    flags = EVERYONE * ability.everyone | ONCE_IN_AIR * once_in_air
    flags |= ON_GROUND * (ability.where != "air") | IN_AIR * (ability.where != "ground")
    flags |= GOES_FACING * (ability.direction == "facing")
    return (
        ability.button or 0,
        flags,
        ability.charges,
        max(round(ability.cooldown_seconds * 1e6), MIN_COOLDOWN_US),
        round(ability.cast_seconds * 1e6),
        round(ability.seconds * 1e6),
        ability.cast_speed_scale,
        ability.speed,
        ability.up_speed,
        ability.distance,
        ability.cost,
    )
