"""Starts a real server: its sockets, its store and its services, around the assembled core."""

import asyncio
import logging
import math
import os
import socket
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ecs.entities import Entity
from ecs.settings import Settings
from ecs.work_budget import WorkBudget
from ecs_server.accounts.login import Accounts
from ecs_server.accounts.tickets import has_accounts
from ecs_server.admin.account_commands import AccountCommands
from ecs_server.admin.address_commands import AddressCommands
from ecs_server.admin.commands import CommandResult
from ecs_server.admin.listener import serve_admin
from ecs_server.admin.moderator import Moderator
from ecs_server.admin.service import AdminService
from ecs_server.admin.world_commands import WorldCommands
from ecs_server.app import preflight
from ecs_server.app.account_setup import open_accounts
from ecs_server.app.assembly import Membership, build
from ecs_server.app.job_runners import AsyncJobRunner
from ecs_server.app.kernel_loader import KernelLoader
from ecs_server.app.level_checks import check_objects, check_prefab_change
from ecs_server.app.live_code import LiveCode
from ecs_server.app.module_checks import check_modules_run
from ecs_server.app.operations import Operations
from ecs_server.app.ports import Ports
from ecs_server.app.restart.new_process import TakeOver, next_recording
from ecs_server.app.restart.old_process import Restarter
from ecs_server.app.server import Server
from ecs_server.app.walkers import SimulatedWalkers
from ecs_server.cluster.identity import NodeIdentity
from ecs_server.cluster.membership import joined, public_address, public_websocket
from ecs_server.cluster.metrics import NodeMetrics
from ecs_server.cluster.node import Listing
from ecs_server.config.live import LiveConfig
from ecs_server.config.prefabs import lasting_prefabs
from ecs_server.core.drain import Drain
from ecs_server.core.parts import CoreParts
from ecs_server.core.ticker import Ticker
from ecs_server.demo import DEMO_GAME
from ecs_server.game.definition import Game
from ecs_server.game.registry import Origin
from ecs_server.levels.level import Level
from ecs_server.levels.live import LiveLevels
from ecs_server.metrics.collector import Metrics
from ecs_server.metrics.endpoint import MetricsEndpoint
from ecs_server.process.signals import on_stop
from ecs_server.process.succession import predecessor
from ecs_server.recording.recorder import Recorder
from ecs_server.runtime.events import GameStarted, LevelsChanged
from ecs_server.runtime.game_code import GameCode
from ecs_server.runtime.jobs import JobRunner
from ecs_server.store.process import StoreProcess
from ecs_server.store.records import StoreError
from ecs_server.store.urls import check_url
from ecs_server.web.player_port import serve_players
from net.sealing.keyring import KeyRing
from net.transport import libc, tcp, udp_batched
from net.transport.acceptor import Acceptor
from net.transport.certificate import load_certificate
from net.transport.listen import describe
from net.transport.udp import UdpTransport, receive_buffer_bytes
from net.transport.udp_portable import PortableUdp
from net.transport.websocket import WebSocketTransport

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """What the command line asks of a server, beyond its settings."""

    config: Path | None = None  # watched for saves
    overrides: Sequence[str] = ()  # these win over every save
    simulate: int = 0  # server-side walkers
    roam: float = 0  # UU from the origin that they may go, if beyond the spawn square
    web: bool = False
    record: Path | None = None
    game_name: str | None = None  # of the studio's game, if there is one
    code: GameCode | None = None  # that game's, for reloading it
    reload: bool = False  # on each save
    portable_io: bool = False  # use the socket code of macOS and Windows, even on Linux

    @property
    def batched(self) -> bool:
        return libc.AVAILABLE and not self.portable_io


def serve(settings: Settings, game: Game, options: Options) -> bool:
    """Run a server until a signal stops it. False if a system raised, which also ends it.

    After `admin restart`, the first process waits here until the last one has stopped.
    """
    if has_accounts(settings):
        check_url(settings.store.url)
    if settings.cluster.nats_url:
        preflight.check_node(settings, has_accounts(settings), recording=bool(options.record))
    has_game = options.game_name not in (None, DEMO_GAME)  # the demo's needs no further kernels
    kernels = KernelLoader(settings, has_game, options.batched)
    new_loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop
    if options.batched:
        import uvloop

        new_loop = uvloop.new_event_loop

    async def run() -> tuple[Server, Restarter]:
        async with AsyncExitStack() as cleanup:
            cleanup.callback(kernels.close)
            server, restarter = await _open(settings, game, options, kernels, stop, cleanup)
            await server.run()
            await restarter.cancel()
            if restarter.successor:
                try:
                    await cleanup.aclose()
                except Exception:  # or the new process would lose its waiter, and stop
                    log.exception("the old process has not closed cleanly")
                await asyncio.gather(restarter.wait(), server.linger())
        return server, restarter

    on_stop((stop := asyncio.Event()).set)
    with asyncio.Runner(loop_factory=new_loop) as runner:
        server, restarter = runner.run(run())
    if restarter.successor:
        return restarter.successor.wait_if_first(restarter.waiter_command) == 0
    if (old := predecessor()) and not server.failed:
        old.report_clean_stop()
    return not server.failed


