"""The system that walks NPCs to their goals, and what the game API asks of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ecs.components import Control, Identity, Motion
from ecs.entities import Array, EntityStore, Life
from ecs.schedule import System
from ecs.signal import Signal
from ecs_server.game.events import Arrived, NavigationNotReady, NoWay
from ecs_server.navigation.bakes import Bakes
from ecs_server.navigation.order_book import OrderBook
from systems.navigation.orders import (
    HAS_ARRIVED,
    MAX_WAYPOINTS,
    MOVING,
    NO_NEWS,
    NO_WAY,
    STUCK,
    TARGET_GONE,
    UNREACHABLE,
    UNUSED,
    Navigating,
)

if TYPE_CHECKING:
    from ecs_server.navigation.baked_level import BakedLevel

_EVENTS = {
    HAS_ARRIVED: Arrived(),
    UNREACHABLE: NoWay("unreachable"),
    TARGET_GONE: NoWay("gone"),
    STUCK: NoWay("stuck"),
}


@dataclass
class NavigationCounts:
    """For the metrics. The first two are of the last tick."""

    npcs: int = 0  # that have been given an order
    waiting: int = 0  # for a search or a bake
    searches: int = 0
    work: int = 0
    arrivals: int = 0
    no_ways: int = 0


class Navigator(System):
    """Writes the sticks of NPCs that have a goal. It does nothing until a game navigates."""

    def __init__(self, entities: EntityStore, lights: EntityStore, bakes: Bakes) -> None:
        self.orders, self.bakes = OrderBook(entities, lights), bakes
        self.counts = NavigationCounts()
        self.reported: Signal[list[tuple[object, Array]]] = Signal()  # events, each with its rows
        self._entities = entities
        self._waiting: dict[int, int] = {}  # by level, on the last tick

    def run(self, entities: EntityStore) -> None:
        if self.bakes.finished:
            self.bakes.follow_reloads()
        if not entities.has(Navigating):
            return
        orders, spaces, counts = entities[Navigating].order, entities[Identity].space, self.counts
        every = np.flatnonzero((orders["status"] != UNUSED) & entities[Life].alive)
        self.orders.follow_light_targets(every)
        walls, budget = (
            entities.levels.wall_numbers(spaces),
            entities.settings.simulation.search_budget,
        )
        before, self._waiting, has_news = self._waiting, {}, False
        claimants = sum(map(bool, before.values()))
        for level, chosen in self._by_level(spaces[every]):
            rows = every[chosen]
            if not (baked := self.bakes.current(level)):
                rows = rows[orders["status"][rows] < NO_WAY]
                entities[Control].move[rows], self._waiting[level] = 0, len(rows)
                continue
            # Levels that had searches to do share the budget equally.
            share = budget // (claimants + (not before.get(level)))
            report = baked.tick(entities, rows, walls, max(share, 2))
            self._waiting[level], has_news = report.waiting, has_news or report.news > 0
            counts.searches, counts.work = (
                counts.searches + report.searches,
                counts.work + report.work,
            )
            if report.lost_targets:
                self.orders.find_lost_targets(rows)
        counts.npcs, counts.waiting = len(every), sum(self._waiting.values())
        if has_news:
            self._report(every[orders["news"][every] != NO_NEWS])

    def is_ready(self, space: int) -> bool:
        return self.bakes.latest(self._level_of(space)) is not None

    async def wait_until_ready(self, space: int) -> None:
        await self.bakes.wait_for(self._level_of(space))

    def path(self, ends: Array, space: int) -> Array | None:
        return self._baked(self._level_of(space)).path(self._entities.levels, ends, space)

    def nearest(self, points: Array, spaces: Array, reach: float) -> Array:
        found, levels = np.empty_like(points), self._entities.levels
        for level, chosen in self._by_level(spaces):
            found[chosen] = self._baked(level).nearest(
                levels, points[chosen], spaces[chosen], reach
            )
        return found

    def scatter(self, points: Array, spaces: Array, radii: Array, draws: Array) -> Array:
        found, levels = np.empty_like(points), self._entities.levels
        for level, chosen in self._by_level(spaces):
            given = (np.array(each[chosen]) for each in (points, spaces, radii, draws))
            found[chosen] = self._baked(level).scatter(levels, *given)
        return found

    def overlay_version(self, space: int) -> int | None:
        """A number that is new for each bake. None until the level is baked, which this starts."""
        level = self._level_of(space)
        return None if self.bakes.preview(level) is None else self.bakes.version_of(level)

    def overlay_areas(self, space: int) -> tuple[int, Array] | None:
        """As `overlay_version`, with (n, 6): x0, y0, x1, y1, lowest and highest z."""
        if (graph := self.bakes.preview(level := self._level_of(space))) is None:
            return None
        edges = [graph.areas[name] for name in ("x0", "y0", "x1", "y1", "z0", "z1")]
        return self.bakes.version_of(level), np.column_stack(edges)

    def routes(self, space: int, most: int) -> tuple[Array, Array]:
        """For up to `most` NPCs on their way: all their points, (m, 3), and how many each has."""
        entities = self._entities
        if not entities.has(Navigating):
            return np.zeros((0, 3), np.float32), np.zeros(0, np.intp)
        (orders, paths), is_here = entities[Navigating], entities[Identity].space == space
        has_way = orders["direct"] | (orders["next"] < orders["count"])
        rows = np.flatnonzero(
            entities[Life].alive & is_here & (orders["status"] == MOVING) & has_way
        )
        orders, paths = orders[rows := rows[:most]], paths[rows]
        points = np.empty((len(rows), MAX_WAYPOINTS + 2, 3), np.float32)
        points[:, 0] = entities[Motion].position[rows]
        for axis, name in enumerate("xyz"):
            points[:, 1:-1, axis], points[:, -1, axis] = paths[name], orders[f"goal_{name}"]
        places = np.arange(MAX_WAYPOINTS)
        ahead = (orders["next"][:, None] <= places) & (places < orders["count"][:, None])
        shown = np.column_stack([np.ones(len(rows), np.bool_), ahead, orders["direct"]])
        return points[shown], shown.sum(axis=1)

    def _level_of(self, space: int) -> int:
        return int(self._entities.levels.numbers(np.array([space]))[0])

    def _by_level(self, spaces: Array) -> Iterator[tuple[int, Array | slice]]:
        """Each level that one of `spaces` is on, with those spaces' indexes. Copies count once."""
        if len(self._entities.levels.terrains) > 1:
            versions = self._entities.levels.versions(spaces)
            for version in np.flatnonzero(np.bincount(versions)).tolist():
                chosen = np.flatnonzero(versions == version)
                yield self._level_of(spaces[chosen[0]]), chosen
        elif len(spaces):
            yield 0, slice(None)

    def _baked(self, level: int) -> "BakedLevel":
        if not (baked := self.bakes.latest(level)):
            raise NavigationNotReady(
                "the level is still being baked; await world.navigation_ready()"
            )
        return baked

    def _report(self, rows: Array) -> None:
        orders = self._entities[Navigating].order
        news, orders["news"][rows] = orders["news"][rows], NO_NEWS
        arrivals = int(np.count_nonzero(news == HAS_ARRIVED))
        self.counts.arrivals += arrivals
        self.counts.no_ways += len(rows) - arrivals
        self.reported.emit([(event, rows[news == code]) for code, event in _EVENTS.items()])
