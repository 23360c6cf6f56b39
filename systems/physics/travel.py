"""Carries a capsule through a level for one step: walls, slopes, ledges and gravity.

This file does it for walls on a heightmap, and mesh_travel.py for triangles.
z is the feet. A character is falling exactly when its vertical velocity is not zero, so a snapshot
is all that a client needs to carry on from. See docs/reference/movement.md.
"""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper
from ecs.level.geometry import Geometry
from systems.physics.body import (
    BARELY_FALLING,
    MAX_STRIDES,
    SKIN,
    STRIDE,
    TERMINAL_SPEED,
    Body,
    Slide,
    State,
    rounded,
    within_world,
)
from systems.physics.mesh_travel import stride_on_mesh, travel_on_mesh
from systems.physics.probes import (
    away_from,
    first_hit,
    ground_at,
    highest_top,
    is_open,
    nearest_wall,
)

MAX_SLIDES = 4
NO_HEADWAY = 1e-6  # (UU/s)^2; a slide stops when its velocity dot its first one falls to this


class Trail(NamedTuple):
    """The strides (straight pieces of a step) that characters made, each one's in order."""

    rows: Array  # (n,) who made each stride
    lines: Array  # (n, 4) UU: x and y of the start, then of the end

    @classmethod
    def empty(cls, room: int = 0) -> "Trail":
        """A trail with uninitialised space for `room` strides."""
        return cls(np.empty(room, np.intp), np.empty((room, 4)))

    def with_room(self, room: int) -> "Trail":
        """This one, or a larger copy if it has less."""
        if len(self.rows) >= room:
            return self
        return Trail(np.resize(self.rows, 2 * room), np.resize(self.lines, (2 * room, 4)))


@helper
def travel(level: Geometry, body: Body, state: State, dt: float) -> State:
    """One character's state after `dt` seconds."""
    if len(level.mesh.triangles):
        return travel_on_mesh(level, body, state, dt)
    strides = _count_strides(level, state, dt)
    for _ in range(min(strides, MAX_STRIDES)):
        state = _stride(level, body, state, dt / strides)
    return state


@helper
def travel_and_note(
    level: Geometry, body: Body, state: State, dt: float, trail: Trail, noted: int, row: int
) -> tuple[State, int]:
    """As `travel`, but adds its strides to the `noted` ones of a trail, unless that is empty."""
    if not len(level.mesh.triangles):
        return travel_without_mesh(level, body, state, dt, trail, noted, row)
    for _ in range(MAX_STRIDES):
        after, dt = stride_on_mesh(level, body, state, dt)
        state, noted = after, _note(trail, noted, row, state, after)
        if not dt > 0:
            break
    return state, noted


@helper
def travel_without_mesh(
    level: Geometry, body: Body, state: State, dt: float, trail: Trail, noted: int, row: int
) -> tuple[State, int]:
    """`travel_and_note` for a level that has no mesh, which takes far less compiling."""
    strides = _count_strides(level, state, dt)
    for _ in range(min(strides, MAX_STRIDES)):
        after = _stride(level, body, state, dt / strides)
        state, noted = after, _note(trail, noted, row, state, after)
    return state, noted


@helper
def travel_on_plane(body: Body, state: State, dt: float) -> State:
    """`travel` for the empty plane, which takes hardly any compiling."""
    x, y, z, vx, vy, vz = state
    x, y, vx, vy = _within_world(body, (x + vx * dt, y + vy * dt, vx, vy))
    if z == 0 and vz == 0:
        return x, y, z, vx, vy, vz
    return _meet_floor(body, (x, y, z, vx, vy, vz), 0.0, False, (0.0, 0.0), dt)


@helper
def _note(trail: Trail, noted: int, row: int, start: State, end: State) -> int:
    if not len(trail.rows) or (end[0] == start[0] and end[1] == start[1]):
        return noted
    trail.rows[noted], line = row, trail.lines[noted]
    line[0], line[1], line[2], line[3] = start[0], start[1], end[0], end[1]
    return noted + 1


@helper
def _is_plane(level: Geometry) -> bool:
    return not (len(level.segments) or len(level.heights))


@helper
def _count_strides(level: Geometry, state: State, dt: float) -> int:
    if _is_plane(level):
        return 1
    longest = min(STRIDE, level.ground_spacing / 2) if len(level.heights) else STRIDE
    speed = math.sqrt(state[3] * state[3] + state[4] * state[4])
    return max(math.ceil(speed * dt / longest), 1)


