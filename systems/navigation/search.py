"""A* over the areas, from a goal backward, so that one search serves all who share the goal."""

from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, subroutine
from systems.navigation.graph import EAST, HOP, NOWHERE, SIDES, NavGraph, Point, Struct, whole
from systems.navigation.lookup import clamp, door_allows, is_passable, length

GREED = 1.1  # on the estimate; it saves most of the work on open ground, where many ways tie
HOP_CELLS = 8.0  # what a hop costs beyond its length and height, since it is walked slowly
CLIMB_COST = 10.0  # for each UU that a hop rises; such scrambles may fail at another speed

# `seen`, `closed` and `wanted` hold the stamp of the last search in which that was so.
NODE = np.dtype(
    [
        *((name, "i8") for name in ("seen", "closed", "wanted")),
        *((name, "i4") for name in ("parent", "link")),  # toward the goal; the link is the parent's
        *(
            (name, "f4") for name in ("x", "y", "cost")
        ),  # where the way leaves it, and UU from there
    ],
    align=True,
)
QUEUED_AREA = np.dtype([("estimate", "f4"), ("area", "i4")])
PROGRESS = np.dtype(
    [
        *((name, "i8") for name in ("stamp", "queued", "wanted", "goal", "doors")),
        *((name, "f8") for name in ("x0", "y0", "x1", "y1")),  # around all the starts
    ]
)


class PathSearch(NamedTuple):
    """The memory of one search, which can stop and go on later."""

    progress: Array  # (1,) PROGRESS
    nodes: Array  # (areas,) NODE
    heap: Array  # (links + 1,) QUEUED_AREA
    zone_stamps: Array  # (zones + 1,) the last is the latest stamp
    zone_queue: Array  # (zones,)

    @classmethod
    def over(cls, graph: NavGraph) -> "PathSearch":
        zones = len(graph.first_zone_link)
        nodes, heap = np.zeros(len(graph.areas), NODE), np.zeros(len(graph.links) + 1, QUEUED_AREA)
        return cls(np.zeros(1, PROGRESS), nodes, heap, *np.zeros((2, zones), np.int64))


@subroutine
def zones_connect(
    graph: NavGraph, doors: Array, search: PathSearch, start: int, goal: int
) -> tuple[bool, int]:
    """Whether any way leads from one area to another, and the work that it took to tell."""
    stamps, queue, wanted = search.zone_stamps, search.zone_queue, graph.areas[goal].zone
    stamps[-1] += 1
    queue[0], done, queued, work = graph.areas[start].zone, 0, 1, 0
    while done < queued and queue[done] != wanted:
        zone, done = queue[done], done + 1
        for index in range(graph.first_zone_link[zone], graph.first_zone_link[zone + 1]):
            link, work = graph.zone_links[index], work + 1
            is_open = is_passable(doors, link) and door_allows(doors, link.hop_door)
            if is_open and stamps[link.zone] != stamps[-1] and queued < len(queue):
                stamps[link.zone], queue[queued], queued = stamps[-1], link.zone, queued + 1
    return done < queued, work // 8


@helper
def begin(search: PathSearch, area: int, goal: Point) -> None:
    """Start a search. Then `want` each start, and `expand`."""
    progress, node = search.progress[0], search.nodes[area]
    progress.stamp += 1
    progress.queued, progress.wanted, progress.goal = 1, 0, area
    progress.x0 = progress.y0 = np.inf
    progress.x1 = progress.y1 = -np.inf
    node.seen, node.parent, node.cost = progress.stamp, NOWHERE, 0.0
    node.x, node.y = goal[0], goal[1]
    search.heap[0].estimate, search.heap[0].area = 0.0, area


@helper
def want(search: PathSearch, area: int, x: float, y: float) -> None:
    """Have the search go on until it knows the way from this place."""
    progress, node = search.progress[0], search.nodes[area]
    if node.wanted != progress.stamp and node.closed != progress.stamp:
        node.wanted = progress.stamp
        progress.wanted += 1
        progress.x0, progress.x1 = min(progress.x0, x), max(progress.x1, x)
        progress.y0, progress.y1 = min(progress.y0, y), max(progress.y1, y)


