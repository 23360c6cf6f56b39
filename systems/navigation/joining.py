"""The last steps of a bake, which need all the areas: where hops land, and the zones."""

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, kernel
from systems.navigation.graph import NOWHERE, SIDES, NavGraph, whole
from systems.navigation.lookup import NEAREST, can_walk, locate


@kernel
def land_hops(graph: NavGraph, no_doors: Array, hops: Array) -> None:
    """Set each FOUND_LINK's `area`. It is NOWHERE for a hop that a straight line makes needless."""
    for index in range(len(hops)):
        hop = hops[index]
        end = np.float64(hop.bx), np.float64(hop.by), np.float64(hop.bz)
        start, x, y = whole(hop.start), np.float64(hop.ax), np.float64(hop.ay)
        hop.area = locate(graph, no_doors, end, 1.5 * graph.grid.cell, NEAREST, 0)
        if hop.area == start or can_walk(graph, no_doors, start, x, y, end):
            hop.area = NOWHERE


@kernel
def number_zones(graph: NavGraph, leaders: Array) -> int:
    """Set each area's zone, and return how many there are. `leaders` starts as 0, 1, 2 and on."""
    areas = graph.areas
    for number in range(len(areas)):
        area = areas[number]
        for index in range(graph.first_link[SIDES * number], graph.first_link[SIDES * number + 4]):
            other = whole(graph.links[index].area)
            if areas[other].door == area.door and areas[other].other_door == area.other_door:
                ours, theirs = _leader(leaders, number), _leader(leaders, other)
                leaders[max(ours, theirs)] = min(ours, theirs)
    zones = 0
    for number in range(len(areas)):
        leader = _leader(leaders, number)
        areas[number].zone = zones if leader == number else areas[leader].zone
        zones += leader == number
    return zones


@helper
def _leader(leaders: Array, number: int) -> int:
    while leaders[number] != number:
        leaders[number] = leaders[leaders[number]]
        number = leaders[number]
    return number
