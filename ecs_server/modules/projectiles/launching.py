"""Launches projectiles, for a game's code and for abilities."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ecs_server import Ballistics, Identity, Motion, Visibility, World

from .definition import Array, Projectile, number_of
from .harm import touches
from .kinds import table_of


def launch(
    world: World,
    name: str,
    origins: ArrayLike,
    directions: ArrayLike,
    *,
    sources: ArrayLike = 0,
    space: ArrayLike = 0,
    targets: ArrayLike = 0,
    seen_ticks: ArrayLike | None = None,
    uses: ArrayLike = 0,
) -> Array:
    """One projectile for each origin (x, y, z) and direction. Returns their ids.

    Every argument is one for all, or one for each. A homing kind picks a target where `targets`
    has 0. `seen_ticks` are what the shooters' clients were showing, and `uses` what they predicted.
    """
    table = table_of(world, name)
    if table.homing_degrees:
        targets = _lock_on(world, table, origins, directions, sources, space, targets)
    speed, seconds = (
        (table.hitscan_range, 1) if table.hitscan_range else (table.speed, table.seconds)
    )
    how = Ballistics(
        number_of(name),
        speed,
        seconds,
        gravity=table.gravity,
        radius=table.radius,
        pierces=table.pierce,
        turn_degrees=table.homing_degrees,
        rewind_seconds=table.rewind_seconds,
        instant=bool(table.hitscan_range),
    )
    return world.flights.launch(
        how,
        origins,
        directions,
        sources=sources,
        space=space,
        targets=targets,
        seen_ticks=seen_ticks,
        uses=uses,
    )


def _lock_on(
    world: World,
    table: Projectile,
    origins: ArrayLike,
    directions: ArrayLike,
    sources: ArrayLike,
    space: ArrayLike,
    targets: ArrayLike,
) -> ArrayLike:
    """For each shot without a target, the character in sight that is nearest to its aim."""
    if np.all(targets):
        return targets
    starts, aims = np.broadcast_arrays(np.atleast_2d(origins), np.atleast_2d(directions))
    chosen, shooters = (np.full(len(starts), each, np.uint64) for each in (targets, sources))
    reach = min(table.speed * table.seconds, world.settings.aoi.enter_radius)
    shots, ids, _ = world.flights.within(starts, reach, space)
    rows = world.rows_of(ids)
    gaps, aims = world[Motion].position[rows] - starts[shots], aims[shots]
    gaps[:, 2] += world.settings.movement.capsule_height / 2
    angles = np.arctan2(np.linalg.norm(np.cross(aims, gaps), axis=1), (aims * gaps).sum(axis=1))
    fits = (chosen[shots] == 0) & (angles <= math.radians(table.lock_degrees) / 2)
    fits &= (ids != shooters[shots]) & (world[Visibility].concealed[rows] == 0)
    shots, ids, angles = shots[fits], ids[fits], angles[fits]
    order = np.argsort(angles, kind="stable")
    order = order[touches(world, table, shooters[shots], ids)[order]]
    locked, best = np.unique(shots[order], return_index=True)
    chosen[locked] = ids[order[best]]
    return chosen


def launch_for_abilities(world: World) -> None:
    """Launch what this tick's uses of abilities name."""
    if not len(uses := world.ability_uses()):
        return
    for number in sorted(set(uses.ability.tolist())):
        name = world.settings.abilities[world.ability_names[number]].projectile
        if name in world.settings.projectiles:
            at = np.flatnonzero(uses.ability == number)
            yaw, pitch = np.radians(uses.yaw[at]), np.radians(uses.pitch[at])
            flat = np.cos(pitch)
            launch(
                world,
                name,
                uses.position[at] + np.array([0, 0, table_of(world, name).height]),
                np.column_stack([np.cos(yaw) * flat, np.sin(yaw) * flat, np.sin(pitch)]),
                sources=world[Identity].id[uses.rows[at]],
                space=world[Identity].space[uses.rows[at]],
                targets=uses.target[at],
                seen_ticks=uses.seen_tick[at],
                uses=uses.use[at],
            )
