"""Bulk questions that only the server asks of a level: free places, sight lines and regions.

`table` is a `LevelTable.entries`, and `numbers`, of shape (n,), picks a level from it for each
point or line. Coordinates are in UU.
"""

import math

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, kernel
from ecs.level.geometry import AX, AY, BX, BY, TOP, Geometry
from ecs.level.table import LevelTable
from systems.physics.body import Body
from systems.physics.level_table import geometry_at
from systems.physics.probes import (
    blocks,
    cells_around,
    ground_at,
    highest_top,
    is_inside,
    share_to_segment,
)
from systems.physics.settling import settle
from systems.physics.travel import Trail

ROUNDING_GAP = 0.1  # UU; a gap this narrow between two regions is only rounding


def settle_all(level: Geometry, body: Body, rows: Array, position: Array, velocity: Array) -> None:
    """`settle` for a single level, with no entity store: onto the floor, and clear of walls."""
    numbers = np.zeros(len(rows), np.intp)
    settle(LevelTable([level]), numbers, body, rows, position, velocity, climb=body.step_height)


@kernel
def trace_all(table: Array, numbers: Array, starts: Array, ends: Array, clear: Array) -> None:
    """Set `clear`, (n,), to whether each line misses its level's walls and ground.

    `starts` and `ends` have shape (n, 3).
    """
    for line in range(len(clear)):
        level = geometry_at(table, numbers[line])
        x, y, z = starts[line, 0], starts[line, 1], starts[line, 2]
        dx, dy, dz = ends[line, 0] - x, ends[line, 1] - y, ends[line, 2] - z
        piece = min(level.ground_spacing / 2, 256.0) if len(level.heights) else 256.0
        pieces = max(math.ceil(math.sqrt(dx * dx + dy * dy) / piece), 1)
        clear[line] = True
        for index in range(pieces + 1):
            share = index / pieces
            at_x, at_y, at_z = x + dx * share, y + dy * share, z + dz * share
            floor = max(ground_at(level, at_x, at_y)[0], highest_top(level, at_x, at_y, 0.0, 1e30))
            if at_z < floor or _crosses_wall(level, at_x, at_y, piece / 2, (x, y, z), (dx, dy, dz)):
                clear[line] = False
                break


@helper
def _crosses_wall(
    level: Geometry,
    near_x: float,
    near_y: float,
    reach: float,
    start: tuple[float, float, float],
    line: tuple[float, float, float],
) -> bool:
    left, right, first, last = cells_around(level, near_x, near_y, reach)
    for down in range(first, last + 1):
        for cell in range(down * level.grid_width + left, down * level.grid_width + right + 1):
            for item in range(level.cells[2 * cell], level.cells[2 * cell + 1]):
                wall = level.segments[level.items[item]]
                ex, ey = wall[BX] - wall[AX], wall[BY] - wall[AY]
                px, py = wall[AX] - start[0], wall[AY] - start[1]
                across = line[0] * ey - line[1] * ex
                if across != 0 and blocks(level, level.items[item]):
                    on_line = (px * ey - py * ex) / across
                    on_wall = (px * line[1] - py * line[0]) / across
                    under_top = start[2] + line[2] * on_line < wall[TOP]
                    if 0 <= on_line <= 1 and 0 <= on_wall <= 1 and under_top:
                        return True
    return False


def find_regions(regions: LevelTable, numbers: Array, points: Array) -> tuple[Array, Array]:
    """Each pair of one of `points`, of shape (n, 3), and a region of its level that it is in."""
    arguments = regions.entries, numbers, points
    pairs = np.empty((2, len(points)), np.intp)
    if (count := list_occupants(*arguments, pairs)) > len(points):
        list_occupants(*arguments, pairs := np.empty((2, count), np.intp))
    return pairs[0, :count], pairs[1, :count]


@kernel
def list_occupants(table: Array, numbers: Array, points: Array, pairs: Array) -> int:
    """Count each point, of (n, 3), with each solid that it is in. Fills `pairs`, (2, room)."""
    count = 0
    for point in range(len(points)):
        shapes, x, y = geometry_at(table, numbers[point]), points[point, 0], points[point, 1]
        across, _, down, _ = cells_around(shapes, x, y, 0.0)
        cell = down * shapes.grid_width + across
        for item in range(shapes.cells[2 * cell + 1], shapes.cells[2 * cell + 2]):
            if is_inside(shapes, shapes.items[item], x, y):
                if count < pairs.shape[1]:
                    pairs[0, count], pairs[1, count] = point, shapes.items[item]
                count += 1
    return count


def find_waypoints(regions: LevelTable, numbers: Array, trail: Trail) -> tuple[Array, Array]:
    """Points along a trail, at least one in each region that it passes through.

    Returns rows, (n,), and points, (n, 2), sorted by row and then along the path. A stride that
    crosses borders gives its two ends, and a point between each border and the next.
    """
    arguments, room = (regions.entries, numbers, trail.lines), len(numbers)
    strides, shares = np.empty(room, np.intp), np.empty(room)
    if (count := list_crossings(*arguments, strides, shares)) > room:
        list_crossings(*arguments, strides := np.empty(count, np.intp), shares := np.empty(count))
    if not count:
        return strides[:0], np.empty((0, 2))
    order = np.lexsort((shares[:count], strides[:count]))
    strides, shares = strides[order], shares[order]

    length = np.abs(trail.lines[strides, 2:] - trail.lines[strides, :2]).max(axis=1)
    gaps = np.flatnonzero((np.diff(strides) == 0) & (np.diff(shares) * length[1:] > ROUNDING_GAP))
    crossing = np.unique(strides)
    middles = (shares[gaps] + shares[gaps + 1]) / 2
    strides = np.concatenate([crossing, strides[gaps], crossing])
    shares = np.concatenate([np.zeros(len(crossing)), middles, np.ones(len(crossing))])
    order = np.lexsort((shares, strides, trail.rows[strides]))
    lines, shares = trail.lines[strides[order]], shares[order, None]
    return trail.rows[strides[order]], lines[:, :2] + (lines[:, 2:] - lines[:, :2]) * shares


@kernel
def list_crossings(
    table: Array, numbers: Array, lines: Array, strides: Array, shares: Array
) -> int:
    """Count where `lines`, (n, 4) as in a `Trail`, cross a region's border. Some count twice.

    For as many as fit, `strides` gets the line's index and `shares` the fraction along it. Both
    have shape (room,).
    """
    count = 0
    for line in range(len(lines)):
        shapes, x, y = geometry_at(table, numbers[line]), lines[line, 0], lines[line, 1]
        dx, dy = lines[line, 2] - x, lines[line, 3] - y
        reach = max(abs(dx), abs(dy)) / 2
        left, right, first, last = cells_around(shapes, x + dx / 2, y + dy / 2, reach)
        for down in range(first, last + 1):
            start = down * shapes.grid_width
            for cell in range(start + left, start + right + 1):
                for item in range(shapes.cells[2 * cell], shapes.cells[2 * cell + 1]):
                    share = share_to_segment(shapes, shapes.items[item], x, y, dx, dy)
                    if share >= 0:
                        if count < len(shares):
                            strides[count], shares[count] = line, share
                        count += 1
    return count
