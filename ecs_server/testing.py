"""Runs a game tick by tick, with real clients and no sockets, for its unit tests."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

from ecs.settings import Settings
from ecs_server.app.level_checks import check_prefab_change
from ecs_server.app.module_checks import check_modules_run
from ecs_server.app.playtest.checked_world import CheckedWorld
from ecs_server.app.playtest.cluster_checks import ClusterChecks, ClusterError
from ecs_server.app.playtest.player import Player
from ecs_server.app.playtest.stepped import (
    FIRST_PORT,
    MemoryStore,
    SteppedNetwork,
    SteppedServer,
    open_database,
)
from ecs_server.app.preflight import section_problems
from ecs_server.config.sources import ConfigSources
from ecs_server.core.parts import CoreParts
from ecs_server.game.definition import Game
from ecs_server.game.promise import Promise
from ecs_server.game.registry import Origin
from ecs_server.game.world import World
from ecs_server.handover.format import HandoverError
from ecs_server.runtime.bundle import GameBundle, imported_game
from ecs_server.runtime.events import CodeChanged, RunHandler
from ecs_server.runtime.game_code import GameCode, GameSource
from ecs_server.runtime.reload_rules import ReloadRefused

__all__ = ["ClusterError", "HandoverError", "Playtest", "ReloadRefused"]

T = TypeVar("T")

_MOST_SAVES = 1000  # at shutdown, before a failing store is given up on
_MEETING_SECONDS = 1  # in which nodes hear of each other, and spaces get their owners
# By store URL. As on real servers, ids do not repeat after a restart on the same store.
_RUNS: defaultdict[str, Iterator[int]] = defaultdict(count)
_MOST_SECONDS = 30  # simulated, that anything is waited for


class Playtest:
    """A server on a fake clock. `settings` are changes, as in `{"aoi": {"max_visible": 8}}`.

    With a `store` URL, players have accounts and are saved there. With `nodes`, it is a cluster of
    that many, numbered from 0. An error in one of the game's handlers is raised from the tick that
    it happened on. If `strict`, so is a ClusterError for what only works on one server.

    With a `config` file, `settings` are changes to that, and the game is by default its own.
    """

    def __init__(
        self,
        game: Game | None = None,
        settings: dict[str, dict[str, Any]] | None = None,
        *,
        config: str | Path | None = None,
        store: str | None = None,
        seed: int = 0,
        nodes: int | None = None,
        strict: bool = True,
    ) -> None:
        if nodes is not None and nodes < 1:
            raise ValueError(f"a cluster cannot have {nodes} nodes")
        self._sources = ConfigSources(Path(config).absolute()) if config else None
        if self._sources and not game and (name := self._sources.game()):
            game = imported_game(name, self._sources.folder)
        self._bundle, self._now = GameBundle(game), 0.0
        self._undoing = ExitStack()  # what reloads did to the game's modules
        # Not the standard modules' sections: a test may want settings that they would refuse.
        self._sections = [*game.sections] if game else []
        self._settings = self._checked(self._unchanged(self._bundle).changed(**settings or {}))
        self._servers: dict[int, SteppedServer] = {}  # those that run, by number
        self._started = 0
        self._players: list[Player] = []
        self._changes_so_far = [settings or {}]
        self._checks = ClusterChecks() if nodes and strict else None
        run = next(_RUNS[store]) if store else 0
        self._origin = Origin(seed, 0, Origin(seed).first_character_id + (run << 32))
        self._network = SteppedNetwork(seed + (run << 32), lambda: self._now) if nodes else None
        clock = (lambda: self._now) if nodes else None
        self._database = open_database(store, clock) if store else None
        self._memory = MemoryStore(lambda: self._now)
        if nodes:
            self._settings = self._settings.changed(cluster={"nats_url": "memory"})
        for _ in range(nodes or 1):
            self._start(self._new_server())
        self._last_world = self._servers[0].world
        if nodes:
            self._let_nodes_meet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()

    @property
    def world(self) -> World:
        """The game's world. On a cluster, that of the first node that still runs."""
        return next((each.world for each in self._servers.values()), self._last_world)

    @property
    def worlds(self) -> dict[int, World]:
        """The world of each node that runs, by its number."""
        return {number: each.world for number, each in self._servers.items()}

    def join(
        self,
        name: str,
        at: tuple[float, float] | None = None,
        *,
        node: int | None = None,
        moves: bool = False,
    ) -> "Player":
        """Enter and wait for the first update. With a store, `name` is also the account.

        A player who `moves` goes on at another node when its own is drained.
        """
        player = self.connect(name, node=node, moves=moves)
        self.run_until(lambda: player.is_bound or player.ended)
        if player.ended:
            raise player.ended
        if at:
            player.character.teleport(*at)
        self.run(self.world.settings.replication.notify_interval_ms / 1000)
        return player

    def connect(self, name: str, *, node: int | None = None, moves: bool = False) -> "Player":
        """Begin to enter, without running a tick."""
        self._players.append(
            player := Player(self._server(node), name, self._servers if moves else None)
        )
        return player

    def tick(self) -> None:
        """Run one tick on each node, with a frame of every player before it."""
        seconds = 1 / self.world.settings.simulation.tick_rate
        self._now += seconds
        with self._checks.watching(self._now) if self._checks else nullcontext():
            for server in self._servers.values():
                server.step(seconds)

    def run(self, seconds: float) -> None:
        """Run this many seconds of game time: one tick at least."""
        for _ in range(max(round(seconds * self.world.settings.simulation.tick_rate), 1)):
            self.tick()

    def run_until(self, condition: Callable[[], T]) -> T:
        """Tick until `condition()` is true, and return its result."""
        deadline = self._now + _MOST_SECONDS
        while not (result := condition()):
            if self._now > deadline:
                raise TimeoutError(f"still false after {_MOST_SECONDS} simulated seconds")
            self.tick()
        return result

    def wait(self, awaitable: Awaitable[T], *, node: int | None = None) -> T:
        """Await something of the world's, as a handler would, and tick until it is done."""
        done = Promise()

        async def handler() -> None:
            try:
                done.settle(await awaitable)
            except Exception as error:
                done.settle(error=error)

        self._server(node).parts.runtime.dispatch(RunHandler(handler))
        self.run_until(lambda: done.settled)
        if error := done.outcome[1]:
            raise error
        result: T = done.outcome[0]
        return result

    def configure(self, settings: dict[str, dict[str, Any]]) -> None:
        """As if config.toml were saved with these changes."""
        changed = self._checked(self._settings.changed(**settings))
        check_prefab_change(self._settings, changed, self._parts.levels.by_name)
        check_modules_run(changed, self._parts.game)
        self._settings = changed
        self._changes_so_far.append(settings)
        for server in self._servers.values():
            server.core.configure(server.world.settings.changed(**settings))

    def restart(
        self, game: Game | None = None, settings: dict[str, dict[str, Any]] | None = None
    ) -> list[str]:
        """As `admin restart`, perhaps into another `game` or with these changes to any settings.

        It runs ticks until the players have resumed, and returns the names of the game's states,
        timers and waiting handlers that were left behind. Ask for `world` and for characters
        again afterwards. If it raises HandoverError, the old server plays on.
        """
        if self._network:
            raise RuntimeError("a node is not restarted: use add_node, and then drain")
        (number, old), before = *self._servers.items(), (self._bundle, self._settings)
        self._bundle = GameBundle(game) if game else self._bundle
        try:
            self._settings = self._checked(self._carried_settings().changed(**settings or {}))
            left_behind = old.give_way_to(new := self._new_server())
        except Exception:
            self._bundle, self._settings = before
            raise
        old.kill()
        self._changes_so_far.append(settings or {})
        self._servers[number] = new
        self.run_until(lambda: not any(each._is_resuming for each in self._players))
        self.run(self.world.settings.replication.notify_interval_ms / 1000)
        return left_behind

    def reload_code(self, game: str | Path | None = None) -> None:
        """As `admin reload-code`, with this file or module, or else the game's own as it is now.

        Raises ReloadRefused, and the old code runs on.
        """
        old = self._bundle.code or GameCode.of(self._bundle.own)
        if not (source := GameSource(str(game)) if game else old and old.source):
            raise ValueError("no module has this game as its `game`, so name the file to load")
        new, servers = GameCode(source), [*self._servers.values()]
        try:
            bundle = GameBundle.of(new.load_after(old))
            settings = self._unchanged(bundle)
            for changes in self._changes_so_far:
                settings = settings.changed(**changes)
            settings = settings.changed(cluster=vars(self._settings.cluster))
            check_prefab_change(self._settings, settings, self._parts.levels.by_name)
            for server in servers:
                server.parts.code_swap.offer(bundle.game(settings))
        except (Exception, SystemExit) as error:
            new.uninstall()
            cause = str(error) if isinstance(error, ReloadRefused) else new.blame(error)
            raise ReloadRefused(cause) from error
        self._undoing.callback(new.uninstall)
        for module in old.modules.values() if old and not self._bundle.code else ():
            self._undoing.callback(vars(module).update, {**vars(module)})  # other tests use it
        successors = new.successors(old, self._parts.game, bundle.game(settings))
        for server in servers:
            change = CodeChanged(new.version, bundle.game(settings), settings, successors)
            server.parts.code_swap.apply(change)
        self._bundle, self._settings, self._sections = bundle, settings, [*new.game.sections]

    def add_node(self) -> int:
        """Start another node, wait until the others know of it, and return its number."""
        if not self._network:
            raise RuntimeError("this server stands alone: make the Playtest with nodes=1 or more")
        number = self._start(self._new_server())
        self._let_nodes_meet()
        return number

    def kill(self, node: int = 0) -> None:
        """As `kill -9`: nothing more is saved, and the other nodes are not told."""
        self._server(node).kill()
        if self._checks:
            del self._checks.nodes[node]
        self._last_world = self._servers.pop(node).world

    def drain(self, node: int, seconds: float = 1) -> None:
        """As `admin drain`. It runs ticks until the node has saved everyone and stopped."""
        server = self._server(node)
        server.drain.begin(seconds)
        self.run_until(server.drain.update)
        self.run_until(server.core.send_everyone_away)
        server.say_goodbye()
        self.kill(node)
        self.run_until(lambda: not any(each._is_resuming for each in self._players))

    def pause(self, node: int, paused: bool = True) -> None:
        """Freeze a node and its players while the others go on, or let it run again."""
        self._server(node).paused = paused

    def cut_off(self, node: int, cut: bool = True) -> None:
        """Take a node's connection to the broker away, or give it back."""
        if not (link := self._server(node).link):
            raise RuntimeError("this server stands alone, and has no broker")
        link.connected = not cut

    def close(self) -> None:
        """Shut down as the server does, saving everyone."""
        servers = [*self._servers.values()]
        for server in servers:
            server.paused = False
        for _ in range(_MOST_SAVES):
            unsaved = [each for each in servers if not each.core.send_everyone_away()]
            if not unsaved:
                break
            if self._network:
                self.tick()  # deals under way need the other nodes' answers
            else:
                servers[0].jobs.work()
        for server in servers:
            server.say_goodbye()
        for number in [*self._servers]:
            self.kill(number)
        (self._database or self._memory).close()
        self._undoing.close()

    @property
    def _parts(self) -> CoreParts:
        return self._server().parts

    def _checked(self, settings: Settings) -> Settings:
        if problems := section_problems(settings, [*self._sections, *self._bundle.tables]):
            raise ValueError("\n".join(problems))
        return settings

    def _unchanged(self, bundle: GameBundle) -> Settings:
        """The config file's settings, or else the defaults."""
        if not self._sources:
            return bundle.settings_model()
        # Only `nodes` makes a cluster, so a test never reaches the file's broker.
        return self._sources.load(bundle.settings_model).changed(cluster={"nats_url": ""})

    def _carried_settings(self) -> Settings:
        """Those of now, in the sections that the game has."""
        settings = self._unchanged(self._bundle)
        if type(settings) is type(self._settings):
            return self._settings
        self._sections = [name for name in self._sections if hasattr(settings, name)]
        for changes in self._changes_so_far:
            settings = settings.changed(
                **{k: v for k, v in changes.items() if hasattr(settings, k)}
            )
        return settings

    def _let_nodes_meet(self) -> None:
        self.run(_MEETING_SECONDS)

    def _new_server(self) -> SteppedServer:
        game = self._bundle.game(self._settings)
        member = self._network.admit() if self._network else None
        new_world = partial(CheckedWorld, self._checks, self._started) if self._checks else World
        server = SteppedServer(
            self._settings, game, self._origin, self._database, member, self._memory, new_world
        )
        server.folder = self._sources.folder if self._sources else Path()
        server.jobs.now += self._now  # a node that comes late has the others' Unix time
        return server

    def _start(self, server: SteppedServer) -> int:
        server.listen_at(FIRST_PORT + self._started)
        self._servers[self._started] = server
        self._started += 1
        if self._checks:
            self._checks.nodes[self._started - 1] = server.parts
        with self._checks.watching(self._now) if self._checks else nullcontext():
            server.start()
        return self._started - 1

    def _server(self, node: int | None = None) -> SteppedServer:
        number = next(iter(self._servers), 0) if node is None else node
        if number not in self._servers:
            raise ValueError(f"node {number} does not run; these do: {[*self._servers]}")
        return self._servers[number]
