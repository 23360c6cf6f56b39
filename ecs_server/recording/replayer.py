"""Feeds a recording to a fresh simulation, one tick at a time."""

import json
import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ecs.settings import Settings
from ecs_server import config
from ecs_server.core.parts import CoreParts
from ecs_server.game.definition import Game
from ecs_server.game.registry import Origin
from ecs_server.game.schema import protocol_of, schema_of
from ecs_server.game.successors import Successors
from ecs_server.handover.format import HandoverError
from ecs_server.levels.plan import LevelError
from ecs_server.recording.blocks import Kind, RecordingError, read_blocks
from ecs_server.recording.corrections import Corrections
from ecs_server.recording.event_format import deserialize
from ecs_server.recording.ticks import TickInputs, checksum
from ecs_server.runtime.bundle import GameBundle
from ecs_server.runtime.events import CodeChanged, GameRestarted, PlayerJoined, WalkerAdded
from ecs_server.runtime.game_code import GameCode, GameSource
from ecs_server.runtime.reload_rules import ReloadRefused
from net.protocol.wire import ProtocolError

MAX_ROWS = 1 << 24


def recorded_game(path: Path) -> str | None:
    """The --game that the file was recorded with. What is wrong with it is left to Replayer."""
    with suppress(StopIteration, ValueError, LookupError, TypeError, RecursionError):
        name: str | None = json.loads(next(read_blocks(path))[1])["game"]
        return name
    return None


