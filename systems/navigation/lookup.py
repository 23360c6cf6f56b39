"""Finds the area at a point, and follows straight lines across areas.

`doors` is a level's `Doors.open` in one space.
"""

import math

from ecs.entities import Array
from ecs.kernels import helper, subroutine
from systems.navigation.graph import (
    EAST,
    NORTH,
    NOWHERE,
    SIDES,
    SOUTH,
    TILE,
    WEST,
    NavGraph,
    Point,
    Struct,
    whole,
)

TOLERANCE = 0.25  # UU; more than 32 bits round a coordinate by
# How `locate` counts height: as any distance; mostly downward, as under a jumper; or hardly at all.
NEAREST, UNDERFOOT, ANY_FLOOR = range(3)


@helper
def door_allows(doors: Array, door: int) -> bool:
    """Data baked before a reload may name a door that the level no longer has."""
    return door == 0 or abs(door) >= len(doors) or bool(doors[abs(door)]) == (door > 0)


@helper
def is_passable(doors: Array, area: Struct) -> bool:
    """Whether the doors are as an area, or a link to a zone, needs them."""
    return area.door == 0 or (door_allows(doors, area.door) and door_allows(doors, area.other_door))


@helper
def doors_digest(doors: Array) -> int:
    """A number that changes when a door does."""
    digest = 0
    for door in range(len(doors)):
        digest = (digest * 3 + doors[door]) % 1_000_000_007
    return digest


@helper
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@helper
def length(x: float, y: float) -> float:
    """`math.hypot` is slower, and machines differ in its last place."""
    return math.sqrt(x * x + y * y)


@helper
def nearest_in(area: Struct, x: float, y: float, z: float) -> Point:
    return clamp(x, area.x0, area.x1), clamp(y, area.y0, area.y1), clamp(z, area.z0, area.z1)


@helper
def is_at_height(graph: NavGraph, area: Struct, z: float) -> bool:
    """Whether feet at `z` are on this area, and not on a floor above or below it."""
    return bool(area.z0 - graph.grid.layer_gap <= z <= area.z1 + graph.grid.layer_gap)


@subroutine
def locate(graph: NavGraph, doors: Array, point: Point, reach: float, mode: int, zone: int) -> int:
    """The nearest passable area within `reach`, or NOWHERE. ANY_FLOOR favours `zone`."""
    grid, side = graph.grid, graph.grid.cell * TILE
    x, y = point[0] - grid.x, point[1] - grid.y
    # Its own tile nearly always has the answer, which then rules the others out.
    own = _tile(y, side, grid.height) * grid.width + _tile(x, side, grid.width)
    best, least = _nearest_in_tile(graph, doors, own, point, (reach, mode, zone), NOWHERE, reach)
    left, right = _tile(x - least, side, grid.width), _tile(x + least, side, grid.width)
    for row in range(_tile(y - least, side, grid.height), _tile(y + least, side, grid.height) + 1):
        for tile in range(row * grid.width + left, row * grid.width + right + 1):
            if tile != own:
                rules = reach, mode, zone
                best, least = _nearest_in_tile(graph, doors, tile, point, rules, best, least)
    return best


@helper
def _tile(offset: float, side: float, count: int) -> int:
    return math.floor(min(offset / side, count - 1.0)) if offset > 0 else 0  # NaN gives 0


@helper
def _nearest_in_tile(
    graph: NavGraph,
    doors: Array,
    tile: int,
    point: Point,
    rules: tuple[float, int, int],
    best: int,
    least: float,
) -> tuple[int, float]:
    (x, y, z), (reach, mode, zone) = point, rules
    for number in range(graph.first_area[tile], graph.first_area[tile + 1]):
        area = graph.areas[number]
        dx, dy = max(area.x0 - x, x - area.x1, 0.0), max(area.y0 - y, y - area.y1, 0.0)
        if dx + dy > 1.5 * least:
            continue
        across, above = length(dx, dy), z - clamp(z, area.z0, area.z1)
        if mode == ANY_FLOOR:
            climb = abs(above) * (0.025 if area.zone == zone else 0.1)
            distance = across + climb / (1 + 2 * climb / reach)
            distance += 0.0 if area.zone == zone else graph.grid.cell
        elif mode == UNDERFOOT:
            distance = across + (0.3 * above if above > 0 else -1.5 * above)
        else:
            distance = length(across, above)
        if distance < least and is_passable(doors, area):
            best, least = number, distance
    return best, least


@helper
def cast(
    graph: NavGraph, doors: Array, number: int, line: tuple[float, float, float, float]
) -> tuple[int, int]:
    """Follow a line (x, y, to x, to y) from an area, through portals.

    Returns the last area, and the side of it that stopped the line, or -1 if the line got there.
    """
    if is_within(graph.areas[number], line[2], line[3]):
        return number, -1
    return _cast_across(graph, doors, number, line)


@helper
def is_within(area: Struct, x: float, y: float) -> bool:
    return bool(area.x0 <= x <= area.x1 and area.y0 <= y <= area.y1)


@subroutine
def _cast_across(
    graph: NavGraph, doors: Array, number: int, line: tuple[float, float, float, float]
) -> tuple[int, int]:
    x, y, to_x, to_y = line
    dx, dy = to_x - x, to_y - y
    while True:
        area = graph.areas[number]
        beyond_x = to_x > area.x1 + TOLERANCE if dx > 0 else to_x < area.x0 - TOLERANCE
        beyond_y = to_y > area.y1 + TOLERANCE if dy > 0 else to_y < area.y0 - TOLERANCE
        if not (beyond_x or beyond_y):
            return number, -1
        share_x = ((area.x1 if dx > 0 else area.x0) - x) / dx if beyond_x else math.inf
        share_y = ((area.y1 if dy > 0 else area.y0) - y) / dy if beyond_y else math.inf
        if share_x < share_y:
            side, along = EAST if dx > 0 else WEST, y + dy * share_x
        else:
            side, along = NORTH if dy > 0 else SOUTH, x + dx * share_y
        following, least = NOWHERE, TOLERANCE
        first = SIDES * number + side
        for index in range(graph.first_link[first], graph.first_link[first + 1]):
            link = graph.links[index]
            low, high = (link.ay, link.by) if side <= EAST else (link.ax, link.bx)
            outside = max(low - along, along - high)
            if outside < least:
                following, least = whole(link.area), outside
        if following == NOWHERE or not is_passable(doors, graph.areas[following]):
            return number, side
        number = following


@helper
def can_walk(graph: NavGraph, doors: Array, number: int, x: float, y: float, to: Point) -> bool:
    """Whether a straight line leads from (x, y), in an area, to a point on the same surface."""
    last, side = cast(graph, doors, number, (x, y, to[0], to[1]))
    return side < 0 and is_at_height(graph, graph.areas[last], to[2])
