"""The first part of a tick: where each NPC is, whether it has arrived, and what it aims at."""

from ecs.entities import Array
from ecs.kernels import helper, kernel, subroutine
from systems.navigation.graph import NOWHERE, SNAP_CELLS, NavGraph, Point, Struct, whole
from systems.navigation.lookup import (
    ANY_FLOOR,
    UNDERFOOT,
    can_walk,
    cast,
    clamp,
    doors_digest,
    is_at_height,
    is_passable,
    is_within,
    length,
    locate,
    nearest_in,
)
from systems.navigation.orders import (
    ARRIVED,
    CHARACTER,
    GONE,
    LANDING,
    LOST,
    MOVING,
    NO_SEARCH,
    PLACE_ON_ANY_FLOOR,
    TAKE_OFF,
    TARGET_GONE,
    UNREACHABLE,
)
from systems.navigation.walkers import (
    Walkers,
    arrive,
    ask_for_way,
    feet_of,
    forget_way,
    give_up,
    goal_of,
    level_of,
    load_ahead,
    point_of,
)

LOOK_TICKS = 6  # between an NPC's checks of its way
DRIFT = 0.25  # of the way that is left; once a goal has moved this far, it is searched for again
LEAVE = 1.2  # times `within`; a follower sets off again when its target is this far


@kernel
def follow_all(graph: NavGraph, walkers: Walkers, queued: Array) -> tuple[int, int]:
    """Bring every order up to date, and list the rows that wait for a search in `queued`.

    Returns their count, and how many targets are LOST.
    """
    waiting, lost, number, digest = 0, 0, -1, 0
    for place, row in enumerate(walkers.rows):
        load_ahead(graph, walkers, place)
        order, doors = walkers.orders[row], level_of(walkers, row).doors.open
        if order.status != MOVING and order.status != ARRIVED:
            continue
        if walkers.level_numbers[row] != number:
            number, digest = walkers.level_numbers[row], doors_digest(doors)
        _track(graph, doors, walkers, row)
        if order.status == ARRIVED and order.goal_kind < CHARACTER:
            continue
        if order.doors != digest:
            order.doors, order.goal_moved, order.look_in = digest, True, 0
            if order.count:
                ask_for_way(order)
        if walkers.velocity[row, 2] != 0:
            order.falling = True
        elif order.area == NOWHERE and not _is_hopping(order, walkers.paths[row]):
            give_up(order, UNREACHABLE)
        elif _find_goal(graph, doors, walkers, row):
            _follow(graph, doors, walkers, row)
        queued[waiting] = row
        waiting += order.search != NO_SEARCH
        lost += order.goal_kind == CHARACTER and order.target_row == LOST
    return waiting, lost


@helper
def _track(graph: NavGraph, doors: Array, walkers: Walkers, row: int) -> None:
    """Keep a character's area. In the air, it stays on the surface that it left."""
    order, (x, y, z) = walkers.orders[row], feet_of(walkers, row)
    if order.bake == walkers.bake and order.area != NOWHERE:
        area = graph.areas[order.area]
        if is_within(area, x, y) and is_at_height(graph, area, z) and area.door == 0:
            order.x, order.y, order.z = x, y, clamp(z, area.z0, area.z1)
            return
    _change_area(graph, doors, order, (x, y, z), walkers.velocity[row, 2] != 0, walkers.bake)


@subroutine
def _change_area(
    graph: NavGraph, doors: Array, order: Struct, feet: Point, in_air: bool, bake: int
) -> None:
    (x, y, z), number = feet, NOWHERE
    if order.bake != bake:
        order.bake, order.goal_moved = bake, True
        order.goal_area, order.search = NOWHERE, NO_SEARCH
        forget_way(order)
    elif order.area != NOWHERE:
        number = cast(graph, doors, order.area, (order.x, order.y, x, y))[0]
        area = graph.areas[number]
        near = nearest_in(area, x, y, z)
        is_on = length(near[0] - x, near[1] - y) <= graph.grid.cell / 2
        if not (is_passable(doors, area) and (in_air or (is_on and is_at_height(graph, area, z)))):
            number = NOWHERE
    if number == NOWHERE:
        number = locate(graph, doors, (x, y, z), SNAP_CELLS * graph.grid.cell, UNDERFOOT, 0)
    order.area = number
    if number != NOWHERE:
        order.x, order.y, order.z = nearest_in(graph.areas[number], x, y, z)


@helper
def _find_goal(graph: NavGraph, doors: Array, walkers: Walkers, row: int) -> bool:
    """Set the walkable point that it makes for. False if there is none, for now or for good."""
    order = walkers.orders[row]
    if order.goal_kind == CHARACTER:
        other = whole(order.target_row)
        is_there = other >= 0 and walkers.alive[other] and walkers.ids[other] == order.target_id
        if other != GONE and not is_there:
            order.target_row = LOST
            return False
        if other == GONE or walkers.spaces[other] != walkers.spaces[row]:
            give_up(order, TARGET_GONE)
            return False
        _track(graph, doors, walkers, other)
        target = walkers.orders[other]
        order.goal_area = target.area
        order.goal_x, order.goal_y, order.goal_z = target.x, target.y, target.z
        if target.area == NOWHERE and walkers.velocity[other, 2] != 0:
            order.search = NO_SEARCH
            return False  # wait and see where it lands
    elif order.space != walkers.spaces[row]:
        give_up(order, UNREACHABLE if order.goal_kind < CHARACTER else TARGET_GONE)
        return False
    elif order.goal_moved and order.area != NOWHERE:
        anywhere = order.goal_kind == PLACE_ON_ANY_FLOOR
        asked = order.asked_x, order.asked_y, order.z if anywhere else order.asked_z
        mode, zone = ANY_FLOOR if anywhere else UNDERFOOT, whole(graph.areas[order.area].zone)
        order.goal_area = locate(graph, doors, asked, SNAP_CELLS * graph.grid.cell, mode, zone)
        order.goal_moved = False
        if order.goal_area != NOWHERE:
            area = graph.areas[order.goal_area]
            order.goal_x, order.goal_y, order.goal_z = nearest_in(area, *asked)
    if order.goal_area == NOWHERE:
        give_up(order, UNREACHABLE)
    return bool(order.goal_area != NOWHERE)


