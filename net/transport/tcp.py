"""TCP on the event loop. A tick's output bypasses it, since one kernel writes far faster."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import numpy as np

from ecs.entities import Array, EntityStore
from ecs.signal import Signal
from net.protocol.batch import Batch
from net.session.address_limits import AddressRefused, Admission
from net.session.addresses import Address
from net.session.connection import Carrier
from net.session.handshake import disconnect_packet
from net.session.sessions import Sessions
from net.transport.acceptor import LINGER_SECONDS, Acceptor
from net.transport.direct_writes import BUFFERED, Direct, WriterThread, write_streams
from net.transport.listen import limit_unsent

SMALL_BYTES = 1024  # a player's output up to this size waits for the end of the event loop's turn
FEW_WRITES = 4  # more than this many of those repay a call of the kernel
MANY_WRITES = 64  # at once; more than this many repay a thread
WRITER_POLL_SECONDS = 0.001


class TcpTransport:
    """Accepts TCP and TLS connections, and sends each tick's reliable output."""

    def __init__(
        self,
        entities: EntityStore,
        sessions: Sessions,
        clock: Callable[[], float],
        native: bool,
        acceptor: Acceptor,
    ) -> None:
        sessions.per_session(Direct)
        self._entities, self._sessions, self._clock = entities, sessions, clock
        self.event_handled: Signal[None] = Signal()  # of a socket; thousands may come in a row
        acceptor.handshaking.connect(self.event_handled.emit)
        self.peers: set[TcpPeer] = set()
        self._written: set[TcpPeer] = set()  # those whose event loop buffer may hold bytes
        self._holding: dict[TcpPeer, None] = {}  # those with small writes that wait
        self._native, self._acceptor = native, acceptor
        self._is_direct, self._writer = native and not acceptor.has_tls, WriterThread()
        self._is_sending = False  # the writer may have a tick's output, and not answers

    async def accept_from(self, listener: socket.socket) -> Callable[[], object]:
        """Start accepting, and return the way to stop."""
        return self._acceptor.start(listener, self)

    def new_protocol(self, admission: Admission) -> "TcpPeer":
        """For a connection that the acceptor has let in."""
        return TcpPeer(
            self._entities,
            self._sessions,
            self._clock,
            admission,
            self.peers,
            self._written,
            self.event_handled,
            self._hold if self._native else None,
            self._writer,
        )

    def refusal(self, refused: AddressRefused) -> bytes:
        """For one that it has not."""
        return disconnect_packet(refused.reason, str(refused))

    def admits_later(self, address: Address) -> bool:
        """Never: only a PROXY header can name a client here."""
        return False

    def send(self, streams: Batch) -> None:
        """Write each session's bytes. What a socket cannot take now goes to the event loop.

        `streams` must stay as it is until `finish_sending`.
        """
        self._write_held()  # which came first
        self._write(streams)
        self._is_sending = True

    def finish_sending(self) -> None:
        """Wait until the last `send` has been written."""
        if self._is_sending:
            self._writer.finish()

    def _write(self, streams: Batch) -> None:
        self._writer.finish()
        self._is_sending = False
        if self._is_direct:
            self._update_descriptors()  # on every tick, or thousands could pile up for one
        if not len(rows := streams.peer[:, 0]):
            return
        descriptors, sent = self._entities[Direct].descriptor, np.zeros(len(rows), np.int64)
        if self._is_direct and len(rows) > MANY_WRITES:
            is_direct = descriptors[rows] != BUFFERED
            self._write_rest(streams, sent, np.flatnonzero(~is_direct))
            ours = Batch(streams.data, *(each[is_direct] for each in streams[1:]))
            peers = (self._sessions.by_row[row].peer for row in ours.peer[:, 0].tolist())
            self._writer.begin(descriptors, ours, [cast(TcpPeer, each).hand_over for each in peers])
            return
        if self._is_direct:
            write_streams(descriptors, streams, sent)
        self._write_rest(streams, sent, np.flatnonzero(sent < streams.size))

    def _write_rest(self, streams: Batch, sent: Array, indexes: Array) -> None:
        for index in indexes.tolist():
            if connection := self._sessions.by_row.get(int(streams.peer[index, 0])):
                peer, rest = connection.peer, streams.payload(index)[sent[index] :]
                if self._is_direct and isinstance(peer, TcpPeer):
                    peer.hand_over(rest)  # `write` would hold it again
                else:
                    peer.write(rest)

    def _hold(self, peer: "TcpPeer") -> None:
        if not self._holding:
            asyncio.get_running_loop().call_soon(self._write_held_when_free)
        self._holding[peer] = None

    def _write_held_when_free(self) -> None:
        """The main thread has better things to do than wait for the writer."""
        if self._holding and self._writer.is_busy:
            asyncio.get_running_loop().call_later(WRITER_POLL_SECONDS, self._write_held_when_free)
        elif self._holding:
            self._write_held()

    def _write_held(self) -> None:
        """Such as the answers to a batch of requests."""
        peers, self._holding = self._holding, {}
        rows, messages = [], []
        for peer in peers:
            if len(peers) > FEW_WRITES and peer in self.peers and peer.connection.entity:
                rows.append(peer.connection.entity.row)
                messages.append(peer.take_held())
            else:
                peer.write_held()
        if rows:
            self._write(Batch.for_rows(rows, messages))

    def _update_descriptors(self) -> None:
        descriptors = self._entities[Direct].descriptor
        for peer in list(self._written):
            drained = not peer.unsent_bytes
            if entity := peer.connection.entity:
                descriptors[entity.row] = peer.descriptor if drained else BUFFERED
            if drained:
                self._written.remove(peer)


