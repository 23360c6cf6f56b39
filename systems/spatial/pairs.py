"""Pairs characters with their neighbours."""

import numpy as np

from ecs.components import Identity, Motion
from ecs.entities import Array, EntityStore
from systems.spatial.grid import build_grid, list_pairs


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
