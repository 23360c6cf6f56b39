"""Small scenes that call every kernel, so that each is loaded before a real tick needs it."""

from collections.abc import Callable, Collection
from contextlib import closing
from enum import StrEnum
from functools import partial

import numpy as np

from ecs.components import Identity, Motion, Viewer, Visibility
from ecs.entities import Life
from ecs.level.geometry import PLANE
from ecs.settings import Settings
from ecs_server.app.assembly import build_offline
from ecs_server.app.kernel_pool import load_kernels
from ecs_server.app.loopback import LoopbackCrowd
from ecs_server.cluster.components import Mirror
from ecs_server.cluster.frames import pack_frames
from ecs_server.cluster.mirrors import Mirrors
from ecs_server.cluster.peers import Peers
from ecs_server.cluster.place_mirrors import PlaceMirrors
from ecs_server.cluster.regions import Interest, mark_interest
from ecs_server.game.definition import Game
from ecs_server.game.events import Notice
from ecs_server.game.flights import Ballistics
from ecs_server.game.prefab import Prefab
from ecs_server.game.registry import Origin
from ecs_server.levels import free_places
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.mesh import floors
from ecs_server.levels.plan import Plan, Region
from ecs_server.runtime.bundle import GameBundle
from ecs_server.runtime.events import LevelsChanged
from net.protocol.batch import Outbox
from net.replication.ability_parts import AbilityEncoder
from net.sealing import keyring
from net.session.state import SessionState
from net.session.unreliable_queue import UnreliableQueue
from net.transport import tcp, udp_batched
from systems.aoi import AoI
from systems.movement import body_of
from systems.navigation.graph import BakeRules


class Feature(StrEnum):
    """A group of kernels. `kernel_loader.py` says which a server needs."""

    CORE = "the core"
    BATCHED_IO = "Linux's own I/O"
    SEALING = "sealed datagrams"
    BATCHED_SEALING = "sealed datagrams in Linux's own I/O"
    UNRELIABLE = "unreliable packets"
    LEVELS = "levels"
    TILED_MAPS = "Tiled maps"
    MESHES = "mesh levels"
    LIGHT_ENTITIES = "light entities"
    CLUSTER = "the cluster"
    NAVIGATION = "navigation"
    ABILITIES = "abilities"
    ABILITIES_ON_MESHES = "abilities on mesh levels"
    PROJECTILES = "projectiles"


def warm_up(features: Collection[Feature]) -> None:
    """Load these features' kernels. Those that are not in the cache are compiled on every core."""
    scenes: dict[Feature, list[Callable[[], None]]] = {
        Feature.CORE: [*_plays(lights=False), _warm_up_small_kernels],
        Feature.UNRELIABLE: [_warm_up_unreliable],
        Feature.BATCHED_IO: [udp_batched.warm_up, tcp.warm_up],
        Feature.SEALING: [keyring.warm_up],
        Feature.BATCHED_SEALING: [partial(udp_batched.warm_up, sealing=True), tcp.warm_up],
        Feature.LEVELS: [_warm_up_levels],
        Feature.TILED_MAPS: [free_places.warm_up],
        Feature.MESHES: [_warm_up_meshes, floors.warm_up],
        Feature.LIGHT_ENTITIES: _plays(lights=True),
        Feature.CLUSTER: [_warm_up_cluster],
        Feature.PROJECTILES: [_warm_up_flights],
        Feature.NAVIGATION: _navigation_scenes() if Feature.NAVIGATION in features else [],
        Feature.ABILITIES: [partial(_warm_up_abilities, on_mesh=False)],
        Feature.ABILITIES_ON_MESHES: [partial(_warm_up_abilities, on_mesh=True)],
    }
    load_kernels([scene for each in Feature if each in features for scene in scenes[each]])


def _plays(lights: bool) -> list[Callable[[], None]]:
    return [
        partial(_end_of_tick, lights),
        *(partial(_play, each, lights) for each in (False, True)),
    ]


def _end_of_tick(lights: bool) -> None:
    """A shortcut to the largest kernels. `_play` finds them only once Movement's is compiled."""
    parts = build_offline(Settings(), Game(), Origin(seed=0))
    with closing(parts.simulation):
        entities, (old, new) = parts.entities, (parts.registry.spawn().row for _ in range(2))
        entities[Life].alive[:] = False  # so that no kernel's result matters
        parts.replication.run(entities)
        entities[Viewer].cycle_due[[old, new]] = True
        AoI().run(entities)
        state = entities[SessionState]
        state.token[old] = state.compact[new] = state.bound[new] = True
        if lights:
            parts.world.create(Prefab("light"), (0, 0, 0))
            parts.light_aoi.run(entities)
        parts.gateway.encode(Outbox())


