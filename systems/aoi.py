"""Area of interest: decides who sees whom, for the viewers whose cycle is due."""

from typing import NamedTuple

import numpy as np

from ecs.components import NOBODY, WORD, View, Viewer
from ecs.entities import Array, EntityStore, Life
from ecs.kernels import helper, kernel
from ecs.memory import prefetch, trailing_zeros
from ecs.schedule import System
from systems.spatial.grid import (
    Grid,
    Span,
    build_grid,
    cell_along,
    cell_index,
    entries_within,
    in_order_of_cell,
    three_cells,
)
from systems.spatial.ranks import SWAP_RATIO, TIER, CharacterTiers, displaces, is_of_higher_tier
from systems.spatial.spots import PartyRings, Residence, Spots, rise_squared, take_spots

MAX_ENTRIES_A_CYCLE = 128  # more wait a cycle, so that a crowd cannot flood a client
MAX_SWAPS_A_CYCLE = 4  # in a full view, for being nearer
SURELY = 0.9999  # of a squared radius; the margin covers rounding to 32 bits
SLOT_BITS = 12  # enough for the largest max_visible
CROWD = 400  # characters in the nine cells around a viewer; past this, search only the nearest
FINE_CELLS = 16  # across enter_radius, in the grid for crowds
PIECE = 32  # characters read at a time from one of its cells
SPARE_PIECES = 4  # extra pieces read, since the first ones may all be in view already


class ViewLimits(NamedTuple):
    """The `[aoi]` settings and the current tick, as one kernel argument."""

    enter_squared: float  # UU^2
    leave_squared: float  # UU^2
    max_visible: int  # characters in one view
    tick: int
    tier: int  # in a crowd, that of all the characters in the grid
    rise_squared: float  # UU^2; the most that height can add to a squared distance


class Scratch(NamedTuple):
    """Working memory for one viewer at a time."""

    held_by: Array  # (1 + rows,) at row + 1, the last viewer that sees that row or is that row
    rank: Array  # (slots,) rank << SLOT_BITS | slot, so the maximum goes first; -1 if empty
    newcomer: Array  # (rows + 1,) rows in range and not yet held
    newcomer_rank: Array  # (rows + 1,) UU^2 to each, and then its rank: see spatial/ranks.py
    has_room: Array  # (rows,) in a crowd, whether a viewer may have slots left for lower tiers

    @classmethod
    def allocate(cls, rows: int, slots: int) -> "Scratch":
        """Uninitialised, for this many rows and slots."""
        return cls(
            held_by=np.empty(1 + rows, np.int32),
            rank=np.empty(slots, np.int64),
            newcomer=np.empty(rows + 1, np.uint32),
            newcomer_rank=np.empty(rows + 1),
            has_room=np.empty(rows, np.bool_),
        )


class AoI(System):
    """Updates the `View` of each viewer whose cycle is due: who enters it, and who leaves."""

    components = (Residence,)

    def __init__(self) -> None:
        self._tiers, self._scratch = CharacterTiers(), Scratch.allocate(0, 0)
        self._rings = PartyRings()

    def run(self, entities: EntityStore) -> None:
        """Search a coarse grid for most viewers, and a fine one for those in a crowd."""
        due = entities[Viewer].cycle_due
        if not due.any():
            return
        aoi, view = entities.settings.aoi, entities[View]
        spots, rise = take_spots(entities, self._tiers.of(entities), self._rings), 0.0
        if len(spots.heights):
            rise = rise_squared(np.fmax.reduce(spots.heights), np.fmin.reduce(spots.heights))
        radii = aoi.enter_radius**2, aoi.leave_radius**2
        most = max(aoi.max_visible - aoi.light_slots, 1)
        limits = ViewLimits(*radii, most, entities.tick, tier=0, rise_squared=rise)
        if (len(self._scratch.has_room), len(self._scratch.rank)) != (
            entities.rows,
            entities.slots,
        ):
            self._scratch = Scratch.allocate(entities.rows, entities.slots)
        scratch, grid = self._scratch, build_grid(entities, aoi.enter_radius)
        viewers = in_order_of_cell(grid, due)  # which keeps neighbours in the cache
        if crowded := update_views(viewers, False, grid, view, spots, limits, scratch):
            _update_crowded(entities, viewers[:crowded], spots, limits, scratch)


def _update_crowded(
    entities: EntityStore, viewers: Array, spots: Spots, limits: ViewLimits, scratch: Scratch
) -> None:
    """Search one tier at a time, or the nearest of a low one would hide those of a higher one."""
    alive, view, radius = entities[Life].alive, entities[View], entities.settings.aoi.enter_radius
    for tier in np.flatnonzero(np.bincount(spots.full["tier"][alive])).tolist():
        members, limits = alive & (spots.full["tier"] == tier), limits._replace(tier=tier)
        waiting = viewers.copy()
        for in_crowd, cell_size in (False, radius), (True, radius / FINE_CELLS):
            if len(waiting):
                grid = build_grid(entities, cell_size, members)
                crowded = update_views(waiting, in_crowd, grid, view, spots, limits, scratch)
                waiting = waiting[:crowded]
        viewers = viewers[scratch.has_room[viewers]]