@helper
def _stride(level: Geometry, body: Body, state: State, dt: float) -> State:
    from_x, from_y, z, from_vx, from_vy, vz = state
    falling = vz != 0
    if _is_plane(level) and z == 0 and not falling:  # a shortcut to the same result
        return travel_on_plane(body, state, dt)
    above = z if falling else z + body.step_height  # walls up to here can be stood on
    reach = body.radius + 1 + (abs(from_vx) + abs(from_vy)) * dt
    if max(abs(from_x), abs(from_y)) <= body.half_extent and is_open(level, from_x, from_y, reach):
        above = math.inf  # no wall is near, so none need be looked for
    steep = body.walkable_slope * body.walkable_slope

    x, y, vx, vy = _slide(level, body, (from_x, from_y, from_vx, from_vy), dt, above)
    ground, rise_x, rise_y = ground_at(level, x, y)
    in_ditch = False
    if ground > z and rise_x * rise_x + rise_y * rise_y > steep:
        # Too steep to climb: try along the contour instead.
        uphill = (from_vx * rise_x + from_vy * rise_y) / (rise_x * rise_x + rise_y * rise_y)
        along = from_x, from_y, from_vx - rise_x * uphill, from_vy - rise_y * uphill
        from_ground, from_rise_x, from_rise_y = ground_at(level, from_x, from_y)
        in_ditch = from_rise_x * rise_x + from_rise_y * rise_y < 0
        x, y, vx, vy = _slide(level, body, along, dt, above)
        ground, rise_x, rise_y = ground_at(level, x, y)
        if ground > z and rise_x * rise_x + rise_y * rise_y > steep:
            x, y, vx, vy = from_x, from_y, 0.0, 0.0
            ground, rise_x, rise_y = from_ground, from_rise_x, from_rise_y

    top = highest_top(level, x, y, body.radius, above) if above < math.inf else -math.inf
    slippery = ground > top and rise_x * rise_x + rise_y * rise_y > steep and not in_ditch
    state = x, y, z, vx, vy, vz
    return _meet_floor(body, state, max(top, ground), slippery, (rise_x, rise_y), dt)


@helper
def _meet_floor(
    body: Body, state: State, floor: float, slippery: bool, rise: tuple[float, float], dt: float
) -> State:
    """The vertical part of a stride: follow the floor, leave it, fall, or land."""
    (x, y, z, vx, vy, vz), (rise_x, rise_y) = state, rise
    if vz == 0:
        if floor >= z - body.step_height and not slippery:
            return x, y, rounded(floor), vx, vy, 0.0
        return x, y, rounded(max(z, floor)), vx, vy, BARELY_FALLING

    new_vz = max(vz + body.gravity_z * dt, -TERMINAL_SPEED)
    z, vz = z + (vz + new_vz) * 0.5 * dt, new_vz
    if z <= floor:
        z = floor
        if not slippery:
            return x, y, rounded(z), vx, vy, 0.0
        into = min(vz - vx * rise_x - vy * rise_y, 0.0) / (1 + (rise_x * rise_x + rise_y * rise_y))
        vx, vy, vz = vx + rise_x * into, vy + rise_y * into, vz - into
    return x, y, rounded(z), vx, vy, vz if rounded(vz) != 0 else BARELY_FALLING


@helper
def _slide(level: Geometry, body: Body, start: Slide, dt: float, above: float) -> Slide:
    """Move along the ground plane, sliding on whatever is met."""
    x, y, vx, vy = start
    for slides in range(MAX_SLIDES + 1):
        if slides == MAX_SLIDES or (slides > 0 and vx * start[2] + vy * start[3] <= NO_HEADWAY):
            vx = vy = 0.0  # wedged, or turned back: a corner
            break
        segment, share = -1, 1.0
        if above < math.inf:
            segment, share = first_hit(level, x, y, vx * dt, vy * dt, body.radius + SKIN, above)
        x, y, dt = x + vx * dt * share, y + vy * dt * share, dt * (1 - share)
        if segment < 0:
            break
        nx, ny = away_from(level, segment, x, y)
        into = (vx * nx + vy * ny) / (nx * nx + ny * ny)
        vx, vy = vx - nx * into, vy - ny * into

    at_edge = max(abs(x), abs(y)) > body.half_extent
    x, y, vx, vy = _within_world(body, (x, y, vx, vy))
    if above == math.inf:
        return x, y, vx, vy

    # The edge may have pressed it into a wall, or through one.
    x0, y0 = start[0], start[1]
    if at_edge and first_hit(level, x0, y0, x - x0, y - y0, body.radius, above)[0] >= 0:
        return x0, y0, 0.0, 0.0

    # Rounding can creep into the skin, step by step. Push back out, and never go deeper than it.
    segment, squared = nearest_wall(level, x, y, above, body.radius + SKIN / 2)
    if segment >= 0 and squared > 0:
        nx, ny = away_from(level, segment, x, y)
        push = (body.radius + SKIN) / math.sqrt(squared) - 1
        x, y = rounded(x + nx * push), rounded(y + ny * push)
    if segment >= 0 and nearest_wall(level, x, y, above, body.radius)[0] >= 0:
        return start[0], start[1], 0.0, 0.0
    return x, y, vx, vy


@helper
def _within_world(body: Body, slide: Slide) -> Slide:
    """Stop at the world's edge, and round the position."""
    x, y, vx, vy = within_world(body, slide)
    return rounded(x), rounded(y), vx, vy
