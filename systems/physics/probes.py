"""Questions about a level at one place: the ground, the floor, and the walls nearby.

Clients repeat these to the bit, so the order of operations matters. The order in which the grid
lists things does not: ties go to the lower segment number.

Every coordinate, distance and height is in UU. A share is a fraction of a move, from 0 to 1.
"""

import math

from ecs.arrays import Array
from ecs.kernels import helper
from ecs.level.geometry import AX, AY, BX, BY, TOP, Geometry

APPROACH = -1e-7  # UU; a move must go at least this far into a wall to hit it
END_TOLERANCE = 1e-9  # of a segment, so that no line slips through where two meet


@helper
def ground_at(level: Geometry, x: float, y: float) -> tuple[float, float, float]:
    """The height, bilinear between samples, and its rise for each UU of x and of y."""
    rows, columns = level.heights.shape
    if rows == 0:
        return level.ground_z, 0.0, 0.0
    free_u, free_v = (
        (x - level.ground_x) / level.ground_spacing,
        (y - level.ground_y) / level.ground_spacing,
    )
    u, v = _clamped(free_u, columns - 1.0), _clamped(free_v, rows - 1.0)
    i, j = min(math.floor(u), columns - 2), min(math.floor(v), rows - 2)
    a, b = 1.0 * level.heights[j, i], 1.0 * level.heights[j, i + 1]
    c, d = 1.0 * level.heights[j + 1, i], 1.0 * level.heights[j + 1, i + 1]
    near, far = a + (b - a) * (u - i), c + (d - c) * (u - i)
    scale = level.ground_z_step / level.ground_spacing
    rise_x = ((b - a) + ((d - c) - (b - a)) * (v - j)) * scale if u == free_u else 0.0
    rise_y = (far - near) * scale if v == free_v else 0.0
    return level.ground_z + (near + (far - near) * (v - j)) * level.ground_z_step, rise_x, rise_y


@helper
def cells_around(level: Geometry, x: float, y: float, reach: float) -> tuple[int, int, int, int]:
    """The grid cells within `reach` of a point: first and last column, first and last row."""
    x, y, across, down = x - level.grid_x, y - level.grid_y, level.grid_width, level.grid_height
    return (
        _cell(level, x - reach, across),
        _cell(level, x + reach, across),
        _cell(level, y - reach, down),
        _cell(level, y + reach, down),
    )


@helper
def _cell(level: Geometry, offset: float, count: int) -> int:
    return math.floor(_clamped(offset / level.grid_cell, count - 1.0))


@helper
def _clamped(value: float, most: float) -> float:
    """NaN becomes 0, since the result indexes an array."""
    return min(value, most) if value > 0.0 else 0.0


@helper
def is_open(level: Geometry, x: float, y: float, reach: float) -> bool:
    """Whether the grid lists nothing within `reach`. It only saves time, so clients may skip it."""
    left, right, first, last = cells_around(level, x, y, reach)
    listed = 0
    for line in range(first, last + 1):
        cell = line * level.grid_width
        listed += level.cells[2 * (cell + right + 1)] - level.cells[2 * (cell + left)]
    return listed == 0


@helper
def is_open_door(level: Geometry, doors_of_parts: Array, part: int) -> bool:
    """Whether a segment, solid or triangle belongs to a door that is open."""
    return len(doors_of_parts) > 0 and bool(level.doors.open[doors_of_parts[part]])


@helper
def blocks(level: Geometry, segment: int) -> bool:
    """Whether a segment is there: it is a fixed wall, or its door is closed."""
    return not is_open_door(level, level.doors.of_segments, segment)


@helper
def away_from(level: Geometry, segment: int, x: float, y: float) -> tuple[float, float]:
    """The vector from a segment's nearest point to (x, y)."""
    ends = level.segments
    ex, ey = ends[segment, BX] - ends[segment, AX], ends[segment, BY] - ends[segment, AY]
    px, py = x - ends[segment, AX], y - ends[segment, AY]
    length_squared = ex * ex + ey * ey
    along = min(max((px * ex + py * ey) / length_squared, 0.0), 1.0) if length_squared > 0 else 0.0
    return px - ex * along, py - ey * along


@helper
def nearest_wall(
    level: Geometry, x: float, y: float, above: float, reach: float
) -> tuple[int, float]:
    """The nearest segment within `reach` whose top is over `above`, or -1; and its distance^2."""
    nearest, least = -1, reach * reach
    left, right, first, last = cells_around(level, x, y, reach)
    for line in range(first, last + 1):
        for cell in range(line * level.grid_width + left, line * level.grid_width + right + 1):
            for item in range(level.cells[2 * cell], level.cells[2 * cell + 1]):
                segment = level.items[item]
                if level.segments[segment, TOP] > above and blocks(level, segment):
                    dx, dy = away_from(level, segment, x, y)
                    squared = dx * dx + dy * dy
                    if squared < least or (squared == least and segment < nearest):
                        nearest, least = segment, squared
    return nearest, least


