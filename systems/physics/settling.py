"""Stands characters on the floor, and moves those that are in a wall to a free place.

The way out may leave the solids that a character is in, but crosses no other wall. In order:

1. the nearest free place in a straight line;
2. the nearest one round corners;
3. if it is shut in, a straight line through the smallest solids that let it out.

Clients do not repeat any of this, but replays do.
"""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, kernel, subroutine
from ecs.level.geometry import AX, AY, BX, BY, TOP, Geometry
from ecs.level.table import LevelTable
from systems.physics.body import SKIN, Body
from systems.physics.level_table import geometry_at
from systems.physics.probes import (
    blocks,
    cells_around,
    ground_at,
    highest_top,
    is_inside,
    is_open_door,
    share_to_segment,
)

SEARCH_RINGS, SEARCH_SPOKES = 220, 32  # each ring is 5% wider, so the last spans any world
RESIDENT_FLOOD, ARRIVAL_FLOOD = 193, 49  # points across the search round corners; odd
STRIP_RATIO = 4.0  # a solid this many times as long as wide may be one row of a mass of tiles
FARTHEST = 4e6  # UU; beyond any level
FINITE = 1e30  # UU; above every top but a full wall's
MAX_PIECES = 1024  # of one line

Point = tuple[float, float]  # x and y, in UU
Found = tuple[bool, float, float]  # whether there is a free place, and its x and y


class ExitSearch(NamedTuple):
    """One character's search for a free place."""

    level: Geometry
    before: Geometry  # the level until a reload, if `reloaded`
    reloaded: bool
    body: Body
    x: float  # UU; where it starts
    y: float  # UU
    floor: float  # UU; the z that it starts from
    climb: float  # UU; anything lower is not in its way


def settle(
    levels: LevelTable,
    numbers: Array,
    body: Body,
    rows: Array,
    position: Array,
    velocity: Array,
    *,
    climb: float,
    resident: bool = False,
    before: tuple[LevelTable, Array] | None = None,
) -> Array:
    """Settle `rows`, (n,), each on the level in `numbers`, (n,). Returns which were shut in.

    `position` (UU) and `velocity` (UU/s) are whole columns, (rows, 3), and change in place.
    Anything up to `climb` UU above the floor is stood on. With `resident`, the characters already
    stood there, and are not arriving. `before` has the levels as they were until a reload, and
    each one's number there; their walls show which side a resident is on.
    """
    across = RESIDENT_FLOOD if resident else ARRIVAL_FLOOD
    seen, queue = np.empty((across, across), np.bool_), np.empty(across * across, np.int32)
    shut_in = np.zeros(len(rows), np.bool_)
    past, past_numbers = before or (levels, numbers)
    tables = levels.entries, past.entries, past_numbers, before is not None
    characters = numbers, rows, position, velocity
    settle_each(*tables, body, float(climb), resident, *characters, seen, queue, shut_in)
    return shut_in


@kernel
def settle_each(
    table: Array,
    table_before: Array,
    numbers_before: Array,
    reloaded: bool,
    body: Body,
    climb: float,
    resident: bool,
    numbers: Array,
    rows: Array,
    position: Array,
    velocity: Array,
    seen: Array,
    queue: Array,
    shut_in: Array,
) -> None:
    """The loop of `settle`, which describes the arguments. It sets `shut_in`, of shape (n,).

    `seen`, (across, across), and `queue`, (across * across,), are working memory.
    """
    for i, row in enumerate(rows):
        level, before = geometry_at(table, numbers[i]), geometry_at(table_before, numbers_before[i])
        from_x, from_y = _within(position[row, 0], FARTHEST), _within(position[row, 1], FARTHEST)
        position[row, 0] = _within(from_x, body.half_extent)
        position[row, 1] = _within(from_y, body.half_extent)
        x, y = 1.0 * position[row, 0], 1.0 * position[row, 1]
        floor = max(ground_at(level, x, y)[0], highest_top(level, x, y, 0.0, FINITE))
        floor = max(floor, 1.0 * position[row, 2]) if resident else floor

        # The world may have shrunk, with a wall between the character and the new edge.
        cut_off = False
        search = ExitSearch(level, before, reloaded, body, from_x, from_y, floor, climb)
        if resident and (x != from_x or y != from_y):
            cut_off = _is_blocked(search, (from_x, from_y), (x, y), 0.0)
        if not cut_off:
            search = ExitSearch(level, before, reloaded, body, x, y, floor, climb)

        top = highest_top(level, x, y, body.radius, math.inf)
        if cut_off or top > (floor + climb if resident else FINITE):
            passable = 0.0 if resident else _strip_length(level, x, y)  # the longest solid to cross
            while True:
                found, to_x, to_y = _straight_out(search, passable)
                if not found and not shut_in[i]:
                    found, to_x, to_y = _round_corners(search, passable, seen, queue)
                if found or passable == math.inf:
                    break
                shut_in[i] = True
                passable = max(1.5 * passable, 2 * body.radius) if passable < FARTHEST else math.inf
            position[row, 0] = _within(to_x, body.half_extent)
            position[row, 1] = _within(to_y, body.half_extent)
            velocity[row, 0] = velocity[row, 1] = 0
            x, y = 1.0 * position[row, 0], 1.0 * position[row, 1]
        top = highest_top(level, x, y, body.radius, FINITE)
        position[row, 2], velocity[row, 2] = max(top, ground_at(level, x, y)[0]), 0


