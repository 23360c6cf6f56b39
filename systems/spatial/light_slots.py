"""Gives light entities the slots of a view that characters leave, by rank when not all fit."""

from typing import NamedTuple

import numpy as np

from ecs.components import NOBODY, View
from ecs.entities import Array
from ecs.kernels import helper
from ecs.lights import LISTED, NEW_HOLDER, LightColumns, LightView
from ecs.memory import prefetch
from ecs.settings import AoiSettings
from systems.spatial.light_grid import LightGrid
from systems.spatial.ranks import TIER, displaces
from systems.spatial.spots import rise_squared

MAX_ENTRIES_A_CYCLE = 32  # about what a datagram holds; the rest wait a cycle
MARGIN_SHARE = 0.45  # of the gap between the radii; what is left keeps views from flapping


class LightLimits(NamedTuple):
    """The `[aoi]` settings and the current tick, as one kernel argument."""

    margin_squared: np.float32  # UU^2
    enter_squared: np.float32  # UU^2, from the centre
    leave_squared: np.float32  # UU^2, from the centre
    max_visible: int
    tick: int

    @classmethod
    def of(cls, aoi: AoiSettings, tick: int) -> "LightLimits":
        """The radii, each moved toward the other by the margin."""
        margin = MARGIN_SHARE * (aoi.leave_radius - aoi.enter_radius)
        enter, leave = aoi.enter_radius + margin, aoi.leave_radius - margin
        return cls(
            np.float32(margin**2), np.float32(enter**2), np.float32(leave**2), aoi.max_visible, tick
        )


class LightSearch(NamedTuple):
    """All that is searched, and working memory for one viewer at a time."""

    lights: LightColumns
    grid: LightGrid
    tiers: Array  # (labels,)
    limits: LightLimits
    heights: Array  # of the viewers, as `spots.heights_of` gives them
    newcomers: Array  # (rows,) rows in range and not yet held
    unsure: Array  # (slots + 1,) slots whose entities are far, or have changed
    best: Array  # (MAX_ENTRIES_A_CYCLE,) rows of the best newcomers, in order
    best_rank: Array  # (MAX_ENTRIES_A_CYCLE,)


@helper
def cover_slots(view: LightView, viewer: int, top: int) -> None:
    """For a new view, and for one that was made with another max_visible."""
    if view.first[viewer] == view.end[viewer]:
        view.first[viewer] = view.end[viewer] = top
    for slot in range(min(view.end[viewer], top), max(view.first[viewer], top)):
        view.seen[viewer, slot], view.news[viewer, slot] = NOBODY, 0
    view.first[viewer], view.end[viewer] = min(view.first[viewer], top), max(view.end[viewer], top)


@helper
def keeps_its_room(characters: View, view: LightView, search: LightSearch, viewer: int) -> bool:
    """Empty the slots that characters have taken, and any past max_visible.

    Returns whether there were none, and no room has opened for those that were left out.
    """
    top, held = search.limits.max_visible, view.held[viewer]
    if held and (characters.used[viewer] > view.first[viewer] or view.end[viewer] > top):
        for slot in range(view.first[viewer], view.end[viewer]):
            is_lost = slot >= top or _has_character(characters, viewer, slot)
            if is_lost and view.seen[viewer, slot] != NOBODY:
                set_slot(view, viewer, slot, NOBODY)
        if view.held[viewer] != held:
            return False
    if view.is_full[viewer] or characters.used[viewer] + held > top:
        return bool(room_for_lights(characters, search, viewer, held) == held)
    return True


@helper
def room_for_lights(characters: View, search: LightSearch, viewer: int, wanted: int) -> int:
    """How many light entities the view may hold. If that is more than `wanted`, it may be short."""
    room = search.limits.max_visible
    if room - characters.used[viewer] > wanted:
        return int(room - characters.used[viewer])
    for slot in range(np.uint32(characters.used[viewer])):
        room -= characters.seen[viewer, slot] != NOBODY
    return max(room, 0)


