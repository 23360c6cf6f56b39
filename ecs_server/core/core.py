"""The server without its sockets or clock: bytes, addresses and the time go in, and bytes come out.

The real server, the tests and the profiler all drive this.
"""

from collections.abc import Iterable, Sequence

from ecs.schedule import Timer, untimed
from ecs.settings import Settings
from ecs.work_budget import WorkBudget
from ecs_server.accounts.login import LoginService
from ecs_server.accounts.session_handler import SessionHandler
from ecs_server.game.players import PlayerRegistry
from ecs_server.persistence.writer import Writer
from ecs_server.runtime.events import SettingsChanged, WorkResumed
from ecs_server.runtime.game_runtime import GameRuntime
from net.gateway import Gateway
from net.protocol.batch import Batch, Outbox
from net.protocol.wire import Reason
from net.session.sessions import Sessions

RESUMES_A_PACKET = 3  # of handlers that wait for the budget, so that what has begun ends first


class Core:
    """Puts the network side and the game in order: within a tick, between ticks, and at the end."""

    def __init__(
        self,
        *,
        gateway: Gateway,
        sessions: Sessions,
        login: LoginService,
        session_handler: SessionHandler,
        runtime: GameRuntime,
        players: PlayerRegistry,
        writers: Sequence[Writer],
        budget: WorkBudget,
    ) -> None:
        self._gateway, self._sessions = gateway, sessions
        self._login, self._session_handler = login, session_handler
        self._runtime, self._players = runtime, players
        self._writers, self._budget = writers, budget
        self._resumes_due = 0  # before the next packet

    @property
    def waiting(self) -> int:
        """Connections, handlers and departures that wait for the work budget."""
        return len(self._sessions.waiting) + self._runtime.waiting

    @property
    def gathered(self) -> int:
        """Connections whose packets wait for `serve_gathered`, to be handled in batches."""
        return len(self._sessions.gathered)

    @property
    def store_trouble(self) -> str | None:
        """Why saving fails, while it does."""
        return next((each.trouble for each in self._writers if each.trouble), None)

    def tick(
        self,
        now: float,
        received: Iterable[Batch],
        outbox: Outbox | None,
        timer: Timer = untimed,
        caught_up: bool = True,
        serves_gathered: bool = True,
    ) -> Batch:
        """Run one tick. Datagrams go to `outbox`; the result is each session's TCP output.

        Without an outbox the world moves on and nothing is sent, so every cycle stretches.
        `caught_up` is False for a tick that interrupts the reading of sockets.
        `serves_gathered` is False for a caller that does so between ticks, when there is time.
        """
        if serves_gathered:
            self.serve_gathered(now)
        with timer("decode"):
            self._gateway.begin_tick(now)
            for batch in received:
                self._gateway.decode(batch, now)
            self._login.begin_tick(now)
            self._session_handler.begin_tick(now)
            self._sessions.begin_tick(now, caught_up)
        self._runtime.step(now, timer, sending=outbox is not None)
        with timer("encode"):
            return self._gateway.encode(outbox)

    def serve_gathered(self, now: float) -> None:
        """Handle the packets that were kept for batches. Any past the budget wait for `work`."""
        if self._sessions.gathered:
            self._sessions.release_gathered()
            self.work(now)

    def work(self, now: float) -> None:
        """Between ticks, do what has waited for the budget, while that lasts."""
        self._resumes_due = max(self._resumes_due, RESUMES_A_PACKET)
        while self.waiting and self._budget.available():
            if self._runtime.waiting and (self._resumes_due > 0 or not self._sessions.waiting):
                self._runtime.dispatch(WorkResumed())
                self._resumes_due -= 1
            else:
                self._resumes_due = RESUMES_A_PACKET * self._sessions.serve_next(now)

    def configure(self, settings: Settings) -> None:
        """Use new settings from the next tick on, and tell the clients."""
        self._runtime.dispatch(SettingsChanged(settings))
        self._sessions.announce_settings()

    def send_everyone_away(self) -> bool:
        """For shutting down. Call it until it returns True: then all is saved."""
        self._sessions.disconnect_all(Reason.SHUTTING_DOWN, "the server is shutting down")
        self._session_handler.end_all_grace()
        while self._runtime.waiting and self._budget.available():
            self._runtime.dispatch(WorkResumed())
        for writer in self._writers:
            writer.update(hurry=True)
        return not self._players and all(each.idle for each in self._writers)
