"""Stands characters on a floor of a mesh level, and moves those that do not fit to a free place.

docs/reference/movement.md gives the rules. Clients do not repeat any of this, but replays do.
"""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, kernel, subroutine
from ecs.level.geometry import Geometry
from systems.physics.body import BARELY_FALLING, SKIN, Body, height_of
from systems.physics.level_table import geometry_at
from systems.physics.mesh_probes import (
    TOLERANCE,
    FloorSearch,
    find_floor,
    find_overlap,
    walkable_up,
)
from systems.physics.mesh_rays import MISS, first_crossing
from systems.physics.mesh_travel import HOVER
from systems.physics.probes import ground_at
from systems.physics.triangles import Point

# How a character came to be settled, which says what its z means.
UNNAMED = 0  # it arrives, and z is only a guess at the floor
NAMED = 1  # it arrives, and z names the floor
RESIDENT = 2  # it already stood there

SEARCH_RINGS, SEARCH_SPOKES = 48, 16  # the last ring is about 60 radii out
FLOOD = 33  # points across the search for a way out of a box, a radius apart; odd
MAX_FLOORS = 256  # above one another
DOOR_REACH = 4000.0  # UU; the inside of a larger door is not noticed
NO_FLOOR = -math.inf


class MeshTables(NamedTuple):
    """`LevelTable.entries` of the levels in three states, with each character's number in them."""

    now: Array
    numbers: Array  # (n,)
    opened: Array  # with every door open
    before: Array  # until a reload; otherwise `opened` again
    level_numbers: Array  # (n,) in both of those


class Flood(NamedTuple):
    """Working memory for one search at a time."""

    heights: Array  # (FLOOD, FLOOD) the z of each point that was reached, or NaN
    stack: Array  # (FLOOD * FLOOD,)

    @classmethod
    def allocate(cls) -> "Flood":
        """Uninitialised."""
        return cls(np.empty((FLOOD, FLOOD)), np.empty(FLOOD * FLOOD, np.int64))


@kernel
def settle_on_meshes(
    tables: MeshTables,
    body: Body,
    arrival: int,
    rows: Array,
    position: Array,
    velocity: Array,
    flood: Flood,
    lost: Array,
) -> None:
    """Settle `rows`, (n,), and set `lost`, (n,), for those that have no free place near.

    `position` (UU) and `velocity` (UU/s) are whole columns, (rows, 3), and change in place.
    """
    for i, row in enumerate(rows):
        level, number = geometry_at(tables.now, tables.numbers[i]), tables.level_numbers[i]
        opened, before = geometry_at(tables.opened, number), geometry_at(tables.before, number)
        for axis in range(2):
            position[row, axis] = min(max(position[row, axis], -body.half_extent), body.half_extent)
        x, y, z = 1.0 * position[row, 0], 1.0 * position[row, 1], 1.0 * position[row, 2]

        under = _floor_under(level, body, x, y, z + height_of(body) / 2)
        stays = arrival == RESIDENT and under > NO_FLOOR and _fits(level, body, (x, y, z))
        boxed = False
        if not stays:
            z = _choose_floor(level, opened, body, (x, y, z), under, arrival, flood)
        elif _surroundings(opened, body, (x, y, z)) != _surroundings(before, body, (x, y, z)):
            boxed = _is_boxed_in(opened, body, (x, y, z), flood)
            boxed = boxed and not _is_boxed_in(before, body, (x, y, z), flood)
        if stays and not boxed:
            near = FloorSearch(z - HOVER, z + HOVER, 0.0, NO_FLOOR)
            if velocity[row, 2] == 0 and find_floor(level, body, x, y, near).z == NO_FLOOR:
                velocity[row, 2] = BARELY_FALLING
            continue
        found, place = _nearest_free(level, opened, body, (x, y, z), boxed)
        lost[i] = not found
        for axis in range(3):
            position[row, axis], velocity[row, axis] = place[axis], 0


@subroutine
def _floor_under(level: Geometry, body: Body, x: float, y: float, highest: float) -> float:
    """The feet's z on the highest floor up to `highest`. The bottom of the level is no floor."""
    lowest = NO_FLOOR if len(level.heights) else level.ground_z + HOVER
    search = FloorSearch(lowest, highest, walkable_up(body), NO_FLOOR)
    return find_floor(level, body, x, y, search).z


@helper
def _choose_floor(
    level: Geometry,
    opened: Geometry,
    body: Body,
    feet: Point,
    under: float,
    arrival: int,
    flood: Flood,
) -> float:
    """The z of the floor that is meant, which it may not fit on. With none, the z that it has."""
    x, y, z = feet
    above, highest = NO_FLOOR, math.inf
    for _ in range(MAX_FLOORS):
        floor = _floor_under(level, body, x, y, highest)
        if floor <= under:
            break
        above, highest = floor, floor - HOVER
    if above == NO_FLOOR:
        return under if under > NO_FLOOR else max(z, ground_at(level, x, y)[0])
    if under == NO_FLOOR:
        return above
    if arrival == UNNAMED and (
        above - z < z - under or _is_boxed_in(opened, body, (x, y, under), flood)
    ):
        return above
    return under


