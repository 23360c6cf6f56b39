"""Where the capsule can stand in one cell of the grid, by the probes of the real step.

A spot is at the cell's middle, or nudged out of a wall to somewhere else in the cell. So a passage
that the capsule fits has spots, however it lies on the grid.
"""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, subroutine
from ecs.level.geometry import Geometry
from systems.navigation.graph import Struct
from systems.navigation.lookup import length
from systems.physics.body import SKIN, Body, height_of
from systems.physics.mesh_probes import (
    TOLERANCE,
    FloorSearch,
    cells_near,
    find_floor,
    find_overlap,
    walkable_up,
)
from systems.physics.probes import (
    away_from,
    cells_around,
    ground_at,
    highest_top,
    is_open_door,
    nearest_wall,
)
from systems.physics.triangles import Point, corners, is_beside, normal_of

MAX_FLOORS = 32  # above one another
MAX_NEAR_DOORS = 8
MAX_NUDGES = 4
CRACK = 0.3  # of a cell; a floor this near the axis counts as under it

SPOT = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "z")),
        ("area", "i4"),
        *((name, "i2") for name in ("door", "other_door")),  # as an area's
        ("neighbours", "i1", (4,)),  # by side: which spot of that cell it walks to and from, or -1
        ("plain", "?"),  # in the middle, and on a face rather than an edge
    ],
    align=True,
)


class Surveyor(NamedTuple):
    """A level and a capsule, with room to work in."""

    level: Geometry  # with all doors open; one is closed for a moment, to see what that changes
    body: Body
    cell: float
    max_drop: float
    spare: Array  # (MAX_FLOORS,) SPOT
    landings: Array  # the same
    near_doors: Array  # (MAX_NEAR_DOORS,)


@subroutine
def find_spots(surveyor: Surveyor, x: float, y: float, spots: Array) -> int:
    """Fill `spots` for the cell whose middle is (x, y), and return their count."""
    if max(abs(x), abs(y)) > surveyor.body.half_extent:
        return 0
    count = without_doors = _stand(surveyor, x, y, spots)
    is_open = surveyor.level.doors.open
    for door in surveyor.near_doors[: list_doors(surveyor, x, y, surveyor.cell)]:
        is_open[door] = False
        closed = surveyor.spare[: _stand(surveyor, x, y, surveyor.spare)]
        is_open[door] = True
        for index in range(without_doors):
            if not _has_height(closed, spots[index].z, 1.0):
                spots[index].other_door, spots[index].door = spots[index].door, door
        for index in range(len(closed)):
            if count < MAX_FLOORS and not _has_height(spots[:without_doors], closed[index].z, 1.0):
                spots[count] = closed[index]
                spots[count].door, count = -door, count + 1
    return count


@helper
def _has_height(spots: Array, z: float, within: float) -> bool:
    found = False
    for index in range(len(spots)):
        found |= abs(spots[index].z - z) <= within
    return found


@subroutine
def list_doors(surveyor: Surveyor, x: float, y: float, margin: float) -> int:
    """Fill `near_doors` with those that a capsule within `margin` of (x, y) might touch."""
    level, count, reach = surveyor.level, 0, surveyor.body.radius + SKIN + margin
    if not len(level.doors.open):
        return 0
    left, right, first, last = cells_near(level.mesh, x, y, reach)
    for line in range(first, last + 1):
        cell = line * level.mesh.grid_width
        for item in range(level.mesh.cells[cell + left], level.mesh.cells[cell + right + 1]):
            count = _add_door(surveyor, count, level.doors.of_triangles[level.mesh.items[item]])
    left, right, first, last = cells_around(level, x, y, reach)
    for line in range(first, last + 1):
        for cell in range(line * level.grid_width + left, line * level.grid_width + right + 1):
            for item in range(level.cells[2 * cell], level.cells[2 * cell + 1]):
                dx, dy = away_from(level, level.items[item], x, y)
                if length(dx, dy) <= reach:
                    count = _add_door(surveyor, count, level.doors.of_segments[level.items[item]])
            for item in range(level.cells[2 * cell + 1], level.cells[2 * cell + 2]):
                count = _add_door(surveyor, count, level.doors.of_solids[level.items[item]])
    return count


@helper
def _add_door(surveyor: Surveyor, count: int, door: int) -> int:
    if door == 0 or count == MAX_NEAR_DOORS:
        return count
    for index in range(count):
        if surveyor.near_doors[index] == door:
            return count
    surveyor.near_doors[count] = door
    return count + 1


