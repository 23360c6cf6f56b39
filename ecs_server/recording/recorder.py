"""Writes down a game's events and ticks. A thread compresses and writes them."""

import json
import logging
from pathlib import Path
from queue import Queue
from threading import Thread

from ecs.entities import EntityStore
from ecs_server.game.definition import Game
from ecs_server.game.registry import Origin
from ecs_server.game.schema import schema_of
from ecs_server.game.storage.tables import LightTable
from ecs_server.recording.blocks import FILE_HEADER, Kind, RecordingError, encode_block
from ecs_server.recording.corrections import RULES
from ecs_server.recording.event_format import serialize, snapshot
from ecs_server.recording.ticks import TickInputs, checksum
from ecs_server.runtime.events import Event
from ecs_server.runtime.game_runtime import GameRuntime
from ecs_server.version import __version__

log = logging.getLogger(__name__)

MAX_WAITING_BLOCKS = 600  # some 7 to 20 s of ticks; past it the disk is too slow to record on


class Recorder:
    """Make it before the game gets any event. Trouble ends the recording, never the game."""

    def __init__(
        self,
        runtime: GameRuntime,
        entities: EntityStore,
        lights: LightTable,
        game: Game,
        origin: Origin,
        path: Path,
        game_name: str | None = None,
        *,
        has_accounts: bool,
    ) -> None:
        try:
            self._file = path.open("xb")
        except OSError as error:
            raise RecordingError(f"cannot record to {path}: {error.strerror}") from None
        self._path, self._entities, self._game = path, entities, game
        self._lights = lights
        self._events: list[Event | int] = []  # a number is a limit of steps
        self._blocks: Queue[tuple[Kind, bytes] | None] = Queue()
        self._inputs: TickInputs | None = None  # of the tick under way
        self._stopped = False
        self._writer = Thread(target=self._write, name="recorder", daemon=True)
        self._writer.start()

        start = {
            "server": __version__,
            "rules": RULES,
            "game": game_name,
            "schema": schema_of(game)["hash"],
            "accounts": has_accounts,
            "origin": origin._asdict(),
            "settings": entities.settings.without_secrets(),
        }
        self._put(Kind.START, json.dumps(start).encode())
        runtime.handling.connect(self._note)
        runtime.budget_spent.connect(self._note_limit)
        runtime.tick_began.connect(self._begin_tick)
        runtime.tick_ended.connect(self._end_tick)

    def _note(self, event: Event) -> None:
        if not self._stopped:
            self._events.append(snapshot(event))

    def _note_limit(self, steps: int) -> None:
        """It goes before what it limits: the tick under way, or else the last event."""
        if not self._stopped:
            self._events.insert(len(self._events) - (self._inputs is None), steps)

    def _begin_tick(self, now: float) -> None:
        if not self._stopped:
            self._write_events()
            self._inputs = TickInputs.take(self._entities, now)
            if aims := self._inputs.take_aims(self._entities):
                self._put(Kind.AIMS, aims)

    def _end_tick(self, now: float) -> None:
        if self._inputs:
            self._write_events()
            self._put(
                Kind.TICK, self._inputs.pack(checksum(self._entities, self._lights, self._game))
            )
            self._inputs = None

    def _write_events(self) -> None:
        if self._events:
            listed = [
                {"event": "limit", "steps": each} if isinstance(each, int) else serialize(each)
                for each in self._events
            ]
            self._put(Kind.EVENTS, json.dumps(listed).encode())
            self._events.clear()

    def close(self) -> None:
        """Mark the recording as complete, and wait up to ten seconds for it to be written."""
        self._put(Kind.END, b"")
        self._blocks.put(None)
        self._writer.join(timeout=10)

    def _put(self, kind: Kind, content: bytes) -> None:
        if self._blocks.qsize() >= MAX_WAITING_BLOCKS:
            self._fail("the disk is too slow")
        if not self._stopped:
            self._blocks.put((kind, content))

    def _write(self) -> None:
        try:
            with self._file as file:
                file.write(FILE_HEADER)
                while block := self._blocks.get():
                    file.write(encode_block(*block))
                    file.flush()
        except OSError as error:
            self._fail(str(error.strerror))

    def _fail(self, cause: str) -> None:
        if not self._stopped:
            self._stopped = True
            log.error("recording to %s has stopped: %s; it replays up to here", self._path, cause)
