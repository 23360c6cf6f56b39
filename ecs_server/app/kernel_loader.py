"""Loads the kernels that the settings call for: at the start, and later without delaying a tick."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import closing

from ecs import kernels
from ecs.abilities.settings import abilities_in
from ecs.settings import Settings
from ecs_server.app.warm_up import Feature, warm_up
from ecs_server.config.prefabs import tables_of
from ecs_server.config.problems import ConfigError
from ecs_server.levels.files import MESH_SUFFIXES, has_mesh
from ecs_server.process.priority import lower_priority
from ecs_server.process.worker import WorkerCall, WorkerProcess

log = logging.getLogger(__name__)


def features_of(settings: Settings, has_game: bool) -> set[Feature]:
    """What a server on these settings may come to use. A studio's game can create anything."""
    files = [each.file for each in (settings.map, *settings.map.levels.values())]
    has_levels = bool(settings.map.file or settings.map.heightmap or settings.map.levels)
    not_tiled = ".json", *MESH_SUFFIXES
    is_node = bool(settings.cluster.nats_url)
    light_loot = getattr(getattr(settings, "inventory", None), "light_loot", False)
    has_projectiles = bool(getattr(settings, "projectiles", None))
    uses = {
        Feature.CORE: True,
        Feature.SEALING: bool(settings.tls.certificate),
        Feature.UNRELIABLE: has_game,
        Feature.LEVELS: has_levels,
        Feature.TILED_MAPS: any(file and not file.lower().endswith(not_tiled) for file in files),
        Feature.MESHES: has_mesh(settings),
        Feature.LIGHT_ENTITIES: has_game
        or is_node
        or light_loot
        or has_projectiles
        or bool(tables_of(settings)),
        Feature.CLUSTER: is_node,
        Feature.ABILITIES: bool(abilities_in(settings)),
        Feature.ABILITIES_ON_MESHES: bool(abilities_in(settings)) and has_mesh(settings),
        Feature.PROJECTILES: has_projectiles,
    }
    return {feature for feature, is_used in uses.items() if is_used}


class KernelLoader:
    """Keeps settings from being applied before their kernels are loaded."""

    def __init__(self, settings: Settings, has_game: bool, batched_io: bool) -> None:
        """Loads what these settings need, and returns when that is done."""
        self._has_game = has_game
        self._loaded = features_of(settings, has_game)
        batched = Feature.BATCHED_SEALING if Feature.SEALING in self._loaded else Feature.BATCHED_IO
        warm_up(self._loaded | {batched} if batched_io else self._loaded)
        self._lock = threading.Lock()
        self._worker: WorkerProcess | None = None
        self._closed = False

    def require(self, settings: Settings, retry: Callable[[], None]) -> None:
        """Wait until these settings' kernels are loaded. Raises ConfigError if they cannot be.

        The thread that runs ticks does not wait. It gets ConfigError, and `retry` is called later.
        """
        wanted = features_of(settings, self._has_game)
        if wanted <= self._loaded:
            return
        if threading.current_thread() is threading.main_thread():
            loading = asyncio.get_running_loop().run_in_executor(None, self._load, wanted)
            loading.add_done_callback(lambda done: _report_or_retry(done, retry))
            raise ConfigError(["it needs kernels that are still being compiled, and applies then"])
        self._load(wanted)

    def load_navigation(self) -> None:
        """For a bake's thread, since no setting says whether a game will navigate."""
        self._load({Feature.NAVIGATION})

    def close(self) -> None:
        """Cut short any compiling."""
        self._closed = True
        if worker := self._worker:
            worker.stop()

    def _load(self, wanted: set[Feature]) -> None:
        with self._lock:
            if not (missing := wanted - self._loaded):
                return
            log.info("loading the kernels for %s", " and ".join(sorted(missing)))
            try:
                with closing(WorkerProcess("the compiling process")) as worker:
                    self._worker = worker
                    if self._closed:
                        worker.stop()
                    compiled = worker.ask(WorkerCall(_compile, missing))
            except OSError as error:
                raise ConfigError([f"its kernels could not be compiled: {error}"]) from None
            for variant, code in compiled.items():
                variant.load_ahead(code)
            self._loaded = self._loaded | missing


def _report_or_retry(loading: asyncio.Future[None], retry: Callable[[], None]) -> None:
    if error := loading.exception():
        log.error("the new settings do not apply: %s", error)
    else:
        retry()


def _compile(features: set[Feature]) -> dict[kernels.KernelVariant, bytes | None]:
    lower_priority()
    warm_up(features)
    return {each: each.compile() for each in kernels.loaded_variants()}