@subroutine
def _stand(surveyor: Surveyor, x: float, y: float, spots: Array) -> int:
    """As `find_spots`, with the doors as they are."""
    level, mesh, count = surveyor.level, surveyor.level.mesh, 0
    if not len(mesh.triangles):
        return int(_stand_among_walls(surveyor, x, y, spots[0]))
    if len(level.heights):
        ground = ground_at(level, x, y)[0]
        count += _stand_on_mesh(surveyor, (x, y, ground), ground, spots[0])
        if count and abs(spots[0].z - ground) < 1 and not _is_gentle(surveyor, x, y):
            count = 0

    crack, radius, last_tried = CRACK * surveyor.cell, surveyor.body.radius + SKIN, math.inf
    left, right, first, last = cells_near(mesh, x, y, crack)
    for line in range(first, last + 1):
        cell = line * mesh.grid_width
        for item in range(mesh.cells[cell + left], mesh.cells[cell + right + 1]):
            a, b, c = corners(mesh.triangles, mesh.items[item], x, y)
            if is_beside(a, b, c, crack) or not _is_under_axis(a, b, c, crack):
                continue
            normal = normal_of(a, b, c)
            if abs(normal[2]) < 0.05 or is_open_door(
                level, level.doors.of_triangles, mesh.items[item]
            ):
                continue
            z = a[2] + (normal[0] * a[0] + normal[1] * a[1]) / normal[2]
            z = min(max(z, min(a[2], b[2], c[2])), max(a[2], b[2], c[2]))
            if count == MAX_FLOORS or abs(z - last_tried) < 0.5:
                continue
            last_tried, on_face = z, z + radius / abs(normal[2]) - radius
            if _has_height(spots[:count], z, radius):
                continue
            if _stand_on_mesh(surveyor, (x, y, z), on_face, spots[count]):
                count += not _has_height(
                    spots[:count], spots[count].z, height_of(surveyor.body) / 2
                )
    return count


@helper
def _is_under_axis(a: Point, b: Point, c: Point, margin: float) -> bool:
    """Whether the axis passes within about `margin` of a triangle, seen from above."""
    least, most = math.inf, -math.inf
    for _ in range(3):
        inside = (a[0] * b[1] - a[1] * b[0]) / (length(b[0] - a[0], b[1] - a[1]) + 1e-9)
        least, most = min(least, inside), max(most, inside)
        a, b, c = b, c, a
    return least >= -margin or most <= margin


@subroutine
def _stand_on_mesh(surveyor: Surveyor, floor_point: Point, on_face: float, spot: Struct) -> bool:
    """`on_face` is the z of the feet if that floor alone holds them."""
    level, body, (middle_x, middle_y, under) = surveyor.level, surveyor.body, floor_point
    x, y, radius, up = middle_x, middle_y, body.radius + SKIN, walkable_up(body)
    step_top = under + min(body.step_height, height_of(body) - body.radius)
    for nudges in range(MAX_NUDGES):
        slack = 1 + length(x - middle_x, y - middle_y) * body.walkable_slope
        search = FloorSearch(under - slack, under + radius / up - radius + slack, up, step_top)
        floor = find_floor(level, body, x, y, search)
        if not floor.z - floor.walkable_z <= body.step_height:
            return False
        overlaps, away = False, (0.0, 0.0, 0.0)
        if floor.z + height_of(body) > floor.clear_below:
            overlaps, away = find_overlap(level, body, (x, y, floor.z), TOLERANCE)
        if not overlaps:
            _fill(spot, (x, y, floor.z), nudges == 0 and abs(floor.z - on_face) < 0.5)
            return True
        flat = length(away[0], away[1])
        push = (math.sqrt(radius * radius - away[2] * away[2]) + TOLERANCE) / flat - 1
        x, y = x + away[0] * push, y + away[1] * push
        if not max(abs(x - middle_x), abs(y - middle_y)) <= surveyor.cell / 2:
            return False
    return False


@helper
def _stand_among_walls(surveyor: Surveyor, middle_x: float, middle_y: float, spot: Struct) -> bool:
    """Walls are solid all the way down, so such a level has one floor."""
    level, body, x, y = surveyor.level, surveyor.body, middle_x, middle_y
    for nudges in range(MAX_NUDGES):
        ground = ground_at(level, x, y)[0]
        z, lower = max(ground, highest_top(level, x, y, 0.0, math.inf)), -math.inf
        while lower < z < math.inf:  # it rises onto every step within its reach
            lower, z = z, max(z, highest_top(level, x, y, body.radius, z + body.step_height))
        if z == math.inf:
            return False
        wall, squared = nearest_wall(level, x, y, z + body.step_height, body.radius + SKIN)
        if wall < 0:
            _fill(spot, (x, y, z), nudges == 0)
            return z > ground or _is_gentle(surveyor, middle_x, middle_y)
        dx, dy = away_from(level, wall, x, y)
        push = (body.radius + 2 * SKIN) / math.sqrt(squared) - 1
        x, y = x + dx * push, y + dy * push
        if not max(abs(x - middle_x), abs(y - middle_y)) <= surveyor.cell / 2:
            return False
    return False


@helper
def _is_gentle(surveyor: Surveyor, x: float, y: float) -> bool:
    """At all four corners of the cell, since steep ground stops a walker dead."""
    half, slope = surveyor.cell / 2, surveyor.body.walkable_slope
    for corner in range(4):
        at_x, at_y = x + (half if corner & 1 else -half), y + (half if corner & 2 else -half)
        _, rise_x, rise_y = ground_at(surveyor.level, at_x, at_y)
        if rise_x * rise_x + rise_y * rise_y > slope * slope:
            return False
    return True


@helper
def _fill(spot: Struct, feet: Point, plain: bool) -> None:
    spot.x, spot.y, spot.z = feet
    spot.area, spot.door, spot.other_door, spot.plain = -1, 0, 0, plain
    for side in range(4):
        spot.neighbours[side] = -1
