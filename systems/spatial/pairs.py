"""Pairs characters with their neighbours."""

import numpy as np

from ecs.components import Identity, Motion
from ecs.entities import Array, EntityStore
from ecs.kernels import kernel
from systems.spatial.grid import Grid, build_grid, cell_along, three_cells


def pairs_within(
    entities: EntityStore, rows: Array, radius: float, only: Array | None = None
) -> tuple[Array, Array]:
    """Pair each of `rows` with everyone else in its space within `radius` UU, ignoring height.

    Returns two arrays of rows, of shape (pairs,): the one of `rows`, and its neighbour. `only` is
    a mask of the living rows that may be neighbours, if not all of them.
    """
    grid = build_grid(entities, max(radius, 1.0), only)
    arguments = grid, rows, entities[Motion].position, entities[Identity].space, float(radius) ** 2
    pairs = np.empty((2, list_pairs(*arguments, np.empty((2, 0), np.intp))), np.intp)
    list_pairs(*arguments, pairs)
    return pairs[0], pairs[1]


@kernel
def list_pairs(
    grid: Grid, rows: Array, position: Array, space: Array, limit_squared: float, pairs: Array
) -> int:
    """Count the pairs of `pairs_within`, and write those that fit in `pairs`, of shape (2, room).

    `rows` is (n,), `position` is (rows, 3) UU, `space` is (rows,) and `limit_squared` is UU^2.
    """
    count = 0
    for row in rows:
        x, y = np.float64(position[row, 0]), np.float64(position[row, 1])
        for line in range(cell_along(grid, y) - 1, cell_along(grid, y) + 2):
            for first, end in three_cells(grid, cell_along(grid, x), line, space[row]):
                for entry in range(first, end):
                    squared = (grid.x[entry] - x) ** 2 + (grid.y[entry] - y) ** 2
                    is_other = grid.row[entry] != row and grid.space[entry] == space[row]
                    if is_other and squared <= limit_squared:
                        if count < pairs.shape[1]:
                            pairs[0, count], pairs[1, count] = row, grid.row[entry]
                        count += 1
    return count
