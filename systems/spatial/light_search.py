"""Chooses the light entities of each view, searching as seldom as it can.

A view is measured from its centre, which is within a margin of the viewer. The last search reached
a margin past enter_radius and kept nothing within a margin of leave_radius, so it holds until the
viewer strays further from the centre. Until then, only the grid's events nearby are looked at.
"""

import numpy as np

from ecs.components import NEVER, NOBODY, Identity, Motion, View
from ecs.entities import Array
from ecs.kernels import helper, kernel
from ecs.lights import NEW_RECORD, NEW_STATE, LightView
from ecs.memory import prefetch
from systems.spatial.grid import cell_along, cell_index
from systems.spatial.light_grid import KEPT_EVENTS, LightGrid
from systems.spatial.light_slots import (
    LightSearch,
    admit,
    cover_slots,
    keeps_its_room,
    note_news,
    rise_to,
    room_for_lights,
    set_slot,
)
from systems.spatial.spots import rise_squared

MAX_VISITS_A_TICK = 400_000  # light entities looked at; further viewers search on a later cycle
MAX_EVENTS = 128  # around a viewer, in a cycle; past this, a search is quicker
TOO_MANY = -1
LEAD = 0.95  # of the margin


@kernel
def update_light_views(
    viewers: Array,
    motion: Motion,
    identity: Identity,
    characters: View,
    view: LightView,
    search: LightSearch,
) -> tuple[int, int]:
    """Update the views of `viewers`, (n,) rows, which it overwrites.

    Returns the searches made, and those put off.
    """
    stale = searches = put_off = visits = 0
    for viewer in viewers:
        if view.end[viewer] != search.limits.max_visible:
            cover_slots(view, viewer, search.limits.max_visible)
        has_room = keeps_its_room(characters, view, search, viewer)
        view.settled[viewer] &= has_room & _is_near_centre(motion, identity, view, search, viewer)
        viewers[stale] = viewer
        stale += ~view.settled[viewer] | _has_events(view, search.grid, viewer)

    for turn, viewer in enumerate(viewers[:stale]):
        _prefetch_slots(view, viewers[min(turn + 1, stale - 1)])
        changed = _collect_changed(view, search, viewer) if view.settled[viewer] else TOO_MANY
        if changed:
            found, is_put_off = 0, False
            if changed != TOO_MANY and not view.is_full[viewer]:
                found = _follow_changes(view, search, viewer, changed)
            else:
                _move_centre(motion, identity, view, search, viewer)
                _review(view, search, viewer)
                is_put_off = visits > MAX_VISITS_A_TICK
                if not is_put_off and room_for_lights(characters, search, viewer, 0):
                    found, visited = _collect(view, search, viewer)
                    visits, searches = visits + visited, searches + 1
            room = room_for_lights(characters, search, viewer, view.held[viewer] + found)
            view.is_full[viewer] = room == 0 or view.held[viewer] + found > room
            is_done = admit(characters, view, search, viewer, room, found)
            view.settled[viewer] = is_done and not is_put_off
            put_off += is_put_off
        view.updated_tick[viewer] = search.limits.tick
        view.last_event[viewer] = search.grid.last_event[0]
    return searches, put_off


@helper
def _prefetch_slots(view: LightView, viewer: int) -> None:
    first, count = view.first[viewer], view.end[viewer] - view.first[viewer]
    prefetch(view.seen[viewer], first, count)
    prefetch(view.news[viewer], first, count)
    prefetch(view.pending[viewer], view.pending_count[viewer], 8)


@helper
def _move_centre(
    motion: Motion, identity: Identity, view: LightView, search: LightSearch, viewer: int
) -> None:
    """It goes ahead of a walker, who can then walk twice the margin before the next search."""
    speed_squared = motion.velocity[viewer, 0] ** 2 + motion.velocity[viewer, 1] ** 2
    seconds = LEAD * np.sqrt(search.limits.margin_squared / max(speed_squared, 1))
    for axis in range(2):
        ahead = motion.velocity[viewer, axis] * seconds
        view.centre[viewer, axis] = motion.position[viewer, axis] + ahead
    view.height[viewer] = search.heights[viewer] if len(search.heights) else np.nan
    view.space[viewer] = identity.space[viewer]


@helper
def _is_near_centre(
    motion: Motion, identity: Identity, view: LightView, search: LightSearch, viewer: int
) -> bool:
    x, y = view.centre[viewer, 0], view.centre[viewer, 1]
    walked = (motion.position[viewer, 0] - x) ** 2 + (motion.position[viewer, 1] - y) ** 2
    is_in_space = view.space[viewer] == identity.space[viewer]
    if len(search.heights):
        z, centre_z = search.heights[viewer], view.height[viewer]
        walked += np.float32(rise_squared(z, centre_z))
        is_in_space &= np.isnan(z) == np.isnan(centre_z)  # or its level is of another kind now
    return bool((walked <= search.limits.margin_squared) & is_in_space)


@helper
def _has_events(view: LightView, grid: LightGrid, viewer: int) -> bool:
    """Whether anything has happened in the cells around the centre since the view was updated."""
    if grid.last_event[0] == view.last_event[viewer]:
        return False
    across, down = (
        cell_along(grid, view.centre[viewer, 0]),
        cell_along(grid, view.centre[viewer, 1]),
    )
    latest = 0
    for cell_y in range(down - 1, down + 2):
        for cell_x in range(across - 1, across + 2):
            cell = grid.cells[np.uint32(cell_index(grid, cell_x, cell_y, view.space[viewer]))]
            latest = max(latest, cell["last_event"])
    return bool(latest > view.last_event[viewer])


