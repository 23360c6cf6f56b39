"""One step of a character that has abilities, which the server and the Python client share.

docs/reference/movement.md gives the rules, and clients in other languages repeat them to the bit.
`user` is a USER record, which the step changes in place.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ecs.abilities.rules import (
    CASTING,
    EVERYONE,
    GOES_FACING,
    IDLE,
    IN_AIR,
    MAX_ABILITIES,
    MOVING,
    NO_ABILITY,
    ON_GROUND,
    ONCE_IN_AIR,
    Rules,
)
from ecs.kernels import helper
from systems.physics.body import BARELY_FALLING, State, rounded
from systems.physics.stepping import accelerate
from systems.physics.walking import Gait, Vector

BLINK_SECONDS = 2.0**-20  # a blink is a walk in so little time that it crosses a gap unfallen
RADIANS_A_DEGREE = 0.017453292519943295

# Carries a character through its level for some seconds. Its first argument is the caller's own.
Travel = Callable[[Any, State, float], State]


class Controls(NamedTuple):
    """What a character does in one step."""

    move: Vector
    yaw: float
    buttons: int
    speed_scale: float
    wanted: int  # a mask of the slots to try
    use: int  # the identity for a use that starts
    is_npc: bool = False  # it needs no grants
    is_aimed: bool = False  # the ability goes the way it faces, whatever the stick says


@helper
def step_with_abilities(
    travel: Travel,
    place: Any,
    gait: Gait,
    rules: Rules,
    user: np.void,
    state: State,
    controls: Controls,
    dt: float,
) -> tuple[State, bool, bool]:
    """The state after `dt` seconds, and whether a use started and whether one took effect.

    The step is cut where a phase ends, so that an ability does the same at any frame rate.
    """
    if state[5] == 0:
        user["used_in_air"] = 0
    is_stopped = not controls.speed_scale > 0
    if user["phase"] == CASTING and (is_stopped or not rules.abilities[user["ability"]]["charges"]):
        user["phase"], user["left_us"] = IDLE, 0
    elif is_stopped:
        user["left_us"] = 0
    started = controls.wanted != 0 and _start(rules, user, controls, state[5] != 0)
    whole_us = left_us = math.floor(dt * 1e6 + 0.5)
    _recover(rules, user, whole_us)

    rule, took_effect = rules.abilities[user["ability"]], False
    while True:
        if user["phase"] == CASTING and user["left_us"] == 0:
            state, took_effect = (
                _take_effect(travel, place, gait, rule, user, state, controls),
                True,
            )
        if user["phase"] == MOVING and user["left_us"] == 0:
            state, user["phase"] = _slowed_to_a_walk(gait, state, controls), IDLE
        if left_us == 0:
            return state, started, took_effect

        part_us, scale = left_us, controls.speed_scale
        if user["phase"] != IDLE:
            part_us = min(left_us, user["left_us"])
            user["left_us"] -= part_us
        if user["phase"] == CASTING:
            scale *= rule["cast_speed_scale"]
        seconds = dt if part_us == whole_us else part_us / 1e6
        x, y, z, vx, vy, vz = accelerate(
            gait, state, controls.move, controls.buttons, scale, seconds
        )
        if user["phase"] == MOVING:
            vx, vy = user["velocity_x"], user["velocity_y"]
        state, left_us = travel(place, (x, y, z, vx, vy, vz), seconds), left_us - part_us


@helper
def wanted_by(rules: Rules, pressed: int) -> int:
    """The mask of the abilities on these buttons."""
    wanted = 0
    for slot in range(MAX_ABILITIES if pressed >> 2 else 0):
        button = rules.abilities[slot]["button"]
        if button and pressed >> button & 1:
            wanted |= 1 << slot
    return wanted


@helper
def is_rested(rules: Rules, user: np.void) -> bool:
    """Whether time would change nothing, so that a character that stands still needs no step."""
    is_tired = user["spent"] > 0 and rules.stamina_per_second > 0
    return bool(user["phase"] == IDLE and not user["recharging"] and not is_tired)


@helper
def has_ability(rules: Rules, user: np.void, slot: int, is_npc: bool) -> bool:
    """Whether the character has been given it, by its table or by the game."""
    rule = rules.abilities[slot]
    is_given = is_npc or rule["flags"] & EVERYONE != 0 or user["given"] >> slot & 1 != 0
    return bool(rule["charges"] > 0 and is_given and not user["revoked"] >> slot & 1)


@helper
def can_start(rules: Rules, user: np.void, slot: int, is_npc: bool, airborne: bool) -> bool:
    """Whether a press would start it, unless the character's speed_scale is 0."""
    rule = rules.abilities[slot]
    return bool(
        user["phase"] == IDLE
        and has_ability(rules, user, slot, is_npc)
        and rule["flags"] & (IN_AIR if airborne else ON_GROUND) != 0
        and not (airborne and user["used_in_air"] >> slot & 1 != 0)
        and user["recharge_us"][slot] <= (rule["charges"] - 1) * rule["cooldown_us"]
        and (rule["cost"] == 0 or user["spent"] + rule["cost"] <= rules.max_stamina)
    )


