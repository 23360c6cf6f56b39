"""Reliable packets for many recipients. Each session gets its share in one write, on its cycle.

A packet's bytes are kept once, in a `BroadcastLog`. What a recipient collects from there becomes a
linked list of copies that point to them, so a packet that waits for a slow client takes no time.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from ecs.components import Viewer
from ecs.entities import Array, EntityStore, column
from ecs.kernels import helper, kernel
from ecs.memory import copy_bytes
from net.protocol.batch import Appender, Outbox, finish, tail
from net.session.broadcast_log import BroadcastLog
from net.session.fan_out import Picks, Ration
from net.session.state import SessionState
from net.session.traffic import Traffic

# Past either, the oldest copies are dropped and counted.
MAX_WAITING_COPIES = 1 << 21
MAX_WAITING_BYTES = 1 << 26
MANY_COPIES = 1 << 16  # waiting; past this, a listener's burst is smaller
MANY_WRITES = 64  # in a tick; past this, a client's cycles share their writes
ROWS_A_TURN = 16  # so that shared writes are spread over the cycles
NO_COPY = -1
# Copies and bytes are numbered from the first ever queued.
COPY = np.dtype([("row", "i4"), ("size", "i4"), ("start", "i8"), ("next", "i8")])


class QueuedPackets(NamedTuple):
    """One session's waiting copies."""

    first: Array = column(np.int64, default=NO_COPY)
    last: Array = column(np.int64)
    size: Array = column(np.int64)  # bytes, of all its copies
    cycles: Array = column(np.int64)  # on which it could have waited for a shared write
    written_at: Array = column(np.float64, default=-np.inf)  # s
    congested: Array = column(np.bool_)  # its connection is behind, so it is sent none for now


