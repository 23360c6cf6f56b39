"""Reloads the levels of a running server when their files or settings change."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from ecs.settings import MapSettings, Settings
from ecs_server.levels.files import Stamp, stamp_of
from ecs_server.levels.free_places import Room
from ecs_server.levels.level import Level
from ecs_server.levels.loading import log_notes, room_of, wanted_levels
from ecs_server.levels.loading_process import LoadResult, load_here, load_in_child
from ecs_server.levels.plan import LevelError, Note

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
SETTLE_SECONDS = 0.05  # editors empty or remove the file for a moment while they save
RETRY_SECONDS = 5.0


class LiveLevels:
    """Loads the levels, and passes them to `apply` at the start and after each valid change."""

    def __init__(
        self,
        settings: Callable[[], Settings],
        folder: Path,
        apply: Callable[[dict[str, Level]], None],
        check: Callable[[Settings, dict[str, Level]], None] = lambda *_: None,
    ) -> None:
        """`check` raises LevelError if the levels do not fit the other settings."""
        self.problem = ""  # why the files on disk are not applied
        self._settings = settings
        self._folder = folder
        self._apply, self._check = apply, check
        self._refused_under: Settings | None = None  # by `check`
        self._levels: dict[str, Level] = {}
        self._notes: dict[str, list[Note]] = {}
        self._tried = _inputs(Settings())
        self._stamps: dict[Path, Stamp] = {}

    def load_now(self) -> None:
        """For start-up. Raises LevelError."""
        settings = self._settings()
        outcome = load_here(wanted_levels(settings), self._folder)
        self._tried, self._stamps = _inputs(settings), outcome.stamps
        if outcome.problem:
            raise LevelError(outcome.problem)
        self._check(settings, outcome.levels)
        self._adopt(outcome.levels)

    async def watch(self) -> None:
        """Apply each change, until cancelled. `apply` gets all the levels, even if that is none."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self._look()
            except OSError as error:
                self._refuse(str(error))
                await asyncio.sleep(RETRY_SECONDS)
            except Exception:  # the next save may mend it
                log.exception("the levels could not be applied")

    async def _look(self) -> None:
        stamps = await _restamped(self._stamps)
        may_fit_now = self._refused_under is not None and self._refused_under != self._settings()
        if stamps == self._stamps and _inputs(self._settings()) == self._tried and not may_fit_now:
            return
        await asyncio.sleep(SETTLE_SECONDS)
        if await _restamped(stamps) != stamps:
            return
        settings = self._settings()
        outcome = await self._load(settings)
        if await _restamped(outcome.stamps) != outcome.stamps:
            return  # saved again meanwhile, so what was read may be half of that save
        self._tried, self._stamps = _inputs(settings), outcome.stamps
        self._refused_under = None
        if problem := outcome.problem or await self._misfit(outcome.levels):
            self._refuse(problem)
        elif self._adopt(outcome.levels):
            log.info("the levels were reloaded")
        else:
            log.info("the levels are valid, and unchanged")

    async def _load(self, settings: Settings) -> LoadResult:
        try:
            wanted = wanted_levels(settings)
        except LevelError as error:
            return LoadResult({}, str(error), {})
        return await load_in_child(wanted, self._folder) if wanted else LoadResult({}, "", {})

    async def _misfit(self, levels: dict[str, Level]) -> str:
        """Why `check` refuses them under the latest settings, if it does."""
        settings = None
        while settings is not self._settings():
            try:
                await asyncio.to_thread(self._check, settings := self._settings(), levels)
            except LevelError as error:
                self._refused_under = settings
                return str(error)
        return ""

    def _adopt(self, loaded: dict[str, Level]) -> bool:
        """Whether anything changed. A level that did not stays the same object."""
        old, self.problem = self._levels, ""
        levels = {
            name: old[name] if new.looks_like(old.get(name)) else new
            for name, new in loaded.items()
        }
        changed = levels.keys() != old.keys() or any(levels[n] is not old[n] for n in old)
        if changed:
            self._apply(dict(levels))
            self._levels = levels
        for name, level in levels.items():
            if level is not old.get(name):
                _announce(name, level)
            if level is not old.get(name) or loaded[name].notes != self._notes.get(name):
                log_notes(name, loaded[name].notes)
        self._notes = {name: level.notes for name, level in loaded.items()}
        return changed

    def _refuse(self, problem: str) -> None:
        self.problem = problem
        log.warning("the levels were not reloaded, so the running ones stay: %s", problem)


def _inputs(settings: Settings) -> tuple[MapSettings, Room | None]:
    """The settings whose change calls for a reload."""
    return settings.map, room_of(settings) if settings.map.file or settings.map.levels else None


def _announce(name: str, level: Level) -> None:
    triangles = len(level.geometry.mesh.triangles)
    log.info(
        "%s has %d %s, %d spawn points and %d regions",
        f"level {name!r}" if name else "the main level",
        triangles or len(level.geometry.segments),
        "triangles" if triangles else "wall segments",
        len(level.spawns),
        len(level.regions),
    )


async def _restamped(stamps: dict[Path, Stamp]) -> dict[Path, Stamp]:
    """In a thread, since a network drive can stall."""
    if not stamps:
        return {}
    return await asyncio.to_thread(lambda: {path: stamp_of(path) for path in stamps})
