"""Packs triangles into the bytes that `Mesh` reads, with a grid to find them by."""

import math

import numpy as np

from ecs.entities import Array
from ecs.level.mesh import MESH_HEADER
from ecs_server.levels.plan import LevelError

MAX_MESH_COORDINATE = 1e6  # UU; further out, 32 bits are too coarse for the capsule's skin
MIN_CELL = 64.0  # UU
MAX_CELLS_ACROSS = 1024
ITEMS_A_TRIANGLE, SPARE_ITEMS = 4, 500_000  # cells grow until the grid lists no more than this


def pack_mesh(triangles: Array, doors: Array) -> tuple[bytes, Array]:
    """The mesh's section, and the door number of each triangle that is in it.

    `triangles` is (n, 3, 3) in UU. Those that have no area or repeat another are left out.
    """
    if not (np.abs(triangles) <= MAX_MESH_COORDINATE).all():
        raise LevelError(f"a mesh lies more than {MAX_MESH_COORDINATE:,.0f} UU from the origin")
    vertices, numbers = _distinct(triangles.astype("<f4").reshape(-1, 3) + np.float32(0))
    faces, _ = _distinct(np.column_stack([np.sort(numbers.reshape(-1, 3), axis=1), doors]))
    points = vertices.astype(np.float64)[faces[:, :3]]
    has_area = np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0]).any(axis=1)
    if not has_area.any():
        raise LevelError("has no triangle to collide with")
    faces, points = faces[has_area], points[has_area]

    low, high = points[:, :, :2].min(axis=1), points[:, :, :2].max(axis=1)
    corner = low.min(axis=0)
    cell = _cell_size(low - corner, high - corner)
    first, last = (((each - corner) / cell).astype(np.int64) for each in (low, high))
    order = np.lexsort(first.T)  # neighbours in the level become neighbours in memory
    faces, first, last = faces[order], first[order], last[order]
    width, height = last.max(axis=0) + 1
    cells, items = _list_by_cell(first, last, width, height)

    header = MESH_HEADER.pack(len(vertices), len(faces), width, height, len(items), *corner, cell)
    indexes = (each.astype("<u4").tobytes() for each in (faces[:, :3], cells, items))
    return b"".join([header, vertices.tobytes(), *indexes]), faces[:, 3]


def _distinct(rows: Array) -> tuple[Array, Array]:
    """The distinct rows, and each row's place among them. `np.unique` is ten times slower."""
    order = np.lexsort(rows.T)
    rows = rows[order]
    is_new = np.ones(len(rows), np.bool_)
    is_new[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    places = np.empty(len(rows), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return rows[is_new], places


def _cell_size(low: Array, high: Array) -> float:
    """The smallest that keeps the grid, and what it lists, in proportion to the mesh."""
    cell = max(MIN_CELL, math.ceil(high.max() / MAX_CELLS_ACROSS))
    room = ITEMS_A_TRIANGLE * len(low) + SPARE_ITEMS
    while (high // cell - low // cell + 1).prod(axis=1).sum() + (
        high.max(axis=0) // cell
    ).prod() > room:
        cell = math.ceil(cell * 1.25)
    return cell


def _list_by_cell(first: Array, last: Array, width: int, height: int) -> tuple[Array, Array]:
    """Lists each triangle in every cell from its `first` column and row to its `last`."""
    size = last - first + 1
    counts = size.prod(axis=1)
    owner = np.repeat(np.arange(len(counts)), counts)
    down, across = np.divmod(
        np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner], size[owner, 0]
    )
    cells = (first[owner, 1] + down) * width + first[owner, 0] + across
    starts = np.append(0, np.cumsum(np.bincount(cells, minlength=width * height)))
    return starts, owner[np.argsort(cells, kind="stable")]
