"""One level's walkable areas, with the memory that the kernels need to use them."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ecs.components import BUILT_IN, Control, Identity, Motion, Pace
from ecs.entities import Array, EntityStore, Life
from ecs.level.geometry import PLANE, Geometry
from ecs.level.table import Levels, Terrain
from ecs.settings import Settings
from ecs_server.navigation import cache
from systems.navigation import baking
from systems.navigation.avoidance import NEIGHBOUR, NpcGrid
from systems.navigation.following import follow_all
from systems.navigation.graph import BakeRules, NavGraph
from systems.navigation.orders import WAYPOINT, Navigating
from systems.navigation.planning import SearchQueue, plan_all
from systems.navigation.questions import Asked, find_way, scatter_all, snap_all, stand_all
from systems.navigation.search import PathSearch
from systems.navigation.steering import Sticks, steer_all
from systems.navigation.walkers import Walkers
from systems.physics.body import height_of
from systems.physics.walking import Gait

log = logging.getLogger(__name__)

SPACING = 2.2  # radii that NPCs keep between their axes
TILES_A_REPORT = 200  # at least, between lines of the log


class TickReport(NamedTuple):
    """What one tick did on one level."""

    waiting: int  # for a search, before this tick's
    lost_targets: int
    work: int
    searches: int
    news: int


def load_or_bake(
    terrain: Terrain, rules: BakeRules, name: str, check: Callable[[], None]
) -> NavGraph:
    """From the cache if it is there. `check` is called now and then, and may raise to stop it."""
    if terrain.geometry is PLANE:
        return baking.bake(PLANE, rules)
    file, reported = cache.file_for(terrain.hash, rules), 0

    def report(done: int, tiles: int) -> None:
        nonlocal reported
        check()
        if done < tiles and done - reported >= max(tiles / 10, TILES_A_REPORT):
            reported = done
            log.info("baking navigation for %s: %d%%", name, 100 * done // tiles)

    if (graph := cache.read(file)) is None:
        log.info("baking navigation for %s; later starts take it from a cache", name)
        cache.write(file, graph := baking.bake(terrain.geometry, rules, report))
    log.info("%s has %d walkable areas", name, len(graph.areas))
    return graph


class BakedLevel:
    """Moves the NPCs on one level, and answers questions about it."""

    def __init__(
        self, graph: NavGraph | None, geometry: Geometry, rules: BakeRules, number: int
    ) -> None:
        """With no `graph`, nothing is walkable. `number` is new for each bake, from 1."""
        self.graph, self.number = graph or baking.empty(rules), number
        self._rules, self._surveyor = rules, baking.surveyor_of(geometry, rules)
        self._short, self._long = PathSearch.over(self.graph), PathSearch.over(self.graph)
        self._turns = np.zeros(2, np.int64)
        self._make_room(1)

    def tick(self, entities: EntityStore, rows: Array, walls: Array, budget: int) -> TickReport:
        """Write the sticks of these rows. `walls` has every row's entry in `Levels.walls`."""
        if not len(self._queued) // 4 <= len(rows) <= len(self._queued):
            self._make_room(len(rows))
        settings, identity, motion = entities.settings, entities[Identity], entities[Motion]
        walkers = Walkers(
            rows,
            *entities[Navigating],
            alive=entities[Life].alive,
            ids=identity.id,
            spaces=identity.space,
            position=motion.position,
            velocity=motion.velocity,
            speed_scale=entities[Pace].speed_scale,
            level_numbers=walls,
            levels=entities.levels.walls.entries,
            bake=self.number,
            tick=entities.tick,
        )
        waiting, lost = follow_all(self.graph, walkers, self._queued)
        work = searches = 0
        if waiting or not len(rows):  # the second is for `warm_up`
            first = np.empty(1 << waiting.bit_length(), np.int64)
            chains = first, np.empty(waiting, np.int64), np.empty(waiting, np.int64)
            queue = SearchQueue(self._queued[:waiting], *chains, self._turns)
            work, searches = plan_all(self.graph, walkers, queue, self._short, self._long, budget)
        seconds = min(1 / settings.simulation.tick_rate, settings.movement.max_delta_seconds)
        sticks = Sticks(entities[Control].move, motion.yaw, Gait.of(settings.movement), seconds)
        news = steer_all(self.graph, walkers, self._crowd, sticks)
        return TickReport(waiting, lost, work, searches, news)

    def nearest(self, levels: Levels, points: Array, spaces: Array, reach: float) -> Array:
        asked = _asked(levels, points, spaces)
        snap_all(self.graph, asked, reach)
        stand_all(self.graph, self._surveyor, asked)
        return asked.points

    def scatter(
        self, levels: Levels, points: Array, spaces: Array, radii: Array, draws: Array
    ) -> Array:
        asked = _asked(levels, points, spaces)
        scatter_all(self.graph, asked, self._short, radii, draws)
        stand_all(self.graph, self._surveyor, asked)
        return asked.points

    def path(self, levels: Levels, ends: Array, space: int) -> Array | None:
        room = 256
        while True:
            asked, path = _asked(levels, ends, np.array([space, space])), np.zeros(room, WAYPOINT)
            if (count := find_way(self.graph, asked, self._short, path)) < 0:
                return None
            if count + 2 <= room:
                break
            room *= 8
        stand_all(self.graph, self._surveyor, asked)
        corners = np.column_stack([path[axis][:count] for axis in "xyz"])
        return np.vstack([asked.points[:1], corners[:-1], asked.points[1:]])

    def warm_up(self) -> None:
        """Call every kernel, with nothing to do."""
        entities, nobody, points = EntityStore(Settings()), np.zeros(0, np.intp), np.zeros((0, 3))
        entities.add(*BUILT_IN, Navigating)
        self.tick(entities, nobody, nobody, 0)
        self.nearest(entities.levels, points, nobody, 1.0)
        self.scatter(entities.levels, points, nobody, np.zeros(0), points)
        self.path(entities.levels, np.zeros((2, 3)), 0)

    def _make_room(self, walkers: int) -> None:
        room, body = 1 << walkers.bit_length(), self._rules.body
        cells = max(2 * room, 256)
        self._queued = np.zeros(room, np.int64)
        self._crowd = NpcGrid(
            neighbours=np.zeros(room, NEIGHBOUR),
            first=np.zeros(cells + 3, np.int32),
            gathered=np.zeros((cells, 2), np.int32),
            spacing=SPACING * body.radius,
            height=0.75 * height_of(body),
        )


def _asked(levels: Levels, points: Array, spaces: Array) -> Asked:
    answers, areas = np.array(points, np.float64, order="C"), np.zeros(len(points), np.int64)
    return Asked(answers, areas, levels.wall_numbers(spaces), levels.walls.entries)
