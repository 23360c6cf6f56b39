"""Questions about a capsule at one place in a mesh level: its floor, and what it overlaps.

The capsule is SKIN wider than `Body.radius` here, and z is its lowest point. Clients repeat these
to the bit, and take the triangles in the order that the grid lists them. Everything is in UU.

Triangles are measured LANES at a time, in a loop that compiles to vector instructions, and then
compared one by one. That is several times faster than stopping early for each.
"""

import math
from typing import NamedTuple

import numpy as np

from ecs.arrays import Array
from ecs.kernels import helper, subroutine
from ecs.level.boxes import STEPS
from ecs.level.geometry import Geometry
from ecs.level.mesh import Mesh
from ecs.stack import stack_array
from systems.physics.body import SKIN, Body, height_of
from systems.physics.mesh_grid import END, START, list_near, search_near
from systems.physics.probes import ground_at
from systems.physics.triangles import (
    Point,
    away_from_edge,
    corners,
    dot,
    is_beside,
    is_over,
    normal_of,
    rest_on_edge,
)

# How far the skin may be pressed in. An edge must also be this far under the capsule to hold it,
# so that nobody stands on a seam of a wall.
TOLERANCE = 0.125
LANES = 8
RESULTS = 9 * LANES  # where a batch's results begin, after its corners

Triangle = tuple[Point, Point, Point]
Results = tuple[float, float, float, float, float, float]


class FloorSearch(NamedTuple):
    """Which floors count. One does if it passes either of two tests."""

    lowest: float  # neither test passes if the feet would rest under this
    highest: float  # the first: the feet would rest no higher than this,
    least_up: float  # and the contact's normal has at least this z
    step_top: float  # the second: the contact, or all of a steep triangle, is no higher than this


class Floor(NamedTuple):
    """What a capsule that is lowered would rest on. Each z is minus infinity for nothing."""

    z: float  # of its feet, on anything that counts
    walkable_z: float  # of its feet, on what is not too steep
    contact_z: float  # of the point that it would then touch
    clear_below: float  # resting at `z`, it overlaps nothing if its top is under this


@helper
def walkable_up(body: Body) -> float:
    """The least z of the normal of a floor that can be walked on."""
    return 1 / math.sqrt(1 + body.walkable_slope * body.walkable_slope)


@helper
def cells_near(mesh: Mesh, x: float, y: float, reach: float) -> tuple[int, int, int, int]:
    """The grid cells within `reach` of a point: first and last column, first and last row."""
    near = search_near(mesh, x, y, reach, 0.0, 0.0)
    return near.low_x // STEPS, near.high_x // STEPS, near.low_y // STEPS, near.high_y // STEPS


@subroutine
def find_floor(level: Geometry, body: Body, x: float, y: float, search: FloorSearch) -> Floor:
    """Lower the capsule at (x, y) onto the ground and the triangles that `search` accepts."""
    radius, least_walkable = body.radius + SKIN, walkable_up(body)
    top = max(search.highest, search.step_top)
    z = walkable_z = contact_z = -math.inf
    clear_below = math.inf
    ground, rise_x, rise_y = ground_at(level, x, y)
    if ground >= search.lowest:
        gentle = rise_x * rise_x + rise_y * rise_y <= body.walkable_slope * body.walkable_slope
        if gentle and ground <= top:
            z = walkable_z = contact_z = ground
        else:
            clear_below = -math.inf

    above = max(top, search.lowest) + height_of(body)
    near, place = search_near(level.mesh, x, y, radius, search.lowest, above), START
    numbers, batch = stack_array(np.uint32), stack_array(np.float64)
    while place != END:
        count, place = list_near(level, near, place, numbers)
        for first in range(0, count, LANES):
            _load(batch, level.mesh, numbers, first, count, x, y)
            for lane in range(LANES):
                _put(batch, lane, _rest_on(_corners(batch, lane), radius, least_walkable, search))
            for lane in range(min(count - first, LANES)):
                peak, plane, held, walkable_held, contact, obstacle = _results(batch, lane)
                matters = (peak > walkable_z) & (plane >= walkable_z)
                z = max(z, held if matters else z)
                clear_below = min(clear_below, obstacle if matters else clear_below)
                is_new = matters & (walkable_held > walkable_z)
                walkable_z = walkable_held if is_new else walkable_z
                contact_z = contact if is_new else contact_z
    return Floor(z, walkable_z, contact_z, clear_below)