async def _open(
    settings: Settings,
    game: Game,
    options: Options,
    kernels: KernelLoader,
    stop: asyncio.Event,
    cleanup: AsyncExitStack,
) -> tuple[Server, Restarter]:
    """`cleanup` closes everything in the reverse order, so the store outlasts the last save."""
    tls = load_certificate(settings.tls)
    take_over = TakeOver(old, settings) if (old := predecessor()) else None
    cleanup.callback((ports := Ports(settings, options.web)).close)
    ports.open(take_over.held_ports if take_over else {})

    cleanup.callback((jobs := AsyncJobRunner()).close)
    accounts, store, world_store = _open_stores(settings, jobs, cleanup)
    origin, membership = Origin.fresh(time.time()), None
    if settings.cluster.nats_url:
        from ecs_server.cluster.nats.broker import NatsBroker  # only the cluster extra has it

        broker, identity = NatsBroker(settings.cluster), NodeIdentity.draw(time.time())
        membership = Membership(broker, identity)
        origin = origin._replace(first_character_id=identity.first_character_id)
    budget = WorkBudget(time.monotonic)
    parts, node = build(
        settings,
        game,
        origin,
        jobs,
        accounts,
        membership,
        store=world_store,
        budget=budget,
        load_navigation=kernels.load_navigation,
    )
    entities, sessions, dispatch = parts.entities, parts.sessions, parts.runtime.dispatch
    acceptor = Acceptor(entities, parts.address_limits, time.monotonic, tls)
    reliable = tcp.TcpTransport(entities, sessions, time.monotonic, options.batched, acceptor)
    websockets = WebSocketTransport(entities, sessions, time.monotonic)

    if options.record:
        path = next_recording(options.record) if take_over else options.record
        recorded = parts.runtime, entities, parts.lights, game, origin
        recorder = Recorder(*recorded, path, options.game_name, has_accounts=has_accounts(settings))
        cleanup.callback(recorder.close)
        log.info("recording to %s", path)

    live, levels, check_settings = _live_files(options, parts, kernels)
    levels.load_now()
    needs_store = bool(store or lasting_prefabs(settings))
    code = None
    if options.code:
        stored = world_store.saved_columns if world_store and needs_store else None
        shared = node.reload if node else None
        code = LiveCode(options.code, parts, live, check_settings, stored, shared)
    if take_over:
        await take_over.check_store(world_store, needs_store)
        await take_over.take_world(parts, jobs, ports, kernels.load_navigation)

    stream, datagram = ports["game"], ports.datagram
    udp = _open_udp(settings, options, datagram, parts.keys.ring)
    cleanup.callback(udp.close)
    ticker = Ticker(time.monotonic())
    metrics = Metrics(parts, ticker, udp.counts, datagram)
    operations = Operations(parts, metrics, world_store, tls, stop)
    cleanup.callback(operations.close)
    if settings.metrics.enabled:
        endpoint = MetricsEndpoint(ports["metrics"], metrics, operations.readiness.problem)
        cleanup.callback(endpoint.close)
        log.info("metrics at http://%s/metrics", describe(ports["metrics"]))
    cleanup.callback(asyncio.create_task(levels.watch()).cancel)
    if node:
        log.info("this is node %x of the cluster %r", identity.id, settings.cluster.name)
        await cleanup.enter_async_context(joined(node.node, node.election, broker, store))
        metrics.register(NodeMetrics(node))
    if world_store and needs_store:
        jobs.start(partial(preflight.warn_of_unread_columns, game), world_store.saved_columns)
    if not take_over:
        dispatch(GameStarted())
        await _load_lasting_entities(parts)
    inherited = _walkers_in(parts) if take_over and options.simulate else []
    walkers = SimulatedWalkers(entities, dispatch, options.simulate, options.roam, inherited)

    websocket_url = settings.cluster.public_websocket_url
    if settings.websocket.enabled:
        players = serve_players(
            ports["websocket"],
            lambda: entities.settings,
            websockets,
            acceptor,
            parts.address_limits,
        )
        port = await cleanup.enter_async_context(players)
        websocket_url = public_websocket(settings, port, bool(tls))
    if options.web:
        from ecs_server.app.page import open_page

        await open_page(parts, live, ticker, metrics, websockets, ports["web"], cleanup)
    cleanup.callback(asyncio.create_task(live.watch()).cancel)

    if code:
        cleanup.callback(asyncio.create_task(code.follow(saves=options.reload)).cancel)
    preflight.warn_of_limits(settings, receive_buffer_bytes(datagram))
    preflight.warn_of_exposure(settings)
    elsewhere = node.destinations if node else None
    drain = Drain(entities, parts.players, sessions, parts.login, parts.session_handler, elsewhere)
    server = Server(
        parts,
        stop,
        udp=udp,
        tcp=reliable,
        websockets=websockets,
        acceptor=acceptor,
        ticker=ticker,
        metrics=metrics,
        walkers=walkers,
        drain=drain,
        node=node.node if node else None,
        listing=Listing(public_address(settings, *stream.getsockname()[:2]), websocket_url),
    )
    if take_over:
        take_over.commit()
    cleanup.push_async_callback(server.shut_down)
    # Windows ties a socket to the event loop of one process.
    shares_ports = sys.platform != "win32" and not options.portable_io
    restarter = Restarter(parts, ports, shares_ports, world_store)
    metrics.register(restarter)
    restart = partial(restarter.restart, server)
    admin = _admin_service(parts, jobs, store, world_store, drain, restart, code)
    await cleanup.enter_async_context(serve_admin(admin, stream))
    cleanup.callback(await reliable.accept_from(stream))
    operations.is_listening = True
    log.info("listening on %s (%s and UDP)", describe(stream), "TCP with TLS," if tls else "TCP")
    if take_over:
        acceptor.expect_wave()
        take_over.announce_serving()
    return server, restarter


