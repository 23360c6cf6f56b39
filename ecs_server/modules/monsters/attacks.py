"""Strikes, shots and abilities."""

import numpy as np

from ecs_server.modules import combat, effects

from .columns import Monsters, by_name, lengths, yaws_of
from .definition import Array

CAUSE = "melee"
LUNGE = 1.25  # times its range: how far an attack that has begun still lands


def attack(
    monsters: Monsters, rows: Array, targets: Array, in_reach: Array, is_traced: Array
) -> None:
    """For those with a clear line to their targets, which `is_traced` if it is this tick's."""
    if not len(rows):
        return
    state, rules, now = monsters.state, monsters.rules, monsters.now
    is_able = effects.value(monsters.world, rows, "speed") > 0
    state.strikes_at[rows[~is_able]] = np.inf
    gaps = monsters.gaps(rows, targets)
    facing = in_reach & is_able & gaps[:, :2].any(axis=1)
    monsters.yaw[rows[facing]] = yaws_of(gaps[facing])

    acts = is_able & is_traced
    rows, targets, distances = rows[acts], targets[acts], lengths(gaps[acts])
    ranges = rules.attack_range[rows]

    is_ready = (state.ready_at[rows] <= now) & (state.strikes_at[rows] == np.inf)
    starting = rows[is_ready & (distances <= ranges) & has_attack(monsters, rows)]
    state.attacks[starting] += 1
    state.ready_at[starting] = now + rules.attack_seconds[starting].astype(np.float64)
    state.strikes_at[starting] = now + rules.windup_seconds[starting].astype(np.float64)

    is_due = state.strikes_at[rows] <= now
    state.strikes_at[rows[is_due]] = np.inf
    lands, shoots = is_due & (distances <= ranges * LUNGE), rules.projectile[rows] != 0
    _strike(monsters, rows[lands & ~shoots], targets[lands & ~shoots])


def has_attack(monsters: Monsters, rows: Array) -> Array:
    """Whether each strikes or shoots."""
    rules = monsters.rules
    has: Array = (rules.damage[rows] > 0) | (rules.effect[rows] | rules.projectile[rows] != 0)
    return has


def _strike(monsters: Monsters, rows: Array, targets: Array) -> None:
    world, damage = monsters.world, monsters.rules.damage[rows]
    sources, ids, hurts = monsters.id[rows], monsters.id[targets], damage > 0
    if hurts.any():
        combat.damage(world, ids[hurts], damage[hurts], sources=sources[hurts], cause=CAUSE)
    for name, at in by_name(world, "effects", monsters.rules.effect[rows]):
        effects.apply(world, ids[at], name, sources=sources[at])
