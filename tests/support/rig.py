"""A real core and real client sessions, joined by in-memory links on a fake clock."""

import heapq
import itertools
import random
from dataclasses import dataclass

from ecs.components import Control, Identity, Motion
from ecs_server.accounts.login import Accounts
from ecs_server.app.assembly import build
from ecs_server.app.job_runners import ManualJobRunner
from ecs_server.client.session import Session
from ecs_server.client.state import CharacterState
from ecs_server.core.drain import Drain
from ecs_server.game.registry import Origin
from ecs_server.modules import STANDARD
from ecs_server.recording.recorder import Recorder
from ecs_server.runtime.bundle import GameBundle
from ecs_server.runtime.events import GameStarted, LevelsChanged
from net.protocol import wire
from net.protocol.batch import ADDRESS_BYTES, KEY_ID_AT, Batch, Outbox
from net.session.connection import Carrier
from net.session.state import SessionState

WITH_TLS = {"certificate": "never read"}  # as a rig's `tls`, so that its players can `seal`


@dataclass
class Wire:
    """One direction of one transport. A test may change it at any time."""

    delay: float = 0.0
    jitter: float = 0.0
    loss: float = 0.0
    duplication: float = 0.0


class Rig:
    def __init__(
        self,
        seed=0,
        first_tick=0,
        now=100.0,
        compact=False,
        start=True,
        game=None,
        host=None,
        secret="",
        store=None,
        budget=None,
        accounts=None,
        **settings,
    ):
        self.compact = compact
        self.random = random.Random(seed)
        rules, self.host = GameBundle(game), host or ManualJobRunner()
        modules = {name: {"enabled": False} for name in STANDARD}
        settings = rules.settings_model().changed(**modules | settings)
        self.store, accounts = store, Accounts(secret, store) if secret else accounts
        self.parts, _ = build(
            settings,
            rules.game(settings),
            Origin(seed, first_tick),
            self.host,
            accounts,
            budget=budget,
            random_u64=lambda: self.random.getrandbits(64),
        )
        self.core, self.world = self.parts.core, self.parts.entities
        self.now = now
        self.players = []
        self.listeners = {}  # by address
        self.arrived = []  # datagrams for the next tick
        self.sending = True
        self._outbox = Outbox()
        self._events = []
        self._order = itertools.count()
        if start:
            self.tick()

    def join(self, x=None, y=0.0, **options):
        """A bound player, at (x, y) if that is given."""
        player = Player(self, **options)
        self.run_until(lambda: player.connection.entity)
        if x is not None:
            player.place(x, y)
        self.run_until(lambda: player.session.bound)
        return player

    def npc(self, x, y=0.0):
        entity = self.parts.registry.spawn()
        self.world[Motion].position[entity.row, :2] = x, y
        return entity

    def id_of(self, entity):
        return int(self.world[Identity].id[entity.row])

    def truth(self, entity):
        motion, row = self.world[Motion], entity.row
        state = (*motion.position[row].tolist(), *motion.velocity[row].tolist())
        return CharacterState(self.id_of(entity), *state, float(motion.yaw[row]))

    def start_game(self):
        self.parts.runtime.dispatch(GameStarted())

    def set_levels(self, levels):
        self.parts.runtime.dispatch(LevelsChanged(levels))

    def configure(self, **settings):
        self.core.configure(self.world.settings.changed(**settings))

    def at(self, when, action, *arguments):
        heapq.heappush(self._events, (when, next(self._order), action, arguments))

    def carry(self, line, action, *arguments):
        """Deliver a datagram late, twice or never, as the wire has it."""
        for _ in range(1 + (self.random.random() < line.duplication)):
            if self.random.random() >= line.loss:
                delay = line.delay + self.random.uniform(-line.jitter, line.jitter)
                self.at(self.now + delay, action, *arguments)

    def tick(self, late=0.0):
        self._pass_time(self.now + 1 / self.world.settings.simulation.tick_rate + late)
        self.host.work()
        arrived, self.arrived = Batch.of(self.arrived), []
        ring = self.parts.keys.ring
        arrived = ring.open(arrived) if ring else arrived
        streams = self.core.tick(self.now, [arrived], self._outbox if self.sending else None)
        for index, row in enumerate(streams.peer[:, 0].tolist()):
            self.parts.sessions.by_row[row].peer.write(streams.payload(index))
        sent = self._outbox.batch if self.sending else Batch.of([])
        for payload, address in (ring.seal(sent) if ring else sent).messages():
            if player := self.listeners.get(without_key(address)):
                self.carry(player.udp_down, player.hear_datagram, payload)
        self._pass_time(self.now)
        for player in self.players:
            player.maintain()

    def run(self, seconds):
        for _ in range(round(seconds * self.world.settings.simulation.tick_rate)):
            self.tick()

    def run_until(self, done, seconds=10):
        """Returns how long it took."""
        started = self.now
        while not done():
            assert self.now - started < seconds, f"still not done after {seconds} s"
            self.tick()
        return self.now - started

    def _pass_time(self, until):
        while self._events and self._events[0][0] <= until:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        self.now = until


