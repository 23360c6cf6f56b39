"""Sorts characters into square cells, so that neighbours can be found without trying every pair.

The table of cells wraps around like a torus, and so covers any world in memory that depends only
on the number of characters. Far-off characters may share a cell, so check the distance.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ecs.components import Identity, Motion, Visibility
from ecs.entities import Array, EntityStore, Life
from ecs.kernels import helper, kernel
from ecs.lanes import LANES, lanes_within

MIN_SIDE = 64  # cells; more than any search spans, so that none meets a cell twice

Span = tuple[int, int]  # the first entry, and the one after the last


class Cells(Protocol):
    """The layout of a table of cells."""

    @property
    def cell_size(self) -> float: ...

    @property
    def side(self) -> int: ...


class Grid(NamedTuple):
    """The living characters, sorted by the cell that each stood in when it was built."""

    cell_size: float  # UU
    side: int  # cells along each axis, a power of two
    starts: Array  # (side * side + 1,) cell c holds entries starts[c] up to starts[c + 1]
    # One entry for each living character, in order of cell:
    row: Array  # (entries,) its row in the entity store
    x: Array  # (entries + LANES,) UU; padded, since it is read LANES at a time
    y: Array  # (entries + LANES,) UU
    space: Array  # (entries,)
    concealed: Array  # (entries,) bits, as in Visibility


def build_grid(entities: EntityStore, cell_size: float, only: Array | None = None) -> Grid:
    """Sort everyone into cells of `cell_size` UU. All within that distance are in nine cells.

    `only` is a mask of the living rows to take, if not all of them.
    """
    wanted = entities[Life].alive if only is None else only
    count = int(np.count_nonzero(wanted))
    side = max(MIN_SIDE, 1 << math.isqrt(count).bit_length())
    grid = Grid(
        cell_size,
        side,
        starts=np.zeros(side * side + 1, np.int32),
        row=np.empty(count, np.uint32),
        x=np.zeros(count + LANES, np.float32),
        y=np.zeros(count + LANES, np.float32),
        space=np.empty(count, np.int32),
        concealed=np.empty(count, np.uint32),
    )
    cells = np.empty(entities.rows, np.uint32)
    columns = entities[Motion].position, entities[Identity].space, entities[Visibility].concealed
    sort_into_cells(grid, wanted, *columns, cells)
    return grid


@helper
def cell_along(grid: Cells, coordinate: float) -> int:
    """The cell number, on one axis, of a coordinate in UU. It may be negative."""
    return math.floor(coordinate / grid.cell_size)


@helper
def cell_index(grid: Cells, cell_x: int, cell_y: int, space: int) -> int:
    """Where a cell of a space is in `grid.starts`."""
    # Spaces often share coordinates, so each is shifted to its own part of the table.
    wrap = grid.side - 1
    return ((cell_y + 7 * space) & wrap) * grid.side + ((cell_x + 3 * (space // grid.side)) & wrap)


@helper
def three_cells(grid: Grid, cell_x: int, cell_y: int, space: int) -> tuple[Span, Span]:
    """The entries of a cell and of those left and right of it: one span, or two at the wrap."""
    left = cell_index(grid, cell_x - 1, cell_y, space)
    line = left & -grid.side
    beyond = max(left + 3 - line - grid.side, 0)
    starts = grid.starts
    return (starts[left], starts[left + 3 - beyond]), (starts[line], starts[line + beyond])


@helper
def entries_within(
    grid: Grid, first: int, count: int, x: float, y: float, limit_squared: float
) -> int:
    """A bit for each of 1 to 64 entries from `first` on, set if it is within range of (x, y)."""
    found = 0
    for lane in range(0, count, LANES):
        found |= lanes_within(grid.x, grid.y, first + lane, x, y, limit_squared) << lane
    return found & ~(-2 << (count - 1))


@kernel
def sort_into_cells(
    grid: Grid, alive: Array, position: Array, space: Array, concealed: Array, cells: Array
) -> None:
    """Fill `grid` by a counting sort.

    `position` is (rows, 3) UU. The other columns and the working memory `cells` are (rows,).
    """
    for row in range(len(alive)):
        if alive[row]:
            cell_x, cell_y = cell_along(grid, position[row, 0]), cell_along(grid, position[row, 1])
            cells[row] = cell_index(grid, cell_x, cell_y, space[row])
            grid.starts[cells[row]] += 1
    for cell in range(1, len(grid.starts)):
        grid.starts[cell] += grid.starts[cell - 1]
    for row in range(len(alive) - 1, -1, -1):
        if alive[row]:
            grid.starts[cells[row]] -= 1
            entry = grid.starts[cells[row]]
            grid.row[entry] = row
            grid.x[entry], grid.y[entry] = position[row, 0], position[row, 1]
            grid.space[entry], grid.concealed[entry] = space[row], concealed[row]


def in_order_of_cell(grid: Grid, wanted: Array) -> Array:
    """The grid's rows that are marked in `wanted`, (rows,)."""
    return grid.row.compress(wanted.take(grid.row))
