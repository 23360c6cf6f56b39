"""A real client whose connection is a Playtest's memory."""

from typing import TypeVar

from ecs_server.app.playtest.stepped import (
    FIRST_PORT,
    SteppedServer,
)
from ecs_server.client.abilities import Abilities, SeenUse
from ecs_server.client.effects import ShownEffect
from ecs_server.client.game import Description, Packet
from ecs_server.client.projectiles import ProjectileFrame
from ecs_server.client.session import Disconnected, Session
from ecs_server.client.state import CharacterState
from ecs_server.game.character import Character
from net.protocol.packets import PacketLayout

T = TypeVar("T")


class Player:
    """A client in a Playtest. What it sends arrives on the next tick."""

    def __init__(
        self, server: SteppedServer, name: str, nodes: dict[int, SteppedServer] | None = None
    ) -> None:
        self._nodes, self._server, self._clock_offset = nodes, server, 0.0
        self._use(server)
        self._unsent: list[bytes] = []
        self._packets: list[Packet] = []
        self._controls: tuple[float, float, float, int, float] | None = None
        self._session = Session(
            name,
            self._unsent.append,
            lambda data: self._server.datagrams.append((data, self._address)),
            server.ticket_for(name),
            on_packet=self._packets.append,
            resume=server.node is None or nodes is not None,
        )
        self._connection = server.parts.sessions.connect(self._peer, server.now)

    @property
    def character(self) -> Character:
        """The server's side of this player."""
        character = self._server.world.find(self.me.id)
        assert character, "the player's character has left the world"
        return character

    @property
    def me(self) -> CharacterState:
        """The client's prediction."""
        return self._session.predictor.state

    @property
    def shown(self) -> CharacterState:
        """`me` as its client would draw it, with corrections eased."""
        return self._session.shown(self._now)

    @property
    def abilities(self) -> Abilities:
        """Its abilities and stamina, as its client predicts them."""
        return self._session.abilities

    def ability_used_by(self, character_id: int) -> SeenUse | None:
        """The ability that its client shows another character using."""
        return self._session.used_by(character_id, self._now)

    @property
    def corrections(self) -> int:
        """How often the server has had to correct its prediction."""
        return self._session.predictor.corrections

    @property
    def others(self) -> dict[int, CharacterState]:
        """The characters that its client shows, by id."""
        return self._session.others(self._now)

    @property
    def characters(self) -> dict[int, Description]:
        """The kind, name and replicated columns of each character that it knows, by id."""
        return self._session.characters

    def effects(self, character_id: int | None = None) -> list[ShownEffect]:
        """The effects on a character in view, or else on the player, with their time left."""
        return self._session.effects(self._now, character_id)

    @property
    def attributes(self) -> dict[str, float]:
        """The player's attributes by name, if the effects module is on."""
        return self._session.attributes

    @property
    def ended(self) -> Disconnected | None:
        """Why its session ended, or None while it lasts."""
        return self._session.ended

    @property
    def is_bound(self) -> bool:
        """Whether it has entered, and its datagrams get through."""
        return self._session.bound

    def hold(self, x: float, y: float, yaw: float = 0, buttons: int = 0, pitch: float = 0) -> None:
        """Keep the stick and buttons so, until told otherwise."""
        self._controls = x, y, yaw, buttons, pitch

    def projectiles(self) -> ProjectileFrame:
        """Those that its client shows in the air, and the impacts since the last call."""
        return self._session.projectiles(self._now)

    def send(self, packet: object) -> None:
        """Send one of the game's packets."""
        self._session.send(type(packet).__name__, vars(packet))

    def received(self, kind: type[T]) -> list[T]:
        """Every packet of this class so far, oldest first."""
        if not isinstance(kind, type):
            raise TypeError(f"received takes a packet's class, not {kind!r}")
        # The client has names and plain objects where the game has its enums and dataclasses.
        layout = PacketLayout.of(0, kind)
        ours = (vars(each) for each in self._packets if each.packet_name == layout.name)
        return [kind(**layout.decode_whole(layout.encode(fields))) for fields in ours]

    def disconnect(self) -> None:
        """Pull the cable."""
        self._session.ended = Disconnected("the connection was lost")
        if self._connection.open and (resumable := self._connection.resumable):
            self._server.parts.resumable.revoke(resumable.row)  # it is not coming back
        self._server.parts.sessions.forget(self._connection)

    @property
    def _now(self) -> float:
        return self._server.now + self._clock_offset

    @property
    def _is_resuming(self) -> bool:
        return self._session.resuming and not self.ended

    def _use(self, server: SteppedServer) -> None:
        self._clock_offset = self._now - server.now  # nodes share no clock
        self._server, self._peer = server, _Peer(self)
        self._address = server.attach(self._peer)

    def _play_frame(self, seconds: float) -> None:
        now = self._now
        if self._controls and not self.ended:
            self._session.move(now, seconds, *self._controls)
        self._session.maintain(now)
        if address := self._session.wants_connection(now):
            if self._nodes and (node := self._nodes.get(address.port - FIRST_PORT)):
                self._use(node)
            self._unsent.clear()
            self._connection = self._server.parts.sessions.connect(self._peer, self._server.now)
            self._session.connected(now)
        while self._unsent:
            self._server.parts.sessions.receive(
                self._connection, self._unsent.pop(0), self._server.now
            )


class _Peer:
    """The server's end of a player's connection."""

    def __init__(self, player: Player) -> None:
        self._player = player

    def write(self, data: bytes) -> None:
        self._player._session.receive_stream(data, self._player._now)

    def play_frame(self, seconds: float) -> None:
        if self._player._peer is self:
            self._player._play_frame(seconds)

    def receive_datagram(self, payload: bytes) -> None:
        self._player._session.receive_datagram(payload, self._player._now)

    def lose_connection(self) -> None:
        session = self._player._session
        if self._player._peer is self:
            session.ended = session.ended or Disconnected("the connection was lost")

    def follow(self, server: SteppedServer) -> None:
        if not self._player._session.resumer.is_open:  # it has been told to resume
            self._player._use(server)
        else:
            self.lose_connection()

    def close(self) -> None: ...

    def set_reading(self, reading: bool) -> None: ...
