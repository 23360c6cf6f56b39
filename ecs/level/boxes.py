"""Packs the box around a triangle into one integer, so that one subtraction tests it.

This only saves time: it passes over triangles that cannot matter, and those already seen in
another cell. Each field of a box must be at most the same field of a query. Above each is a guard
bit, which the query sets and a borrow clears.

bits   0-6     7-13          14-20   21-27         28-42   43-57         58-59     60-61
box    low x   top - high x  low y   top - high y  low z   top - high z  repeats   repeats
query  high x  top - low x   high y  top - low y   high z  top - low z   is first  is first

x and y count from the cell's corner. The last two say that the cell before it, in x and in y, lists
the triangle too; and that the search does not cover that cell.
"""

import numpy as np

from ecs.arrays import Array

STEPS = 64  # across a cell
HEIGHT_STEPS = 1 << 14  # from the mesh's lowest point to its highest
Y_BIT, Z_BIT, REPEATS_X_BIT, REPEATS_Y_BIT = 14, 28, 58, 60
FLAT_BITS, HEIGHT_BITS = 7, 15  # of a field
GUARDS = sum(1 << bit for bit in (6, 13, 20, 27, 42, 57, 59, 61))


def pack_boxes(low: Array, high: Array, cells: Array, items: Array, width: int) -> Array:
    """One box for each item. `low` and `high` are each triangle's corners, (n, 3), in steps."""
    cell = np.repeat(np.arange(len(cells) - 1), cells[1:] - cells[:-1])
    row, column = np.divmod(cell, width)
    boxes = np.zeros(len(items), np.int64)
    for axis, bit, bits, origin in (
        (0, 0, FLAT_BITS, column * STEPS),
        (1, Y_BIT, FLAT_BITS, row * STEPS),
        (2, Z_BIT, HEIGHT_BITS, 0),
    ):
        top = (1 << bits - 1) - 1
        first, last = (np.clip(each[items, axis] - origin, 0, top) for each in (low, high))
        boxes |= (first | (top - last) << bits) << bit

    keys = cell * len(low) + items
    known = np.append(np.sort(keys), -1)
    for bit, back in (REPEATS_X_BIT, 1), (REPEATS_Y_BIT, width):
        earlier = keys - back * len(low)
        boxes |= (known[np.searchsorted(known[:-1], earlier)] == earlier).astype(np.int64) << bit
    return boxes
