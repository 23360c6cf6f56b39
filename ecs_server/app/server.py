"""The real server's loop: it gives a core its sockets and its clock."""

import asyncio
import logging
import math
import time
from dataclasses import replace

from ecs.settings import Settings
from ecs_server.app.ports import Ports
from ecs_server.app.walkers import SimulatedWalkers
from ecs_server.cluster.node import Listing, Node
from ecs_server.core.drain import Drain
from ecs_server.core.parts import CoreParts
from ecs_server.core.ticker import Ticker
from ecs_server.metrics.collector import Metrics
from ecs_server.process.garbage import GarbageCollector
from ecs_server.store.records import StoreError
from net.session.resuming import Destination
from net.transport.acceptor import LINGER_SECONDS, Acceptor
from net.transport.tcp import TcpTransport
from net.transport.udp import UdpTransport
from net.transport.websocket import WebSocketTransport

log = logging.getLogger(__name__)

FINAL_SAVE_SECONDS = 15
FINISHING_SECONDS = 1  # that transactions which have not begun get at shutdown
LEAST_SLEEP_SECONDS = 0.001  # timers count these; less would spin, and none would starve TCP
# Shares of a tick's period.
TIMERS_SHARE = 0.5  # from its start, in which timers run
NETWORK_SHARE = 0.2  # at its end, in which sockets are read before more work is done
LEAST_WORK_SHARE = 0.1  # that game work gets however long ticks take