def _play(compact: bool, lights: bool) -> None:
    crowd = LoopbackCrowd("plaza", 4, compact, GameBundle())
    parts = crowd.parts
    with closing(parts.simulation):
        parts.world.neighbours(0, 1)
        parts.world.character(0).send_to_viewers(Notice(""))
        if lights:
            parts.world.create(Prefab("light"), (0, 0, 0))
        crowd.run(6)


def _warm_up_levels() -> None:
    parts = build_offline(Settings(), Game(), Origin(seed=0))
    with closing(parts.simulation):
        parts.registry.spawn()
        level = Level.of(Plan(regions=[Region("", [(0, 0), (1, 0), (0, 1)])]))
        parts.runtime.dispatch(LevelsChanged({MAIN: level}))
        parts.movement.run(parts.entities)
        parts.levels.occupants()
        parts.world.in_sight((0, 0, 0), (0, 0, 0))


def _warm_up_meshes() -> None:
    parts = build_offline(Settings(), Game(), Origin(seed=0))
    with closing(parts.simulation):
        parts.runtime.dispatch(LevelsChanged({MAIN: Level.of(Plan(triangles=np.eye(3)[None]))}))
        parts.registry.spawn()
        parts.world.on_floor((0, 0))
        parts.world.in_sight((0, 0, 0), (0, 0, 0))
        parts.movement.run(parts.entities)


def _warm_up_abilities(on_mesh: bool) -> None:
    settings = GameBundle().settings_model().changed(abilities={"any": {}})
    parts = build_offline(settings, Game(), Origin(seed=0))
    with closing(parts.simulation):
        if on_mesh:
            level = Level.of(Plan(triangles=np.eye(3)[None]))
            parts.runtime.dispatch(LevelsChanged({MAIN: level}))
        rows = np.array([parts.registry.spawn().row])
        parts.world.can_use_ability(rows, "any")
        AbilityEncoder().encode(parts.entities, rows, 0)
        parts.movement.run(parts.entities)


def _navigation_scenes() -> list[Callable[[], None]]:
    """Its kernels must be imported before a scene is listed, and no other server imports them."""
    from ecs_server.navigation.baked_level import BakedLevel
    from systems.navigation.baking import bake

    rules = BakeRules(body_of(Settings()), 16.0, 0.0)

    def bake_the_plane() -> None:
        bake(PLANE, rules)

    return [bake_the_plane, BakedLevel(None, PLANE, rules, 1).warm_up]


def _warm_up_flights() -> None:
    parts = build_offline(Settings(), Game(), Origin(seed=0))
    with closing(parts.simulation):
        world, here, east = parts.world, (0, 0, 1), (1, 0, 0)
        parts.registry.spawn()
        world.sweep(here, east)
        world.flights.launch(Ballistics(0, 1, 1, turn_degrees=1), here, east)
        world.flights.advance(lambda kinds, *_: np.zeros(len(kinds), np.bool_))
        world.flights.within(here, 1)
        world.flights.live()
        parts.gateway.encode(Outbox())


def _warm_up_small_kernels() -> None:
    """`_play` calls these too, but finds them so late that one core would compile them alone."""
    parts = build_offline(Settings(), Game(), Origin(seed=0))
    with closing(parts.simulation):
        rows = np.array([parts.registry.spawn().row])
        parts.records.run(parts.entities)
        parts.world.neighbours(rows, 1)
        parts.reliable.log.add_listener(rows[0])
        parts.reliable.log.post_for_rows(bytes(4), rows)
        parts.reliable.collect(rows)
        parts.entities[Viewer].cycle_due[rows] = True
        parts.reliable.deliver(Outbox())


def _warm_up_unreliable() -> None:
    parts = build_offline(Settings(), Game(), Origin(seed=0))
    queue = UnreliableQueue(parts.entities, parts.sessions, parts.traffic, parts.reliable.log, True)
    rows, state = np.array([parts.registry.spawn().row]), parts.entities[SessionState]
    state.rich[rows] = state.bound[rows] = True
    queue.log.add_listener(rows[0])
    queue.log.post_for_rows(bytes(4), rows)
    queue.collect(rows)
    queue.deliver(Outbox())
    parts.simulation.close()


def _warm_up_cluster() -> None:
    parts = build_offline(Settings(), Game(), Origin(seed=0))
    entities, interest = parts.entities, Interest.none(Settings())
    entities.add(Mirror)
    rows = np.array([parts.registry.spawn().row])
    mark_interest(rows, entities[Motion], entities[Identity], entities[Visibility], interest)
    list(pack_frames(entities, rows, b"", 1 << 20))
    Mirrors(entities, parts.registry, parts.records, Peers()).take([], interest, set(), 0.0)
    PlaceMirrors().run(entities)
    parts.simulation.close()
