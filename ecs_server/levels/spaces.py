"""Which level each space is on, where characters may stand, and which regions they are in."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ecs.components import Identity, Motion, Ownership, Pace
from ecs.entities import Array, EntityStore, Life
from ecs.level.table import LevelTable, Terrain
from ecs.signal import Signal
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.settler import Settler
from systems.physics.body import SKIN
from systems.physics.mesh_rays import trace_meshes
from systems.physics.mesh_settling import NAMED, RESIDENT, UNNAMED
from systems.physics.queries import find_regions, find_waypoints, trace_all
from systems.physics.travel import Trail

MOST_REGION_MASKS = 256  # that are kept
_SPACES = np.iinfo(np.int32)


class Occupants(NamedTuple):
    """Points where characters are or were, and each pair of a point and a region that it is in."""

    rows: Array  # by point
    level_numbers: Array  # by point
    points: Array  # (n, 3) UU, of the feet
    inside: Array  # by pair, the point
    regions: Array  # by pair, the region's place in its level


class SpaceLevels:
    """Which level each space uses. Keeps characters out of walls when that changes.

    Until there is a level it calls no kernel, so a server on the empty plane need not compile them.
    """

    def __init__(self, entities: EntityStore) -> None:
        self.by_name: dict[str, Level] = {}
        self.in_use = [MAIN]  # names, by the level numbers of `entities.levels`
        self.space_assigned: Signal[int] = Signal()  # by `use`
        # These two come once the walls are in place, and before anyone is settled among them.
        self.reloading: Signal[None] = Signal()
        self.assigning: Signal[int] = Signal()
        self._entities, self._settler = entities, Settler(entities)
        self._numbers = {MAIN: 0}  # by name
        self._names: dict[int, str] = {}  # by space
        self._versions: dict[bytes, int] = {}  # by hash
        self._masks: dict[str, Array] = {}  # of regions, by name or kind
        self._masks_for: Array | None = None

    @property
    def assigned(self) -> dict[int, str]:
        """The spaces that are not on the main level, with the names of theirs."""
        return dict(self._names)

    def name_of(self, space: int) -> str:
        """The name of the space's level, which is MAIN unless `use` gave it another."""
        return self._names.get(space, MAIN)

    def level_of(self, space: int) -> Level | None:
        """The space's level, or None if no level of that name is loaded."""
        return self.by_name.get(self.name_of(space))

    def replace(self, levels: dict[str, Level]) -> None:
        """Put newly loaded levels in use, and settle the characters whose level changed."""
        self.by_name, entities = levels, self._entities
        spaces = entities[Identity].space
        versions = entities.levels.versions(spaces)
        walls = LevelTable([each.geometry for each in entities.levels.terrains])
        entities.levels.replace([self._terrain(name) for name in self.in_use])
        self.reloading.emit(None)
        changed = entities[Life].alive & (entities.levels.versions(spaces) != versions)
        self.resettle(np.flatnonzero(changed), walls)

    def check_name(self, name: str) -> None:
        """Raises KeyError unless a level has this name."""
        if name != MAIN and name not in self.by_name:
            raise KeyError(f"config.toml has no [map.levels.{name}]")

    def use(self, space: int, name: str) -> None:
        """Give a space the level of this name, and settle the characters in it."""
        self.check_name(name)
        if not (_SPACES.min <= space <= _SPACES.max and space == int(space)):
            raise ValueError(f"a space is a whole number that fits 32 bits, and {space} is not")
        entities, space = self._entities, int(space)
        if name not in self._numbers:
            self._numbers[name] = entities.levels.add(self._terrain(name))
            self.in_use.append(name)
        version = entities.levels.of(space).version
        entities.levels.put(space, self._numbers[name])
        self._names[space] = name
        if name == MAIN:
            del self._names[space]
        self.assigning.emit(space)
        if entities.levels.of(space).version != version:
            inside = entities[Life].alive & (entities[Identity].space == space)
            self._settle(np.flatnonzero(inside), UNNAMED)
        self.space_assigned.emit(space)

    def settle(self, rows: Array) -> None:
        """Stand these characters on the floor, outside all walls and within the world's edge.

        On a mesh level, the z that each has names its floor.
        """
        self._settle(rows, NAMED)

    def place(self, row: int, x: float, y: float, z: float | None, near: float | None) -> None:
        """Put a character there, and settle it. With no `z`, take the floor nearest `near`."""
        arrival, entities = NAMED, self._entities
        if z is None and entities.levels.any_mesh:
            space = int(entities[Identity].space[row])
            if (z := self._spawn_height(space, x, y)) is None:
                arrival, z = UNNAMED, self._usual_height(space) if near is None else near
        entities[Motion].position[row] = x, y, z or 0
        if entities.levels.all_plane:
            entities[Motion].position[row, 2] = 0
        else:
            self._settle(np.array([row]), arrival)

    def resettle(self, rows: Array, before: LevelTable | None = None) -> None:
        """As `settle`, for characters that were already there when the walls or capsule changed.

        One that is shut in goes to its level's nearest spawn point, if there is one.
        """
        self._settle(rows, RESIDENT, before)

    def on_floor(self, places: Array, spaces: Array, heights: Array | None = None) -> Array:
        """Where characters would stand that were teleported to these (x, y), and `heights`."""
        edge, spaces = self._entities.settings.world.half_extent, np.array(spaces)
        position, velocity = np.zeros((2, len(places), 3), np.float32)
        position[:, :2], arrival = np.clip(places, -edge, edge), NAMED
        if heights is not None:
            position[:, 2] = heights
        elif self._entities.levels.any_mesh:
            distinct, which = np.unique(spaces, return_inverse=True)
            usual = np.array([*map(self._usual_height, distinct.tolist())])
            position[:, 2], arrival = usual[which], UNNAMED
        self._stand(np.arange(len(places)), position, velocity, spaces, arrival)
        return np.asarray(position)

    def pull_in(self) -> None:
        """Settle characters beyond the world's edge. A step could clamp them into a wall."""
        entities = self._entities
        outside = np.abs(entities[Motion].position[:, :2]) > entities.settings.world.half_extent
        self.resettle(np.flatnonzero(outside.any(axis=1) & entities[Life].alive))

    def in_sight(self, starts: Array, ends: Array, spaces: Array) -> Array:
        """For each start and end, whether the line between them is clear in its space."""
        levels, clear = self._entities.levels, np.empty(len(starts), np.bool_)
        if not levels.ever_set:
            return np.asarray(~((starts[:, 2] < 0) | (ends[:, 2] < 0)))
        lines = levels.walls.entries, levels.wall_numbers(spaces), starts, ends, clear
        trace_all(*lines)
        if levels.any_mesh:
            trace_meshes(*lines)
        return clear

    def occupants(self, trail: Trail | None = None) -> tuple[Occupants, Occupants]:
        """Where this server's characters are, and the waypoints of `trail`, with their regions."""
        entities, trail = self._entities, trail or Trail.empty()
        levels, spaces = entities.levels, entities[Identity].space
        rows = np.flatnonzero(entities[Life].alive & ~entities[Ownership].remote)
        position = entities[Motion].position
        places = position.take(rows, axis=0).astype(np.float64)
        walkers, waypoints = rows[:0], places[:0]
        if levels.ever_set:
            numbers = levels.numbers(spaces[trail.rows])
            walkers, waypoints = find_waypoints(levels.regions, numbers, trail)
            waypoints = np.column_stack([waypoints, position[walkers, 2]])
        return (
            self.occupants_at(rows, levels.numbers(spaces[rows]), places),
            self.occupants_at(walkers, levels.numbers(spaces[walkers]), waypoints),
        )

    def occupants_at(self, rows: Array, level_numbers: Array, points: Array) -> Occupants:
        """These points, with the regions that each is in."""
        levels, none = self._entities.levels, np.zeros(0, np.intp)
        if not levels.ever_set:
            return Occupants(rows, level_numbers, points, none, none)
        inside, regions = find_regions(levels.regions, level_numbers, points)
        if levels.any_mesh and len(inside):
            places = levels.first_regions[level_numbers[inside]] + regions
            low, high = levels.region_heights[places].T
            feet, height = points[inside, 2], self._entities.settings.movement.capsule_height
            meets = (feet + height > low) & (feet < high - SKIN)
            inside, regions = inside[meets], regions[meets]
        return Occupants(rows, level_numbers, points, inside, regions)

    def in_region(self, points: Array, spaces: Array, name: str) -> Array:
        """For each point, whether it is in a region with this name or kind."""
        numbers, found = self._entities.levels.numbers(spaces), np.zeros(len(points), np.bool_)
        _, _, _, inside, regions = self.occupants_at(np.arange(len(points)), numbers, points)
        if len(inside):
            firsts = self._entities.levels.first_regions
            found[inside[self._regions_named(name)[firsts[numbers[inside]] + regions]]] = True
        return found

    def _regions_named(self, name: str) -> Array:
        """A mask of all levels' regions, in the order of `Levels.region_heights`."""
        if (firsts := self._entities.levels.first_regions) is not self._masks_for:
            self._masks, self._masks_for = {}, firsts
        if name not in self._masks:
            if len(self._masks) >= MOST_REGION_MASKS:
                self._masks.clear()
            levels = (self.by_name[each] for each in self.in_use if each in self.by_name)
            known = [name in (each.name, each.kind) for level in levels for each in level.regions]
            self._masks[name] = np.array(known, np.bool_)
        return self._masks[name]

    def _settle(self, rows: Array, arrival: int, before: LevelTable | None = None) -> None:
        entities, motion = self._entities, self._entities[Motion]
        if not np.isfinite(motion.position[rows]).all():  # a game's, perhaps saved
            motion.position[rows] = np.nan_to_num(motion.position[rows])
        columns = rows, motion.position, motion.velocity, entities[Identity].space[rows]
        entities[Pace].teleports[rows] += self._stand(*columns, arrival, before)

    def _stand(
        self,
        rows: Array,
        position: Array,
        velocity: Array,
        spaces: Array,
        arrival: int,
        before: LevelTable | None = None,
    ) -> Array:
        """Returns how many times each was moved aside, which viewers see as teleports."""
        places = position[rows, :2]
        shut_in = self._settler.stand(rows, position, velocity, spaces, arrival, before)
        moves: Array = (position[rows, :2] != places).any(axis=1).astype(np.uint8)
        if arrival != RESIDENT and self._entities.levels.any_mesh:
            shut_in &= self._entities.levels.are_meshes(spaces)
        elif arrival != RESIDENT:
            return moves
        if shut_in.any():
            rows, spaces = rows[shut_in], spaces[shut_in]
            for row, space, place in zip(rows, spaces, places[shut_in].tolist(), strict=True):
                if (level := self.level_of(int(space))) and level.spawns:
                    x, y = min(level.spawns, key=partial(math.dist, place))
                    position[row] = x, y, self._spawn_height(int(space), x, y) or 0
            places = position[rows, :2]
            self._settler.stand(rows, position, velocity, spaces, NAMED)
            moves[shut_in] += (position[rows, :2] != places).any(axis=1)
            moves[shut_in] += self._entities.levels.are_meshes(spaces)
        return moves

    def _spawn_height(self, space: int, x: float, y: float) -> float | None:
        """So that `teleport(*world.spawn_point())` finds the spawn point's own floor."""
        level = self.level_of(space)
        if not (level and level.spawn_heights and (x, y) in level.spawns):
            return None
        return level.spawn_heights[level.spawns.index((x, y))]

    def _usual_height(self, space: int) -> float:
        level = self.level_of(space)
        return level.spawn_heights[0] if level and level.spawn_heights else 0.0

    def _terrain(self, name: str) -> Terrain:
        if not (level := self.by_name.get(name)):
            return Terrain()
        version = self._versions.setdefault(level.hash, len(self._versions) + 1)
        spans = [
            (-np.inf if r.low is None else r.low, np.inf if r.high is None else r.high)
            for r in level.regions
        ]
        regions = level.region_shapes, np.reshape(spans, (-1, 2))
        return Terrain(level.geometry, level.packed, level.hash, version, *regions)