class Server:
    """Runs ticks when they fall due and game work in between, and saves everyone at the end."""

    def __init__(
        self,
        parts: CoreParts,
        stop: asyncio.Event,
        *,
        udp: UdpTransport,
        tcp: TcpTransport,
        websockets: WebSocketTransport,
        acceptor: Acceptor,
        ticker: Ticker,
        metrics: Metrics,
        walkers: SimulatedWalkers,
        drain: Drain,
        node: Node | None,
        listing: Listing,
    ) -> None:
        self.failed = False
        self.paused = False  # for a restart: no tick runs
        self._core, self._entities, self._budget = parts.core, parts.entities, parts.budget
        self._players, self._transactions = (parts.players, parts.transactions)
        self._udp, self._tcp, self._websockets = udp, tcp, websockets
        self._stop, self._ticker, self._metrics = stop, ticker, metrics
        self._walkers, self._drain, self._node, self._listing = walkers, drain, node, listing
        self._handover, self._acceptor, self._has_given_way = parts.handover, acceptor, False
        self._running = self._caught_up = False
        self._sockets_until = 0.0  # no tick comes between their events before this
        tcp.event_handled.connect(self._tick_between_events)
        websockets.event_handled.connect(self._tick_between_events)

    @property
    def settings(self) -> Settings:
        return self._entities.settings

    @property
    def is_stopping(self) -> bool:
        return self._stop.is_set()

    async def run(self) -> None:
        """Tick until `stop` is set, or a tick fails."""
        collector = GarbageCollector(time.monotonic())
        self._ticker.due_at = time.monotonic()
        self._running = True
        while not self._stop.is_set():
            self._caught_up = True
            self._tick_if_due()
            collector.update(time.monotonic(), anyone_playing=bool(self._players))
            if self._core.waiting or self._core.gathered:
                await asyncio.sleep(LEAST_SLEEP_SECONDS)  # in which the sockets are read
                self._work_in_spare_time()
            # Rounded up, since to wake just too early and sleep again costs as much as a system.
            left = math.ceil((self._ticker.due_at - time.monotonic()) / LEAST_SLEEP_SECONDS)
            await asyncio.sleep(max(left, 1) * LEAST_SLEEP_SECONDS)

    def settle(self, patient: bool) -> bool:
        """While `paused`, do all the work that waits. True once a restart may take the state."""
        self._tcp.finish_sending()
        self._budget.renew(math.inf, 0)
        self._core.serve_gathered(now := time.monotonic())
        self._core.work(now)
        return self._handover.settle(patient)

    async def give_way(self, to: Destination, ports: Ports) -> int:
        """Leave the ports and the clients to a new process. Returns how many cannot resume."""
        self._has_given_way = True
        await self._acceptor.stop()
        self._udp.close()
        ports.close_to_players()
        self._stop.set()
        return self._handover.send_clients_on(to)

    async def linger(self) -> None:
        """After `give_way`, let the clients' last packets arrive."""
        deadline = time.monotonic() + LINGER_SECONDS
        while (self._tcp.peers or self._websockets.peers) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    async def shut_down(self) -> None:
        """Send everyone away, and wait until all is saved."""
        if self._has_given_way:
            return
        log.info("shutting down")
        self._running, self._caught_up = False, True
        began, finishing = time.monotonic(), True
        while True:
            if self._node:
                self._tick_if_due()  # deals under way need the other nodes' answers
            self._budget.renew(math.inf, 0)
            saved = self._core.send_everyone_away()
            waited = time.monotonic() - began
            if finishing and waited > FINISHING_SECONDS:
                finishing = False
                self._transactions.cancel_waiting()
            closed = not (self._tcp.peers or self._websockets.peers) or waited > LINGER_SECONDS
            if saved and closed:
                return
            if waited > FINAL_SAVE_SECONDS:
                cause = self._core.store_trouble or "the store does not answer"
                raise StoreError(f"changes since the last save are lost: {cause}")
            await asyncio.sleep(0.02 if saved else 0.1)

    def _tick_between_events(self, _: None) -> None:
        """The event loop handles all the sockets that are ready before it looks at its timers."""
        is_due = time.monotonic() >= max(self._ticker.due_at, self._sockets_until)
        if self._running and is_due and not self._acceptor.in_wave:
            self._tick_if_due()

    def _tick_if_due(self) -> None:
        now = time.monotonic()
        if self.failed or self.paused:
            return
        if not self._ticker.claim(now, self.settings.simulation.tick_rate):
            return
        period = 1 / self.settings.simulation.tick_rate
        least = LEAST_WORK_SHARE * period
        try:
            self._metrics.work_seconds += self._budget.renew(now + TIMERS_SHARE * period, least)
            self._tick(now)
            self._budget.renew(self._ticker.due_at - NETWORK_SHARE * period, least)
            self._core.work(now)
        except Exception:
            self._fail()
        # Once ticks overrun, one is always due, and the sockets would get one event for each.
        ended = time.monotonic()
        self._sockets_until = ended + NETWORK_SHARE * max(period, ended - now)
        self.failed |= bool(self._node and self._node.must_stop)
        if self.failed or self._drain.update():
            self._stop.set()

    def _work_in_spare_time(self) -> None:
        """Give game work what the sockets have left of their share."""
        now, deadline = time.monotonic(), self._ticker.due_at - LEAST_SLEEP_SECONDS
        if self.failed:
            return
        if now < deadline:
            self._metrics.work_seconds += self._budget.renew(deadline, 0)
        try:
            self._core.serve_gathered(now)  # even with no time, so that they join the queue
            self._core.work(now)
        except Exception:
            self._fail()

    def _fail(self) -> None:
        # Logged now, since the last save may be slow or fail too.
        log.exception("tick %d failed, so the server stops", self._entities.tick)
        self.failed = True
        self._stop.set()

    def _tick(self, now: float) -> None:
        metrics, node = self._metrics, self._node
        with metrics.time_tick():
            if node:
                with metrics.time_phase("cluster_in"):
                    node.receive(now)
            self._walkers.steer(now)
            self._tcp.finish_sending()
            outbox = self._udp.outbox()
            received = self._udp.receive() + self._websockets.receive()
            streams = self._core.tick(
                now, received, outbox, metrics.time_phase, self._caught_up, serves_gathered=False
            )
            self._caught_up = not self._running
            if outbox is None:
                metrics.stretched_ticks += 1
            else:
                self._websockets.send_ours(outbox)
                self._udp.send(outbox)
            with metrics.time_phase("tcp_write"):
                self._tcp.send(streams)
            if node:
                with metrics.time_phase("cluster_out"):
                    node.publish(now, replace(self._listing, load=metrics.load))
