"""Carries a capsule through a mesh level for one step: steps, slopes, walls, ceilings and falls.

A stride moves the capsule by at most half its radius, puts it on the floor and pushes it out of
what it overlaps. If that fails, it stays where it was. Its axis thus starts a radius from every
triangle and moves less than that, so it passes through none at any speed.
docs/reference/movement.md gives the rules. Clients repeat this to the bit.
"""

import math

from ecs.kernels import helper, subroutine
from ecs.level.geometry import Geometry
from systems.physics.body import (
    BARELY_FALLING,
    MAX_STRIDES,
    SKIN,
    STRIDE,
    TERMINAL_SPEED,
    Body,
    State,
    height_of,
    rounded,
    within_world,
)
from systems.physics.mesh_probes import (
    TOLERANCE,
    FloorSearch,
    find_floor,
    find_overlap,
    walkable_up,
)
from systems.physics.probes import ground_at
from systems.physics.triangles import Point, dot, minus

MAX_PUSHES = 8
HOVER = 1.0  # UU; a floor this near under the feet still holds a walker
LANDING_UP = 0.25  # the least z of the normal at a ledge's edge that catches a fall
TIGHT = 0.0078125  # UU; the tolerance in a fall's later pushes, so that a crease is noticed
LEAST_OFFSET = 1e-3  # UU; a shorter vector from an obstacle gives no direction
OPPOSITE = -0.995  # the cosine between two surfaces' normals past which no crease lies between


@helper
def travel_on_mesh(level: Geometry, body: Body, state: State, dt: float) -> State:
    """One character's state after `dt` seconds."""
    for _ in range(MAX_STRIDES):
        state, dt = stride_on_mesh(level, body, state, dt)
        if not dt > 0:
            break
    return state


@helper
def stride_on_mesh(level: Geometry, body: Body, state: State, left: float) -> tuple[State, float]:
    """Make the next stride of a step that has `left` seconds to go. Returns the state and those."""
    x, y, z, vx, vy, vz = state
    longest = min(STRIDE, body.radius / 2)
    if len(level.heights):
        longest = min(longest, level.ground_spacing / 2)
    vertical = max(abs(vz), min(-(vz + body.gravity_z * left), TERMINAL_SPEED)) if vz != 0 else 0.0
    strides = math.ceil(math.sqrt(vx * vx + vy * vy + vertical * vertical) * left / longest)
    dt = left / max(strides, 1)

    # A game may have put it outside the world, or under the ground.
    x, y, vx, vy = within_world(body, (x, y, vx, vy))
    ground, rise_x, rise_y = ground_at(level, x, y)
    if ground > z and ground - z > HOVER * math.sqrt(1 + rise_x * rise_x + rise_y * rise_y):
        z = ground

    state = x, y, z, vx, vy, vz
    x, y, z, vx, vy, vz = (
        _walk(level, body, state, dt) if vz == 0 else _fall(level, body, state, dt)
    )
    return (rounded(x), rounded(y), rounded(z), vx, vy, vz), left - dt


@helper
def _most_rise(body: Body) -> float:
    """A capsule that rose or sank by more in one stride could pass a floor without touching it."""
    return height_of(body) - body.radius


@helper
def _slope_rise(body: Body, length: float) -> float:
    """The most that a walkable slope rises over a stride of this length."""
    return min(length * body.walkable_slope + SKIN, _most_rise(body))


@helper
def _walk(level: Geometry, body: Body, state: State, dt: float) -> State:
    from_x, from_y, z, from_vx, from_vy, _ = state
    length = math.sqrt(from_vx * from_vx + from_vy * from_vy) * dt
    rise = _slope_rise(body, length)
    lowest = z - max(rise, min(body.step_height, _most_rise(body)))

    # Most strides are over gentle ground, and touch nothing else.
    ahead = from_x + from_vx * dt, from_y + from_vy * dt, from_vx, from_vy
    x, y, vx, vy = within_world(body, ahead)
    search = FloorSearch(lowest, z + rise, walkable_up(body), -math.inf)
    floor = find_floor(level, body, x, y, search)
    if floor.z > -math.inf and (
        floor.z + height_of(body) <= floor.clear_below
        or not find_overlap(level, body, (x, y, floor.z), TOLERANCE)[0]
    ):
        return x, y, floor.z, vx, vy, 0.0
    return _walk_among_obstacles(level, body, state, dt, length, search)