class Player:
    """A client session, and the server's peer for it."""

    def __init__(self, rig, name="player", enter=True, **options):
        options.setdefault("compact", rig.compact)
        self.rig = rig
        self.udp_up, self.udp_down, self.tcp = Wire(), Wire(), Wire()
        self.datagrams, self.packets = [], []  # all that came
        self.stick = None  # set by `play`
        self.silent = False
        self.closed = False
        self._stream = wire.PacketStream()
        self._tcp_free_at = {"up": 0, "down": 0}
        self.move_to_new_address()
        carrier = Carrier.TLS if rig.parts.keys.ring else Carrier.TCP
        self.connection = rig.parts.sessions.connect(self, rig.now, carrier=carrier)
        send_stream = self.send_stream if enter else lambda data: None
        self.session = Session(name, send_stream, self.send_datagram, **options)
        rig.players.append(self)

    @property
    def entity(self):
        return self.connection.entity

    @property
    def id(self):
        return self.session.predictor.confirmed.id

    @property
    def truth(self):
        return self.rig.truth(self.entity)

    @property
    def applied_sequence(self):
        return int(self.rig.world[Control].sequence[self.entity.row])

    @property
    def sees(self):
        return self.session.view.latest

    def place(self, x, y=0.0):
        self.rig.world[Motion].position[self.entity.row, :2] = x, y

    def move_to_new_address(self):
        self.address = f"address {len(self.rig.listeners)}".encode().ljust(ADDRESS_BYTES, b"\0")
        self.rig.listeners[self.address] = self

    def hold_up_stream(self, direction, until):
        """What is written "up" or "down" from now on arrives no sooner than that."""
        self._tcp_free_at[direction] = max(self._tcp_free_at[direction], until)

    def play(self, x, y=0.0, fps=30, yaw=0.0, buttons=0):
        """Hold the stick from now on, through the predicting client."""
        running, self.stick, self.fps = self.stick, (x, y, yaw, buttons), fps
        if running is None:
            self._frame_at = self.rig.now
            self.rig.at(self.rig.now + 0.5 / fps, self._frame)

    def request(self, *inputs):
        """A hand-made C_MoveReq. An input is (sequence, duration_us, x, y[, yaw])."""
        packed = [wire.INPUT.pack(*each[:2], 0, *(*each[2:], 0)[:3]) for each in inputs]
        return self.request_of(packed)

    def request_of(self, packed):
        token = int(self.rig.world[SessionState].token[self.entity.row])
        return wire.packet(wire.C_MOVE_REQ, wire.MOVE_REQ.pack(token, len(packed), 0), *packed)

    def send_inputs(self, *inputs):
        self.send_datagram(self.request(*inputs))

    def received(self, packet_id):
        return [body for each, body in self.packets if each == packet_id]

    def maintain(self):
        if not self.silent:
            self.session.maintain(self.rig.now)

    def send_datagram(self, payload):
        self.rig.carry(self.udp_up, self._datagram_arrives, payload, self.address)

    def send_stream(self, data):
        self._carry_stream("up", self._stream_arrives, data)

    def hear_datagram(self, payload):
        self.datagrams.append(payload)
        self.session.receive_datagram(payload, self.rig.now)

    # The server's side: net.connection.Peer.

    def write(self, data):
        self._carry_stream("down", self._hear_stream, data)

    def close(self):
        self.closed = True

    def set_reading(self, reading):
        self.reading = reading

    def _frame(self):
        now = self.rig.now
        if not self.silent and not self.session.ended:
            self.session.move(now, now - self._frame_at, *self.stick)
            self._frame_at = now
        self.rig.at(now + 1 / self.fps, self._frame)

    def _carry_stream(self, direction, action, data):
        when = max(self.rig.now + self.tcp.delay, self._tcp_free_at[direction])
        self._tcp_free_at[direction] = when
        self.rig.at(when, action, data)

    def _datagram_arrives(self, payload, address):
        self.rig.arrived.append((payload, address))

    def _stream_arrives(self, data):
        self.rig.parts.sessions.receive(self.connection, data, self.rig.now)

    def _hear_stream(self, data):
        self._stream.feed(data)
        while packet := self._stream.pop():
            self.packets.append((packet[0], packet[1].rest()))
        self.session.receive_stream(data, self.rig.now)


def without_key(address):
    return address[:KEY_ID_AT] + bytes(4) + address[KEY_ID_AT + 4 :]


def record(parts, path):
    recorded = parts.runtime, parts.entities, parts.lights, parts.game, parts.origin
    return Recorder(*recorded, path, has_accounts=parts.leaderboards.ranks_accounts)


def drain_of(parts):
    return Drain(parts.entities, parts.players, parts.sessions, parts.login, parts.session_handler)
