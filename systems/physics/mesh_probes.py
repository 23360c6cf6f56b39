"""Questions about a capsule at one place in a mesh level: its floor, and what it overlaps.

The capsule is SKIN wider than `Body.radius` here, and z is its lowest point. Clients repeat these
to the bit, and take the triangles in the order that the grid lists them. Everything is in UU.
"""

import math
from typing import NamedTuple

from ecs.kernels import helper, subroutine
from ecs.level.boxes import STEPS
from ecs.level.geometry import Geometry
from ecs.level.mesh import Mesh
from systems.physics.body import SKIN, Body, height_of
from systems.physics.mesh_grid import cell_of, may_touch, search_near
from systems.physics.probes import ground_at, is_open_door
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
    mesh, radius, least_walkable = level.mesh, body.radius + SKIN, walkable_up(body)
    reach, top = radius - TOLERANCE, max(search.highest, search.step_top)
    z = walkable_z = contact_z = -math.inf
    clear_below = math.inf
    ground, rise_x, rise_y = ground_at(level, x, y)
    if ground >= search.lowest:
        gentle = rise_x * rise_x + rise_y * rise_y <= body.walkable_slope * body.walkable_slope
        if gentle and ground <= top:
            z = walkable_z = contact_z = ground
        else:
            clear_below = -math.inf

    near = search_near(mesh, x, y, radius, search.lowest, max(top, search.lowest) + height_of(body))
    for index in range(near.cells):
        first, end, query = cell_of(mesh, near, index)
        for item in range(first, end):
            if not may_touch(mesh, item, query):
                continue
            number = mesh.items[item]
            a, b, c = corners(mesh.triangles, number, x, y)
            low, high = min(a[2], b[2], c[2]), max(a[2], b[2], c[2])
            if is_beside(a, b, c, reach) or high < search.lowest or high <= walkable_z:
                continue
            if is_open_door(level, level.doors.of_triangles, number):
                continue
            if low > top + radius:
                clear_below = min(clear_below, low)
                continue
            normal = normal_of(a, b, c)
            walkable = abs(normal[2]) >= least_walkable
            if not walkable and high > search.step_top:
                clear_below = min(clear_below, low)
                continue
            rest, contact = _rest_on(a, b, c, normal, radius, max(walkable_z, search.lowest))
            if rest < search.lowest or rest <= walkable_z:
                continue
            gentle = rest <= search.highest and contact - rest <= radius * (1 - search.least_up)
            if gentle or contact <= search.step_top:
                z = max(z, rest)
                if walkable:
                    walkable_z, contact_z = rest, contact
            else:
                clear_below = min(clear_below, low)
    return Floor(z, walkable_z, contact_z, clear_below)


@helper
def _rest_on(
    a: Point, b: Point, c: Point, normal: Point, radius: float, lowest: float
) -> tuple[float, float]:
    """The z of the feet on a triangle, and of the contact. It may give up under `lowest`."""
    up = abs(normal[2])
    if up > 1e-6:
        rest = a[2] + (normal[0] * a[0] + normal[1] * a[1]) / normal[2] + (radius / up - radius)
        if rest < lowest:  # the edges are in the same plane, so they hold it no higher
            return -math.inf, 0.0
        if up > 0.125 and is_over(a, b, c, normal, rest + radius):
            return rest, rest + (radius - radius * up)
    best = -math.inf, 0.0
    for _ in range(3):
        on_edge = rest_on_edge(a, b, radius, radius - TOLERANCE)
        best = on_edge if on_edge[0] > best[0] else best
        a, b, c = b, c, a
    return best


@subroutine
def find_overlap(level: Geometry, body: Body, feet: Point, tolerance: float) -> tuple[bool, Point]:
    """Whether anything is more than `tolerance` inside the capsule.

    If so, also returns the shortest vector to the capsule's axis from whatever is deepest in it.
    """
    (x, y, z), mesh, radius = feet, level.mesh, body.radius + SKIN
    reach, top = radius - tolerance, z + height_of(body)
    low, high = z + radius, top - radius  # the ends of the axis
    least, away = reach * reach, (0.0, 0.0, 0.0)
    ground, rise_x, rise_y = ground_at(level, x, y)
    if ground > z:
        up = 1 / math.sqrt(1 + rise_x * rise_x + rise_y * rise_y)
        distance = max(radius - (ground - z) * up, TOLERANCE)
        if distance < reach:
            least, rise = distance * distance, up * distance
            away = -rise_x * rise, -rise_y * rise, rise

    near = search_near(mesh, x, y, radius, z, top)
    for index in range(near.cells):
        first, end, query = cell_of(mesh, near, index)
        for item in range(first, end):
            if not may_touch(mesh, item, query):
                continue
            number = mesh.items[item]
            a, b, c = corners(mesh.triangles, number, x, y)
            if max(a[2], b[2], c[2]) <= z or min(a[2], b[2], c[2]) >= top:
                continue
            if is_beside(a, b, c, reach) or is_open_door(level, level.doors.of_triangles, number):
                continue
            normal = normal_of(a, b, c)
            aside, nearest = normal[0] * a[0] + normal[1] * a[1], a[2]
            if normal[2] != 0:
                nearest += aside / normal[2]  # where the plane meets the axis
            nearest = min(max(nearest, low), high)
            distance = normal[2] * (nearest - a[2]) - aside
            if distance * distance >= least:
                continue
            if is_over(a, b, c, normal, nearest):
                least = distance * distance
                away = normal[0] * distance, normal[1] * distance, normal[2] * distance
                continue
            for _ in range(3):
                from_edge = away_from_edge(a, b, low, high)
                if dot(from_edge, from_edge) < least:
                    least, away = dot(from_edge, from_edge), from_edge
                a, b, c = b, c, a
    return least < reach * reach, away
