"""Packs a tick's output for version 1 clients.

S_MoveBatchNotify (UDP)   header, u32 tick, u32 time_ms, u16 count, u16 0, Snapshots
S_ViewNotify (TCP)        header, u32 tick, u16 entered, u16 left, Snapshots, u64 ids
S_MoveNotify (TCP)        header, u32 tick, Snapshot
S_TeleportNotify (TCP)    the same, for another character; only to those who take the game's packets
"""

from typing import NamedTuple

import numpy as np

from ecs.components import NOBODY, WORD, Motion, Pace, Published, View, Viewer
from ecs.entities import Array, EntityStore, column
from ecs.kernels import helper, kernel
from ecs.memory import (
    copy_bytes,
    prefetch,
    read_f32,
    read_u16,
    read_u64,
    write_u16,
    write_u32,
    write_u64,
)
from net.protocol import wire
from net.protocol.batch import Appender, Outbox, finish, finish_datagram, tail
from net.protocol.wire import MOVE_BATCH_BYTES, MOVE_NOTIFY_BYTES, SNAPSHOT_BYTES, VIEW_NOTIFY_BYTES
from net.session.acks import has_changed_hands
from net.session.state import SessionState
from net.session.traffic import Traffic


class NotifiedView(NamedTuple):
    """The character that S_ViewNotify last reported in each slot of a session's view."""

    character_id: Array = column(np.uint64, default=None, per_slot=True)  # 0 for nobody
    teleports: Array = column(np.uint8, default=None, per_slot=True)  # its count, as last notified
    used: Array = column(np.int32)  # slots from here on hold leftovers


class TickInfo(NamedTuple):
    """The tick's time, and the size limits, that every packet of it is written with."""

    tick: int
    time_ms: int
    datagram_bytes: int
    max_packet_size: int


class TeleportColumns(NamedTuple):
    """Each character's count of teleports and its position, for S_TeleportNotify."""

    counts: Array
    position: Array


