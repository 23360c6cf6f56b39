"""Strikes, shots and abilities."""

import numpy as np

from ecs_server.modules import combat, effects, projectiles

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

    if not (acts := is_able & is_traced).any():
        return
    rows, targets, distances = rows[acts], targets[acts], lengths(gaps[acts])
    ranges, far = rules.attack_range[rows], rules.ability_range[rows]
    casts = distances <= np.where(far > 0, far, ranges)
    _use_abilities(monsters, rows[casts], targets[casts])

    is_ready = (state.ready_at[rows] <= now) & (state.strikes_at[rows] == np.inf)
    starting = rows[is_ready & (distances <= ranges) & has_attack(monsters, rows)]
    state.attacks[starting] += 1
    state.ready_at[starting] = now + rules.attack_seconds[starting].astype(np.float64)
    state.strikes_at[starting] = now + rules.windup_seconds[starting].astype(np.float64)

    if not (is_due := state.strikes_at[rows] <= now).any():
        return
    state.strikes_at[rows[is_due]] = np.inf
    lands, shoots = is_due & (distances <= ranges * LUNGE), rules.projectile[rows] != 0
    _shoot(monsters, rows[is_due & shoots], targets[is_due & shoots])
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


def _shoot(monsters: Monsters, rows: Array, targets: Array) -> None:
    for name, at in by_name(monsters.world, "projectiles", monsters.rules.projectile[rows]):
        ours, theirs = rows[at], targets[at]
        height = monsters.world.settings.projectiles[name].height
        projectiles.launch(
            monsters.world,
            name,
            monsters.position[ours] + np.array([0, 0, height]),
            _aims(monsters, ours, theirs, name),
            sources=monsters.id[ours],
            space=monsters.space[ours],
            targets=monsters.id[theirs],
        )


def _use_abilities(monsters: Monsters, rows: Array, targets: Array) -> None:
    world = monsters.world
    for name, at in by_name(world, "abilities", monsters.rules.ability[rows]):
        if len(at := at[world.can_use_ability(rows[at], name)]):
            ours, theirs = rows[at], targets[at]
            aims = _aims(monsters, ours, theirs, world.settings.abilities[name].projectile)
            pitches = np.degrees(np.arctan2(aims[:, 2], np.hypot(aims[:, 0], aims[:, 1])))
            world.use_ability(
                ours, name, yaw=yaws_of(aims), pitch=pitches, target=monsters.id[theirs]
            )


def _aims(monsters: Monsters, rows: Array, targets: Array, projectile: str) -> Array:
    """Directions that take the projectile, if any, to the middle of each target as it stands."""
    settings, aims = monsters.world.settings, monsters.gaps(rows, targets).astype(np.float64)
    if table := settings.projectiles.get(projectile):
        aims[:, 2] += settings.movement.capsule_height / 2 - table.height
        if table.gravity and table.speed:
            # The lower of the two arcs. Beyond its reach, 45 degrees goes farthest.
            flat, squared = np.hypot(aims[:, 0], aims[:, 1]), table.speed**2
            lift = table.gravity * flat**2 + 2 * aims[:, 2] * squared
            spare = squared**2 - table.gravity * lift
            aims[:, 2] = np.where(spare >= 0, lift / (squared + np.sqrt(np.abs(spare))), flat)
    aims[~aims.any(axis=1), 0] = 1
    return aims