class Replayer:
    """Runs a recording on a server of its own, and notes the first tick that differs."""

    def __init__(
        self,
        path: Path,
        bundle: GameBundle,
        build: Callable[[Settings, Game, Origin, bool], CoreParts],
        other: Settings | None = None,
        overrides: Sequence[str] = (),
        later_code: Sequence[GameSource] = (),
    ) -> None:
        """`other` replaces the recorded settings throughout; `overrides` change some of them.

        `later_code` has the game as it was after each recorded reload of the code.
        """
        if later_code and bundle.code:  # a reload spoils the old modules, so take a copy
            bundle = GameBundle.of(GameCode(bundle.code.source).load_after(None))
        self._bundle, self._later_code = bundle, [*later_code]
        self.notes: list[str] = []  # of those reloads
        self.lacks_code = False  # so it has stopped at one
        self.path, self._other, self._overrides = path, other, overrides
        self._model = bundle.settings_model
        self._rows = np.zeros(0, np.uint32)  # by recorded row; other settings may spawn otherwise
        self.ticks = 0
        self.seconds = 0.0
        self.first_difference: int | None = None  # the first tick not as recorded
        self.explanation = ""  # of that difference, if the rules have changed since
        self.complete = False  # until the end is found; a cut file has none
        self._blocks = read_blocks(path)
        kind, content = next(self._blocks, (None, b""))
        if kind != Kind.START:
            raise RecordingError(f"{path}: cut short before its first tick")
        with self._blaming_the_file():
            start = json.loads(content)
            try:
                recorded = self._parse(start)
            except config.ConfigError as error:
                hint = "if it was recorded with --game, replay it with the same"
                raise config.ConfigError([*error.problems, hint]) from None
            # The recorded packets need the recorded modules, whatever other settings say.
            game, settings = bundle.game(recorded), self._settings(start)
            if schema_of(game)["hash"] != start["schema"]:
                raise RecordingError(f"{path}: recorded with another game; give the same --game")
            origin = Origin(**start["origin"])
            if not all(type(each) is int for each in origin) or not 0 <= origin.first_tick < 2**62:
                raise ValueError("the origin is out of range")
            self.parts = parts = build(settings, game, origin, bool(start.get("accounts")))
            self.entities, self._runtime, self._steps = parts.entities, parts.runtime, parts.steps
            self._simulation, self._game, self._protocol = parts.simulation, game, protocol_of(game)
            self._lights = parts.lights
            self._corrections = Corrections(start.get("rules", 1), game)

    def step(self) -> bool:
        """Run the next tick. False at the end."""
        aims = b""
        with self._blaming_the_file():
            for kind, content in self._blocks:
                if kind == Kind.TICK:
                    self._run_tick(*TickInputs.unpack(content), aims)
                    return True
                if kind == Kind.AIMS:
                    aims = content
                if kind == Kind.EVENTS:
                    for event in json.loads(content):
                        self._apply(event)
                        if self.lacks_code:
                            self._blocks = iter(())
                            return False
                self.complete = kind == Kind.END
        return False

    def close(self) -> None:
        """Release the replay's simulation."""
        self._simulation.close()

    def _run_tick(self, inputs: TickInputs, recorded: int, aims: bytes) -> None:
        entities = self.entities
        if self.ticks and inputs.now < entities.now:
            raise ValueError("the clock goes back")
        inputs = inputs._replace(rows=self._rows[inputs.rows])
        inputs.restore(entities)
        inputs.restore_aims(entities, aims)
        with self._running_the_game():
            self._runtime.step(inputs.now)
        self.ticks += 1
        self.seconds += entities.elapsed
        self._corrections.note_tick(entities.elapsed)
        if (
            self.first_difference is None
            and checksum(self.entities, self._lights, self._game) != recorded
        ):
            self.first_difference = entities.tick
            self.explanation = self._corrections.explain()

    def _apply(self, data: dict[str, Any]) -> None:
        if data["event"] == "limit":
            self._steps.limit = operator.index(data["steps"])
            return
        if data["event"] == "code":
            self._change_code(data)
            return
        event = deserialize(data, self._protocol, lambda row: int(self._rows[row]), self._settings)
        self._corrections.note(event)
        self._runtime.dispatch(event)
        if isinstance(event, GameRestarted):  # everyone has the row that was recorded
            self._rows = np.arange(self.entities.rows, dtype=np.uint32)
        if isinstance(event, PlayerJoined | WalkerAdded):
            if (recorded := data["row"]) >= len(self._rows):
                self._rows = np.resize(self._rows, min(2 * recorded + 1, MAX_ROWS))
            self._rows[recorded] = event.row

    def _change_code(self, data: dict[str, Any]) -> None:
        """A recording holds no code, since opening a file must not run any."""
        old = code = self._bundle.code
        version, bundle = f"{data['version']!s:.16}", self._bundle
        if self._later_code:
            code = GameCode(self._later_code.pop(0))
            with self._running_the_game():
                bundle = GameBundle.of(code.load_after(old))
        reloaded = f"after tick {self.entities.tick} the code was reloaded, as version {version!r}"
        try:
            self._model = bundle.settings_model
            game = bundle.game(self._parse(data))
            if schema_of(game)["hash"] != data["schema"]:
                raise ReloadRefused
            successors = (
                code.successors(old, self._game, game) if code and code is not old else None
            )
            change = CodeChanged(
                version, game, self._settings(data), successors or Successors((), {})
            )
            self.parts.code_swap.check(game)
        except (config.ConfigError, ReloadRefused):
            self.lacks_code = True
            self.notes.append(f"{reloaded}; to go on from there, give that version with --then")
            return
        self._runtime.dispatch(change)
        self._bundle, self._protocol = bundle, protocol_of(game)
        is_same = code and code.version == version
        self.notes.append(
            reloaded if is_same else f"{reloaded}; the replay went on with other code"
        )

    def _settings(self, holder: dict[str, Any]) -> Settings:
        return self._other or self._parse(holder, self._overrides)

    def _parse(self, holder: dict[str, Any], overrides: Sequence[str] = ()) -> Settings:
        name = f"{self.path} (its settings)"
        if isinstance(recorded := holder["settings"], dict) and "store" in recorded:
            # Release 0.1.0 lacked this setting, and committed without waiting.
            recorded = recorded | {"store": {"batch_interval_ms": 0, **recorded["store"]}}
        return config.restore(recorded, name, overrides, model=self._model)

    @contextmanager
    def _running_the_game(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise RuntimeError(f"a system failed on tick {self.entities.tick}") from error

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            OverflowError,
            RecursionError,
            struct.error,
            LevelError,
            HandoverError,
            ProtocolError,
        ) as error:
            message = f"{self.path}: makes no sense after {self.ticks} ticks: {error!r}"
            raise RecordingError(message) from None
