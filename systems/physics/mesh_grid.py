"""Lists the triangles of a mesh that may be within a box, in the order of the grid.

Clients need only take the cells in the same order. The rest saves time, and changes no result.
"""

from typing import NamedTuple

import numpy as np

from ecs.arrays import Array
from ecs.kernels import helper
from ecs.level.boxes import (
    FLAT_BITS,
    GUARDS,
    HEIGHT_BITS,
    HEIGHT_STEPS,
    REPEATS_X_BIT,
    REPEATS_Y_BIT,
    STEPS,
    Y_BIT,
    Z_BIT,
)
from ecs.level.geometry import Geometry
from ecs.level.mesh import Mesh

Place = tuple[int, int]  # one of a search's cells, and how many of its items are done
START, END = (0, 0), (-1, 0)


class GridSearch(NamedTuple):
    """The cells that a box covers, by rows. Its sides are in STEPS of a cell."""

    cells: int
    columns: int
    low_x: int
    high_x: int
    low_y: int
    high_y: int
    heights: int  # its fields of a query


@helper
def search_near(
    mesh: Mesh, x: float, y: float, reach: float, low: float, high: float
) -> GridSearch:
    """For what is within `reach` of (x, y) on both axes, between z = `low` and `high`."""
    x, y, scale = x - mesh.grid_x, y - mesh.grid_y, 1 / mesh.grid_cell
    across, down = mesh.grid_width * STEPS, mesh.grid_height * STEPS
    low_x, high_x = (
        _step((x - reach) * scale * STEPS, across),
        _step((x + reach) * scale * STEPS, across),
    )
    low_y, high_y = (
        _step((y - reach) * scale * STEPS, down),
        _step((y + reach) * scale * STEPS, down),
    )
    bottom = _step((low - mesh.lowest) * mesh.steps_a_unit, HEIGHT_STEPS)
    top = _step((high - mesh.lowest) * mesh.steps_a_unit, HEIGHT_STEPS)
    heights = (top | (HEIGHT_STEPS - 1 - bottom) << HEIGHT_BITS) << Z_BIT
    columns, rows = high_x // STEPS - low_x // STEPS + 1, high_y // STEPS - low_y // STEPS + 1
    return GridSearch(columns * rows, columns, low_x, high_x, low_y, high_y, heights)


@helper
def _step(offset: float, count: int) -> int:
    return int(min(offset if offset > 0.0 else 0.0, count - 1.0))  # NaN too, as it picks a cell


@helper
def list_near(
    level: Geometry, search: GridSearch, place: Place, numbers: Array
) -> tuple[int, Place]:
    """Put the next triangles in `numbers`, without those of open doors.

    Returns how many, and the place to go on from. Start at START, and stop when it returns END.
    """
    mesh, (index, done), count = level.mesh, place, 0
    while index < search.cells:
        cell, query = _cell(mesh, search, index)
        first, end = mesh.cells[np.uint32(cell)] + done, mesh.cells[np.uint32(cell + 1)]
        stop = min(first + len(numbers) - count, end)
        for item in range(np.uint32(first), np.uint32(stop)):  # with no branch to mispredict
            numbers[np.uint32(count)] = mesh.items[item]
            count += int((query - mesh.boxes[item]) & GUARDS == GUARDS)
        if stop < end:
            return _without_open_doors(level, numbers, count), (index, int(done + stop - first))
        index, done = index + 1, 0
    return _without_open_doors(level, numbers, count), END


@helper
def _cell(mesh: Mesh, search: GridSearch, index: int) -> tuple[int, int]:
    """One of a search's cells, and the query for its boxes."""
    down = int(np.uint32(index) // np.uint32(search.columns))
    across = index - down * search.columns
    column, row = search.low_x // STEPS + across, search.low_y // STEPS + down
    query = GUARDS | search.heights | (across == 0) << REPEATS_X_BIT | (down == 0) << REPEATS_Y_BIT
    query |= _span(search.low_x - column * STEPS, search.high_x - column * STEPS)
    query |= _span(search.low_y - row * STEPS, search.high_y - row * STEPS) << Y_BIT
    return row * mesh.grid_width + column, query


@helper
def _span(low: int, high: int) -> int:
    return min(high, STEPS - 1) | (STEPS - 1 - max(low, 0)) << FLAT_BITS


@helper
def _without_open_doors(level: Geometry, numbers: Array, count: int) -> int:
    if not len(level.doors.open):
        return count
    kept = 0
    for number in numbers[:count]:
        numbers[kept] = number
        kept += int(not level.doors.open[level.doors.of_triangles[number]])
    return kept