class TcpPeer(asyncio.Protocol):
    """One TCP connection: asyncio's protocol on one side, and a session's Peer on the other.

    While it is open it is in `open_peers`. Each write through the event loop adds it to
    `written_peers`. With `hold`, it keeps small writes, and calls that to have them collected.
    """

    def __init__(
        self,
        entities: EntityStore,
        sessions: Sessions,
        clock: Callable[[], float],
        admission: Admission,
        open_peers: set["TcpPeer"],
        written_peers: set["TcpPeer"],
        event_handled: Signal[None],
        hold: Callable[["TcpPeer"], None] | None,
        writer: WriterThread,
    ) -> None:
        self._entities, self._sessions, self._clock = entities, sessions, clock
        self._admission = admission
        self._open_peers, self._written_peers = open_peers, written_peers
        self._event_handled, self._hold, self._writer = event_handled, hold, writer
        self._reading = True
        self._ending = "closed"
        self._held = bytearray()
        self._paused = self._congested = False

    @property
    def unsent_bytes(self) -> int:
        """How much the event loop still holds for this socket."""
        return self._transport.get_write_buffer_size()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._encrypted = transport.get_extra_info("ssl_object") is not None
        sock = transport.get_extra_info("socket")
        self.descriptor = int(sock.fileno())
        with suppress(OSError):  # the client may be gone already
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            limit_unsent(sock, self._entities.settings.network.send_buffer_size)
        self._transport.set_write_buffer_limits(
            self._entities.settings.network.send_buffer_size // 4
        )
        self._open_peers.add(self)
        address, carrier = self._admission.address, Carrier.TLS if self._encrypted else Carrier.TCP
        self.connection = self._sessions.connect(self, self._clock(), address, carrier)

    def data_received(self, data: bytes) -> None:
        self._sessions.receive(self.connection, data, self._clock())
        self._event_handled.emit(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._writer.finish()  # the descriptor may be another client's from now on
        self._sessions.forget(self.connection, self._ending)
        self._admission.release()
        self._open_peers.discard(self)
        self._written_peers.discard(self)
        del self.connection  # or the two would be a cycle, left for a full collection
        self._event_handled.emit(None)

    def pause_writing(self) -> None:
        self._paused = True
        self._report_congestion()

    def resume_writing(self) -> None:
        self._paused = False
        self._report_congestion()

    def eof_received(self) -> None:
        self._sessions.forget(self.connection)
        self.write_held()  # the event loop is about to close it
        self._abort_soon()
        self._event_handled.emit(None)

    def write(self, data: bytes) -> None:
        """Send bytes. A client more than `send_buffer_size` behind is disconnected."""
        if self._encrypted:
            # TLS hears of a broken socket a turn of the loop late, and asyncio logs each write
            # until then. One write a turn keeps a client from filling the log.
            if not self._held:
                asyncio.get_running_loop().call_soon(self.write_held)
            self._held += data
            self._report_congestion()
        elif self._hold and len(self._held) + len(data) <= SMALL_BYTES:
            self._held += data
            self._hold(self)
        else:
            self.hand_over(self.take_held() + data)

    def take_held(self) -> bytes:
        """The bytes that wait here, which the caller is to send."""
        held = bytes(self._held)
        self._held.clear()
        return held

    def write_held(self) -> None:
        """Hand the bytes that wait here to the event loop."""
        self._writer.finish()
        if self._held and self in self._open_peers:
            self.hand_over(self.take_held())
            self._report_congestion()

    def _report_congestion(self) -> None:
        high_water = self._entities.settings.network.send_buffer_size // 4
        congested = self._paused or len(self._held) > high_water
        if congested != self._congested and self in self._open_peers:
            self._congested = congested
            self._sessions.set_congested(self.connection, congested)

    def hand_over(self, data: bytes) -> None:
        """Give the event loop these bytes, ahead of any that wait here."""
        self._writer.finish()
        if self._transport.is_closing():
            return
        self._transport.write(data)
        self._written_peers.add(self)
        if self.unsent_bytes > self._entities.settings.network.send_buffer_size:
            # The session ends later, in connection_lost: the game's handlers may write, and must
            # not do so in the middle of someone else's half-written output.
            self._ending = "too_slow"
            self._transport.abort()

    def close(self) -> None:
        """Close once what was written has gone, or after LINGER_SECONDS."""
        self.write_held()
        # Closing outright with input unread sends a reset, which can overtake S_Disconnect.
        if not self._transport.is_closing():
            self.set_reading(True)
            with suppress(OSError):
                can_half_close = self._transport.can_write_eof()  # TLS cannot
                (self._transport.write_eof if can_half_close else self._transport.close)()
            self._abort_soon()

    def set_reading(self, reading: bool) -> None:
        """Pause or resume reading from the socket."""
        if reading != self._reading and not self._transport.is_closing():
            self._reading = reading
            (self._transport.resume_reading if reading else self._transport.pause_reading)()

    def _abort_soon(self) -> None:
        asyncio.get_running_loop().call_later(LINGER_SECONDS, self._abort)

    def _abort(self) -> None:
        if self in self._open_peers:
            self._transport.abort()


def warm_up() -> None:
    """Compile or load the kernel, with no socket."""
    write_streams(np.zeros(0, np.int32), Batch.empty(0, 0, peer_words=1), np.zeros(0, np.int64))