@kernel
def update_views(
    viewers: Array,
    in_crowd: bool,
    grid: Grid,
    view: View,
    all_spots: Spots,
    limits: ViewLimits,
    scratch: Scratch,
) -> int:
    """Update the views of `viewers`, (n,) rows.

    Unless `in_crowd`, viewers in a crowd are skipped and moved to the front of `viewers`, for a
    second call with a finer grid. Returns how many those are.
    """
    crowded, spots, scratch.held_by[:] = 0, all_spots.full, NOBODY
    for turn, viewer in enumerate(viewers):
        _prefetch_ahead(view, spots, viewers, turn)
        if not in_crowd and _count_around(grid, spots, viewer) > CROWD:
            viewers[crowded] = viewer
            crowded += 1
            continue
        held = _drop_out_of_view(view, all_spots, limits, scratch, viewer)
        found = party = _collect_party(spots, scratch, viewer)
        if is_ranked := in_crowd or limits.tier > 0:
            _rank_held(view, all_spots, scratch, viewer)
        kept = held - _count_lower(view, scratch, viewer, limits.tier) if limits.tier else held
        if in_crowd:
            found = _search_outwards(grid, view, all_spots, limits, scratch, viewer, kept, found)
        else:
            found = _search_around(grid, all_spots, limits, scratch, viewer, found)
        if held + found > min(limits.max_visible, held + MAX_ENTRIES_A_CYCLE):  # not all will fit
            if not is_ranked:
                _rank_held(view, all_spots, scratch, viewer)
            for index in range(party, found):
                scratch.newcomer_rank[index] += TIER * spots[scratch.newcomer[index]]["tier"]
        scratch.has_room[viewer] = kept + found < limits.max_visible
        _admit(view, limits, scratch, viewer, held, found)
        view.updated_tick[viewer] = limits.tick
    return crowded


@helper
def _prefetch_ahead(view: View, spots: Array, viewers: Array, turn: int) -> None:
    """Viewers come in order of place, so their rows are scattered over memory."""
    later, soon = viewers[min(turn + 4, len(viewers) - 1)], viewers[min(turn + 2, len(viewers) - 1)]
    prefetch(view.used, later, 1)
    prefetch(spots, later, 1)
    prefetch(view.updated_tick, later, 1)
    prefetch(view.seen, soon, view.used[soon])
    prefetch(view.changed, soon, 1)


@helper
def _drop_out_of_view(
    view: View, spots: Spots, limits: ViewLimits, scratch: Scratch, viewer: int
) -> int:
    """Empty the slots of those who walked off or left the game. Returns how many remain."""
    seen, (x, y) = view.seen[viewer], spots.plain[viewer + 1]
    surely_near = np.float32(SURELY * limits.leave_squared - limits.rise_squared)
    spots.plain[0, 0], spots.plain[0, 1] = x, y  # so that an empty slot needs no test of its own
    held = 0
    for first in range(0, view.used[viewer], WORD):
        unsure, end = 0, min(view.used[viewer], first + WORD)
        for back in range(end - first):  # without a branch, which the CPU could not predict
            place = np.uint32(seen[np.uint32(end - 1 - back)] + 1)
            scratch.held_by[place] = viewer
            squared = _squared(spots.plain[place, 0] - x, spots.plain[place, 1] - y)
            unsure, held = 2 * unsure + (not squared < surely_near), held + (place != 0)
        while unsure:
            slot, unsure = first + trailing_zeros(unsure), unsure & (unsure - 1)
            if seen[slot] != NOBODY and not _stays(view, spots, limits, viewer, seen[slot]):
                scratch.held_by[seen[slot] + 1], held = NOBODY, held - 1
                _set_slot(view, viewer, slot, NOBODY)
    scratch.held_by[viewer + 1] = viewer
    return held


@helper
def _stays(view: View, spots: Spots, limits: ViewLimits, viewer: int, row: int) -> bool:
    (x, y, space), own, other = _position(spots.full, viewer), spots.full[viewer], spots.full[row]
    view_age = limits.tick - view.updated_tick[viewer]  # a younger character has reused the row
    if other["age"] <= view_age or other["space"] != space:
        return False
    if own["party"] and other["party"] == own["party"]:
        return True
    squared = _squared(other["x"] - x, other["y"] - y) + _rise(spots, viewer, row)
    return bool(squared <= limits.leave_squared and not other["concealed"] & ~own["detects"])


