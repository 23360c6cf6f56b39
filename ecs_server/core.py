"""The server without its sockets or clock: bytes, addresses and the time go in, and bytes come out.

The real server, the tests and the profiler all drive this.
"""

import secrets
from collections.abc import Callable, Iterable

from ecs.schedule import Timer, untimed
from ecs.settings import Settings
from ecs_server.accounts.bridge import Bridge
from ecs_server.accounts.door import Door
from ecs_server.game.realm import Realm
from ecs_server.host import Host
from net.batch import Batch, Outbox
from net.gateway import Gateway
from net.wire import Reason


def _unguessable_u64() -> int:
    return secrets.randbits(64)


class Core:
    def __init__(
        self,
        realm: Realm,
        host: Host,
        secret: str = "",
        random_u64: Callable[[], int] = _unguessable_u64,
    ) -> None:
        self.realm, self.simulation, self.world = realm, realm.simulation, realm.columns
        self.door = Door(realm, host, secret)
        self._gateway = Gateway(self.world, self.door, random_u64)
        self.sessions = self.door.sessions = self._gateway.sessions
        self.traffic = self._gateway.traffic
        self.bridge = realm.outside = Bridge(realm, self.door, self._gateway.mailbag, host)

    def start(self) -> None:
        self.realm.tell({"event": "start"})

    def tick(
        self, now: float, received: Iterable[Batch], outbox: Outbox | None, timer: Timer = untimed
    ) -> Batch:
        """Run one tick. Datagrams go to `outbox`; the result is each session's TCP output.

        Without an outbox the world moves on and nothing is sent, so every cycle stretches.
        """
        with timer("decode"):
            for batch in received:
                self._gateway.decode(batch, now)
            self.door.begin_tick(now)
            self.sessions.begin_tick(now)
        self.simulation.replication.paused = outbox is None
        self.realm.step(now, timer)
        with timer("encode"):
            return self._gateway.encode(outbox)

    def configure(self, settings: Settings) -> None:
        """Use new settings from the next tick on."""
        self.realm.configure(settings)
        self.sessions.announce_settings()

    def send_everyone_away(self) -> bool:
        """For shutting down. Call it until it returns True: then all is saved."""
        self.sessions.disconnect_all(Reason.SHUTTING_DOWN, "the server is shutting down")
        self.door.end_grace(for_all=True)
        self.realm.saver.pump(hurry=True)
        return not self.realm.players and self.realm.saver.idle