@helper
def first_hit(
    level: Geometry, x: float, y: float, mx: float, my: float, radius: float, above: float
) -> tuple[int, float]:
    """The segment that a circle moving by (mx, my) meets first, or -1; and the share moved."""
    hit, share = -1, 1.0
    left, right, first, last = cells_around(level, x, y, radius + max(abs(mx), abs(my)))
    for line in range(first, last + 1):
        for cell in range(line * level.grid_width + left, line * level.grid_width + right + 1):
            for item in range(level.cells[2 * cell], level.cells[2 * cell + 1]):
                segment = level.items[item]
                if level.segments[segment, TOP] > above and blocks(level, segment):
                    when = _meet_segment(level, segment, x, y, mx, my, radius)
                    if when < share or (when == share and segment < hit):
                        hit, share = segment, when
    return hit, share


@helper
def _meet_segment(
    level: Geometry, segment: int, x: float, y: float, mx: float, my: float, radius: float
) -> float:
    """The share of the move at which the circle touches; 1 or more if it does not."""
    dx, dy = away_from(level, segment, x, y)
    distance = math.sqrt(dx * dx + dy * dy)
    if mx * dx + my * dy >= APPROACH * distance:
        return 2.0  # a segment is convex, so whatever is not nearing it now never will
    if distance <= radius:
        return 0.0
    if distance - radius > abs(mx) + abs(my):
        return 2.0

    ends = level.segments
    px, py = x - ends[segment, AX], y - ends[segment, AY]
    ex, ey = ends[segment, BX] - ends[segment, AX], ends[segment, BY] - ends[segment, AY]
    when = min(_meet_point(px, py, mx, my, radius), _meet_point(px - ex, py - ey, mx, my, radius))
    length = math.sqrt(ex * ex + ey * ey)
    side, closing = px * ey - py * ex, mx * ey - my * ex  # both times the length
    if side * closing < 0 and abs(side) >= radius * length:
        on_line = (abs(side) - radius * length) / abs(closing)
        along = (px + mx * on_line) * ex + (py + my * on_line) * ey
        if 0 <= along <= ex * ex + ey * ey:
            when = min(when, on_line)
    return when


@helper
def _meet_point(px: float, py: float, mx: float, my: float, radius: float) -> float:
    a, b, c = mx * mx + my * my, px * mx + py * my, px * px + py * py - radius * radius
    if b >= 0 or b * b - a * c < 0:
        return 2.0
    return max((-b - math.sqrt(b * b - a * c)) / a, 0.0)


@helper
def highest_top(level: Geometry, x: float, y: float, radius: float, up_to: float) -> float:
    """The highest top, at or under `up_to`, that a circle overlaps; minus infinity if none."""
    highest = -math.inf
    left, right, first, last = cells_around(level, x, y, radius)
    for line in range(first, last + 1):
        for cell in range(line * level.grid_width + left, line * level.grid_width + right + 1):
            for item in range(level.cells[2 * cell], level.cells[2 * cell + 1]):
                top = level.segments[level.items[item], TOP]
                if highest < top <= up_to and blocks(level, level.items[item]):
                    dx, dy = away_from(level, level.items[item], x, y)
                    highest = top if dx * dx + dy * dy < radius * radius else highest
            for item in range(level.cells[2 * cell + 1], level.cells[2 * cell + 2]):
                solid, top = level.items[item], level.solid_tops[level.items[item]]
                if highest < top <= up_to and is_inside(level, solid, x, y):
                    highest = highest if is_open_door(level, level.doors.of_solids, solid) else top
    return highest


@helper
def is_inside(level: Geometry, solid: int, x: float, y: float) -> bool:
    """Whether a point is inside a solid, by the even-odd rule."""
    inside, ends, first = False, level.segments, level.solid_spans[solid, 0]
    for segment in range(first, first + level.solid_spans[solid, 1]):
        ax, ay, bx, by = ends[segment, AX], ends[segment, AY], ends[segment, BX], ends[segment, BY]
        if (ay > y) != (by > y) and x < ax + (bx - ax) * (y - ay) / (by - ay):
            inside = not inside
    return inside


@helper
def share_to_segment(
    level: Geometry, segment: int, x: float, y: float, mx: float, my: float
) -> float:
    """The share of a move by (mx, my) at which a point crosses the segment, or -1. Server only."""
    ends = level.segments
    ex, ey = ends[segment, BX] - ends[segment, AX], ends[segment, BY] - ends[segment, AY]
    px, py = ends[segment, AX] - x, ends[segment, AY] - y
    across = mx * ey - my * ex
    if across == 0:
        return -1.0
    share, along = (px * ey - py * ex) / across, (px * my - py * mx) / across
    crosses = 0 <= share <= 1 + END_TOLERANCE and -END_TOLERANCE <= along <= 1 + END_TOLERANCE
    return share if crosses else -1.0
