"""A crowd of clients that talks to a core directly, in real packets but without sockets."""

import numpy as np

from ecs.components import Motion
from ecs.schedule import Timer, untimed
from ecs.settings import Settings
from ecs_server.app.assembly import build
from ecs_server.app.job_runners import ManualJobRunner
from ecs_server.bots.requests import MoveRequests
from ecs_server.bots.workloads import INPUTS_A_SECOND, Wanderers, scenario_settings, walking_share
from ecs_server.game.definition import Game
from ecs_server.game.registry import Origin
from ecs_server.levels.level import Level
from ecs_server.runtime.bundle import GameBundle
from ecs_server.runtime.events import GameStarted, LevelsChanged
from net.protocol import wire
from net.protocol.batch import Batch, Outbox
from net.protocol.compact import STREAM_BYTES
from net.session.state import SessionState


class _DiscardingPeer:
    """A peer that ignores what it is sent."""

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...

    def set_reading(self, reading: bool) -> None: ...


class LoopbackCrowd:
    """A core with `count` walking players, for profiles and benchmarks."""

    def __init__(
        self,
        scenario: str,
        count: int,
        compact: bool = False,
        bundle: GameBundle | None = None,
        settings: Settings | None = None,
        levels: dict[str, Level] | None = None,
    ) -> None:
        """With no `bundle`, there is no game at all, not even the standard modules."""
        settings = scenario_settings(
            scenario, count, settings or (bundle.settings_model() if bundle else Settings())
        )
        game, self._jobs = bundle.game(settings) if bundle else Game(), ManualJobRunner()
        self.parts, _ = build(settings, game, Origin(seed=0, first_character_id=1), self._jobs)
        self.core, self.entities = self.parts.core, self.parts.entities
        runtime, sessions = self.parts.runtime, self.parts.sessions
        if levels:
            runtime.dispatch(LevelsChanged(levels))
        runtime.dispatch(GameStarted())
        self.outbox = Outbox()
        self.streams = Batch.empty(0, 0, peer_words=1)
        self.now = 0.0
        self._wanderers = Wanderers(count, np.random.default_rng(1), walking_share(scenario))

        self._requests = MoveRequests(self._wanderers.walking, compact)
        self._newest_ticks = np.zeros(count, np.int64)

        flags = self._requests.flags | wire.FLAG_MESH | (wire.FLAG_GAME if bundle else 0)
        connections = []
        for number in range(count):
            connections.append(sessions.connect(_DiscardingPeer(), self.now))
            sessions.receive(
                connections[-1], wire.enter_game(f"walker {number}", "", flags), self.now
            )
        self._rows = np.array([each.entity.row for each in connections if each.entity])
        self._requests.give_token(slice(None), self.entities[SessionState].token[self._rows])

        self.tick(self._requests.batch)
        for connection, (challenge, _) in zip(
            connections, self.outbox.batch.messages(), strict=True
        ):
            confirm = wire.packet(wire.C_UDP_CONFIRM, challenge[wire.HEADER.size :])
            sessions.receive(connection, confirm, self.now)

    @property
    def settings(self) -> Settings:
        return self.entities.settings

    def next_inputs(self) -> Batch:
        """The clients' share of a tick, which measurements leave out."""
        position = self.entities[Motion].position.take(self._rows, axis=0)
        self._jobs.work()
        half_extent = self.settings.world.spawn_half_extent
        sent, owes_ack = self.outbox.batch, np.zeros(len(self._rows), np.bool_)
        self._newest_ticks[sent.peer[:, 0]] = self.entities.tick
        owes_ack[sent.peer[:, 0]] = self._requests.flags and sent.size > STREAM_BYTES
        inputs = self._wanderers.steer(self.now, position, half_extent)
        self._requests.push(inputs, self._newest_ticks, owes_ack)
        batch = self._requests.batch
        return Batch(batch.data, *(index[batch.size > 0] for index in batch[1:]))

    def tick(self, inputs: Batch, timer: Timer = untimed) -> None:
        self.now += 1 / INPUTS_A_SECOND
        self.streams = self.core.tick(self.now, [inputs], self.outbox, timer)

    def run(self, ticks: int) -> None:
        for _ in range(ticks):
            self.tick(self.next_inputs())
