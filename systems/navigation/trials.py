"""Walks the real step from a spot: to its neighbour, or out of the areas to see where that ends."""

import math

from ecs.kernels import helper, subroutine
from systems.navigation.graph import (
    EAST,
    HOP_SPEED,
    NORTH,
    SOUTH,
    WEST,
    Point,
    Struct,
    TileGrid,
    whole,
)
from systems.navigation.lookup import length
from systems.navigation.spots import Surveyor, find_spots, list_doors
from systems.physics.body import State, rounded
from systems.physics.travel import travel

HOP_STEP_SECONDS = 0.05
MAX_HOP_STEPS = 200


@subroutine
def _step(surveyor: Surveyor, state: State, seconds: float, doors: tuple[int, int]) -> State:
    """The real step. Each of `doors` that is negative is closed meanwhile."""
    for door in doors:
        if door < 0:
            surveyor.level.doors.open[-door] = False
    state = travel(surveyor.level, surveyor.body, state, seconds)
    for door in doors:
        if door < 0:
            surveyor.level.doors.open[-door] = True
    return state


@helper
def direction_of(side: int) -> tuple[int, int]:
    return int(side == EAST) - int(side == WEST), int(side == NORTH) - int(side == SOUTH)


@helper
def are_joined(surveyor: Surveyor, a: Struct, b: Struct) -> bool:
    """Whether the spots of two neighbouring cells can be walked between, both ways."""
    body, rise = surveyor.body, abs(a.z - b.z)
    if rise > body.step_height + 2 * surveyor.cell * body.walkable_slope:
        return False
    if a.door and (a.door == -b.door or a.door == -b.other_door):
        return False
    # Nothing fits between two capsules that overlap this much.
    is_level = rise <= min(surveyor.cell * body.walkable_slope, body.step_height)
    if a.plain and b.plain and is_level and surveyor.cell <= body.radius:
        return True
    return _gets_to(surveyor, a, b) and _gets_to(surveyor, b, a)


@subroutine
def _gets_to(surveyor: Surveyor, a: Struct, b: Struct) -> bool:
    state = rounded(a.x), rounded(a.y), rounded(a.z), 0.0, 0.0, 0.0
    for _ in range(4):
        x, y, z, _, _, vz = state
        distance = length(b.x - x, b.y - y)
        seconds = max(distance, 0.01) / HOP_SPEED
        state = x, y, z, (b.x - x) / seconds, (b.y - y) / seconds, vz
        state = _step(surveyor, state, seconds, (whole(a.door), whole(b.door)))
        if state[5] == 0 and length(b.x - state[0], b.y - state[1]) < surveyor.cell / 8:
            return bool(abs(b.z - state[2]) < (surveyor.cell + surveyor.body.step_height) / 2)
    return False


@helper
def find_hop(
    surveyor: Surveyor, grid: TileGrid, spot: Struct, side: int
) -> tuple[bool, bool, Point, int]:
    """Walk straight out of a side.

    Returns whether that leads to a spot, whether it falls, its end, and a door that must be open.
    """
    lands, has_fallen, end = _try_hop(surveyor, grid, spot, side, 0)
    needed, span = 0, length(end[0] - spot.x, end[1] - spot.y)
    for index in range(list_doors(surveyor, spot.x, spot.y, span) if lands else 0):
        list_doors(surveyor, spot.x, spot.y, span)  # a trial overwrites the list
        door = surveyor.near_doors[index]
        still_lands, _, other_end = _try_hop(surveyor, grid, spot, side, door)
        if not still_lands or abs(other_end[2] - end[2]) > grid.cell:
            needed = door
    return lands, has_fallen, end, needed


@subroutine
def _try_hop(
    surveyor: Surveyor, grid: TileGrid, spot: Struct, side: int, closed: int
) -> tuple[bool, bool, Point]:
    (dx, dy), cell = direction_of(side), surveyor.cell
    vx, vy = dx * HOP_SPEED, dy * HOP_SPEED
    state = rounded(spot.x), rounded(spot.y), rounded(spot.z), vx, vy, 0.0
    seconds = min(HOP_STEP_SECONDS, cell / HOP_SPEED)
    walked, has_fallen = 0.0, False
    for _ in range(MAX_HOP_STEPS):
        before, state = state, _step(surveyor, state, seconds, (-closed, whole(spot.door)))
        x, y, z = state[:3]
        has_fallen |= state[5] != 0
        if has_fallen and z < spot.z - surveyor.max_drop:
            return False, True, (x, y, z)
        if state[5] != 0:
            continue
        ahead = (x - spot.x) * dx + (y - spot.y) * dy
        if not has_fallen and abs((x - spot.x) * dy - (y - spot.y) * dx) > 0.25 * ahead + 1:
            break  # it slides along a wall
        middle_x = grid.x + (math.floor((x - grid.x) / cell) + 0.5) * cell
        middle_y = grid.y + (math.floor((y - grid.y) / cell) + 0.5) * cell
        if (middle_x - spot.x) * dx + (middle_y - spot.y) * dy > 0.5 * cell and ahead > 0.5 * cell:
            for index in range(find_spots(surveyor, middle_x, middle_y, surveyor.landings)):
                landing = surveyor.landings[index]
                is_there = landing.door >= 0 or landing.door == spot.door or landing.door == -closed
                if is_there and abs(landing.z - z) < cell:
                    return True, has_fallen, (x, y, z)
        headway, stride = (x - before[0]) * dx + (y - before[1]) * dy, HOP_SPEED * seconds
        walked += stride
        if headway < 0.3 * stride or walked > 3 * surveyor.body.radius + 2 * cell:
            break
        state = x, y, z, vx, vy, 0.0
    return False, has_fallen, state[:3]
