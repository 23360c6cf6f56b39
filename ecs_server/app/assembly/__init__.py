"""Builds a server from its parts, in stages from the lowest layer up. Each stage has a file.

Only this package knows all the parts. A part gets those that it uses in its constructor.
"""

import secrets
from collections.abc import Callable

from ecs.settings import Settings
from ecs.work_budget import WorkBudget
from ecs_server.accounts.login import Accounts
from ecs_server.app.assembly.base import BaseStage
from ecs_server.app.assembly.game import GameStage
from ecs_server.app.assembly.network import NetworkStage
from ecs_server.app.assembly.nodes import AloneStage, Membership, NodeStage
from ecs_server.app.assembly.receiving import build_node
from ecs_server.app.assembly.runtime import RuntimeStage
from ecs_server.app.assembly.saving import SavingStage
from ecs_server.app.job_runners import DiscardingJobRunner
from ecs_server.cluster.node_parts import NodeParts
from ecs_server.core.code_swap import CodeSwap
from ecs_server.core.parts import CoreParts
from ecs_server.game.definition import Game
from ecs_server.game.registry import Origin
from ecs_server.game.world import World
from ecs_server.runtime.jobs import JobRunner
from ecs_server.store.interface import Store

__all__ = ["Membership", "build", "build_offline"]


def build_offline(
    settings: Settings, game: Game, origin: Origin, replays_accounts: bool = False
) -> CoreParts:
    """A server with no accounts, that does no slow work: for replays and for tests of systems."""
    jobs = DiscardingJobRunner()
    return build(settings, game, origin, jobs, replays_accounts=replays_accounts)[0]


def build(
    settings: Settings,
    game: Game,
    origin: Origin,
    jobs: JobRunner,
    accounts: Accounts | None = None,
    membership: Membership | None = None,
    *,
    store: Store | None = None,
    replays_accounts: bool = False,
    budget: WorkBudget | None = None,
    random_u64: Callable[[], int] = lambda: secrets.randbits(64),
    new_world: Callable[..., World] = World,
    load_navigation: Callable[[], None] = lambda: None,
) -> tuple[CoreParts, NodeParts | None]:
    """The core's parts, and a node's if there is a `membership`. Nothing has started yet.

    `store` is for a server without `accounts`, which may still have records and lasting entities.
    With `replays_accounts` it asks what one with accounts would, for a recording to answer.
    `load_navigation` loads its kernels in a thread; otherwise they compile when first called.
    """
    base = BaseStage(settings, game, origin, jobs, budget or WorkBudget())
    saving = SavingStage(base, accounts, store, membership is not None, replays_accounts)
    nodes = NodeStage(base, saving, membership) if membership else AloneStage(base)
    network = NetworkStage(base, saving, nodes.cluster, accounts, random_u64)
    api = GameStage(base, saving, nodes, network, new_world, load_navigation)
    runtime = RuntimeStage(base, saving, nodes, network, api)
    parts = CoreParts(
        core=runtime.core,
        handover=runtime.handover,
        game=game,
        code_swap=CodeSwap(game, network.sessions, network.gateway, base.players, base.dispatch),
        origin=origin,
        world=api.world,
        entities=base.entities,
        lights=base.lights,
        registry=base.registry,
        players=base.players,
        levels=base.levels,
        doors=base.doors,
        flights=base.flights,
        spaces=nodes.spaces,
        instances=base.instances,
        game_systems=api.systems,
        runtime=runtime.runtime,
        tasks=base.tasks,
        budget=base.budget,
        steps=base.steps,
        simulation=api.simulation,
        movement=base.movement,
        falls=api.falls,
        navigator=api.navigator,
        records=api.records,
        replication=api.replication,
        light_aoi=api.light_aoi,
        documents=saving.documents,
        saver=saving.saver,
        transactions=saving.transactions,
        world_transactions=api.transactions,
        committer=saving.committer,
        leaderboards=saving.leaderboards,
        loaded_records=saving.records,
        lasting=saving.lasting,
        lasting_saver=saving.lasting_saver,
        lasting_loader=runtime.loader,
        login=network.login,
        authenticator=network.authenticator,
        session_handler=network.session_handler,
        resumes=network.resumes,
        resumable=network.resumable,
        sanctions=network.sanctions,
        address_bans=network.address_bans,
        address_limits=network.address_limits,
        gateway=network.gateway,
        sessions=network.sessions,
        keys=network.keys,
        reliable=network.reliable,
        traffic=network.traffic,
    )
    if isinstance(nodes, NodeStage):
        return parts, build_node(base, saving, nodes, network, api, runtime)
    return parts, None
