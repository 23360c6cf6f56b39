"""The last part of a tick: each NPC's stick, from its aim, its neighbours and its momentum."""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, kernel
from systems.navigation.avoidance import NpcGrid, gathering_of, lean, sort_crowd
from systems.navigation.graph import HOP_SPEED, NOWHERE, NavGraph, Struct
from systems.navigation.lookup import cast, clamp, length
from systems.navigation.orders import (
    ARRIVED,
    CHARACTER,
    CORNER_BY_LEDGE,
    LANDING,
    MOVING,
    NO_NEWS,
    NO_WAY,
    STUCK,
    TAKE_OFF,
)
from systems.navigation.walkers import (
    Walkers,
    arrive,
    feet_of,
    forget_way,
    give_up,
    level_of,
    load_ahead,
)
from systems.physics.walking import Gait, Vector

LEAN_TICKS = 2  # between looks at the neighbours; twice that for one at rest
MIN_HEADWAY = 0.35  # of its speed, however hard it is pushed, so that no crowd ever jams
SHUFFLE = 0.4  # the stick with which those at rest make room
RING_FILLED = 0.7  # of the places around a target; then further followers wait behind
PROBE_SECONDS = 0.15  # how far ahead it feels for the edge of the areas
STILL_SECONDS = 0.75  # without getting anywhere, before it steps aside and looks for a new way
MAX_STRIKES = 6  # times that it does so before it gives up


class Sticks(NamedTuple):
    """The columns that steering writes, and what it must know to do so."""

    move: Array
    yaw: Array
    gait: Gait
    seconds: float  # of a tick


@kernel
def steer_all(graph: NavGraph, walkers: Walkers, crowd: NpcGrid, sticks: Sticks) -> int:
    """Write the sticks. Returns how many NPCs have news for the game."""
    sort_crowd(crowd, walkers)
    news = 0
    for place, row in enumerate(walkers.rows):
        load_ahead(graph, walkers, place)
        order = walkers.orders[row]
        x = y = 0.0
        if order.status == MOVING or order.status == ARRIVED:
            x, y = _stick(graph, walkers, crowd, sticks, row)
        if order.status == MOVING or order.status == ARRIVED or order.status == NO_WAY:
            sticks.move[row, 0], sticks.move[row, 1] = x, y
        news += order.news != NO_NEWS
    return news


@helper
def _stick(graph: NavGraph, walkers: Walkers, crowd: NpcGrid, sticks: Sticks, row: int) -> Vector:
    order, gait, (x, y, _) = walkers.orders[row], sticks.gait, feet_of(walkers, row)
    top = max(gait.max_walk_speed, gait.min_analog_walk_speed) * walkers.speed_scale[row]
    has_way = order.direct or order.next < order.count
    kind = walkers.paths[row, order.next].kind if order.next < order.count else -1
    dx, dy = order.aim_x - x, order.aim_y - y
    if kind == LANDING:
        dx, dy = order.aim_x - order.from_x, order.aim_y - order.from_y
    elif order.area == NOWHERE or order.falling:
        return 0.0, 0.0
    distance = length(dx, dy)
    if not (top > 0 and distance < math.inf):
        return 0.0, 0.0
    heading = (dx / distance, dy / distance) if distance > 0 else (1.0, 0.0)
    if has_way and (order.status == MOVING or order.goal_kind >= CHARACTER):
        sticks.yaw[row] = _yaw(heading[0], heading[1])

    resting = order.status == ARRIVED or order.held or not has_way
    if (walkers.tick + row) % (2 * LEAN_TICKS if resting else LEAN_TICKS) == 0:
        _consider_neighbours(walkers, crowd, row, heading, 0.0 if resting else top * order.speed)
    if order.status == ARRIVED or order.held or not has_way:
        return _shuffle(graph, level_of(walkers, row).doors.open, order)

    velocity = np.float64(walkers.velocity[row, 0]), np.float64(walkers.velocity[row, 1])
    speed, share = length(velocity[0], velocity[1]), order.speed
    slow = min(HOP_SPEED / top, share)
    if kind == LANDING:
        share = slow
    else:
        at_end = _share_at_aim(walkers, row, heading, top, slow)
        room = distance - (order.within if order.direct else 0.0) - speed * sticks.seconds
        if room < _braking_distance(gait, max(speed, share * top)) - _braking_distance(
            gait, at_end * top
        ):
            share = min(share, at_end)
        if kind != TAKE_OFF or distance > 4 * graph.grid.cell:
            heading, share = _dodge(graph, walkers, row, heading, (share, slow, distance))
    # Its patience is for the default settings, so a slower walker's clock runs slower.
    briskness = min(top * slow / HOP_SPEED, gait.max_acceleration * slow / HOP_SPEED, 1.0)
    if not _keeps_going(graph, walkers, row, sticks.seconds * briskness):
        return 0.0, 0.0
    if order.still_seconds < 0:  # it is stepping aside
        hand = 1.0 if order.strikes % 2 else -1.0
        back = 0.5 - 0.25 * order.strikes
        heading = back * heading[0] - hand * heading[1], back * heading[1] + hand * heading[0]
        share = slow
    return _against_drift(sticks, heading, velocity, top, share)