@helper
def admit(
    characters: View, view: LightView, search: LightSearch, viewer: int, room: int, found: int
) -> bool:
    """Give newcomers slots, by rank if not all fit. Returns whether none is left waiting."""
    while view.held[viewer] > room:  # max_visible was lowered
        set_slot(view, viewer, _last_in_rank(view, search, viewer)[0], NOBODY)
    rows, slot = search.newcomers, search.limits.max_visible
    if found > min(room - view.held[viewer], MAX_ENTRIES_A_CYCLE):
        for index in range(found):
            _rank_newcomer(search, rows[index], _rank(view, search, viewer, rows[index]), index)
        rows = search.best
    for index in range(min(found, MAX_ENTRIES_A_CYCLE)):
        if view.held[viewer] < room:
            slot = _empty_slot_below(characters, view, viewer, slot)
        else:
            slot, rank = _last_in_rank(view, search, viewer)
            if not displaces(search.best_rank[index], rank):
                return True
        set_slot(view, viewer, slot, rows[index])
        prefetch(search.lights.states, rows[index], 1)  # for the encoder
        prefetch(search.lights.records, rows[index], 1)
    return found <= MAX_ENTRIES_A_CYCLE


@helper
def _empty_slot_below(characters: View, view: LightView, viewer: int, slot: int) -> int:
    """There must be one."""
    while True:
        slot -= 1
        if slot < view.first[viewer]:
            view.first[viewer] = slot
            view.seen[viewer, slot], view.news[viewer, slot] = NOBODY, 0
        if view.seen[viewer, np.uint32(slot)] == NOBODY and not _has_character(
            characters, viewer, slot
        ):
            return slot


@helper
def _rank_newcomer(search: LightSearch, row: int, rank: float, found: int) -> None:
    """One step of an insertion sort, which keeps only the best."""
    place = min(found, MAX_ENTRIES_A_CYCLE)
    while place > 0 and search.best_rank[place - 1] > rank:
        if place < MAX_ENTRIES_A_CYCLE:
            search.best[place] = search.best[place - 1]
            search.best_rank[place] = search.best_rank[place - 1]
        place -= 1
    if place < MAX_ENTRIES_A_CYCLE:
        search.best[place], search.best_rank[place] = row, rank


@helper
def _last_in_rank(view: LightView, search: LightSearch, viewer: int) -> tuple[int, float]:
    """The slot of the light entity that would go first, and its rank."""
    last, highest = 0, 0.0
    for slot in range(view.first[viewer], view.end[viewer]):
        row = view.seen[viewer, slot]
        rank = _rank(view, search, viewer, row) if row != NOBODY else 0.0
        if rank > highest:
            last, highest = slot, rank
    return last, highest


@helper
def _rank(view: LightView, search: LightSearch, viewer: int, row: int) -> float:
    spot, tier = search.lights.spots[row], search.tiers[search.lights.states[row]["label"]]
    squared = (spot["x"] - view.centre[viewer, 0]) ** 2 + (spot["y"] - view.centre[viewer, 1]) ** 2
    return float(tier * TIER + squared + rise_to(view, search, viewer, row))


@helper
def rise_to(view: LightView, search: LightSearch, viewer: int, row: int | np.uint32) -> np.float32:
    """What height adds to the squared distance from the view's centre to a light entity."""
    if not len(search.heights):
        return np.float32(0)
    return np.float32(rise_squared(view.height[viewer], search.lights.states[row]["z"]))


@helper
def _has_character(characters: View, viewer: int, slot: int) -> bool:
    return bool(slot < characters.used[viewer] and characters.seen[viewer, slot] != NOBODY)


@helper
def set_slot(view: LightView, viewer: int, slot: int, row: int) -> None:
    """Give a slot to a light entity's row, or to NOBODY."""
    view.held[viewer] += np.int64(row != NOBODY) - np.int64(view.seen[viewer, slot] != NOBODY)
    view.seen[viewer, slot] = row
    note_news(view, viewer, slot, NEW_HOLDER)


@helper
def note_news(view: LightView, viewer: int, slot: int, news: int) -> None:
    """Have these bits of news sent for a slot."""
    if not view.news[viewer, slot]:
        pending = view.pending[viewer, np.uint32(view.pending_count[viewer])]
        pending["slot"], pending["owed"], pending["later"] = slot, 0, 0
        view.pending_count[viewer] += 1
    view.news[viewer, slot] |= LISTED | news
