"""Where a moving point first meets a level of any kind. Only the server asks this.

A share is a fraction of a line, from 0 to 1, or MISS.
"""

import math

from ecs.entities import Array
from ecs.kernels import helper, kernel, subroutine
from ecs.level.geometry import TOP, Geometry
from systems.physics.level_table import geometry_at
from systems.physics.mesh_rays import MISS, first_triangle
from systems.physics.probes import (
    blocks,
    cells_around,
    ground_at,
    highest_top,
    is_inside,
    is_open_door,
    share_to_segment,
)
from systems.physics.triangles import Point, minus

OVERLAP = 1 + 1e-7  # of a line, so that no surface lies between it and the next of a path
BURIED = 1e-3  # UU; a point this far under a surface is inside, and not on it


@kernel
def sweep_all(table: Array, numbers: Array, starts: Array, ends: Array, shares: Array) -> None:
    """Set `shares`, (n,), for lines from `starts` to `ends`, (n, 3). A clear one gets infinity."""
    for line in range(len(shares)):
        start = starts[line, 0], starts[line, 1], starts[line, 2]
        end = ends[line, 0], ends[line, 1], ends[line, 2]
        share = first_block(table, numbers[line], start, end)
        shares[line] = math.inf if share == MISS else share


@subroutine
def first_block(table: Array, number: int, start: Point, end: Point) -> float:
    """The share at which the line meets ground, a wall, a triangle or a closed door."""
    level, line = geometry_at(table, number), scaled(minus(end, start), OVERLAP)
    share = _first_ground(level, start, line)
    if len(level.mesh.triangles):
        share = min(share, first_triangle(level, start, along(start, line, 1.0), False, 0.0))
    elif len(level.items):
        share = min(share, _first_wall(level, start, line))
    return MISS if share > 1 else min(share * OVERLAP, 1.0)


@helper
def along(start: Point, line: Point, share: float) -> Point:
    """The point at a share of a line."""
    return start[0] + line[0] * share, start[1] + line[1] * share, start[2] + line[2] * share


@helper
def scaled(vector: Point, factor: float) -> Point:
    """The vector, made `factor` times as long."""
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


@helper
def _first_ground(level: Geometry, start: Point, line: Point) -> float:
    """Within one square of a heightmap, the height above the ground is a parabola in the share."""
    low, before = 0.0, _clearance(level, start, line, 0.0)
    if before < 0:
        return 0.0
    while low < 1:
        high = 1.0
        if len(level.heights):
            spacing = level.ground_spacing
            high = min(high, _next_border(start[0] - level.ground_x, line[0], spacing, low))
            high = min(high, _next_border(start[1] - level.ground_y, line[1], spacing, low))
        middle = _clearance(level, start, line, (low + high) / 2)
        after = _clearance(level, start, line, high)
        bend = 2 * (before + after - 2 * middle)
        slope = after - before - bend
        square = slope * slope - 4 * bend * before
        divisor = math.sqrt(max(square, 0.0)) - slope
        if square >= 0 and divisor > 0 and 2 * before <= divisor:
            return low + (high - low) * 2 * before / divisor
        if after < 0:
            return high
        low, before = high, after
    return MISS


@helper
def _clearance(level: Geometry, start: Point, line: Point, share: float) -> float:
    x, y, z = along(start, line, share)
    return z + BURIED - ground_at(level, x, y)[0]


@helper
def _next_border(offset: float, move: float, spacing: float, share: float) -> float:
    if move == 0:
        return MISS
    offset, move = (offset, move) if move > 0 else (-offset, -move)
    border = math.floor((offset + move * share) / spacing + 1e-6) + 1
    return (border * spacing - offset) / move


@helper
def _first_wall(level: Geometry, start: Point, line: Point) -> float:
    if start[2] + BURIED < highest_top(level, start[0], start[1], 0.0, math.inf):
        return 0.0
    span = max(abs(line[0]), abs(line[1]))
    pieces, nearest = math.floor(span / level.grid_cell) + 1, MISS
    for piece in range(pieces):
        if nearest <= piece / pieces:
            break
        x, y, _ = along(start, line, (piece + 0.5) / pieces)
        left, right, first, last = cells_around(level, x, y, span / pieces / 2 + BURIED)
        for down in range(first, last + 1):
            for cell in range(down * level.grid_width + left, down * level.grid_width + right + 1):
                nearest = min(nearest, _first_in_cell(level, cell, start, line))
    return nearest


@helper
def _first_in_cell(level: Geometry, cell: int, start: Point, line: Point) -> float:
    nearest = MISS
    for wall in level.items[level.cells[2 * cell] : level.cells[2 * cell + 1]]:
        share = share_to_segment(level, wall, start[0], start[1], line[0], line[1])
        is_under_top = start[2] + line[2] * share < level.segments[wall, TOP]
        if 0 <= share < nearest and is_under_top and blocks(level, wall):
            nearest = share
    if line[2] < 0:  # it may land on a solid's top
        for solid in level.items[level.cells[2 * cell + 1] : level.cells[2 * cell + 2]]:
            share = (level.solid_tops[solid] - BURIED - start[2]) / line[2]
            if 0 <= share < nearest and not is_open_door(level, level.doors.of_solids, solid):
                x, y, _ = along(start, line, share)
                nearest = share if is_inside(level, solid, x, y) else nearest
    return nearest