@helper
def _consider_neighbours(
    walkers: Walkers, crowd: NpcGrid, row: int, heading: Vector, speed: float
) -> None:
    """Set its push. If its goal is taken, it stops at the edge of those who got there first."""
    order = walkers.orders[row]
    push = lean(crowd, walkers, row, heading[0] * speed, heading[1] * speed)
    # A push fades rather than ends, or it would zigzag through a crowd. A gain acts at once.
    gain = (push[0] - order.push_x) * order.push_x + (push[1] - order.push_y) * order.push_y
    kept = 0.5 if speed > 0 and gain < 0 else 0.0
    order.push_x += (1 - kept) * (push[0] - order.push_x)
    order.push_y += (1 - kept) * (push[1] - order.push_y)
    is_blocked = push[2]
    dx, dy = order.goal_x - order.x, order.goal_y - order.y
    distance, is_follower = length(dx, dy), order.goal_kind >= CHARACTER
    if is_follower and order.status == ARRIVED and distance > 0:
        # It makes room by going round its target, neither out of reach nor into it.
        inward = (order.push_x * dx + order.push_y * dy) / (distance * distance)
        if distance > order.within if inward < 0 else distance < crowd.spacing:
            order.push_x, order.push_y = order.push_x - dx * inward, order.push_y - dy * inward
    if order.status == MOVING:
        goal = gathering_of(crowd, order)
        resting, arrived = crowd.gathered[goal, 0], crowd.gathered[goal, 1]
        is_near = distance <= order.within + 0.8 * crowd.spacing * math.sqrt(resting)
        has_room = (
            is_follower and arrived < RING_FILLED * 2 * math.pi * order.within / crowd.spacing
        )
        order.held = is_blocked and is_near and order.direct and not has_room
        if order.held and not is_follower:
            order.held = False
            arrive(order)
        elif order.held and speed > 0:
            order.push_x = order.push_y = 0.0


@helper
def _shuffle(graph: NavGraph, doors: Array, order: Struct) -> Vector:
    """The stick of one at rest, which only makes room."""
    order.still_seconds, push = 0.0, length(order.push_x, order.push_y)
    if push < 0.05:
        return 0.0, 0.0
    x, y, reach = order.push_x / push, order.push_y / push, 1.5 * graph.grid.cell
    line = order.x, order.y, order.x + x * reach, order.y + y * reach
    return (x * SHUFFLE, y * SHUFFLE) if cast(graph, doors, order.area, line)[1] < 0 else (0.0, 0.0)


@helper
def _share_at_aim(walkers: Walkers, row: int, heading: Vector, top: float, slow: float) -> float:
    """The share of its top speed at which to reach what it aims at."""
    order, path = walkers.orders[row], walkers.paths[row]
    if order.direct:
        if order.goal_kind != CHARACTER or order.target_row < 0:
            return slow
        vx, vy = walkers.velocity[order.target_row, 0], walkers.velocity[order.target_row, 1]
        return float(slow + max(vx * heading[0] + vy * heading[1], 0.0) / top)
    waypoint = path[order.next]
    if waypoint.kind == TAKE_OFF:
        return slow
    if waypoint.kind != CORNER_BY_LEDGE or order.next + 1 >= order.count:
        return 1.0
    dx, dy = path[order.next + 1].x - order.aim_x, path[order.next + 1].y - order.aim_y
    straight = (dx * heading[0] + dy * heading[1]) / (length(dx, dy) + 1e-9)
    return max(straight * abs(straight), slow)


