"""Samples a mesh level on a grid, to find where a character fits and which places connect."""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import kernel
from ecs.level.geometry import PLANE, Geometry
from ecs_server.levels.free_places import Room
from systems.physics.body import Body, height_of
from systems.physics.mesh_probes import (
    TOLERANCE,
    FloorSearch,
    cells_near,
    find_floor,
    find_overlap,
)

MOST_FLOORS = 16  # over one point, on average
MOST_TESTS = 400_000_000  # of triangles, which keeps the worst level to seconds
TOP = 1e7  # UU; above any level


class Floors(NamedTuple):
    """Places where a capsule would rest: by point, and from the top down. Each array is (n,)."""

    point: Array  # the number of the point that it is at
    z: Array  # UU; of its feet
    contact_z: Array  # UU; of what holds it
    fits: Array  # bool: it overlaps nothing there

    def where(self, chosen: Array) -> "Floors":
        """Only the chosen ones."""
        return Floors(*(each[chosen] for each in self))


class FloorFinder:
    """Searches one level, until it has tested MOST_TESTS triangles in all."""

    def __init__(self, level: Geometry, room: Room) -> None:
        self._level, self._tests_left = level, np.array([MOST_TESTS])
        shape = room.radius, room.step_height, room.slope
        self._body = Body(*shape, -1.0, room.half_extent, room.height)
        # With no heightmap, the ground is where a fall ends.
        self._bottom = -TOP if level.heights.size else level.ground_z + 1.0

    @property
    def is_spent(self) -> bool:
        """Whether it finds nothing from now on."""
        return bool(self._tests_left[0] <= 0)

    def at(self, points: Array, top: float = TOP) -> Floors:
        """The floors under `top` at (n, 2) points."""
        most, points = MOST_FLOORS * len(points) + 16, np.array(points, float, order="C")
        found = Floors(*(np.empty(most, kind) for kind in (np.int64, float, float, bool)))
        span = self._bottom, float(top)
        count = list_floors(self._level, self._body, points, span, self._tests_left, found)
        return Floors(*(each[:count] for each in found))


def areas_of(floors: Floors, columns: int, climb: float) -> tuple[Array, Array]:
    """For floors on a grid: a number for each connected area, and each one's count of neighbours.

    Neighbours connect if their contacts differ by no more than `climb`. No wall can be between
    two that are less than a capsule's width apart.
    """
    areas, neighbours = np.arange(len(floors.z)), np.zeros(len(floors.z), np.int64)
    join_floors(floors, columns, climb, areas, neighbours)
    return areas, neighbours


def warm_up() -> None:
    """Compile or load the kernels."""
    finder = FloorFinder(PLANE, Room(1.0, 1.0, 1.0, 1.0, 2.0, 1.0))
    areas_of(finder.at(np.zeros((0, 2))), 1, 1.0)


@kernel
def list_floors(
    level: Geometry,
    body: Body,
    points: Array,
    span: tuple[float, float],
    tests_left: Array,
    found: Floors,
) -> int:
    """The kernel of `FloorFinder.at`. Returns how many it put in `found`."""
    count, mesh, (bottom, top) = 0, level.mesh, span
    for point in range(len(points)):
        x, y, highest, near = points[point, 0], points[point, 1], top, 1
        left, right, first, last = cells_near(mesh, x, y, body.radius)
        for cell in range(first * mesh.grid_width, last * mesh.grid_width + 1, mesh.grid_width):
            near += int(mesh.cells[cell + right + 1]) - int(mesh.cells[cell + left])
        while count < len(found.z) and tests_left[0] > 0:
            tests_left[0] -= 2 * near
            floor = find_floor(level, body, x, y, FloorSearch(bottom, highest, 0.0, -math.inf))
            if floor.z == -math.inf:
                break
            fits = not find_overlap(level, body, (x, y, floor.z), TOLERANCE)[0]
            found.point[count], found.z[count] = point, floor.z
            found.contact_z[count], found.fits[count] = floor.contact_z, fits
            count += 1
            highest = floor.z - (height_of(body) if fits else body.radius) / 2
    return count


@kernel
def join_floors(
    floors: Floors, columns: int, climb: float, areas: Array, neighbours: Array
) -> None:
    """The kernel of `areas_of`: a union-find, in which each floor points to an earlier one."""
    point = floors.point
    for back in (1, columns):
        first = 0
        for floor in range(len(point)):
            while point[first] < point[floor] - back:
                first += 1
            other = first
            while point[other] == point[floor] - back and (back > 1 or point[floor] % columns):
                if abs(floors.contact_z[other] - floors.contact_z[floor]) <= climb:
                    neighbours[floor] += 1
                    neighbours[other] += 1
                    one, two = floor, other
                    while areas[one] != areas[two]:
                        if areas[one] < areas[two]:
                            one, two = two, one
                        parent = areas[one]
                        areas[one] = areas[two]
                        one = parent
                other += 1
    for floor in range(len(point)):
        areas[floor] = areas[areas[floor]]
