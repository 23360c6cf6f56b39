"""Turns the areas that a search has found into corners, by pulling a string through the portals."""

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, subroutine
from systems.navigation.graph import EAST, HOP, NORTH, NOWHERE, WEST, NavGraph, Point, Struct, whole
from systems.navigation.lookup import TOLERANCE, length
from systems.navigation.orders import CORNER, CORNER_BY_LEDGE, LANDING, TAKE_OFF
from systems.navigation.search import PathSearch


@subroutine
def pull_string(
    graph: NavGraph, search: PathSearch, area: int, start: Point, goal: Point, path: Array
) -> tuple[int, int]:
    """Fill `path`, of WAYPOINT, with as much of the way as fits. Returns its count and the work."""
    count, work, apex = 0, 0, start
    while count + 2 <= len(path):
        apex, area, at_end, portals = _next_corner(graph, search, area, apex, goal)
        node, work = search.nodes[area], work + portals
        if at_end and node.parent == NOWHERE:
            _write(path[count], goal, 0.0, CORNER)
            return count + 1, work // 4
        if at_end:
            link = graph.links[node.link]
            _write(path[count], apex, node.cost, TAKE_OFF)
            apex = np.float64(link.bx), np.float64(link.by), np.float64(link.bz)
            _write(path[count + 1], apex, node.cost, LANDING)
            count += 2
        else:
            by_ledge = graph.areas[area].ledges | graph.areas[node.parent].ledges
            _write(path[count], apex, node.cost, CORNER_BY_LEDGE if by_ledge else CORNER)
            count += 1
        area = whole(node.parent)
    return count, work // 4


@helper
def _write(waypoint: Struct, point: Point, left: float, kind: int) -> None:
    waypoint.x, waypoint.y, waypoint.z = point
    waypoint.left, waypoint.kind = left, kind


@helper
def _next_corner(
    graph: NavGraph, search: PathSearch, area: int, apex: Point, goal: Point
) -> tuple[Point, int, bool, int]:
    """The corner, the area that is left there, whether it is the goal or a hop, and the work."""
    left = right = apex
    left_area = right_area = NOWHERE
    portals = 0
    while True:
        node, portals = search.nodes[area], portals + 1
        new_left = new_right = goal
        at_end = True
        if node.parent != NOWHERE:
            link = graph.links[node.link]
            at_end = link.side == HOP
            new_left, new_right = _ends(link, 0.0 if at_end else graph.grid.cell / 2)
        if left_area == NOWHERE:
            if at_end or not _lies_between(apex, new_left, new_right):
                left, right, left_area, right_area = new_left, new_right, area, area
        else:
            if _turn(apex, left, new_right) > 0 and _turn(apex, right, new_right) >= 0:
                return left, left_area, False, portals
            if _turn(apex, right, new_left) < 0 and _turn(apex, left, new_left) <= 0:
                return right, right_area, False, portals
            if _turn(apex, right, new_right) >= 0:
                right, right_area = new_right, area
            if _turn(apex, left, new_left) <= 0:
                left, left_area = new_left, area
        if at_end:
            return new_left, area, True, portals
        area = whole(node.parent)


@helper
def _ends(link: Struct, inset: float) -> tuple[Point, Point]:
    """The left and the right end, for a walker who comes into the area that lists the link."""
    dx, dy = (0.0, inset) if link.side <= EAST else (inset, 0.0)
    low = link.ax + dx, link.ay + dy, np.float64(link.az)
    if link.side == HOP:
        return low, low
    high = link.bx - dx, link.by - dy, np.float64(link.bz)
    return (high, low) if link.side == WEST or link.side == NORTH else (low, high)


@helper
def _turn(apex: Point, a: Point, b: Point) -> float:
    """Positive if `b` is to the left of the line from `apex` through `a`."""
    return (a[0] - apex[0]) * (b[1] - apex[1]) - (a[1] - apex[1]) * (b[0] - apex[0])


@helper
def _lies_between(point: Point, a: Point, b: Point) -> bool:
    """For a line along x or y."""
    dx = max(min(a[0], b[0]) - point[0], point[0] - max(a[0], b[0]), 0.0)
    dy = max(min(a[1], b[1]) - point[1], point[1] - max(a[1], b[1]), 0.0)
    return length(dx, dy) <= TOLERANCE
