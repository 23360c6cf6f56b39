"""Puts a game's new code in the place of the old, between two ticks."""

from dataclasses import dataclass

from ecs_server.game.declared_components import MAX_REPLICATED_BYTES
from ecs_server.game.definition import Game
from ecs_server.game.players import PlayerRegistry
from ecs_server.game.schema import protocol_of, record_layouts, schema_of
from ecs_server.runtime.events import CodeChanged, Dispatch
from ecs_server.runtime.reload_rules import ReloadRefused, check_change
from net.gateway import Gateway
from net.protocol.served_schema import BreakingChange, ServedSchema
from net.session.sessions import Sessions

SPEED_SCALE_BYTES = 4  # begin a private record


@dataclass
class CodeStatus:
    """For the metrics and the page."""

    version: str = ""  # that runs
    reloads: int = 0
    refused: int = 0
    refusal: str = ""  # why the last attempt was not applied, if it was not


class CodeSwap:
    """Call `offer`, wait while `is_telling`, and then `apply`. Either may refuse."""

    def __init__(
        self,
        game: Game,
        sessions: Sessions,
        gateway: Gateway,
        players: PlayerRegistry,
        dispatch: Dispatch,
    ) -> None:
        self.status = CodeStatus()
        self._game, self._sessions, self._gateway = game, sessions, gateway
        self._players, self._dispatch = players, dispatch
        self._served = ServedSchema.of(schema_of(game))

    @property
    def is_telling(self) -> bool:
        """Whether some clients have yet to be sent the new schema."""
        return self._sessions.is_telling_schema

    def check(self, game: Game) -> ServedSchema:
        """The schema that clients would be told. Raises ReloadRefused, and changes nothing."""
        check_change(self._game, game)
        if not self._has_clients:
            return ServedSchema.of(schema_of(game))
        try:
            served = self._served.grown(schema_of(game))
            _check_room(game, served)
        except BreakingChange as error:
            raise ReloadRefused(
                f"{error}, which takes a restart while clients are connected"
            ) from None
        return served

    def offer(self, game: Game) -> None:
        """Start telling clients of the new packets, so that they know each before it comes."""
        served = self.check(game)
        if self._has_clients:
            self._serve(served)

    def apply(self, change: CodeChanged) -> None:
        """Run the new code from now on."""
        self._serve(self.check(change.game), change.game)
        self._sessions.tell_schema(everyone=True)
        self._dispatch(change)
        self._sessions.announce_settings()
        self.status.version, self.status.refusal = change.version, ""
        self.status.reloads += 1

    @property
    def _has_clients(self) -> bool:
        """A player without a connection may yet come back with the client that it had."""
        return bool(self._players) or self._sessions.has_connections

    def _serve(self, served: ServedSchema, game: Game | None = None) -> None:
        self._served, game = served, game or self._game
        self._gateway.change_layouts(record_layouts(game, served))
        self._sessions.change_protocol(protocol_of(game, served))


def _check_room(game: Game, served: ServedSchema) -> None:
    public, private = record_layouts(game, served)
    for audience, size in ("viewers", public.max_bytes), ("owner", private.max_bytes):
        size -= SPEED_SCALE_BYTES * (audience == "owner")
        if size > (most := MAX_REPLICATED_BYTES[audience]):
            raise BreakingChange(
                f"the old and new columns for {audience} are {size} bytes, past the limit of {most}"
            )
