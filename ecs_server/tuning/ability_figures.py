"""Measures each ability's distance and timing. docs/guides/tuning.md defines each figure."""

import math
from collections.abc import Iterator

import numpy as np

from ecs.abilities.rules import IDLE, MAX_ABILITIES, RULE, USER, Rules, rule_of
from ecs.abilities.settings import AbilitySettings
from ecs.components import JUMP
from ecs.level.geometry import PLANE
from ecs.settings import Settings
from systems.movement import body_of
from systems.physics.abilities import Controls, step_with_abilities
from systems.physics.body import Body, State, rounded
from systems.physics.travel import travel
from systems.physics.walking import Gait

LONGEST_SECONDS = 150  # of simulated time: the longest cast and dash, and then braking


def ability_figures(
    name: str, ability: AbilitySettings, settings: Settings
) -> Iterator[tuple[str, float | None, str]]:
    """Each figure's name, value and unit. The value is None for never."""
    rules = Rules(np.zeros(MAX_ABILITIES, RULE), math.inf, 0.0)
    rules.abilities[0] = rule_of(ability)
    path, took_effect = _use(rules, settings, from_a_jump=ability.where == "air")
    dt, has_ended = 1 / settings.simulation.tick_rate, not any(path[-1][3:])
    yield f"{name}: distance", path[-1][0] if has_ended and took_effect else None, "UU"
    if ability.up_speed:
        yield f"{name}: height", max(each[2] for each in path) if took_effect else None, "UU"
    yield f"{name}: time to take effect", ability.cast_seconds if took_effect else None, "s"
    yield f"{name}: time until at rest", len(path) * dt if has_ended and took_effect else None, "s"

    recovery = float(rules.abilities[0]["cooldown_us"]) / 1e6
    if ability.cost and (rate := settings.movement.stamina_per_second):
        recovery = max(recovery, ability.cost / rate)
    is_lost = ability.cost and not settings.movement.stamina_per_second
    yield f"{name}: time to recover", None if is_lost else recovery, "s"


def _use(rules: Rules, settings: Settings, from_a_jump: bool) -> tuple[list[State], bool]:
    """The state after each tick from the press on, and whether the ability took effect."""
    body, gait = body_of(settings)._replace(half_extent=math.inf), Gait.of(settings.movement)
    user, dt = np.zeros(1, USER)[0], 1 / settings.simulation.tick_rate

    def step(state: State, buttons: int = 0, wanted: int = 0) -> tuple[State, bool]:
        controls = Controls((0.0, 0.0), 0.0, buttons, 1.0, wanted, 0, is_npc=True)
        after, _, took_effect = step_with_abilities(
            _travel, body, gait, rules, user, state, controls, dt
        )
        x, y, z, vx, vy, vz = map(rounded, after)
        return (x, y, z, vx, vy, vz), took_effect

    state, _ = step((0.0, 0.0, 0.0, 0.0, 0.0, 0.0), JUMP * from_a_jump)
    while state[5] > 0:
        state, _ = step(state)
    state, took_effect = step(state, wanted=1)
    path = [state]
    while (user["phase"] != IDLE or any(state[3:])) and len(path) * dt < LONGEST_SECONDS:
        state, just_now = step(state)
        took_effect |= just_now
        path.append(state)
    return path, took_effect


def _travel(body: Body, state: State, dt: float) -> State:
    return travel(PLANE, body, state, dt)