@helper
def _review(view: LightView, search: LightSearch, viewer: int) -> None:
    """Drop those that are gone or far, note those that changed, and mark all that remain."""
    spots, mark, since = search.lights.spots, _mark(search, viewer), view.updated_tick[viewer]
    x, y, space = view.centre[viewer, 0], view.centre[viewer, 1], view.space[viewer]
    seen, limit, unsure = view.seen[viewer], search.limits.leave_squared, 0
    # Without branches, which the CPU could not predict.
    for slot in range(np.uint32(view.first[viewer]), np.uint32(view.end[viewer])):
        spot = spots[seen[slot]]
        reach = limit - rise_to(view, search, viewer, seen[slot])
        is_sure = _is_within(spot, x, y, space, reach) & (spot["changed_tick"] <= since)
        spot["held_by"], search.unsure[np.uint32(unsure)] = mark, slot
        unsure += (seen[slot] != NOBODY) & ~is_sure
    for slot in search.unsure[:unsure]:
        spot = spots[seen[slot]]
        if not _keep_or_drop(view, search, viewer, slot):
            spot["held_by"] = NEVER


@helper
def _keep_or_drop(view: LightView, search: LightSearch, viewer: int, slot: int) -> bool:
    """For a slot whose entity is far, or has changed. Returns whether it stays."""
    x, y, space = view.centre[viewer, 0], view.centre[viewer, 1], view.space[viewer]
    row, since = np.uint32(view.seen[viewer, slot]), view.updated_tick[viewer]
    spot, state = search.lights.spots[row], search.lights.states[row]
    reach = search.limits.leave_squared - rise_to(view, search, viewer, row)
    if _is_within(spot, x, y, space, reach) and state["born_tick"] <= since:
        note_news(view, viewer, slot, NEW_STATE | NEW_RECORD * (state["record_tick"] > since))
        return True
    set_slot(view, viewer, slot, NOBODY)
    return False


@helper
def _is_within(spot: Array, x: float, y: float, space: int, squared: np.float32) -> bool:
    is_near = (spot["x"] - x) ** 2 + (spot["y"] - y) ** 2 <= squared
    return bool(is_near & (spot["space"] == space))


@helper
def _collect_changed(view: LightView, search: LightSearch, viewer: int) -> int:
    """List the rows of the new events in range. Returns how many, or TOO_MANY."""
    grid, since, limit = search.grid, view.last_event[viewer], search.limits.leave_squared
    x, y, space = view.centre[viewer, 0], view.centre[viewer, 1], view.space[viewer]
    if grid.last_event[0] - since > KEPT_EVENTS:
        return TOO_MANY
    across, down, near, visited = cell_along(grid, x), cell_along(grid, y), 0, 0
    for cell_y in range(down - 1, down + 2):
        for cell_x in range(across - 1, across + 2):
            number = grid.cells[np.uint32(cell_index(grid, cell_x, cell_y, space))]["last_event"]
            while number > since:
                if (visited := visited + 1) > MAX_EVENTS:
                    return TOO_MANY
                event = grid.events[number & (KEPT_EVENTS - 1)]
                search.newcomers[np.uint32(near)], number = event["row"], event["previous"]
                near += (event["x"] - x) ** 2 + (event["y"] - y) ** 2 <= limit
    return near


@helper
def _follow_changes(view: LightView, search: LightSearch, viewer: int, changed: int) -> int:
    """Deal once with each changed row. Those that are newcomers stay listed; returns how many."""
    x, y, space = view.centre[viewer, 0], view.centre[viewer, 1], view.space[viewer]
    rows, mark, found = search.newcomers, _mark(search, viewer), 0
    for row in rows[:changed]:
        spot = search.lights.spots[np.uint32(row)]
        if spot["held_by"] != mark:
            spot["held_by"], slot = mark, _slot_of(view, viewer, row)
            if slot == NOBODY or not _keep_or_drop(view, search, viewer, slot):
                rows[np.uint32(found)] = row
                reach = search.limits.enter_squared - rise_to(view, search, viewer, row)
                found += _is_within(spot, x, y, space, reach)
    return found


@helper
def _slot_of(view: LightView, viewer: int, row: int) -> int:
    seen, found = view.seen[viewer], NOBODY
    for slot in range(np.uint32(view.first[viewer]), np.uint32(view.end[viewer])):
        found += (seen[slot] == row) * (slot + 1)  # a sum, so that it is vectorized
    return found


@helper
def _collect(view: LightView, search: LightSearch, viewer: int) -> tuple[int, int]:
    """List the newcomers. Returns how many there are, and how many entities it looked at."""
    grid, rows, limit = search.grid, search.newcomers, search.limits.enter_squared
    x, y, space = view.centre[viewer, 0], view.centre[viewer, 1], view.space[viewer]
    across, down, near, visited = cell_along(grid, x), cell_along(grid, y), 0, 0
    for cell_y in range(down - 1, down + 2):
        for cell_x in range(across - 1, across + 2):
            cell = grid.cells[np.uint32(cell_index(grid, cell_x, cell_y, space))]
            for index in range(cell["start"], cell["end"]):
                entry = grid.entries[index]
                rows[np.uint32(near)] = entry["row"]
                near += (entry["x"] - x) ** 2 + (entry["y"] - y) ** 2 <= limit
            visited += cell["end"] - np.int64(cell["start"])
    mark, found = _mark(search, viewer), 0
    for row in rows[:near]:
        spot, rows[np.uint32(found)] = search.lights.spots[np.uint32(row)], row
        if len(search.heights):
            reach = limit - rise_to(view, search, viewer, row)
            if not _is_within(spot, x, y, space, reach):
                continue
        found += (spot["held_by"] != mark) & (spot["space"] == space)
    return found, visited


@helper
def _mark(search: LightSearch, viewer: int) -> int:
    """A number that no other viewer or tick has."""
    return (search.limits.tick << 24) + viewer