@helper
def has_way(search: PathSearch, area: int) -> bool:
    return bool(search.nodes[area].closed == search.progress[0].stamp)


@subroutine
def expand(graph: NavGraph, doors: Array, search: PathSearch, most: int) -> int:
    """Visit up to `most` areas, or until none is wanted or left. Returns how many it visited."""
    progress, work = search.progress[0], 0
    while progress.wanted and progress.queued and work < most:
        number = _pop(search)
        node = search.nodes[number]
        if node.closed == progress.stamp:
            continue
        node.closed, work = progress.stamp, work + 1
        progress.wanted -= node.wanted == progress.stamp
        for index in range(
            graph.first_link[SIDES * number], graph.first_link[SIDES * number + SIDES]
        ):
            link = graph.links[index]
            other = search.nodes[link.area]
            if other.closed == progress.stamp or not is_passable(doors, graph.areas[link.area]):
                continue
            if link.side == HOP and not door_allows(doors, link.door):
                continue
            x, y, cost = _cross(graph, progress, node, link)
            if other.seen != progress.stamp or cost < other.cost:
                other.seen, other.parent, other.link = progress.stamp, number, index
                other.x, other.y, other.cost = x, y, cost
                dx = max(progress.x0 - x, x - progress.x1, 0.0)
                dy = max(progress.y0 - y, y - progress.y1, 0.0)
                _push(search, cost + GREED * length(dx, dy), link.area)
    return work


@helper
def _cross(graph: NavGraph, progress: Struct, node: Struct, link: Struct) -> Point:
    """Where the way crosses a link, and its cost from there."""
    from_x, from_y = np.float64(node.x), np.float64(node.y)
    if link.side == HOP:
        hop = length(link.bx - link.ax, link.by - link.ay) + abs(link.bz - link.az)
        hop += CLIMB_COST * max(link.bz - link.az, 0.0)
        cost = length(link.bx - from_x, link.by - from_y) + hop + HOP_CELLS * graph.grid.cell
        return np.float64(link.ax), np.float64(link.ay), node.cost + cost
    to_x, to_y = clamp(from_x, progress.x0, progress.x1), clamp(from_y, progress.y0, progress.y1)
    if link.side <= EAST:
        x: float = np.float64(link.ax)
        y = clamp(_toward(from_y, to_y, abs(from_x - x), abs(to_x - x)), link.ay, link.by)
    else:
        y = np.float64(link.ay)
        x = clamp(_toward(from_x, to_x, abs(from_y - y), abs(to_y - y)), link.ax, link.bx)
    return x, y, node.cost + length(x - from_x, y - from_y)


@helper
def _toward(start: float, end: float, before: float, after: float) -> float:
    """Where the shortest way touches a line, between points `before` and `after` away from it."""
    return start + (end - start) * before / (before + after + 1e-6)


@helper
def _push(search: PathSearch, estimate: float, area: int) -> None:
    heap, at = search.heap, search.progress[0].queued
    search.progress[0].queued += 1
    while at and heap[(at - 1) >> 1].estimate > estimate:
        heap[at], at = heap[(at - 1) >> 1], (at - 1) >> 1
    heap[at].estimate, heap[at].area = estimate, area


@helper
def _pop(search: PathSearch) -> int:
    search.progress[0].queued -= 1
    heap, last, at = search.heap, search.progress[0].queued, 0
    first, estimate = whole(heap[0].area), heap[last].estimate
    while 2 * at + 1 < last:
        below = 2 * at + 1
        below += heap[below + 1].estimate < heap[below].estimate
        if heap[below].estimate >= estimate:
            break
        heap[at], at = heap[below], below
    heap[at] = heap[last]
    return first
