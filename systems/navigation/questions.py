"""What a game asks of the areas, for many points at once. Each answer is NaN if there is none."""

from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, kernel, subroutine
from ecs.level.geometry import Geometry
from systems.navigation.corners import pull_string
from systems.navigation.graph import NOWHERE, SIDES, SNAP_CELLS, NavGraph, Point, Struct, whole
from systems.navigation.lookup import (
    ANY_FLOOR,
    NEAREST,
    UNDERFOOT,
    can_walk,
    clamp,
    is_passable,
    length,
    locate,
    nearest_in,
)
from systems.navigation.orders import CORNER_BY_LEDGE
from systems.navigation.search import PathSearch, begin, expand, has_way, want, zones_connect
from systems.navigation.spots import Surveyor, find_spots
from systems.navigation.walkers import point_of
from systems.physics.level_table import geometry_at

MAX_RANDOM_AREAS = 1024  # that a random point is chosen among; the nearest by their links


class Asked(NamedTuple):
    """Points on one level. A z of NaN is for any floor, and prefers the one nearest to 0."""

    points: Array  # (n, 3); the answers replace them
    areas: Array  # (n,) filled with each answer's area
    level_numbers: Array  # (n,) in `levels`
    levels: Array  # `LevelTable.entries`


@helper
def _level(asked: Asked, index: int) -> Geometry:
    return geometry_at(asked.levels, asked.level_numbers[index])


@helper
def _answer(asked: Asked, index: int, area: int, point: Point) -> None:
    asked.areas[index] = area
    asked.points[index, 0], asked.points[index, 1], asked.points[index, 2] = point


@subroutine
def _snap(
    graph: NavGraph, asked: Asked, index: int, reach: float, mode: int, like: int
) -> tuple[int, Point]:
    """A point's area and its place there. One with no z prefers the floor of the area `like`."""
    x, y, z = asked.points[index, 0], asked.points[index, 1], asked.points[index, 2]
    zone = whole(graph.areas[like].zone) if like != NOWHERE else NOWHERE
    if z != z:
        mode, z = ANY_FLOOR, np.float64(graph.areas[like].z0) if like != NOWHERE else 0.0
        reach += graph.grid.cell
    area = locate(graph, _level(asked, index).doors.open, (x, y, z), reach, mode, zone)
    if area == NOWHERE:
        return area, (np.nan, np.nan, np.nan)
    return area, nearest_in(graph.areas[area], x, y, z)


@kernel
def snap_all(graph: NavGraph, asked: Asked, reach: float) -> None:
    """The nearest point of the areas. `stand_all` makes it exact."""
    for index in range(len(asked.areas)):
        area, point = _snap(graph, asked, index, reach, NEAREST, NOWHERE)
        _answer(asked, index, area, point)


@kernel
def scatter_all(
    graph: NavGraph, asked: Asked, search: PathSearch, radii: Array, draws: Array
) -> None:
    """A random point that a way within the circle leads to. `draws` is (n, 3), from 0 to 1."""
    for index in range(len(asked.areas)):
        area, point = _snap(graph, asked, index, SNAP_CELLS * graph.grid.cell, UNDERFOOT, NOWHERE)
        if area != NOWHERE:
            doors, radius = _level(asked, index).doors.open, radii[index]
            area = _choose_area(graph, doors, search, area, point, (radius, draws[index, 0]))
            point = _point_in(graph.areas[area], point, radius, draws[index, 1], draws[index, 2])
        _answer(asked, index, area, point)