@helper
def _rank_held(view: View, spots: Spots, scratch: Scratch, viewer: int) -> None:
    """Only a view that may overflow needs this."""
    x, y, _ = _position(spots.full, viewer)
    party = spots.full[viewer]["party"]
    for slot in range(view.used[viewer]):
        seen = view.seen[viewer, slot]
        row = np.uint32(max(seen, 0))
        other = spots.full[row]
        rank = TIER * other["tier"] + _squared(other["x"] - x, other["y"] - y)
        rank += _rise(spots, viewer, row)
        if party and other["party"] == party:
            rank = 0.0
        scratch.rank[slot] = (int(rank) << SLOT_BITS | slot) | ((seen != NOBODY) - 1)


@helper
def _count_lower(view: View, scratch: Scratch, viewer: int, tier: int) -> int:
    """How many of those held would make way for anyone of this tier."""
    lower, least = 0, int((tier + 1) * TIER) << SLOT_BITS
    for slot in range(view.used[viewer]):
        lower += scratch.rank[slot] >= least
    return lower


@helper
def _collect_party(spots: Array, scratch: Scratch, viewer: int) -> int:
    """Party members have a rank of 0, so that nobody displaces them."""
    found, member = 0, spots[viewer]["next_in_party"]
    while member != viewer:
        if (
            scratch.held_by[member + 1] != viewer
            and spots[member]["space"] == spots[viewer]["space"]
        ):
            scratch.held_by[member + 1] = viewer
            scratch.newcomer[found], scratch.newcomer_rank[found] = member, 0
            found += 1
        member = spots[member]["next_in_party"]
    return found


@helper
def _count_around(grid: Grid, spots: Array, viewer: int) -> int:
    across, down, space = _cell_of(grid, spots, viewer)
    count = 0
    for line in range(down - 1, down + 2):
        for first, end in three_cells(grid, across, line, space):
            count += end - first
    return count


@helper
def _search_around(
    grid: Grid, spots: Spots, limits: ViewLimits, scratch: Scratch, viewer: int, found: int
) -> int:
    """Collect every newcomer, from the nine cells around."""
    across, down, space = _cell_of(grid, spots.full, viewer)
    listed, limit = found, limits.enter_squared
    for line in range(down - 1, down + 2):
        for span in three_cells(grid, across, line, space):
            listed = _list_unheld(grid, spots, limit, scratch, viewer, span, listed)
    return _keep_visible(grid, spots, limit, scratch, viewer, found, listed)


def _nearest_cells_first(reach: int) -> Array:
    """Rows of (across, down, the least squared gap in cells to a point of the middle cell)."""
    steps = np.arange(-reach, reach + 1)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    gaps = (np.maximum(np.abs(offsets) - 1, 0) ** 2).sum(axis=1)
    return np.column_stack([offsets, gaps])[np.lexsort([(offsets**2).sum(axis=1), gaps])]


_OUTWARDS = _nearest_cells_first(FINE_CELLS)


