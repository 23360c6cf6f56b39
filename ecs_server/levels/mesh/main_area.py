"""Finds a mesh level's main walkable area, for a level that marks no spawn point.

The largest connected floor is often the wrong one: a roof, the inside of a thick slab, or a
plane under the level. So each area's size is weighed by what stands on it and lies under it.
"""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.level.geometry import Geometry
from ecs_server.levels.free_places import Room
from ecs_server.levels.mesh.floors import MOST_TESTS, FloorFinder, Floors, areas_of

MOST_ACROSS = 512  # samples; a larger level is searched around its middle
MOST_TRIANGLES = 100_000  # that are looked at to weigh the areas
FURNISHED, MOST_DETAIL = 64, 2048  # walls and slopes at an area; more say less, then nothing
MARGIN = 4  # samples kept between a start and an edge, where there is room
INSIDE_OUT = 0.1  # the weight of a bare area whose floor faces down, as inside a solid
ROOF = 0.2  # the weight of an area that has the sky above it and a room below
RIM = 0.4  # an area with this share of the weight wins over an open one that looks down on it


class SampleGrid(NamedTuple):
    """Points in rows along x."""

    corner: Array  # (2,) UU
    spacing: float  # UU
    columns: int
    rows: int

    def points(self) -> Array:
        """All of them, as (n, 2)."""
        row, column = np.divmod(np.arange(self.columns * self.rows), self.columns)
        points: Array = self.corner + np.column_stack([column, row]) * self.spacing
        return points

    def nearest(self, places: Array) -> Array:
        """The number of the point at each of (n, 2) places, or -1 off the grid."""
        column, row = np.rint((places - self.corner) / self.spacing).astype(np.int64).T
        inside = (column >= 0) & (column < self.columns) & (row >= 0) & (row < self.rows)
        return np.where(inside, row * self.columns + column, -1)


def main_area(level: Geometry, triangles: Array, room: Room) -> Array:
    """(n, 3) places in it where a character fits, off its edges if it can be. There may be none.

    `triangles` are the level's with their corners in the file's order, which packing forgets.
    """
    triangles = triangles[:: -(-len(triangles) // MOST_TRIANGLES)].astype(float)
    grid = _grid(level, triangles, room)
    points = grid.points()
    floors = FloorFinder(level, room).at(points)
    floors = floors.where(floors.fits)
    if not len(floors.z):
        return np.zeros((0, 3))
    climb = 1.25 * max(room.step_height, room.slope * grid.spacing)
    areas, neighbours = areas_of(floors, grid.columns, climb)
    weights = _weights(floors, areas, neighbours, grid, triangles, room)
    floors = floors.where(areas == _best(floors, areas, weights, room))
    for _ in range(MARGIN):
        is_inner = areas_of(floors, grid.columns, climb)[1] >= 4
        if is_inner.sum() > len(is_inner) / 4:
            floors = floors.where(is_inner)
    if (is_level := np.abs(floors.contact_z - floors.z) < 1).any():
        floors = floors.where(is_level)
    return np.column_stack([points[floors.point], floors.z])


def _grid(level: Geometry, triangles: Array, room: Room) -> SampleGrid:
    spacing, mesh = room.radius, level.mesh
    low, high = triangles[..., :2].min(axis=(0, 1)), triangles[..., :2].max(axis=(0, 1))
    if level.heights.size:  # the ground around the mesh is a floor too
        margin = max(room.spawn_half_extent, (high - low).max() / 2)
        low, high = low - margin, high + margin
    edge = max(room.half_extent - room.radius, 0)
    low, high = low.clip(-edge, edge), high.clip(-edge, edge)
    tests = 16 * (len(mesh.items) / (len(mesh.cells) - 1) + 1)  # at each point, roughly
    side = spacing * min(MOST_ACROSS, math.sqrt(MOST_TESTS / tests))
    centres = triangles[..., :2].mean(axis=1)
    middle = centres[np.abs(centres - np.median(centres, axis=0)).max(axis=1).argmin()]
    low = np.maximum(low, np.minimum(middle - side / 2, high - side))
    columns, rows = (np.minimum(high - low, side) // spacing).astype(int).tolist()
    return SampleGrid(low + spacing / 2, spacing, max(columns, 2), max(rows, 1))


def _best(floors: Floors, areas: Array, weights: Array, room: Room) -> int:
    """The heaviest area, unless that is the high ground around an arena."""
    best = int(weights.argmax())
    is_top = np.append(True, floors.point[1:] != floors.point[:-1])
    if is_top[areas == best].mean() > 0.5:
        tops = np.full(len(weights), -np.inf)
        np.maximum.at(tops, areas, floors.z)
        is_furnished = weights > FURNISHED / 2 * np.bincount(areas, minlength=len(weights))
        lower = weights * is_furnished * (tops < np.median(floors.z[areas == best]) - room.height)
        if lower.max() > RIM * weights[best]:
            return int(lower.argmax())
    return best


def _weights(
    floors: Floors, areas: Array, neighbours: Array, grid: SampleGrid, triangles: Array, room: Room
) -> Array:
    """By the area's number."""
    count = len(areas)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    centres, low, high = triangles.mean(axis=1), *np.sort(triangles[..., 2])[:, ::2].T
    is_flat = high - low < 1

    beside = []  # pairs of a wall or slope and an area, each as one number
    for offset in (0, 0), (2, 0), (-2, 0), (0, 2), (0, -2):
        points = grid.nearest(centres[:, :2] + np.multiply(offset, grid.spacing))
        floor = _floor_under(floors, points, high - 1)
        near = np.flatnonzero(~is_flat & (floor >= 0) & (low < floors.z[floor] + room.height))
        beside.append(near * count + areas[floor[near]])
    detail = np.bincount(np.unique(np.concatenate(beside)) % count, minlength=count)

    floor = _floor_under(floors, grid.nearest(centres[:, :2]), centres[:, 2] + room.radius / 2)
    under = (floor >= 0) & (floors.z[floor] > centres[:, 2] - 1)
    facing = np.bincount(areas[floor[under]], normals[under, 2], count)

    same_point = floors.point[1:] == floors.point[:-1]
    is_top, sizes = np.append(True, ~same_point), np.bincount(areas, minlength=count)
    # If what is over it faces down too, the level's normals are merely flipped.
    is_capped = ~is_top & (facing[areas[is_top]] >= 0)[np.cumsum(is_top) - 1]
    is_solid = (
        (facing < 0) & (detail < FURNISHED) & (2 * np.bincount(areas, is_capped, count) > sizes)
    )

    upper, lower = areas[:-1], areas[1:]
    over_room = (
        same_point & (upper != lower) & ~is_solid[lower] & (3 * detail[lower] > detail[upper])
    )
    is_roof = 3 * np.bincount(upper, over_room & is_top[:-1], count) > sizes

    breadth = np.bincount(areas, np.where(neighbours >= 4, 1, 0.1), count)  # a wall's top is edges
    furnishing = np.minimum(detail, np.sqrt(FURNISHED * np.minimum(detail, MOST_DETAIL)))
    doubts = np.where(is_solid, INSIDE_OUT, 1) * np.where(is_roof, ROOF, 1)
    weights: Array = breadth * (furnishing + 1) * doubts
    return weights


def _floor_under(floors: Floors, points: Array, z: Array) -> Array:
    """The highest floor under each z at each point, or -1."""
    # Complex numbers sort by their real part first, which is the order that floors are in.
    found = np.searchsorted(floors.point - 1j * floors.z, points - 1j * z)
    is_there = np.append(floors.point, -2)[found] == points
    return np.where(is_there, found, -1)