@helper
def _start(rules: Rules, user: np.void, controls: Controls, airborne: bool) -> bool:
    slot = NO_ABILITY
    for each in range(MAX_ABILITIES if controls.speed_scale > 0 else 0):
        if controls.wanted >> each & 1 and can_start(rules, user, each, controls.is_npc, airborne):
            slot = each
            break
    if slot == NO_ABILITY:
        return False
    rule = rules.abilities[slot]
    user["ability"], user["use"] = slot, controls.use
    user["phase"], user["left_us"] = CASTING, rule["cast_us"]
    user["spent"] += rule["cost"]
    user["recharge_us"][slot] += rule["cooldown_us"]
    user["recharging"] |= 1 << slot
    if airborne and rule["flags"] & ONCE_IN_AIR:
        user["used_in_air"] |= 1 << slot
    return True


@helper
def _recover(rules: Rules, user: np.void, elapsed_us: int) -> None:
    """What is owed is first cut to what the rules allow, since a reload may have lowered that."""
    if user["spent"] > 0:
        regained = rules.stamina_per_second * (elapsed_us / 1e6)
        user["spent"] = rounded(max(min(user["spent"], rules.max_stamina) - regained, 0.0))
    recharging, slot = user["recharging"], 0
    while recharging >> slot:
        if recharging >> slot & 1:
            rule = rules.abilities[slot]
            owed_us = min(user["recharge_us"][slot], rule["charges"] * rule["cooldown_us"])
            user["recharge_us"][slot] = max(owed_us - elapsed_us, 0)
            if owed_us <= elapsed_us:
                user["recharging"] &= ~(1 << slot)
        slot += 1


@helper
def _take_effect(
    travel: Travel,
    place: Any,
    gait: Gait,
    rule: np.void,
    user: np.void,
    state: State,
    controls: Controls,
) -> State:
    x, y, z, vx, vy, vz = state
    way_x, way_y = _direction(gait, rule, controls)
    if rule["distance"] > 0:
        speed = rule["distance"] / BLINK_SECONDS
        after = travel(place, (x, y, z, way_x * speed, way_y * speed, vz), BLINK_SECONDS)
        x, y, z = after[0], after[1], after[2]
        vz = 0.0 if after[5] == 0 else vz if vz != 0 else BARELY_FALLING
    if rule["up_speed"] > 0:
        vz = rule["up_speed"]
    user["phase"] = IDLE
    if rule["speed"] > 0:
        vx, vy = rounded(way_x * rule["speed"]), rounded(way_y * rule["speed"])
        if rule["move_us"] > 0:
            user["phase"], user["left_us"] = MOVING, rule["move_us"]
            user["velocity_x"], user["velocity_y"] = vx, vy
    return x, y, z, vx, vy, vz


@helper
def _direction(gait: Gait, rule: np.void, controls: Controls) -> Vector:
    x, y = controls.move
    length = math.sqrt(x * x + y * y)
    is_released = length == 0 or length < gait.input_dead_zone
    if is_released or controls.is_aimed or rule["flags"] & GOES_FACING:
        return heading_of(controls.yaw)
    return x / length, y / length


@helper
def _slowed_to_a_walk(gait: Gait, state: State, controls: Controls) -> State:
    """So that a dash covers its speed times its seconds, and does not skid on."""
    (x, y, z, vx, vy, vz), (move_x, move_y) = state, controls.move
    push = min(math.sqrt(move_x * move_x + move_y * move_y), 1.0)
    limit = push * gait.max_walk_speed * controls.speed_scale if controls.speed_scale > 0 else 0.0
    speed = math.sqrt(vx * vx + vy * vy)
    share = limit / speed if speed > limit else 1.0
    return x, y, z, vx * share, vy * share, vz


@helper
def heading_of(yaw: float) -> Vector:
    """The cosine and sine of -180 to 180 degrees, by series: libraries differ in the last bit."""
    quarters = math.floor(yaw / 90 + 0.5)
    a = (yaw - quarters * 90) * RADIANS_A_DEGREE
    a2 = a * a
    sine = a * (1 - a2 / 6 * (1 - a2 / 20 * (1 - a2 / 42 * (1 - a2 / 72))))
    cosine = 1 - a2 / 2 * (1 - a2 / 12 * (1 - a2 / 30 * (1 - a2 / 56 * (1 - a2 / 90))))
    if quarters & 1:
        cosine, sine = -sine, cosine
    return (-cosine, -sine) if quarters & 2 else (cosine, sine)