@helper
def _choose_area(
    graph: NavGraph,
    doors: Array,
    search: PathSearch,
    start: int,
    centre: Point,
    draw: tuple[float, float],
) -> int:
    """Each as likely as it is large. The heap serves as a plain list, with the sum of the sizes."""
    (radius, share), found = draw, search.heap
    begin(search, start, centre)
    stamp, done, count, total = search.progress[0].stamp, 0, 1, 0.0
    while done < count:
        number = whole(found[done].area)
        x0, y0, x1, y1 = _clipped(graph.areas[number], centre, radius)
        inside = 0
        for sample in range(9):
            x, y = x0 + (x1 - x0) * (sample % 3 + 0.5) / 3, y0 + (y1 - y0) * (sample // 3 + 0.5) / 3
            inside += length(x - centre[0], y - centre[1]) <= radius
        total += (x1 - x0) * (y1 - y0) * inside
        found[done].estimate, done = total, done + 1
        for index in range(graph.first_link[SIDES * number], graph.first_link[SIDES * number + 4]):
            link = graph.links[index]
            x, y = clamp(centre[0], link.ax, link.bx), clamp(centre[1], link.ay, link.by)
            is_new = search.nodes[link.area].seen != stamp and count < MAX_RANDOM_AREAS
            is_near = length(x - centre[0], y - centre[1]) < radius
            if is_new and is_near and is_passable(doors, graph.areas[link.area]):
                search.nodes[link.area].seen, found[count].area, count = stamp, link.area, count + 1
    chosen = 0
    while chosen < count - 1 and found[chosen].estimate < share * total:
        chosen += 1
    return whole(found[chosen].area)


@helper
def _clipped(area: Struct, centre: Point, radius: float) -> tuple[float, float, float, float]:
    x0, y0, _ = nearest_in(area, centre[0] - radius, centre[1] - radius, 0.0)
    x1, y1, _ = nearest_in(area, centre[0] + radius, centre[1] + radius, 0.0)
    return x0, y0, x1, y1


@helper
def _point_in(area: Struct, centre: Point, radius: float, u: float, v: float) -> Point:
    x0, y0, x1, y1 = _clipped(area, centre, radius)
    for _ in range(16):
        x, y = x0 + (x1 - x0) * u, y0 + (y1 - y0) * v
        if length(x - centre[0], y - centre[1]) <= radius:
            return nearest_in(area, x, y, centre[2])
        u, v = u * 1021 % 1, v * 1031 % 1  # the draws' later digits
    return nearest_in(area, *centre)


@kernel
def stand_all(graph: NavGraph, surveyor: Surveyor, asked: Asked) -> None:
    """Move points of the areas to where the capsule really stands: on the floor, out of walls."""
    grid, spots = graph.grid, surveyor.landings
    for index in range(len(asked.areas)):
        if asked.areas[index] == NOWHERE:
            continue
        area = graph.areas[asked.areas[index]]
        x, y, z = asked.points[index, 0], asked.points[index, 1], asked.points[index, 2]
        for attempt in range(2):
            if attempt:  # the bake has found a spot from the middle of its cell
                x = (
                    grid.x
                    + (np.floor((min(x, area.x1 - 1) - grid.x) / grid.cell) + 0.5) * grid.cell
                )
                y = (
                    grid.y
                    + (np.floor((min(y, area.y1 - 1) - grid.y) / grid.cell) + 0.5) * grid.cell
                )
            best, least = NOWHERE, grid.layer_gap
            for floor in range(find_spots(surveyor, x, y, spots)):
                off = abs(spots[floor].z - clamp(spots[floor].z, area.z0, area.z1))
                if off < least and spots[floor].door == area.door:
                    best, least = floor, off
            if best != NOWHERE:
                x, y, z = spots[best].x, spots[best].y, spots[best].z
                break
        _answer(asked, index, asked.areas[index], (x, y, z))


@kernel
def find_way(graph: NavGraph, asked: Asked, search: PathSearch, path: Array) -> int:
    """From the first point to the second. Fills `path`, of WAYPOINT, and returns its count or -1.

    A count near the length of `path` means that it needs more room.
    """
    doors, reach = _level(asked, 0).doors.open, SNAP_CELLS * graph.grid.cell
    area, start = _snap(graph, asked, 0, reach, UNDERFOOT, NOWHERE)
    goal_area, goal = _snap(graph, asked, 1, reach, UNDERFOOT, area)
    if (
        min(area, goal_area) == NOWHERE
        or not zones_connect(graph, doors, search, area, goal_area)[0]
    ):
        return -1
    _answer(asked, 0, area, start)
    _answer(asked, 1, goal_area, goal)
    begin(search, goal_area, goal)
    want(search, area, start[0], start[1])
    expand(graph, doors, search, len(graph.areas))
    if not has_way(search, area):
        return -1
    count = pull_string(graph, search, area, start, goal, path)[0]
    return count if count + 2 > len(path) else _shorten(graph, doors, area, start, path[:count])


@helper
def _shorten(graph: NavGraph, doors: Array, area: int, start: Point, path: Array) -> int:
    """Leave out the corners that a straight line can skip, as a walker does on its way."""
    kept, (x, y, _) = 0, start
    for index in range(len(path)):
        is_corner = index + 1 < len(path) and path[index].kind <= CORNER_BY_LEDGE
        if is_corner and can_walk(graph, doors, area, x, y, point_of(path[index + 1])):
            continue
        point = point_of(path[index])
        path[kept], kept = path[index], kept + 1
        area = locate(graph, doors, point, SNAP_CELLS * graph.grid.cell, NEAREST, 0)
        x, y = point[0], point[1]
    return kept
