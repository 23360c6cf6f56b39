"""The triangles of a mesh level, with a grid to find them by."""

from struct import Struct
from typing import NamedTuple

import numpy as np

from ecs.arrays import Array
from ecs.level.boxes import HEIGHT_STEPS, STEPS, pack_boxes
from ecs.level.sections import MAX_MAGNITUDE, Sections

MESH_HEADER = Struct("<5I3d")  # vertices, triangles, grid width and height, items; grid x, y, cell


class Mesh(NamedTuple):
    """Triangles that block from both sides. A grid over x and y lists those near each cell."""

    triangles: Array  # (triangles, 9) float32 UU: x, y and z of each corner
    grid_x: float  # UU; the grid's lowest corner
    grid_y: float  # UU
    grid_cell: float  # UU; the side of a cell
    grid_width: int  # cells
    grid_height: int  # cells
    cells: Array  # (grid_width * grid_height + 1,) cell c has items[cells[c]:cells[c + 1]]
    items: Array  # (listed,) numbers of triangles
    boxes: Array  # (listed,) int64: where each item is in its cell, as boxes.py packs it
    lowest: float  # UU; the z from which boxes count
    steps_a_unit: float  # of z, in boxes

    @classmethod
    def read(cls, sections: Sections) -> "Mesh":
        """Read a packed level's mesh. Raises ValueError for a bad index."""
        vertices, triangles, width, height, items, x, y, cell = sections.fields(MESH_HEADER)
        points, corners = sections.array("<f4", 3 * vertices), sections.array("<u4", 3 * triangles)
        cells, listed = sections.array("<u4", width * height + 1), sections.array("<u4", items)
        if not (
            min(triangles, width, height, cell) >= 1
            and all(abs(each) <= MAX_MAGNITUDE for each in (x, y, cell))
            and (np.abs(points) <= MAX_MAGNITUDE).all()
            and (corners < vertices).all()
            and (listed < triangles).all()
            and (cells[0], cells[-1]) == (0, items)
            and (cells[:-1] <= cells[1:]).all()
        ):
            raise ValueError("the packed level's mesh contradicts itself")
        whole = points.reshape(-1, 3)[corners].reshape(-1, 3, 3)
        a, b, c = whole.transpose(1, 0, 2)
        low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        lowest = float(low[:, 2].min())
        steps = HEIGHT_STEPS / (float(high[:, 2].max()) - lowest + 1)
        origin, scale = np.array([x, y, lowest]), np.array([STEPS / cell, STEPS / cell, steps])
        low, high = (np.floor((each - origin) * scale).astype(np.int64) for each in (low, high))
        grid, boxes = (x, y, cell, width, height), pack_boxes(low, high, cells, listed, width)
        return cls(whole.reshape(-1, 9), *grid, cells, listed, boxes, lowest, steps)


_NO_GRID = 0.0, 0.0, 1.0, 1, 1, np.zeros(2, "<u4"), np.zeros(0, "<u4")
NO_MESH = Mesh(np.zeros((0, 9), np.float32), *_NO_GRID, np.zeros(0, np.int64), 0.0, 1.0)