@helper
def _braking_distance(gait: Gait, speed: float) -> float:
    friction = gait.ground_friction * gait.braking_friction_factor
    return speed * speed / (2 * gait.braking_deceleration_walking + friction * speed + 1e-9)


@helper
def _dodge(
    graph: NavGraph, walkers: Walkers, row: int, heading: Vector, pace: tuple[float, float, float]
) -> tuple[Vector, float]:
    """Its heading and share of speed, after its neighbours' push and within the areas."""
    order, doors, (share, slow, distance) = (
        walkers.orders[row],
        level_of(walkers, row).doors.open,
        pace,
    )
    vx, vy = np.float64(walkers.velocity[row, 0]), np.float64(walkers.velocity[row, 1])
    (x, y), cell = heading, graph.grid.cell
    reach = min(cell + length(vx, vy) * PROBE_SECONDS, distance)
    aside = clamp(order.push_y * x - order.push_x * y, -1.0, 1.0)
    if abs(aside) > 0.02:
        # Less of a turn near the aim, or it would circle around it.
        aside *= min(distance / (4 * cell), 1.0)
        size = length(1.0, aside)
        turned = (x - y * aside) / size, (y + x * aside) / size
        line = order.x, order.y, order.x + turned[0] * reach, order.y + turned[1] * reach
        if cast(graph, doors, order.area, line)[1] < 0:
            heading = turned
    share *= clamp(1 + order.push_x * x + order.push_y * y, MIN_HEADWAY, 1.0)

    line = order.x, order.y, order.x + vx * PROBE_SECONDS, order.y + vy * PROBE_SECONDS
    last, side = cast(graph, doors, order.area, line)
    if side >= 0 and graph.areas[last].ledges:
        if vx * x + vy * y < 0.98 * length(vx, vy):
            return (x, y), min(share, slow)
        if order.direct:
            order.look_in = 0  # its target may have jumped down
    return heading, share


@helper
def _keeps_going(graph: NavGraph, walkers: Walkers, row: int, seconds: float) -> bool:
    """Notice that it gets nowhere. False once that has ended its order."""
    order, (x, y, _), cell = walkers.orders[row], feet_of(walkers, row), graph.grid.cell
    order.still_seconds += seconds
    moved = length(x - order.anchor_x, y - order.anchor_y)
    if moved > (6 if order.strikes else 1) * cell:
        order.anchor_x, order.anchor_y, order.still_seconds, order.strikes = x, y, 0.0, 0
    elif order.still_seconds > STILL_SECONDS * (2 if order.strikes else 1):
        if order.direct and length(order.goal_x - x, order.goal_y - y) <= order.within + 1.5 * cell:
            arrive(order)  # the goal's cell is partly in a wall
        elif order.strikes >= MAX_STRIKES:
            give_up(order, STUCK)
        else:
            order.strikes += 1
            order.still_seconds = -0.4
            forget_way(order)
        return False
    return True


@helper
def _against_drift(
    sticks: Sticks, heading: Vector, velocity: Vector, top: float, share: float
) -> Vector:
    """A stick that also cancels what it has of sideways speed, as fast as is steady."""
    gait, (x, y) = sticks.gait, heading
    grip = min(gait.ground_friction * sticks.seconds, 1.0)
    gain = clamp((0.7 - grip) / (grip + gait.max_acceleration * sticks.seconds / top), 0.0, 3.0)
    drift = gain * (velocity[1] * x - velocity[0] * y) / (top * max(share, 0.3))
    x, y = x + y * drift, y - x * drift
    # A light stick also accelerates slowly, so push it fully until the speed is nearly there.
    if length(velocity[0], velocity[1]) + gait.max_acceleration * sticks.seconds < share * top:
        share = 1.0
    size = max(share, 2 * gait.input_dead_zone) / length(x, y)
    return x * size, y * size


@helper
def _yaw(x: float, y: float) -> float:
    """Degrees, within a tenth of one. Machines differ in `atan2`, which would spoil replays."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y))
    angle = 45 * ratio + ratio * (1 - ratio) * (14.02 + 3.8 * ratio)
    angle = 90 - angle if abs(y) > abs(x) else angle
    angle = 180 - angle if x < 0 else angle
    return -angle if y < 0 or angle > 179.999 else angle