@subroutine
def _fits(level: Geometry, body: Body, feet: Point) -> bool:
    """Whether it overlaps nothing, and is not inside a thick door either."""
    if find_overlap(level, body, feet, TOLERANCE + SKIN / 4)[0]:
        return False
    x, y, z = feet[0], feet[1], feet[2] + height_of(body) / 2
    for dx, dy, dz in (0, 0, 1), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0):
        end = x + dx * DOOR_REACH, y + dy * DOOR_REACH, z + dz * DOOR_REACH
        if not len(level.doors.open) or first_crossing(level, (x, y, z), end, True) == MISS:
            return True
    return False


@helper
def _nearest_free(
    level: Geometry, opened: Geometry, body: Body, feet: Point, boxed: bool
) -> tuple[bool, Point]:
    """Prefers a place with no fixed surface in between, unless it has to get out of a box."""
    height = height_of(body)
    middle = feet[0], feet[1], feet[2] + height / 2
    for crosses in range(int(boxed), 2):
        distance = 0.0
        for ring in range(SEARCH_RINGS):
            for spoke in range(SEARCH_SPOKES if ring else 1):
                # Round a square and not a circle, since sine differs between machines and replays.
                along = (spoke // 4 + (ring & 1) / 2) * 8 / SEARCH_SPOKES - 1
                dx, dy = ((1.0, along), (-along, 1.0), (-1.0, -along), (along, -1.0))[spoke % 4]
                scale = distance / math.sqrt(dx * dx + dy * dy)
                x, y = feet[0] + dx * scale, feet[1] + dy * scale
                x, y = np.float64(np.float32(x)), np.float64(np.float32(y))
                z = _floor_under(level, body, x, y, middle[2] + crosses * distance)
                if z < feet[2] - height / 2 - distance or max(abs(x), abs(y)) > body.half_extent:
                    continue
                is_hidden = first_crossing(opened, middle, (x, y, z + height / 2), False) != MISS
                if is_hidden == bool(crosses) and _fits(level, body, (x, y, z)):
                    return True, (x, y, z)
            distance += max(body.radius / 4, distance / 12)
    return False, feet


@subroutine
def _surroundings(level: Geometry, body: Body, feet: Point) -> float:
    """A sum of the distances to the walls on four sides. It is infinite if one side has none."""
    x, y, z = feet[0], feet[1], feet[2] + height_of(body) / 2
    reach, total = FLOOD // 2 * body.radius, 0.0
    for dx, dy in (1, 0), (-1, 0), (0, 1), (0, -1):
        share = first_crossing(level, (x, y, z), (x + dx * reach, y + dy * reach, z), False)
        if share == MISS:
            return math.inf
        total += share
    return total


@subroutine
def _is_boxed_in(level: Geometry, body: Body, feet: Point, flood: Flood) -> bool:
    """Whether it is shut in a small space, such as the inside of a pillar or a crate.

    Triangles have no inside, so only a search can tell. It follows the floor, at chest height.
    """
    if _surroundings(level, body, feet) == math.inf:
        return False
    middle, chest, waiting = FLOOD // 2, height_of(body) / 2, 1
    flood.heights[:, :] = np.nan
    flood.heights[middle, middle], flood.stack[0] = feet[2], middle * FLOOD + middle
    while waiting:
        waiting -= 1
        j, i = flood.stack[waiting] // FLOOD, flood.stack[waiting] % FLOOD
        if min(i, j) == 0 or max(i, j) == FLOOD - 1:
            return False
        x, y = feet[0] + (i - middle) * body.radius, feet[1] + (j - middle) * body.radius
        z = flood.heights[j, i]
        for di, dj in (1, 0), (0, 1), (-1, 0), (0, -1):
            to = x + di * body.radius, y + dj * body.radius, z + chest
            if math.isnan(flood.heights[j + dj, i + di]) and not _touches(level, (x, y, to[2]), to):
                floor = _floor_under(level, body, to[0], to[1], z + body.step_height)
                flood.heights[j + dj, i + di] = max(floor, z - chest)
                flood.stack[waiting] = (j + dj) * FLOOD + i + di
                waiting += 1
    return True


@helper
def _touches(level: Geometry, start: Point, end: Point) -> bool:
    """The line is made a little longer, or one that ends on a wall would get through it."""
    beyond = end[0] + (end[0] - start[0]) / 4, end[1] + (end[1] - start[1]) / 4, end[2]
    return first_crossing(level, start, beyond, False) != MISS
