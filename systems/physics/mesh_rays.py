"""Straight lines against the triangles of a mesh level. Only the server asks these."""

import math

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, kernel, subroutine
from ecs.level.geometry import Geometry
from ecs.stack import stack_array
from systems.physics.level_table import geometry_at
from systems.physics.mesh_grid import END, START, list_near, search_near
from systems.physics.triangles import Point, corners, cross, dot, minus

GRAZE = 0.1  # UU; a line may end this far into a surface, as one between feet on a floor does
EDGE_TOLERANCE = 1e-9  # of a triangle, so that no line slips through where two meet
MISS = 2.0


@kernel
def trace_meshes(table: Array, numbers: Array, starts: Array, ends: Array, clear: Array) -> None:
    """Unset `clear`, (n,), for each line that a triangle blocks. The rest is as in `trace_all`."""
    for line in range(len(clear)):
        level = geometry_at(table, numbers[line])
        if clear[line] and len(level.mesh.triangles):
            start = starts[line, 0], starts[line, 1], starts[line, 2]
            end = ends[line, 0], ends[line, 1], ends[line, 2]
            clear[line] = first_crossing(level, start, end, False) == MISS


@helper
def first_crossing(level: Geometry, start: Point, end: Point, only_doors: bool) -> float:
    """The share of the line at which it first passes through a triangle, or MISS."""
    return first_triangle(level, start, end, only_doors, GRAZE)


@subroutine
def first_triangle(
    level: Geometry, start: Point, end: Point, only_doors: bool, graze: float
) -> float:
    """As `first_crossing`, ignoring a triangle whose plane is within `graze` UU of either end."""
    mesh, line, numbers = level.mesh, minus(end, start), stack_array(np.uint32)
    span = max(abs(line[0]), abs(line[1]))
    pieces, nearest = math.floor(span / mesh.grid_cell) + 1, MISS
    for piece in range(pieces):
        if nearest <= piece / pieces:
            break
        middle = (piece + 0.5) / pieces
        x, y = start[0] + line[0] * middle, start[1] + line[1] * middle
        z, rise = start[2] + line[2] * middle, abs(line[2]) / pieces / 2 + GRAZE
        near = search_near(mesh, x, y, span / pieces / 2 + GRAZE, z - rise, z + rise)
        place = START
        while place != END:
            count, place = list_near(level, near, place, numbers)
            for number in numbers[:count]:
                if not only_doors or level.doors.of_triangles[number]:
                    a, b, c = corners(mesh.triangles, number, start[0], start[1])
                    nearest = min(nearest, _crossing(a, b, c, start[2], line, graze))
    return nearest


@helper
def _crossing(a: Point, b: Point, c: Point, z: float, line: Point, graze: float) -> float:
    a, b, c = (a[0], a[1], a[2] - z), (b[0], b[1], b[2] - z), (c[0], c[1], c[2] - z)
    normal = cross(minus(b, a), minus(c, a))
    before, closing = dot(normal, a), dot(normal, line)
    after = before - closing
    if before * after >= 0 or min(before * before, after * after) <= graze**2 * dot(normal, normal):
        return MISS
    weights = dot(cross(b, c), line), dot(cross(c, a), line), dot(cross(a, b), line)
    least = min(weights[0] / closing, weights[1] / closing, weights[2] / closing)
    return before / closing if least >= -EDGE_TOLERANCE else MISS