def _open_stores(
    settings: Settings, jobs: JobRunner, cleanup: AsyncExitStack
) -> tuple[Accounts | None, StoreProcess | None, StoreProcess | None]:
    """The accounts, their store, and the world's: the same one, or else one for guests' servers."""
    accounts = store = None
    if has_accounts(settings):
        accounts = open_accounts(settings, store := StoreProcess(settings.store.url), jobs, cleanup)
    world_store = store
    if not (store or (settings.cluster.nats_url and settings.store.url.startswith("sqlite"))):
        world_store = StoreProcess(settings.store.url, lazy=True)
    if world_store:
        cleanup.push_async_callback(world_store.close)
    return accounts, store, world_store


def _admin_service(
    parts: CoreParts,
    jobs: JobRunner,
    account_store: StoreProcess | None,
    world_store: StoreProcess | None,
    drain: Drain,
    restart: Callable[[float], Awaitable[CommandResult]],
    code: LiveCode | None,
) -> AdminService:
    world, players, dispatch = parts.world, parts.players, parts.runtime.dispatch
    moderator = Moderator(
        world=world,
        players=players,
        session_handler=parts.session_handler,
        sanctions=parts.sanctions,
        jobs=jobs,
        store=account_store,
        dispatch=dispatch,
    )
    built_in = parts.authenticator.built_in if parts.authenticator else None
    return AdminService(
        world,
        players,
        moderator,
        WorldCommands(world, players, dispatch),
        drain,
        AccountCommands(built_in, parts.sanctions),
        AddressCommands(world, parts.sessions, parts.address_bans, world_store),
        restart,
        code.reload if code else None,
    )


def _live_files(
    options: Options, parts: CoreParts, kernels: KernelLoader
) -> tuple[LiveConfig, LiveLevels, Callable[..., None]]:
    """A change to the settings is checked against the running levels, and the other way round."""
    entities = parts.entities

    def apply_levels(levels: dict[str, Level]) -> None:
        parts.runtime.dispatch(LevelsChanged(levels))
        live.retry()

    def check_settings(
        settings: Settings, folder: Path, unchanged_from: Settings, game: Game = parts.game
    ) -> None:
        preflight.check_settings(settings, folder, unchanged_from)
        check_prefab_change(entities.settings, settings, parts.levels.by_name)
        check_modules_run(settings, game)
        kernels.require(settings, retry=lambda: live.retry())

    live = LiveConfig(
        options.config, options.overrides, entities.settings, parts.core.configure, check_settings
    )
    folder = live.path.parent
    levels = LiveLevels(lambda: entities.settings, folder, apply_levels, check_objects)
    return live, levels, check_settings


async def _load_lasting_entities(parts: CoreParts) -> None:
    """Before the first tick and the first player, so that `on_start` comes before both."""
    while parts.lasting_loader.is_loading:
        if trouble := parts.lasting_loader.trouble:
            raise StoreError(f"the lasting entities cannot be loaded: {trouble}")
        parts.budget.renew(math.inf, 0)
        parts.core.work(time.monotonic())
        await asyncio.sleep(0.002)
    if count := len(parts.lasting):
        log.info("%d lasting entities are in the world", count)


def _walkers_in(parts: CoreParts) -> list[Entity]:
    rows = parts.registry.rows_by_id.values()
    return [parts.entities.entity_at(r) for r in rows if parts.registry.label(r)[0] == "walker"]


def _open_udp(
    settings: Settings, options: Options, sock: socket.socket, keys: KeyRing | None
) -> UdpTransport:
    if not options.batched:
        return PortableUdp(sock, keys)
    threads = min(settings.network.worker_thread_count, len(os.sched_getaffinity(0)))
    ring_slots = min(max(4 * settings.network.max_sessions, 1 << 14), 1 << 18)
    return udp_batched.BatchedUdp(sock, threads, ring_slots, keys)