@helper
def _search_outwards(
    grid: Grid,
    view: View,
    spots: Spots,
    limits: ViewLimits,
    scratch: Scratch,
    viewer: int,
    held: int,
    found: int,
) -> int:
    """Collect newcomers from the nearest fine cells, until there are as many as the view takes."""
    wanted, limit = min(limits.max_visible - held, MAX_ENTRIES_A_CYCLE), limits.enter_squared
    full = wanted <= 0
    if full:
        farthest = _last_in_rank(view, scratch, viewer)[1] - TIER * limits.tier
        wanted, limit = MAX_SWAPS_A_CYCLE, min(limit, SWAP_RATIO**2 * farthest)
    shuffle = ((limits.tick + viewer) * 40503 >> 8) & 0xFFFF
    home_x, home_y, space = _cell_of(grid, spots.full, viewer)
    for across, down, gap in _OUTWARDS:
        if (found >= wanted and (full or gap > 0)) or gap * grid.cell_size**2 > limit:
            break
        cell = cell_index(grid, home_x + across, home_y + down, space)
        first, end = grid.starts[cell], grid.starts[cell + 1]
        # A packed cell is read in pieces, from a different one each time, so all get their turn.
        pieces, enough = (end - first + PIECE - 1) // PIECE, found + wanted
        for turn in range(min(pieces, limits.max_visible // PIECE + SPARE_PIECES)):
            start = first + PIECE * ((turn + shuffle) % pieces)
            span = start, min(start + PIECE, end)
            listed = _list_unheld(grid, spots, limit, scratch, viewer, span, found)
            found = _keep_visible(grid, spots, limit, scratch, viewer, found, listed)
            if found >= enough:
                break
    return found


@helper
def _list_unheld(
    grid: Grid, spots: Spots, limit: float, scratch: Scratch, viewer: int, span: Span, listed: int
) -> int:
    """Add to `newcomer` the span's grid entries that are in range and not in view.

    `limit` is in UU^2. Returns the new count.
    """
    (x, y, _), (first, end) = _position(spots.full, viewer), span
    for start in range(first, end, 64):
        in_range = entries_within(grid, start, min(end - start, 64), x, y, limit)
        while in_range:
            entry, in_range = np.uint32(start + trailing_zeros(in_range)), in_range & (in_range - 1)
            scratch.newcomer[np.uint32(listed)] = entry
            listed += scratch.held_by[grid.row[entry] + np.uint32(1)] != viewer
    return listed


@helper
def _keep_visible(
    grid: Grid, spots: Spots, limit: float, scratch: Scratch, viewer: int, found: int, listed: int
) -> int:
    """Turn the entries from `found` to `listed` into ranked rows, if visible. Returns the count."""
    x, y, space = _position(spots.full, viewer)
    blind_to = ~spots.full[viewer]["detects"]
    for index in range(found, listed):
        entry = scratch.newcomer[np.uint32(index)]
        other = scratch.newcomer[np.uint32(found)] = grid.row[entry]
        rank = _squared(grid.x[entry] - x, grid.y[entry] - y) + _rise(spots, viewer, other)
        scratch.newcomer_rank[np.uint32(found)] = rank
        is_visible = (grid.space[entry] == space) & (grid.concealed[entry] & blind_to == 0)
        found += is_visible & (rank <= limit)
    return found


@helper
def _admit(
    view: View, limits: ViewLimits, scratch: Scratch, viewer: int, held: int, found: int
) -> None:
    """Give newcomers slots in the view, by rank when not all of them fit."""
    for _ in range(held - limits.max_visible):  # max_visible was lowered
        slot, rank = _last_in_rank(view, scratch, viewer)
        _set_slot(view, viewer, slot, NOBODY)
        scratch.rank[slot] = -1

    room = max(limits.max_visible - held, 0)
    entering = min(found, room, MAX_ENTRIES_A_CYCLE)
    slot = 0
    for index in range(entering):
        if entering < found:
            _bring_best_to(scratch, index, found)
        while slot < view.used[viewer] and view.seen[viewer, slot] != NOBODY:
            slot += 1
        view.used[viewer] = max(view.used[viewer], slot + 1)
        _set_slot(view, viewer, slot, scratch.newcomer[index])
        scratch.rank[slot] = -1

    for index in range(entering, min(found, MAX_ENTRIES_A_CYCLE)):
        _bring_best_to(scratch, index, found)
        slot, rank = _last_in_rank(view, scratch, viewer)
        may_swap = room == 0 and index < MAX_SWAPS_A_CYCLE
        newcomer = scratch.newcomer_rank[index]
        if not (displaces(newcomer, rank) if may_swap else is_of_higher_tier(newcomer, rank)):
            break
        _set_slot(view, viewer, slot, scratch.newcomer[index])
        scratch.rank[slot] = -1


@helper
def _bring_best_to(scratch: Scratch, index: int, found: int) -> None:
    """One step of a selection sort: swap the best remaining newcomer into `index`."""
    rows, ranks = scratch.newcomer, scratch.newcomer_rank
    best, least = index, ranks[index]
    for other in range(index + 1, found):
        if ranks[other] < least:
            best, least = other, ranks[other]
    rows[index], rows[best] = rows[best], rows[index]
    ranks[index], ranks[best] = ranks[best], ranks[index]


@helper
def _last_in_rank(view: View, scratch: Scratch, viewer: int) -> tuple[int, int]:
    """The slot of the character that would go first, and its rank."""
    most = 0
    for slot in range(view.used[viewer]):
        most = max(most, scratch.rank[slot])
    return most & ((1 << SLOT_BITS) - 1), most >> SLOT_BITS


@helper
def _set_slot(view: View, viewer: int, slot: int, other: int) -> None:
    view.seen[viewer, slot] = other
    view.changed[viewer, slot // WORD] |= 1 << slot % WORD


@helper
def _cell_of(grid: Grid, spots: Array, viewer: int) -> tuple[int, int, int]:
    x, y, space = _position(spots, viewer)
    return cell_along(grid, x), cell_along(grid, y), space


@helper
def _position(spots: Array, row: int) -> tuple[float, float, int]:
    return np.float64(spots[row]["x"]), np.float64(spots[row]["y"]), spots[row]["space"]


@helper
def _rise(spots: Spots, viewer: int, row: int | np.uint32) -> float:
    return rise_squared(spots.heights[viewer], spots.heights[row]) if len(spots.heights) else 0.0


@helper
def _squared(dx: float, dy: float) -> float:
    return dx * dx + dy * dy