@helper
def _is_hopping(order: Struct, path: Array) -> bool:
    return bool(order.next < order.count and path[order.next].kind == LANDING)


@helper
def _follow(graph: NavGraph, doors: Array, walkers: Walkers, row: int) -> None:
    order, path, feet = walkers.orders[row], walkers.paths[row], feet_of(walkers, row)
    cell, has_landed = graph.grid.cell, order.falling
    order.falling = False
    if _is_hopping(order, path):
        if not (_ends_hop(order, path[order.next], feet, cell, has_landed) and order.area >= 0):
            return
        _pass_waypoint(order, path)
    elif order.next < order.count:
        waypoint = path[order.next]
        dx, dy = waypoint.x - feet[0], waypoint.y - feet[1]
        is_behind = dx * (waypoint.x - order.from_x) + dy * (waypoint.y - order.from_y) < 0
        if length(dx, dy) < (1.5 if is_behind else 0.6) * cell:
            _pass_waypoint(order, path)
            if _is_hopping(order, path):
                order.aim_x, order.aim_y = path[order.next].x, path[order.next].y
                order.search = NO_SEARCH
                return
        elif length(order.aim_x - feet[0], order.aim_y - feet[1]) < 3 * cell:
            order.look_in = 0

    distance = length(order.goal_x - feet[0], order.goal_y - feet[1])
    arriving = order.status == MOVING and distance <= order.within
    order.look_in -= 1
    if order.look_in < 0 or has_landed or (arriving and order.direct):
        order.look_in = LOOK_TICKS - 1 - (walkers.tick + row) % LOOK_TICKS
        _look(graph, doors, order, path)
    if order.direct:
        order.aim_x, order.aim_y = order.goal_x, order.goal_y
    if arriving and order.direct:
        arrive(order)
    elif order.status == ARRIVED and (distance > LEAVE * order.within or not order.direct):
        order.status = MOVING


@helper
def _ends_hop(order: Struct, landing: Struct, feet: Point, cell: float, has_landed: bool) -> bool:
    dx, dy = landing.x - feet[0], landing.y - feet[1]
    is_past = dx * (landing.x - order.from_x) + dy * (landing.y - order.from_y) <= 0
    is_near = length(dx, dy) < 0.6 * cell and abs(landing.z - feet[2]) < 2 * cell
    return bool(is_past or is_near or (has_landed and abs(landing.z - feet[2]) < 2 * cell))


@helper
def _pass_waypoint(order: Struct, path: Array) -> None:
    order.from_x, order.from_y = path[order.next].x, path[order.next].y
    order.next += 1
    order.look_in = 0


@helper
def _look(graph: NavGraph, doors: Array, order: Struct, path: Array) -> None:
    """Aim as far along the way as a straight line leads, and ask for a new way if it needs one."""
    order.direct = can_walk(graph, doors, order.area, order.x, order.y, goal_of(order))
    if order.direct:
        order.next = order.count = 0
        order.search = NO_SEARCH
        return
    if order.next >= order.count or not _aim(graph, doors, order, path):
        order.next = order.count = 0
        ask_for_way(order)
        return
    waypoint = path[order.next]
    left = waypoint.left + length(waypoint.x - order.x, waypoint.y - order.y)
    moved = length(order.goal_x - order.end_x, order.goal_y - order.end_y)
    is_running_out = order.next == order.count - 1 and waypoint.left > 0
    if moved + abs(order.goal_z - order.end_z) > DRIFT * left + graph.grid.cell or is_running_out:
        ask_for_way(order)


@helper
def _aim(graph: NavGraph, doors: Array, order: Struct, path: Array) -> bool:
    """False if it has been pushed where it cannot get back to its way."""
    for _ in range(3):
        if order.next + 1 >= order.count or path[order.next].kind == TAKE_OFF:
            break
        if not can_walk(graph, doors, order.area, order.x, order.y, point_of(path[order.next + 1])):
            break
        order.from_x, order.from_y = order.x, order.y
        order.next += 1

    x, y, z = point_of(path[order.next])
    dx, dy = x - order.from_x, y - order.from_y
    done = (order.x - order.from_x) * dx + (order.y - order.from_y) * dy
    done = clamp(done / (dx * dx + dy * dy + 1e-9), 0.0, 1.0)
    aside = length(order.from_x + dx * done - order.x, order.from_y + dy * done - order.y)
    order.aim_x, order.aim_y = x, y
    # A line that grazes a corner may fail from a hair's breadth beside it, so trust it there.
    if aside <= graph.grid.cell / 4 or can_walk(
        graph, doors, order.area, order.x, order.y, (x, y, z)
    ):
        return True
    ahead = min(16 * graph.grid.cell / (length(dx, dy) + 1e-9), (1 - done) / 2)
    for _ in range(3):
        order.aim_x = order.from_x + dx * (done + ahead)
        order.aim_y = order.from_y + dy * (done + ahead)
        if cast(graph, doors, order.area, (order.x, order.y, order.aim_x, order.aim_y))[1] < 0:
            return True
        ahead /= 3
    return bool(aside <= graph.grid.cell)
