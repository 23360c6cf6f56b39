"""Writes the S_Stream entries of light entities, which clients cannot tell from characters'.

With no history to code against, an entry holds the whole state. It repeats until acknowledged.
"""

from typing import NamedTuple

import numpy as np

from ecs.components import MAX_LABEL_BYTES, NEVER, NOBODY, View
from ecs.entities import Array, EntityStore
from ecs.kernels import helper, kernel
from ecs.lights import (
    LISTED,
    NEW_HOLDER,
    NEW_RECORD,
    LightColumns,
    LightView,
    PublishedLights,
    with_room,
)
from ecs.memory import copy_bytes, prefetch, write_u8, write_u64
from net.protocol import compact
from net.protocol.records import RecordLayout
from net.replication.quantize import MAX_POSITION, rounded, write_pair, write_record, write_varint
from net.session.acks import Stream, acked_tick_of, aged, has_changed_hands
from net.session.sessions import Sessions
from net.session.traffic import Traffic

LEAST_SHARE = 4  # light entities may take one part in this many, whatever characters need
MEMO_SIZE = 1024  # a new light entity enters many views at once, and is encoded only for the first


class LightEntries(NamedTuple):
    """The entries for each of a tick's datagrams."""

    data: Array  # end to end
    start: Array  # (datagrams + 1,) where those of each begin
    counts: Array  # (datagrams,)
    character_bytes: Array  # (rows,) that characters needed in each session's last datagram
    memo: Array  # (MEMO_SIZE, 3) by row: that row, and where in `data` its enter starts and ends


class LightSlots(NamedTuple):
    """A session's slots, and what its client has acknowledged of them."""

    characters: View
    stream: Stream
    lights: LightView


class LightEncoder:
    """Writes the entries first, for `pack_compact` to put in front of those of characters."""

    def __init__(
        self, published: PublishedLights, layout: RecordLayout, sessions: Sessions
    ) -> None:
        self._published, self.layout, self._sessions = published, layout, sessions
        self._data = np.zeros(0, np.uint8)
        self._character_bytes = np.zeros(0, np.int32)
        self._memo = np.empty((MEMO_SIZE, 3), np.int32)
        self._is_per_session = False

    def encode(
        self,
        entities: EntityStore,
        rows: Array,
        budget: int,
        reserved: int,
        entry_bytes: int,
        traffic: Traffic,
    ) -> LightEntries:
        """Of a datagram's `budget`, the owner and one character may need `reserved` bytes."""
        start, count = np.zeros(len(rows) + 1, np.int64), np.zeros(len(rows), np.int64)
        self._character_bytes = with_room(self._character_bytes, entities.rows)
        if not self._published.in_use:
            return LightEntries(self._data, start, count, self._character_bytes, self._memo)
        if not self._is_per_session:
            self._sessions.per_session(LightView)
            self._is_per_session = True
        self._memo[:] = NOBODY
        spare = max(budget - reserved, 0)
        self._data = with_room(self._data, len(rows) * max(spare, entry_bytes) + entry_bytes)
        entries = LightEntries(self._data, start, count, self._character_bytes, self._memo)
        slots = LightSlots(entities[View], entities[Stream], entities[LightView])
        pack_lights(
            rows, entities.tick, spare, slots, self._published.columns, self.layout, entries
        )
        traffic.light_updates += int(count.sum())
        return entries