def encode_version_1(
    entities: EntityStore, sessions: Array, datagrams: Outbox, streams: Outbox, traffic: Traffic
) -> None:
    """Append what is due to the rows marked in `sessions`."""
    viewer, view, state, settings = (
        entities[Viewer],
        entities[View],
        entities[SessionState],
        entities.settings,
    )
    rows = np.flatnonzero(sessions & (viewer.cycle_due | viewer.correction_due))
    if not len(rows):
        return
    info = TickInfo(
        entities.tick,
        entities.time_ms,
        settings.replication.datagram_bytes,
        settings.network.max_packet_size,
    )
    # 64 bytes cover any one entry, with its share of the headers.
    entries = int(view.used[rows].sum()) + 2 * len(rows)
    per_datagram = (info.datagram_bytes - MOVE_BATCH_BYTES) // SNAPSHOT_BYTES
    published = entities[Published]

    out = streams.reserve(len(rows), 64 * entries)
    changes = np.empty((2, entities.slots), np.uint64)
    teleports = TeleportColumns(entities[Pace].teleports, entities[Motion].position)
    columns = viewer, view, entities[NotifiedView], state, published, teleports
    packets = pack_streams(rows, info, *columns, changes, out)
    traffic.tcp_out.add(packets, 0)

    rows = rows[viewer.cycle_due[rows] & state.bound[rows]]
    out = datagrams.reserve(entries // per_datagram + len(rows), 64 * entries)
    chosen = np.empty(entities.slots + 1, np.uint32)
    traffic.updates += pack_datagrams(rows, info, view, state, published, chosen, out)


@kernel
def pack_datagrams(
    rows: Array,
    info: TickInfo,
    view: View,
    state: SessionState,
    published: Published,
    chosen: Array,
    out: Appender,
) -> int:
    """Write each row's S_MoveBatchNotify datagrams. Returns how many snapshots were packed."""
    per_datagram = (info.datagram_bytes - MOVE_BATCH_BYTES) // SNAPSHOT_BYTES
    total = 0
    for turn, row in enumerate(rows):
        upcoming = rows[min(turn + 1, len(rows) - 1)]
        prefetch(view.seen, upcoming, view.used[upcoming])
        count = _choose_changed(view, published, row, state.cycle_tick[row], chosen)
        state.cycle_tick[row] = info.tick
        total += count
        for first in range(0, count, per_datagram):
            data, at = out.batch.data, tail(out)
            entries = min(count - first, per_datagram)
            size = MOVE_BATCH_BYTES + entries * SNAPSHOT_BYTES
            _write_header(data, at, size, wire.S_MOVE_BATCH_NOTIFY, info)
            write_u32(data, at + 8, info.time_ms)
            write_u32(data, at + 12, entries)  # and the reserved zero
            at += MOVE_BATCH_BYTES
            for index in range(np.uint32(first), np.uint32(first + entries)):
                at = _write_snapshot(data, at, published, chosen[index])
            finish_datagram(out, size, state.address, row)
    return total


@helper
def _choose_changed(view: View, published: Published, row: int, since: int, chosen: Array) -> int:
    """The owner first, then everyone in view who changed after the tick `since`."""
    chosen[0] = row
    own_tick = max(published.owner_tick[row], published.viewers_tick[row])
    count = int((own_tick > since) & ~published.withheld[row])
    for slot in range(view.used[row]):
        seen = view.seen[row, slot]
        chosen[np.uint32(count)] = other = np.uint32(max(seen, 0))
        is_changed = (published.viewers_tick[other] > since) & ~published.withheld[other]
        count += is_changed & (seen != NOBODY)  # no branch: it would be unpredictable
    return count


@kernel
def pack_streams(
    rows: Array,
    info: TickInfo,
    viewer: Viewer,
    view: View,
    notified: NotifiedView,
    state: SessionState,
    published: Published,
    teleports: TeleportColumns,
    changes: Array,
    out: Appender,
) -> int:
    """Write each row's TCP packets as one message, as writes are slow. Returns the packet count."""
    entered, left = changes[0], changes[1]
    packets = 0
    for turn, row in enumerate(rows):
        upcoming = rows[min(turn + 2, len(rows) - 1)]
        prefetch(view.seen, upcoming, view.used[upcoming])
        prefetch(notified.character_id, upcoming, view.used[upcoming])
        data, at = out.batch.data, tail(out)
        if viewer.cycle_due[row]:
            if state.plays_game[row]:
                at = _write_teleports(data, at, info, view, notified, published, teleports, row)
            entries, leaves = _note_changes(view, notified, published, row, entered, left)
            at = _write_view_changes(data, at, info, published, entered[:entries], left[:leaves])
        if viewer.correction_due[row] and published.owner_tick[row] > state.correction_tick[row]:
            state.correction_tick[row] = info.tick
            _write_header(data, at, MOVE_NOTIFY_BYTES, wire.S_MOVE_NOTIFY, info)
            at = _write_snapshot(data, at + 8, published, row)
        if at > tail(out):
            packets += _count_packets(data, tail(out), at)
            out.batch.peer[finish(out, at - tail(out)), 0] = row
    return packets


@helper
def _count_packets(data: Array, at: int, end: int) -> int:
    count = 0
    while at < end:
        at += read_u16(data, at)
        count += 1
    return count


@helper
def _write_teleports(
    data: Array,
    at: int,
    info: TickInfo,
    view: View,
    notified: NotifiedView,
    published: Published,
    teleports: TeleportColumns,
    row: int,
) -> int:
    """Call it before `_note_changes`, which forgets who is new to the view and needs none."""
    for slot in range(view.used[row]):
        other = view.seen[row, slot]
        if other == NOBODY or notified.teleports[row, slot] == teleports.counts[other]:
            continue
        x_at = np.int64(other) * SNAPSHOT_BYTES + 12
        x, y = read_f32(published.snapshot, x_at), read_f32(published.snapshot, x_at + 4)
        if x != teleports.position[other, 0] or y != teleports.position[other, 1]:
            continue  # it jumped after this tick's snapshot was taken
        notified.teleports[row, slot] = teleports.counts[other]
        if not has_changed_hands(view, row, slot):
            _write_header(data, at, MOVE_NOTIFY_BYTES, wire.S_TELEPORT_NOTIFY, info)
            at = _write_snapshot(data, at + 8, published, other)
    return at


@helper
def _note_changes(
    view: View, notified: NotifiedView, published: Published, row: int, entered: Array, left: Array
) -> tuple[int, int]:
    """Fill `entered` with rows and `left` with character ids, and return both counts."""
    for slot in range(notified.used[row], view.used[row]):
        notified.character_id[row, slot] = 0
    notified.used[row] = view.used[row]

    entries = leaves = 0
    for slot in range(view.used[row]):
        if not has_changed_hands(view, row, slot):
            continue
        view.changed[row, slot // WORD] ^= 1 << slot % WORD
        if notified.character_id[row, slot]:
            left[leaves] = notified.character_id[row, slot]
            leaves += 1
        notified.character_id[row, slot] = 0
        other = view.seen[row, slot]
        if other != NOBODY:
            notified.character_id[row, slot] = read_u64(published.snapshot, other * SNAPSHOT_BYTES)
            entered[entries] = other
            entries += 1
    return entries, leaves


@helper
def _write_view_changes(
    data: Array, at: int, info: TickInfo, published: Published, entered: Array, left: Array
) -> int:
    """Leaves are packed first, so that a client never holds more than max_visible."""
    while len(entered) or len(left):
        room = info.max_packet_size - VIEW_NOTIFY_BYTES
        leaves = min(len(left), room // 8)
        entries = min(len(entered), (room - 8 * leaves) // SNAPSHOT_BYTES)
        if _came_straight_back(published, entered[:entries], left[:leaves]):
            entries = 0
        size = VIEW_NOTIFY_BYTES + entries * SNAPSHOT_BYTES + 8 * leaves
        _write_header(data, at, size, wire.S_VIEW_NOTIFY, info)
        write_u16(data, at + 8, entries)
        write_u16(data, at + 10, leaves)
        at += VIEW_NOTIFY_BYTES
        for index in range(entries):
            at = _write_snapshot(data, at, published, entered[index])
        for index in range(leaves):
            write_u64(data, at, left[index])
            at += 8
        entered, left = entered[entries:], left[leaves:]
    return at


@helper
def _came_straight_back(published: Published, entered: Array, left: Array) -> bool:
    """An account can log out and in within a cycle, and no id may be in both lists of a packet."""
    same = False
    for row in entered:
        for gone in left:
            same |= gone == read_u64(published.snapshot, np.int64(row) * SNAPSHOT_BYTES)
    return same


@helper
def _write_header(data: Array, at: int, size: int, packet_id: int, info: TickInfo) -> None:
    write_u16(data, at, size)
    write_u16(data, at + 2, packet_id)
    write_u32(data, at + 4, info.tick)


@helper
def _write_snapshot(data: Array, at: int, published: Published, row: int) -> int:
    copy_bytes(data, at, published.snapshot, np.int64(row) * SNAPSHOT_BYTES, SNAPSHOT_BYTES)
    return at + SNAPSHOT_BYTES