@helper
def _within(value: float, limit: float) -> float:
    return min(max(1.0 * value, -limit), limit)


@helper
def _straight_out(search: ExitSearch, passable: float) -> Found:
    """The nearest free place in a straight line. Solids up to `passable` UU long are crossed."""
    distance = 0.0
    blocked = 0  # a bit for each direction; odd rings have their own
    for ring in range(SEARCH_RINGS):
        distance += max(search.body.radius / 4, distance / 20)
        for spoke in range(SEARCH_SPOKES):
            direction = 1 << (spoke + SEARCH_SPOKES * (ring & 1))
            if blocked & direction:
                continue
            # Round a square and not a circle, since sine differs between machines and replays.
            along = (spoke // 4 + (ring & 1) / 2) * 8 / SEARCH_SPOKES - 1
            dx, dy = ((1.0, along), (-along, 1.0), (-1.0, -along), (along, -1.0))[spoke % 4]
            scale = distance / math.sqrt(dx * dx + dy * dy)
            x, y = search.x + dx * scale, search.y + dy * scale
            if _is_free(search, x, y, passable):
                if not _is_blocked(search, (search.x, search.y), (x, y), passable):
                    return True, x, y
                blocked |= direction
    return False, search.x, search.y


@helper
def _round_corners(search: ExitSearch, passable: float, seen: Array, queue: Array) -> Found:
    """A breadth-first search over a square lattice."""
    across, spacing = len(seen), search.body.radius / 2
    middle = across // 2
    seen[:, :] = False
    seen[middle, middle], queue[0] = True, middle * across + middle
    taken, queued = 0, 1
    while taken < queued:
        j, i = queue[taken] // across, queue[taken] % across
        taken += 1
        x, y = search.x + (i - middle) * spacing, search.y + (j - middle) * spacing
        if _is_free(search, x, y, passable):
            return True, x, y
        for di, dj in ((1, 0), (0, 1), (-1, 0), (0, -1)):
            if 0 <= i + di < across and 0 <= j + dj < across and not seen[j + dj, i + di]:
                to = search.x + (i + di - middle) * spacing, search.y + (j + dj - middle) * spacing
                if not _is_blocked(search, (x, y), to, passable):
                    seen[j + dj, i + di], queue[queued] = True, (j + dj) * across + i + di
                    queued += 1
    return False, search.x, search.y


@helper
def _is_free(search: ExitSearch, x: float, y: float, passable: float) -> bool:
    if max(abs(x), abs(y)) > search.body.half_extent:
        return False
    top = highest_top(search.level, x, y, search.body.radius + SKIN, math.inf)
    return top < math.inf and (passable == math.inf or not _is_too_high(search, top, x, y))


@helper
def _is_too_high(search: ExitSearch, top: float, x: float, y: float) -> bool:
    return top > max(search.floor, ground_at(search.level, x, y)[0]) + search.climb


@subroutine
def _is_blocked(search: ExitSearch, start: Point, end: Point, passable: float) -> bool:
    """Whether a wall that must not be crossed lies on the line."""
    if passable == math.inf:
        return False
    dx, dy = end[0] - start[0], end[1] - start[1]
    span = max(abs(dx), abs(dy))
    for is_old in (False, True):
        level = search.before if is_old else search.level
        if not len(level.segments) or (is_old and not search.reloaded):
            continue
        pieces = min(math.floor(span / level.grid_cell) + 1, MAX_PIECES)
        for piece in range(pieces):
            middle = (piece + 0.5) / pieces
            left, right, first, last = cells_around(
                level, start[0] + dx * middle, start[1] + dy * middle, span / pieces / 2
            )
            for down in range(first, last + 1):
                line = down * level.grid_width
                for cell in range(line + left, line + right + 1):
                    for item in range(level.cells[2 * cell], level.cells[2 * cell + 1]):
                        if _blocks(search, is_old, level.items[item], start, (dx, dy), passable):
                            return True
    return False


@helper
def _blocks(
    search: ExitSearch, is_old: bool, segment: int, start: Point, line: Point, passable: float
) -> bool:
    """Whether one segment, of the old level or the new, stops a move by `line` from `start`."""
    level = search.before if is_old else search.level
    share = share_to_segment(level, segment, start[0], start[1], line[0], line[1])
    if not (share > 0 and blocks(level, segment)):  # one that starts on a wall has no side yet
        return False
    x, y = start[0] + line[0] * share, start[1] + line[1] * share
    if not _is_too_high(search, level.segments[segment, TOP], x, y):
        return False
    if is_old:  # it counts if it still stands, perhaps as part of something thicker
        return _is_too_high(search, highest_top(search.level, x, y, 1.0, math.inf), x, y)

    solid = _solid_of(level, segment)
    if solid < 0:
        return True
    if passable > 0 and _sides(level, solid)[1] <= passable:
        return False
    back = 0.01 / max(abs(line[0]), abs(line[1]))  # a share of the line
    leaving = is_inside(level, solid, x - line[0] * back, y - line[1] * back)
    if not (leaving and is_inside(level, solid, search.x, search.y)):
        return True
    return _is_far_side_of_a_wall(level, solid, segment, search.x, search.y)


@helper
def _is_far_side_of_a_wall(level: Geometry, solid: int, segment: int, x: float, y: float) -> bool:
    """Whether leaving `solid` through `segment` would pass through a wall.

    Tiles that touch a wall merge with a piece of it, so one solid can be both a crate and wall.
    That is so if the segment continues in other solids at both ends, and (x, y) is in the part
    that sticks out.
    """
    ax, ay = level.segments[segment, AX], level.segments[segment, AY]
    ex, ey = level.segments[segment, BX] - ax, level.segments[segment, BY] - ay
    length = math.sqrt(ex * ex + ey * ey)
    ex, ey = ex / length, ey / length
    depth = (y - ay) * ex - (x - ax) * ey
    juts_out = False
    for along in (-1.0, length + 1):
        end_x, end_y, inward = ax + ex * along, ay + ey * along, math.copysign(1.0, depth)
        if not _in_another(level, solid, end_x - ey * inward, end_y + ex * inward):
            return False
        juts_out |= not _in_another(level, solid, end_x - ey * depth, end_y + ex * depth)
    return juts_out


@subroutine
def _in_another(level: Geometry, solid: int, x: float, y: float) -> bool:
    top = highest_top(level, x, y, 0.0, math.inf)
    return top == math.inf and not is_inside(level, solid, x, y)


@helper
def _strip_length(level: Geometry, x: float, y: float) -> float:
    """The length of the longest strip (a long, thin solid) that the point is in, or 0.

    A block of tiles is stored as many strips. The short way out is across them, not along one.
    """
    longest = 0.0
    across, _, down, _ = cells_around(level, x, y, 0.0)
    cell = down * level.grid_width + across
    for item in range(level.cells[2 * cell + 1], level.cells[2 * cell + 2]):
        solid = int(np.int64(level.items[item]))
        if is_open_door(level, level.doors.of_solids, solid):
            continue
        if level.solid_tops[solid] == math.inf and is_inside(level, solid, x, y):
            width, length = _sides(level, solid)
            longest = max(longest, length) if length >= STRIP_RATIO * width else longest
    return longest


@helper
def _sides(level: Geometry, solid: int) -> Point:
    """The shorter and the longer side of its bounding box."""
    low_x = low_y = math.inf
    high_x = high_y = -math.inf
    first = level.solid_spans[solid, 0]
    for segment in range(first, first + level.solid_spans[solid, 1]):
        x, y = level.segments[segment, AX], level.segments[segment, AY]
        low_x, high_x, low_y, high_y = min(low_x, x), max(high_x, x), min(low_y, y), max(high_y, y)
    return min(high_x - low_x, high_y - low_y), max(high_x - low_x, high_y - low_y)


@helper
def _solid_of(level: Geometry, segment: int) -> int:
    """-1 for a segment of an open line. Solids are packed in the order of their segments."""
    low, high, spans = 0, len(level.solid_spans), level.solid_spans
    while low < high:
        middle = (low + high) // 2
        if spans[middle, 0] <= segment:
            low = middle + 1
        else:
            high = middle
    return low - 1 if low and segment < spans[low - 1, 0] + spans[low - 1, 1] else -1