class ReliableQueue:
    """Holds broadcast packets until each recipient's next cycle."""

    def __init__(self, entities: EntityStore, traffic: Traffic) -> None:
        self._entities, self._traffic = entities, traffic
        self.log = BroadcastLog(entities, traffic, MAX_WAITING_COPIES, MAX_WAITING_BYTES)
        self._copies = np.zeros(1024, COPY)  # a ring
        self._oldest = self._next = 0  # copies
        # For each `collect` whose copies may wait: its last copy, and the first byte they can use.
        self._collections: deque[tuple[int, int]] = deque()

    def __len__(self) -> int:
        """The posts in the log, and the places in use in the ring."""
        return len(self.log) + self._next - self._oldest

    def collect_due(self) -> None:
        """Queue what is new for each session whose cycle is due. Call it before views change."""
        if len(self.log):
            due = self._entities[Viewer].cycle_due & self._entities[SessionState].plays_game
            self.collect(np.flatnonzero(due))
            self.log.forget_collected()
            self._forget_bytes()

    def collect(self, rows: Array) -> None:
        """Queue what is new for these sessions.

        When a client's queue holds four times `send_buffer_size`, further packets to it are dropped
        and counted.
        """
        network, queued = self._entities.settings.network, self._entities[QueuedPackets]
        size, first = network.send_buffer_size, self._next
        # A whole crowd's bursts at once would put the server itself behind.
        burst = size / 8 if self._next - self._oldest > MANY_COPIES else float(size)
        ration = Ration(burst, size / 2, network.crowd_packets, network.crowd_packets)
        for picks, posts in self.log.collect(rows, ration):
            self._make_room(len(picks.row))
            added = add_copies(picks, posts, 4 * size, queued, self._copies, self._next)
            self._next += added
            self._traffic.broadcasts_dropped += len(picks.row) - added
        if self._next > first:
            self._collections.append((self._next - 1, self.log.waiting_from))

    def deliver(self, streams: Outbox) -> None:
        """Move queued packets to `streams`, for each session whose cycle is due.

        A session gets a quarter of `send_buffer_size` a cycle, so that broadcasts alone cannot fill
        its send buffer. In a crowd, a few cycles share a write, which costs more than its bytes.
        """
        if self._oldest == self._next:
            return
        entities, queued = self._entities, self._entities[QueuedPackets]
        due = np.flatnonzero(entities[Viewer].cycle_due & (queued.size > 0) & ~queued.congested)
        max_bytes = entities.settings.network.send_buffer_size // 4
        if len(due) > MANY_WRITES:
            due = due[~self._hold_back(due, max_bytes)]
        queued.written_at[due] = entities.now
        room = int(np.minimum(queued.size[due], max(max_bytes, 0xFFFF)).sum())
        out = streams.reserve(len(due), room)
        log = self.log
        sent = pack_queued(due, max_bytes, queued, self._copies, log.data, log.data_from, out)
        self._traffic.tcp_out.add(sent, 0)
        self._release(copies_below=0)
        self._forget_bytes()

    def _hold_back(self, due: Array, max_bytes: int) -> Array:
        """Which of these wait for a later cycle. One that has had no write lately does not."""
        entities, queued = self._entities, self._entities[QueuedPackets]
        period = entities.settings.network.crowd_cycles
        lately = entities.now - period * entities.settings.replication.notify_interval_ms / 1000
        queued.cycles[due] += 1
        waits: Array = (queued.cycles[due] + due // ROWS_A_TURN) % period != 0
        waits &= queued.written_at[due] > lately
        waits &= queued.size[due] <= max_bytes // 2  # or the next write might not hold it all
        return waits

    def _release(self, copies_below: int) -> None:
        queued, bytes_below = self._entities[QueuedPackets], self.log.data_to - MAX_WAITING_BYTES
        self._oldest, dropped = release_copies(
            queued, self._copies, self._oldest, self._next, copies_below, bytes_below
        )
        self._traffic.broadcasts_dropped += dropped

    def _forget_bytes(self) -> None:
        collections = self._collections
        while collections and collections[0][0] < self._oldest:
            collections.popleft()
        self.log.forget_bytes(before=collections[0][1] if collections else self.log.data_to)

    def _make_room(self, copies: int) -> None:
        ring = self._copies
        if self._next - self._oldest + copies > len(ring):
            self._release(self._next + copies - MAX_WAITING_COPIES)
        if (needed := self._next - self._oldest + copies) > len(ring):
            # Repeating the ring leaves each copy where its number now points.
            self._copies = np.tile(ring, 1 << ((needed - 1) // len(ring)).bit_length())


@kernel
def add_copies(
    picks: Picks, posts: Array, backlog: int, queued: QueuedPackets, copies: Array, number: int
) -> int:
    """Add a copy for each pick, numbered from `number` on. Returns how many were added."""
    added, mask = 0, len(copies) - 1
    for pick in range(len(picks.row)):
        row, post = np.uint32(picks.row[pick]), posts[np.uint32(picks.post[pick])]
        start, size = post["start"], post["size"]
        if queued.size[row] + size <= max(backlog, size):
            copy = copies[(number + added) & mask]
            copy["row"], copy["size"], copy["start"], copy["next"] = row, size, start, NO_COPY
            if queued.first[row] == NO_COPY:
                queued.first[row] = number + added
            else:
                copies[queued.last[row] & mask]["next"] = number + added
            queued.last[row] = number + added
            queued.size[row] += size
            added += 1
    return added


@kernel
def pack_queued(
    due: Array,
    max_bytes: int,
    queued: QueuedPackets,
    copies: Array,
    data: Array,
    data_from: int,
    out: Appender,
) -> int:
    """Write up to `max_bytes` for each row, but one packet at least. Returns the packets sent."""
    sent = 0
    for row in due:
        written = 0
        while queued.first[row] != NO_COPY:
            copy = copies[queued.first[row] & (len(copies) - 1)]
            size = int(copy["size"])
            if written and written + size > max_bytes:
                break
            copy_bytes(out.batch.data, tail(out) + written, data, copy["start"] - data_from, size)
            _unlink(queued, copy)
            written, sent = written + size, sent + 1
        out.batch.peer[finish(out, written), 0] = row
    return sent


@kernel
def release_copies(
    queued: QueuedPackets,
    copies: Array,
    oldest: int,
    end: int,
    copies_below: int,
    bytes_below: int,
) -> tuple[int, int]:
    """Pass over the oldest copies that nobody waits for, and drop those below either number.

    Returns the oldest that is left, and how many were dropped.
    """
    dropped = 0
    while oldest < end:
        copy = copies[oldest & (len(copies) - 1)]
        if queued.first[copy["row"]] == oldest:  # if it still waits, it heads its list
            if oldest >= copies_below and copy["start"] >= bytes_below:
                break
            _unlink(queued, copy)
            dropped += 1
        oldest += 1
    return oldest, dropped


@helper
def _unlink(queued: QueuedPackets, copy: np.void) -> None:
    queued.first[copy["row"]] = copy["next"]
    queued.size[copy["row"]] -= copy["size"]
