"""What a monster does with no target: it rests, strolls, patrols and goes home."""

import numpy as np

from ecs_server import Identity, Motion, MoveStatus
from ecs_server.modules.combat import health_columns

from .columns import Monsters
from .definition import Array, Mode, PatrolPoint

AT_HOME = 100.0  # UU; a guard that is farther from home walks back


def go_home(monsters: Monsters, rows: Array) -> None:
    """At full speed, and heedless of enemies."""
    if len(rows):
        monsters.drop_targets(rows)
        monsters.enter(rows, Mode.RETURNING)
        monsters.world.move_to(rows, monsters.state.home[rows])


def roam(monsters: Monsters, rows: Array) -> None:
    """For those whose turn it is."""
    world, state = monsters.world, monsters.state
    modes, statuses = state.mode[rows], world.move_status(rows)
    has_ended, has_arrived = (
        statuses != MoveStatus.MOVING.value,
        statuses == MoveStatus.ARRIVED.value,
    )
    if (is_back := has_ended & (modes == Mode.RETURNING.value)).any():
        _come_home(monsters, rows[is_back], rows[is_back & ~has_arrived])
    if (has_strolled := has_ended & (modes == Mode.WANDERING.value)).any():
        _rest(monsters, rows[has_strolled])
    if (is_patrolling := modes == Mode.PATROLLING.value).any():
        state.home[rows[is_patrolling]] = monsters.position[rows[is_patrolling]]
        at_stop = has_ended & is_patrolling
        _stop_at_points(monsters, rows[at_stop], has_arrived[at_stop])

    rested = rows[(state.mode[rows] == Mode.IDLE.value) & (state.rests_until[rows] <= monsters.now)]
    if len(patrolling := _patrol(monsters, rested)):
        rested = np.setdiff1d(rested, patrolling, assume_unique=True)
    if len(rested):
        _stroll(monsters, rested)


def _come_home(monsters: Monsters, rows: Array, stranded: Array) -> None:
    if len(stranded):  # it has dropped off a ledge, or a door has closed
        monsters.world.teleport(stranded, monsters.state.home[stranded])
    healed, health = rows[monsters.rules.heals_at_home[rows]], health_columns(monsters.world)
    health.points[healed] = health.maximum[healed]
    _rest(monsters, rows)


def _rest(monsters: Monsters, rows: Array) -> None:
    seconds = monsters.rules.rest_seconds[rows] * monsters.world.random.uniform(0.5, 1.5, len(rows))
    monsters.state.rests_until[rows] = monsters.now + seconds
    monsters.enter(rows, Mode.IDLE)


def _stroll(monsters: Monsters, rows: Array) -> None:
    world, state, radii = monsters.world, monsters.state, monsters.rules.wander_radius
    stays = (radii[rows] <= 0) & (monsters.from_home(rows, rows) <= AT_HOME)
    monsters.yaw[rows[stays]] = state.spawn_yaw[rows[stays]]
    rows = rows[~stays]
    spaces = sorted(set(monsters.space[rows].tolist()))
    if baking := [each for each in spaces if not world.is_navigation_ready(each)]:
        rows = rows[~np.isin(monsters.space[rows], baking)]
    if len(rows):
        goals = world.random_walkable(state.home[rows], radii[rows], monsters.space[rows])
        _walk(monsters, rows, goals, Mode.WANDERING)


def _patrol(monsters: Monsters, rows: Array) -> Array:
    """Send those that have a patrol to their next points. Returns them."""
    state, firsts = monsters.state, monsters.rules.patrol
    rows = rows.compress(firsts[rows] != 0)
    if not len(rows):
        return rows
    wanted = state.patrol_point[rows]
    ids = state.patrol_point[rows] = np.where(wanted, wanted, firsts[rows])
    points, at = monsters.world.resolve(ids, PatrolPoint)
    state.patrol_point[np.delete(rows, at)] = 0  # a point has gone, so it begins again
    is_here = points[Identity].space == monsters.space[rows[at]]
    patrolling: Array = rows[at][is_here]
    _walk(monsters, patrolling, points[Motion].position[is_here], Mode.PATROLLING)
    return patrolling


def _stop_at_points(monsters: Monsters, rows: Array, has_arrived: Array) -> None:
    """One that could not get there waits a second, and goes on to the next."""
    if len(rows):
        state = monsters.state
        points, at = monsters.world.resolve(state.patrol_point[rows], PatrolPoint)
        waits = np.where(has_arrived[at], points[PatrolPoint].wait_seconds, 1.0)
        state.patrol_point[rows[at]] = points[PatrolPoint].next
        state.rests_until[rows[at]] = monsters.now + waits.astype(np.float64)
        monsters.enter(rows, Mode.IDLE)


def _walk(monsters: Monsters, rows: Array, goals: Array, mode: Mode) -> None:
    if len(rows):
        monsters.world.move_to(rows, goals, speed=monsters.rules.walk_speed[rows].clip(0.01, 1))
        monsters.enter(rows, mode)
