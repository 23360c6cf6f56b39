"""Publishes the light entities that changed, and decides who sees them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ecs.components import Identity, Motion, View, Viewer
from ecs.entities import Array, EntityStore
from ecs.lights import LightView, PublishedLights
from ecs.schedule import System
from ecs.settings import AoiSettings
from ecs.signal import Signal
from systems.spatial.light_grid import LightChanges, LightGrid, publish_lights, refilled
from systems.spatial.light_search import MAX_EVENTS, update_light_views
from systems.spatial.light_slots import MAX_ENTRIES_A_CYCLE, LightLimits, LightSearch
from systems.spatial.ranks import tier_of
from systems.spatial.spots import heights_of


class LightSource(Protocol):
    """The game's light entities. See `ecs_server.runtime.light_records.LightRecords`."""

    def take_changes(self) -> LightChanges | None:
        """Those that may have changed since the last call, if there are any."""

    def labels(self) -> tuple[list[tuple[str, str]], Array, Array]:
        """Every kind and name so far, with their bytes and sizes."""


@dataclass
class LightCounts:
    """Totals for the metrics."""

    changes: int = 0  # light entities created, changed or destroyed
    searches: int = 0  # of all the cells around a viewer
    searches_put_off: int = 0  # to a later cycle, at MAX_VISITS_A_TICK


class LightAoI(System):
    """Updates the `LightView` of each viewer whose cycle is due. It runs after `AoI`.

    Until the game creates a light entity, it does nothing and holds nothing.
    """

    def __init__(self, source: LightSource, published: PublishedLights) -> None:
        self.counts = LightCounts()
        self.changed: Signal[Array] = Signal()  # rows, once they are published
        self._source, self._published = source, published
        self._aoi: AoiSettings | None = None  # that the grid, the tiers and the views were made by
        self._grid: LightGrid
        self._tiers = np.zeros(0, np.uint8)  # by label

    def run(self, entities: EntityStore) -> None:
        """Cost depends on what has changed and on who has walked, not on how many there are."""
        changes = self._source.take_changes()
        if not (changes or self._published.in_use):
            return
        if entities.settings.aoi != self._aoi:
            self._start_over(entities)
        if changes:
            self._publish(changes, entities.tick)
        self._update_views(entities)

    def _start_over(self, entities: EntityStore) -> None:
        self._aoi = entities.settings.aoi
        self._grid = refilled(LightGrid.empty(self._aoi.leave_radius), self._published.columns)
        self._tiers = self._tiers[:0]
        entities.add(LightView)
        entities[LightView].settled[:] = False

    def _publish(self, changes: LightChanges, tick: int) -> None:
        self._published.cover(int(changes.rows.max()) + 1, *self._source.labels()[1:])
        count, all_fit = publish_lights(changes, self._published.columns, self._grid, tick)
        if not all_fit:
            self._grid = refilled(self._grid, self._published.columns)
        self.counts.changes += count
        if count:
            self.changed.emit(changes.rows[:count])

    def _update_views(self, entities: EntityStore) -> None:
        viewers = np.flatnonzero(entities[Viewer].cycle_due)
        if not len(viewers):
            return
        # The last viewers may be put off, so a different one goes first each time.
        first = entities.tick * 40503 % 65521 * len(viewers) // 65521
        viewers = np.concatenate([viewers[first:], viewers[:first]])
        aoi, lights = entities.settings.aoi, self._published.columns
        search = LightSearch(
            lights,
            self._grid,
            self._tiers_by_label(aoi),
            LightLimits.of(aoi, entities.tick),
            heights_of(entities),
            newcomers=np.empty(max(len(lights.spots), MAX_EVENTS), np.int32),
            unsure=np.empty(entities.slots + 1, np.uint32),
            best=np.empty(MAX_ENTRIES_A_CYCLE, np.int32),
            best_rank=np.empty(MAX_ENTRIES_A_CYCLE),
        )
        columns = entities[Motion], entities[Identity], entities[View], entities[LightView]
        searches, put_off = update_light_views(viewers, *columns, search)
        self.counts.searches += searches
        self.counts.searches_put_off += put_off

    def _tiers_by_label(self, aoi: AoiSettings) -> Array:
        if new := self._source.labels()[0][len(self._tiers) :]:
            tiers = [tier_of(aoi.kinds[k].priority if k in aoi.kinds else 0) for k, _ in new]
            self._tiers = np.append(self._tiers, np.array(tiers, np.uint8))
        return self._tiers
