"""The second part of a tick: searches for the NPCs that have asked, within a budget of work.

A unit of work is one area visited, or as much time spent otherwise. A search that is not done in
SHORT_WORK goes to a queue of its own, so that no long one holds up the short ones.
"""

from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, kernel, subroutine
from systems.navigation.corners import pull_string
from systems.navigation.graph import NOWHERE, NavGraph
from systems.navigation.orders import (
    LANDING,
    NO_SEARCH,
    QUEUED,
    QUEUED_LONG,
    RUNNING_LONG,
    UNREACHABLE,
)
from systems.navigation.search import PathSearch, begin, expand, has_way, want, zones_connect
from systems.navigation.walkers import Walkers, give_up, goal_of, level_of

SHORT_WORK = 1500
NOBODY = -1


class SearchQueue(NamedTuple):
    """Chains the NPCs that wait for one goal, by their places in `waiting`."""

    waiting: Array  # (n,) rows, in order
    first: Array  # (a power of two,) by the low bits of the goal's area
    following: Array  # (n,) the next in the chain
    members: Array  # (n,) the rows that the search in hand is for
    turns: Array  # (2,) the row that had the last turn, in the short queue and in the long


@kernel
def plan_all(
    graph: NavGraph,
    walkers: Walkers,
    queue: SearchQueue,
    short: PathSearch,
    long: PathSearch,
    budget: int,
) -> tuple[int, int]:
    """Returns the work done, and the searches begun."""
    count, work, begun, has_long = len(queue.waiting), 0, 0, False
    queue.first[:] = NOBODY
    for place in range(count):
        order = walkers.orders[queue.waiting[place]]
        chain = order.goal_area & (len(queue.first) - 1)
        queue.following[place], queue.first[chain] = queue.first[chain], place
        has_long |= order.search != QUEUED

    for lane in range(2):
        search, state = (long, QUEUED_LONG) if lane else (short, QUEUED)
        most = budget // 2 if has_long and not lane else budget
        members = _running(walkers, queue, long) if lane and has_long else 0
        place = 0
        while place < count and queue.waiting[place] <= queue.turns[lane]:
            place += 1
        place -= 1
        for _ in range(count + 1 if count else 0):
            if work >= most:
                break
            if not members:
                place = (place + 1) % count
                if walkers.orders[queue.waiting[place]].search != state:
                    continue
                queue.turns[lane] = queue.waiting[place]
                members, spent = _gather(graph, walkers, queue, search, place)
                work, begun = work + spent, begun + (members > 0)
            if members:
                limit = max(most - work, 1) if lane else min(SHORT_WORK, budget)
                later = RUNNING_LONG if lane else QUEUED_LONG
                work += _serve(graph, walkers, queue.members[:members], search, limit, later)
                members = 0
    return work, begun


@helper
def _can_start(walkers: Walkers, row: int) -> bool:
    """Not in the air, nor in the middle of a hop."""
    order = walkers.orders[row]
    is_hopping = order.next < order.count and walkers.paths[row, order.next].kind == LANDING
    return not (order.falling or is_hopping or order.area == NOWHERE or order.goal_area == NOWHERE)


@helper
def _gather(
    graph: NavGraph, walkers: Walkers, queue: SearchQueue, search: PathSearch, place: int
) -> tuple[int, int]:
    """Begin a search for all who wait as this one does. Returns their count, and the work."""
    leader = queue.waiting[place]
    if not _can_start(walkers, leader):
        return 0, 0
    first, doors = walkers.orders[leader], level_of(walkers, leader).doors.open
    state, goal, members, work = first.search, first.goal_area, 0, 1
    begin(search, goal, goal_of(first))
    search.progress[0].doors = first.doors
    zone, connects = NOWHERE, False
    place = queue.first[goal & (len(queue.first) - 1)]
    while place != NOBODY:
        row, place = queue.waiting[place], queue.following[place]
        order = walkers.orders[row]
        is_alike = order.search == state and order.goal_area == goal and order.doors == first.doors
        if not (is_alike and _can_start(walkers, row)):
            continue
        if graph.areas[order.area].zone != zone:
            zone = graph.areas[order.area].zone
            connects, spent = zones_connect(graph, doors, search, order.area, goal)
            work += spent
        if connects:
            queue.members[members], members = row, members + 1
            want(search, order.area, order.x, order.y)
        else:
            give_up(order, UNREACHABLE)
    if members:
        _note_ends(walkers, queue.members[:members])
    return members, work


@helper
def _note_ends(walkers: Walkers, members: Array) -> None:
    for row in members:
        order = walkers.orders[row]
        order.end_x, order.end_y, order.end_z = goal_of(order)


@helper
def _running(walkers: Walkers, queue: SearchQueue, search: PathSearch) -> int:
    """List those for whom the long search goes on. They may have walked on meanwhile."""
    members = 0
    for row in queue.waiting:
        order = walkers.orders[row]
        if order.search != RUNNING_LONG:
            continue
        if order.doors == search.progress[0].doors and _can_start(walkers, row):
            queue.members[members], members = row, members + 1
            want(search, order.area, order.x, order.y)
        else:
            order.search = QUEUED_LONG
    return members


@subroutine
def _serve(
    graph: NavGraph, walkers: Walkers, members: Array, search: PathSearch, most: int, later: int
) -> int:
    """Search, and give a way to those that have one. The others' `search` becomes `later`."""
    work = expand(graph, level_of(walkers, members[0]).doors.open, search, most)
    searched = work
    for row in members:
        order, path = walkers.orders[row], walkers.paths[row]
        if work - searched >= most:
            order.search = later
        elif has_way(search, order.area):
            start, end = (order.x, order.y, order.z), (order.end_x, order.end_y, order.end_z)
            order.count, spent = pull_string(graph, search, order.area, start, end, path)
            order.search, order.next, order.look_in, work = NO_SEARCH, 0, 0, work + spent + 1
            order.from_x, order.from_y = order.x, order.y
            order.aim_x, order.aim_y = np.float64(path[0].x), np.float64(path[0].y)
        elif search.progress[0].queued:
            order.search = later
        else:
            give_up(order, UNREACHABLE)
    return work