@subroutine
def _walk_among_obstacles(
    level: Geometry, body: Body, state: State, dt: float, length: float, gentle: FloorSearch
) -> State:
    """First follow the floor, steps included. If there is no room for that, stay at this height."""
    from_x, from_y, from_z, from_vx, from_vy, _ = state
    # A step is measured from what it stands on, which at a ledge's edge is above its feet.
    under = FloorSearch(gentle.lowest, from_z + HOVER, 0.0, -math.inf)
    base = find_floor(level, body, from_x, from_y, under).contact_z
    step_top = (base if base > -math.inf else from_z) + body.step_height
    step_top = min(step_top, from_z + _most_rise(body))
    search = FloorSearch(gentle.lowest, gentle.highest, gentle.least_up, step_top)
    radius = body.radius + SKIN

    for attempt in range(2):
        furthest = min(2 * length + HOVER, body.radius) if attempt == 0 else body.radius
        x, y, vx, vy = from_x + from_vx * dt, from_y + from_vy * dt, from_vx, from_vy
        previous = 0.0, 0.0, 0.0
        for _ in range(MAX_PUSHES):
            x, y, vx, vy = within_world(body, (x, y, vx, vy))
            if (x - from_x) * (x - from_x) + (y - from_y) * (y - from_y) > furthest * furthest:
                break
            floor = find_floor(level, body, x, y, search)
            if attempt == 0:
                stands = floor.walkable_z > -math.inf
                stands = stands and floor.z - floor.walkable_z <= body.step_height
            else:
                stands = floor.walkable_z >= from_z - HOVER
            z = floor.z if stands and attempt == 0 else from_z
            overlaps, away = find_overlap(level, body, (x, y, z), TOLERANCE)
            if not overlaps:
                if vx * from_vx + vy * from_vy <= 0:
                    vx = vy = 0.0  # turned back: a corner
                return (x, y, z, vx, vy, 0.0) if stands else _leave(level, body, x, y, z, vx, vy)
            normal, depth = _sideways(away, radius)
            if _is_past_gap(normal, previous, (from_vx, from_vy, 0.0)):
                break
            if dot(normal, previous) < 0 and z < from_z - length - HOVER:
                break  # it may have dropped through a gap; a fall would find that out
            pushed, (x, y, z), (vx, vy, _) = _push(
                (x, y, z), (vx, vy, 0.0), normal, depth, previous
            )
            if not pushed:
                break
            previous = normal
    return from_x, from_y, from_z, 0.0, 0.0, 0.0


@helper
def _leave(
    level: Geometry, body: Body, x: float, y: float, z: float, vx: float, vy: float
) -> State:
    """With no floor it starts to fall, unless it is wedged between steep slopes."""
    lower = _fall(level, body, (x, y, z, 0.0, 0.0, -TERMINAL_SPEED), HOVER / TERMINAL_SPEED)
    if lower[5] == 0:
        return lower[0], lower[1], lower[2], vx, vy, 0.0
    return x, y, z, vx, vy, BARELY_FALLING