@helper
def _rest_on(
    triangle: Triangle, radius: float, least_walkable: float, search: FloorSearch
) -> Results:
    """What one triangle does to a capsule that is lowered onto it. Each result is a z.

    The first two are bounds: it cannot matter if a walkable floor is as high as the first, or
    higher than the second. Then come the feet, if it counts as a floor; the same, if it is also
    walkable; the contact; and its lowest point, if it is an obstacle instead.
    """
    a, b, c = triangle
    low, high, normal = min(a[2], b[2], c[2]), max(a[2], b[2], c[2]), normal_of(a, b, c)
    reach, up = radius - TOLERANCE, abs(normal[2])
    plane = math.inf  # the edges are in the plane, so they hold it no higher
    if up > 1e-6:
        plane = a[2] + (normal[0] * a[0] + normal[1] * a[1]) / normal[2] + (radius / up - radius)
    rest, contact = plane, plane + (radius - radius * up)
    if not (up > 0.125 and is_over(a, b, c, normal, plane + radius)):
        on_edges = _higher(rest_on_edge(a, b, radius, reach), rest_on_edge(b, c, radius, reach))
        rest, contact = _higher(on_edges, rest_on_edge(c, a, radius, reach))

    walkable = up >= least_walkable
    is_gentle = (rest <= search.highest) & (contact - rest <= radius * (1 - search.least_up))
    holds = is_gentle | (contact <= search.step_top)
    is_overhead = low > max(search.highest, search.step_top) + radius
    if is_overhead | ((not walkable) & (high > search.step_top)):
        plane, rest, holds = math.inf, math.inf, False
    misses = is_beside(a, b, c, reach) | (min(high, plane, rest) < search.lowest)
    return (
        -math.inf if misses else min(high, rest),
        plane,
        rest if holds else -math.inf,
        rest if holds & walkable else -math.inf,
        contact,
        math.inf if holds else low,
    )


@helper
def _higher(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    return second if second[0] > first[0] else first


@subroutine
def find_overlap(level: Geometry, body: Body, feet: Point, tolerance: float) -> tuple[bool, Point]:
    """Whether anything is more than `tolerance` inside the capsule.

    If so, also returns the shortest vector to the capsule's axis from whatever is deepest in it.
    """
    (x, y, z), radius = feet, body.radius + SKIN
    reach, top = radius - tolerance, z + height_of(body)
    least, away = reach * reach, (0.0, 0.0, 0.0)
    ground, rise_x, rise_y = ground_at(level, x, y)
    if ground > z:
        up = 1 / math.sqrt(1 + rise_x * rise_x + rise_y * rise_y)
        distance = max(radius - (ground - z) * up, TOLERANCE)
        if distance < reach:
            least, rise = distance * distance, up * distance
            away = -rise_x * rise, -rise_y * rise, rise

    near, place = search_near(level.mesh, x, y, radius, z, top), START
    numbers, batch = stack_array(np.uint32), stack_array(np.float64)
    while place != END:
        count, place = list_near(level, near, place, numbers)
        for first in range(0, count, LANES):
            _load(batch, level.mesh, numbers, first, count, x, y)
            for lane in range(LANES):
                _put(batch, lane, _away_from(_corners(batch, lane), radius, reach, z, top))
            for lane in range(min(count - first, LANES)):
                to_plane, squared, away_x, away_y, away_z, _ = _results(batch, lane)
                if max(to_plane, squared) < least:
                    least, away = squared, (away_x, away_y, away_z)
    return least < reach * reach, away


@helper
def _away_from(triangle: Triangle, radius: float, reach: float, z: float, top: float) -> Results:
    """The axis's squared distance from the plane and from the triangle, then the vector."""
    a, b, c = triangle
    low, high, normal = z + radius, top - radius, normal_of(a, b, c)  # the ends of the axis
    aside, nearest = normal[0] * a[0] + normal[1] * a[1], a[2]
    if normal[2] != 0:
        nearest += aside / normal[2]  # where the plane meets the axis
    nearest = min(max(nearest, low), high)
    distance = normal[2] * (nearest - a[2]) - aside
    away = normal[0] * distance, normal[1] * distance, normal[2] * distance
    squared = to_plane = distance * distance
    if not is_over(a, b, c, normal, nearest):
        away = _shorter(away_from_edge(a, b, low, high), away_from_edge(b, c, low, high))
        away = _shorter(away, away_from_edge(c, a, low, high))
        squared = dot(away, away)
    misses = (
        (max(a[2], b[2], c[2]) <= z) | (min(a[2], b[2], c[2]) >= top) | is_beside(a, b, c, reach)
    )
    return math.inf if misses else to_plane, squared, away[0], away[1], away[2], 0.0


@helper
def _shorter(first: Point, second: Point) -> Point:
    return second if dot(second, second) < dot(first, first) else first


@helper
def _load(
    batch: Array, mesh: Mesh, numbers: Array, first: int, count: int, x: float, y: float
) -> None:
    """Lay out the next triangles' corners lane by lane. The last one fills any spare lanes."""
    for lane in range(LANES):
        a, b, c = corners(mesh.triangles, numbers[np.uint32(min(first + lane, count - 1))], x, y)
        batch[lane], batch[lane + LANES], batch[lane + 2 * LANES] = a
        batch[lane + 3 * LANES], batch[lane + 4 * LANES], batch[lane + 5 * LANES] = b
        batch[lane + 6 * LANES], batch[lane + 7 * LANES], batch[lane + 8 * LANES] = c


@helper
def _corners(batch: Array, lane: int) -> Triangle:
    return _three(batch, lane), _three(batch, lane + 3 * LANES), _three(batch, lane + 6 * LANES)


@helper
def _results(batch: Array, lane: int) -> Results:
    return _three(batch, RESULTS + lane) + _three(batch, RESULTS + lane + 3 * LANES)


@helper
def _three(batch: Array, at: int) -> Point:
    return batch[at], batch[at + LANES], batch[at + 2 * LANES]


@helper
def _put(batch: Array, lane: int, results: Results) -> None:
    at = RESULTS + lane
    batch[at], batch[at + LANES], batch[at + 2 * LANES] = results[:3]
    batch[at + 3 * LANES], batch[at + 4 * LANES], batch[at + 5 * LANES] = results[3:]
