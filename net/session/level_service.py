"""Tells each client which level it is on, and sends the level in pieces to those that ask."""

from typing import NamedTuple

import numpy as np

from ecs.components import Identity
from ecs.entities import Array, EntityStore, column
from ecs.level.geometry import HASH_BYTES
from ecs.level.table import Terrain
from ecs.work_budget import WorkBudget
from net.protocol import wire
from net.protocol.batch import Outbox
from net.session.connection import Connection
from net.session.events import LevelRequested
from net.session.handshake import NO_MESHES
from net.session.reliable_queue import QueuedPackets
from net.session.sessions import Sessions
from net.session.state import SessionState

# Each is a write from Python, so on a full server a reload is announced over several ticks.
MAX_ANNOUNCED_A_TICK = 200
MAX_DOORS_TOLD_A_TICK = 1000  # clients
MAX_PIECES_AT_ONCE = 32  # to one client, before another has its turn
DOORS_A_PACKET = 1024  # fits the smallest max_packet_size


class KnownLevel(NamedTuple):
    """Which level each session's client has been told to load."""

    version: Array = column(np.int64)  # of the level that the client was sent; 0 is the plane
    reads_doors: Array = column(np.bool_)
    door_stamp: Array = column(np.int64)  # of the doors that it was sent; see `Levels.door_stamps`


class Download(NamedTuple):
    """How far each client has come that takes its level several pieces at a time. In bytes."""

    received: Array = column(np.int64)
    sent: Array = column(np.int64)
    allowed: Array = column(np.int64)  # no piece may start at or past this


class LevelService:
    """Sends S_Level when a client's level changes, and S_Doors when its doors do."""

    def __init__(self, entities: EntityStore, sessions: Sessions, budget: WorkBudget) -> None:
        self._entities, self._sessions, self._budget = entities, sessions, budget
        self._too_old: list[Connection] = []
        sessions.per_session(KnownLevel, Download)
        sessions.drained.connect(self._send_ahead)
        sessions.level_requested.connect(self._on_request)
        sessions.started.connect(self._welcome)

    def begin_tick(self) -> None:
        """Send away the clients that have come onto a mesh level, and cannot read one."""
        while self._too_old:
            if (connection := self._too_old.pop()).open:
                self._sessions.disconnect(connection, wire.Reason.UNSUPPORTED_VERSION, NO_MESHES)

    def announce_changes(self) -> None:
        """Send S_Level to the clients whose level was reloaded, or who changed space."""
        entities, state = self._entities, self._entities[SessionState]
        if entities.levels.ever_set:
            stale = entities[KnownLevel].version != entities.levels.versions(
                entities[Identity].space
            )
            for row in np.flatnonzero(stale & (state.compact | state.plays_game))[
                :MAX_ANNOUNCED_A_TICK
            ]:
                self._announce(self._sessions.by_row[int(row)])

    def announce_doors(self, streams: Outbox) -> None:
        """Add S_Doors to this tick's output, for each client whose space's doors have moved."""
        entities, levels = self._entities, self._entities.levels
        if not levels.any_doors:
            return
        known, spaces = entities[KnownLevel], entities[Identity].space
        stamps = levels.door_stamps(spaces)
        rows = np.flatnonzero(known.reads_doors & (known.door_stamp != stamps))
        if not len(rows):
            return
        rows = rows[known.version[rows] == levels.versions(spaces[rows])]
        rows = rows[~entities[QueuedPackets].congested[rows]][:MAX_DOORS_TOLD_A_TICK]
        known.door_stamp[rows] = stamps[rows]
        for space in np.unique(spaces[rows]).tolist():
            packets = _door_packets(levels.of(space).hash, levels.geometry_of(space).doors.open)
            streams.add_for_rows(rows[spaces[rows] == space], packets)

    def _welcome(self, connection: Connection) -> None:
        if connection.claim and connection.entity:  # it has a level already, and may need the plane
            self._entities[KnownLevel].version[connection.entity.row] = -1
        self._announce(connection)

    def _announce(self, connection: Connection) -> None:
        assert connection.entity
        entities, row = self._entities, connection.entity.row
        level = self._level_of(row)
        known, is_new = entities[KnownLevel], bool(connection.flags & wire.FLAG_MESH)
        if connection.flags and level.is_mesh and not is_new:
            self._too_old.append(connection)
        elif connection.flags and known.version[row] != level.version:
            # One that has this level already keeps its doors, so it is told even if none has moved.
            known.door_stamp[row] = -1 if known.version[row] else 0
            known.version[row] = level.version
            known.reads_doors[row] = is_new and len(level.geometry.doors.open) > 0
            entities.reset(row, Download)
            announcement = wire.packet(wire.S_LEVEL, level.hash, wire.U32.pack(len(level.packed)))
            self._sessions.send(connection, announcement)

    def _on_request(self, request: LevelRequested) -> None:
        """A request for a level that the client is no longer on is ignored: S_Level will come."""
        connection, offset = request.connection, request.offset
        assert connection.entity
        row, download = connection.entity.row, self._entities[Download]
        level = self._level_of(row)
        if request.hash != level.hash or offset >= len(level.packed):
            return
        if not request.window:
            self._send_piece(connection, level, offset)
            return
        if not download.received[row] < offset <= download.sent[row]:
            download.sent[row] = offset  # it starts, or starts again
        download.received[row] = offset
        download.allowed[row] = min(offset + request.window * self._piece_size, len(level.packed))
        if download.sent[row] == offset:  # with no piece under way, no other request would come
            download.sent[row] += self._piece_size
            self._send_piece(connection, level, offset)
        self._send_ahead(connection)

    def _send_ahead(self, connection: Connection) -> None:
        """Send further pieces, while the send buffer has room and nobody waits for the server."""
        if not connection.entity:
            return
        entities, row = self._entities, connection.entity.row
        download, level = entities[Download], self._level_of(row)
        if entities[KnownLevel].version[row] != level.version:
            return  # S_Level is about to name another
        for _ in range(MAX_PIECES_AT_ONCE):
            offset = int(download.sent[row])
            if offset >= download.allowed[row] or entities[QueuedPackets].congested[row]:
                return
            if self._sessions.waiting or not self._budget.available():
                return
            download.sent[row] += self._piece_size
            self._send_piece(connection, level, offset)

    def _send_piece(self, connection: Connection, level: Terrain, offset: int) -> None:
        piece = level.packed[offset : offset + self._piece_size]
        packet = wire.packet(wire.S_LEVEL_PIECE, level.hash, wire.U32.pack(offset), piece)
        self._sessions.send(connection, packet)

    @property
    def _piece_size(self) -> int:
        network = self._entities.settings.network
        room = min(network.max_packet_size, network.send_buffer_size // 2)
        return room - wire.HEADER.size - HASH_BYTES - wire.U32.size

    def _level_of(self, row: int) -> Terrain:
        return self._entities.levels.of(int(self._entities[Identity].space[row]))


def _door_packets(level_hash: bytes, open_doors: Array) -> bytes:
    return b"".join(
        wire.packet(
            wire.S_DOORS,
            level_hash,
            wire.U16.pack(first),
            np.packbits(open_doors[first : first + DOORS_A_PACKET], bitorder="little").tobytes(),
        )
        for first in range(1, len(open_doors), DOORS_A_PACKET)
    )