@subroutine
def _fall(level: Geometry, body: Body, state: State, dt: float) -> State:
    """First move as it is heading. If there is no room for that, move only up or down."""
    from_x, from_y, from_z, from_vx, from_vy, from_vz = state
    new_vz = max(from_vz + body.gravity_z * dt, -TERMINAL_SPEED)
    to_z, radius = from_z + (from_vz + new_vz) * 0.5 * dt, body.radius + SKIN
    length = math.sqrt(from_vx * from_vx + from_vy * from_vy) * dt
    highest = max(from_z, to_z) + _slope_rise(body, length)

    for _ in range(2):
        target = from_x + from_vx * dt, from_y + from_vy * dt, to_z
        (x, y, z), vx, vy, vz = target, from_vx, from_vy, new_vz
        previous = 0.0, 0.0, 0.0
        for pushes in range(MAX_PUSHES):
            x, y, vx, vy = within_world(body, (x, y, vx, vy))
            floor = find_floor(level, body, x, y, FloorSearch(z, highest, LANDING_UP, -math.inf))
            z = max(z, floor.z)
            moved_x, moved_y = x - from_x, y - from_y
            if moved_x * moved_x + moved_y * moved_y > body.radius * body.radius:
                break
            if abs(z - from_z) > _most_rise(body):
                break
            overlaps, away = False, previous
            if z + height_of(body) > floor.clear_below:
                overlaps, away = find_overlap(
                    level, body, (x, y, z), TIGHT if pushes else TOLERANCE
                )
            if not overlaps:
                # Steep slopes that together push it straight up hold it as a floor does.
                lift = minus((x, y, z), target)
                wedged = pushes > 1 and lift[2] > walkable_up(body) * math.sqrt(dot(lift, lift))
                if new_vz <= 0 and (floor.z > -math.inf or wedged):
                    return x, y, z, vx, vy, 0.0
                return x, y, z, vx, vy, vz if rounded(vz) != 0 else BARELY_FALLING

            distance = math.sqrt(dot(away, away))
            if distance < LEAST_OFFSET:
                break
            normal = away[0] / distance, away[1] / distance, away[2] / distance
            depth, into = radius - distance, dot((vx, vy, vz), normal)
            if 0 < normal[2] < walkable_up(body) and vz - normal[2] * into > max(vz, 0.0):
                normal, depth = _sideways(away, radius)  # speed is no way up a steep slope
            if _is_past_gap(normal, previous, (from_vx, from_vy, new_vz)):
                break
            pushed, (x, y, z), (vx, vy, vz) = _push(
                (x, y, z), (vx, vy, vz), normal, depth, previous
            )
            if not pushed:
                break
            previous = normal
        from_vx = from_vy = 0.0
    return from_x, from_y, from_z, 0.0, 0.0, 0.0 if new_vz <= 0 else BARELY_FALLING


@helper
def _sideways(away: Point, radius: float) -> tuple[Point, float]:
    """The level direction that leads out of an overlap, and how far. All 0 if there is none."""
    flat = math.sqrt(away[0] * away[0] + away[1] * away[1])
    if flat < LEAST_OFFSET:
        return (0.0, 0.0, 0.0), 0.0
    depth = math.sqrt(radius * radius - away[2] * away[2]) - flat
    return (away[0] / flat, away[1] / flat, 0.0), depth


@helper
def _is_past_gap(normal: Point, previous: Point, heading: Point) -> bool:
    """Whether two surfaces would squeeze it onward, out of a gap too narrow for it."""
    return dot(normal, previous) < 0 and dot(normal, heading) + dot(previous, heading) > 0


@helper
def _push(
    place: Point, velocity: Point, normal: Point, depth: float, previous: Point
) -> tuple[bool, Point, Point]:
    """Push out by `depth` along `normal`, and take away the velocity against it.

    If that would lead back into the `previous` surface, go along that one, so as to slide in their
    crease. Returns whether there is such a way, and the place and the velocity.
    """
    cosine = min(dot(normal, previous), 0.0)
    if not depth > 0 or cosine < OPPOSITE:
        return False, place, velocity
    way, gain = _along(normal, previous, -cosine), 1 - cosine * cosine
    against = max(-dot(velocity, normal), 0.0)
    return True, _along(place, way, depth / gain), _along(velocity, way, against / gain)


@helper
def _along(start: Point, way: Point, times: float) -> Point:
    return start[0] + way[0] * times, start[1] + way[1] * times, start[2] + way[2] * times