@kernel
def pack_lights(
    rows: Array,
    tick: int,
    spare: int,
    slots: LightSlots,
    lights: LightColumns,
    layout: RecordLayout,
    out: LightEntries,
) -> None:
    """Write each row's entries, in its share of `spare` bytes."""
    at, view = 0, slots.lights
    for turn, row in enumerate(rows):
        _prefetch_slots(view, rows[min(turn + 2, len(rows) - 1)])
        if view.pending_count[row]:
            _drop_acknowledged(slots, row, tick)
            room = max(spare - out.character_bytes[row], spare // LEAST_SHARE)
            out.counts[turn], at = _write_entries(out, at, at + room, slots, lights, layout, row)
        out.start[turn + 1] = at


@helper
def _prefetch_slots(view: LightView, row: int) -> None:
    if view.pending_count[row]:
        first, count = view.first[row], view.end[row] - view.first[row]
        prefetch(view.pending, row, view.pending_count[row])
        prefetch(view.seen[row], first, count)
        prefetch(view.news[row], first, count)


@helper
def _drop_acknowledged(slots: LightSlots, row: int, tick: int) -> None:
    """Take each pending slot's news, and keep in the list only those that are still owed some."""
    characters, stream, view = slots
    pending, acked, shift, kept = view.pending[row], stream.acked[row], tick - stream.tick[row], 0
    for index in range(np.uint32(view.pending_count[row])):
        old, new = pending[index], pending[np.uint32(kept)]
        slot, sent, owed, later = old["slot"], old["sent"], old["owed"], old["later"]
        news = view.news[row, slot] & ~LISTED
        starts_over = (sent & acked != 0) | (owed == 0) | (news & NEW_HOLDER != 0)
        owed, later = (later | news, 0) if starts_over else (owed, later | news)
        if _has_character(characters, row, slot):  # whose enter does for a leave
            owed = 0
        new["sent"], new["slot"] = 0 if starts_over else aged(sent, shift), slot
        new["owed"], new["later"] = owed, later
        view.news[row, slot] = LISTED * (owed != 0)
        kept += owed != 0
    view.pending_count[row] = kept


@helper
def _write_entries(
    out: LightEntries,
    at: int,
    limit: int,
    slots: LightSlots,
    lights: LightColumns,
    layout: RecordLayout,
    row: int,
) -> tuple[int, int]:
    """Returns how many, and their end. One always goes, and the rest take turns for the room."""
    view, data, count = slots.lights, out.data, 0
    total = view.pending_count[row]
    start = view.next_pending[row] * (view.next_pending[row] < total)
    for turn in range(start, start + total):
        index = turn - total * (turn >= total)
        pending = view.pending[row, np.uint32(index)]
        slot, news = pending["slot"], pending["owed"] | pending["later"]
        if _awaits_leave(slots, row, slot):
            continue
        light, head = view.seen[row, slot], write_varint(data, at, slot)
        memo = out.memo[light & (MEMO_SIZE - 1)]
        if light == NOBODY:
            write_u8(data, head, compact.LEAVE)
            after = head + 1
        elif news & NEW_HOLDER and memo[0] == light:
            copy_bytes(data, head, data, memo[1], memo[2] - memo[1])
            after = head + memo[2] - memo[1]
        else:
            after = _write_entry(data, head, lights, layout, light, news)
        if count and after > limit:
            view.next_pending[row] = index
            return count, at
        if light != NOBODY and news & NEW_HOLDER:
            memo[0], memo[1], memo[2] = light, head, after
        pending["sent"] |= 1
        count, at = count + 1, after
    view.next_pending[row] = 0
    return count, at


@helper
def _has_character(characters: View, row: int, slot: int) -> bool:
    return bool(slot < characters.used[row] and characters.seen[row, slot] != NOBODY)


@helper
def _awaits_leave(slots: LightSlots, row: int, slot: int) -> bool:
    """Whether the slot's last character is still being sent away. A datagram names a slot once."""
    characters = slots.characters
    return bool(
        slot < characters.used[row]
        and (
            has_changed_hands(characters, row, slot)
            or acked_tick_of(slots.stream, row, slot) == NEVER
        )
    )


@helper
def _write_entry(
    data: Array, head: int, lights: LightColumns, layout: RecordLayout, light: int, news: int
) -> int:
    spot, state = lights.spots[light], lights.states[light]
    if news & NEW_HOLDER:
        label, size = np.int64(state["label"]), lights.label_sizes[state["label"]]
        flags, at = compact.ENTER, head + 9 + size
        write_u64(data, head + 1, state["id"])
        copy_bytes(data, head + 9, lights.label_data, label * MAX_LABEL_BYTES, size)
    else:
        flags, at = compact.UPDATE_FROM, head + 2
        write_u8(data, head + 1, 0)  # an age of 0: the fields are differences from zero
    at = write_pair(data, at, rounded(spot["x"], MAX_POSITION), rounded(spot["y"], MAX_POSITION))
    yaw = rounded(state["yaw"] / compact.YAW_STEP, MAX_POSITION) & 0xFF
    z = rounded(state["z"], MAX_POSITION)
    if yaw:
        write_u8(data, at, yaw)
        flags, at = flags | compact.HAS_YAW, at + 1
    if z:
        flags, at = flags | compact.HAS_VERTICAL, write_pair(data, at, z, 0)
    if news & (NEW_HOLDER | NEW_RECORD) and layout.max_bytes:
        flags |= compact.HAS_RECORD
        at = write_record(data, at, lights.records, light, layout)
    write_u8(data, head, flags | compact.HAS_POSITION)
    return int(at)
