"""Which level each space is on, in a form that lets one kernel call serve all levels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ecs.arrays import Array
from ecs.level.geometry import HASH_BYTES, PLANE, Geometry

_BUFFER = np.dtype([("address", np.intp), ("rows", np.intp), ("columns", np.intp)])


def _layout(model: object) -> np.dtype[np.generic]:
    if isinstance(model, tuple):
        names = type(model).__annotations__
        return np.dtype([(name, _layout(each)) for name, each in zip(names, model, strict=True)])
    return _BUFFER if isinstance(model, np.ndarray) else np.dtype(type(model))


# A Geometry as one record. systems/physics/level_table.py turns it back.
_ENTRY = _layout(PLANE)


class Terrain(NamedTuple):
    """What the simulation and the network need of a level."""

    geometry: Geometry = PLANE
    packed: bytes = b""  # the geometry as clients download it
    hash: bytes = bytes(HASH_BYTES)
    version: int = 0  # levels with different contents have different versions; 0 is the empty plane
    regions: Geometry = PLANE  # solid i is region i
    region_heights: Array = np.zeros((0, 2))  # (regions, 2) UU: the z of each one's bottom and top

    @property
    def is_mesh(self) -> bool:
        """Whether it is made of triangles, and so may have floors above floors."""
        return bool(len(self.geometry.mesh.triangles))

    @property
    def bottom(self) -> float:
        """The z at which a character has fallen out of it. Only a mesh with no ground has one."""
        is_open = self.is_mesh and not len(self.geometry.heights)
        return self.geometry.ground_z if is_open else -np.inf


class LevelTable:
    """Many geometries as one kernel argument, `entries`.

    It holds their arrays' addresses and copies nothing, so keep the table while a kernel runs.
    """

    def __init__(self, geometries: Sequence[Geometry] = ()) -> None:
        self.geometries = list(geometries)  # keeps the addresses valid
        self.entries = np.array([_entry(each) for each in geometries], _ENTRY)

    def append(self, geometry: Geometry) -> None:
        """Add a geometry under the next number. `entries` becomes a new array."""
        self.entries = np.append(self.entries, np.array([_entry(geometry)], _ENTRY))
        self.geometries.append(geometry)

    def put(self, number: int, geometry: Geometry) -> None:
        """Replace one geometry."""
        self.entries[number], self.geometries[number] = _entry(geometry), geometry


def _entry(value: object, model: object = PLANE) -> object:
    if isinstance(value, tuple) and isinstance(model, tuple):
        return tuple(map(_entry, value, model))
    if isinstance(value, np.ndarray) and isinstance(model, np.ndarray):
        if value.dtype != model.dtype or not value.flags.c_contiguous:
            raise ValueError("a level's arrays must be laid out as Geometry.unpack makes them")
        return value.ctypes.data, *(*value.shape, 1)[:2]
    return value


class SpaceMap:
    """A number for each space, which is 0 unless it was given another."""

    def __init__(self) -> None:
        # Sorted: those whose number is not 0, and lastly one at which every search ends.
        self._spaces = np.array([np.iinfo(np.int64).max])
        self._numbers = np.zeros(1, np.intp)
        self._has_zero = False

    def __len__(self) -> int:
        return len(self._spaces) - 1

    def put(self, space: int, number: int) -> None:
        """Give one space a number."""
        at = int(np.searchsorted(self._spaces, space))
        if self._spaces[at] == space:
            self._spaces, self._numbers = np.delete(self._spaces, at), np.delete(self._numbers, at)
        if number:
            self._spaces = np.insert(self._spaces, at, space)
            self._numbers = np.insert(self._numbers, at, number)
        self._has_zero = 0 in self._spaces

    def numbers(self, spaces: Array) -> Array:
        """The number of each of `spaces`; both have shape (n,)."""
        if self._has_zero:
            return self._search(spaces)
        found = np.zeros(len(spaces), np.intp)
        if len(self) and len(at := spaces.nonzero()[0]):  # most are in space 0
            found[at] = self._search(spaces.take(at))
        return found

    def _search(self, spaces: Array) -> Array:
        index = self._spaces.searchsorted(spaces)
        found: Array = self._numbers.take(index) * (self._spaces.take(index) == spaces)
        return found


class Levels:
    """The levels in use, by number. Spaces are on the main one, number 0, unless put elsewhere.

    `walls` has an entry for each level, and one for each space that has moved a door.
    """

    def __init__(self) -> None:
        self.ever_set = False  # whether there has ever been a level other than the empty plane
        self.door_changes = 0  # rises whenever some space's doors do
        self._levels = SpaceMap()
        self.replace([Terrain()])

    @property
    def all_plane(self) -> bool:
        """Whether every space is on the empty plane, where movement needs no collision."""
        return not len(self._levels) and self.terrains[0].geometry is PLANE

    @property
    def highest_bottom(self) -> float:
        """Nobody above this z has fallen out of a level."""
        return float(self._bottoms.max())

    def replace(self, terrains: list[Terrain]) -> None:
        """Give every level number new contents, as after a reload, with its doors as they start."""
        self.terrains = terrains
        self.any_mesh = any(each.is_mesh for each in terrains)
        self.any_doors = any(len(each.geometry.doors.open) for each in terrains)
        self.walls = LevelTable([each.geometry for each in terrains])
        self.regions = LevelTable([each.regions for each in terrains])
        self._list_regions()
        self._versions = np.array([each.version for each in terrains])
        self._meshes = np.array([each.is_mesh for each in terrains])
        self._bottoms = np.array([each.bottom for each in terrains])
        self._walls_of_levels = np.arange(len(terrains))
        self._own_walls, self._spare_walls = SpaceMap(), list[int]()
        self._door_stamps = np.zeros(len(terrains), np.int64)  # by entry of `walls`
        self.ever_set |= bool(self._versions.any())

    def add(self, terrain: Terrain) -> int:
        """Add a level that no space is on yet, and return its number."""
        self._walls_of_levels = np.append(self._walls_of_levels, self._add_walls(terrain.geometry))
        self.regions.append(terrain.regions)
        self.terrains.append(terrain)
        self._list_regions()
        self._versions = np.append(self._versions, terrain.version)
        self._meshes = np.append(self._meshes, terrain.is_mesh)
        self._bottoms = np.append(self._bottoms, terrain.bottom)
        self.any_mesh |= terrain.is_mesh
        self.any_doors |= bool(len(terrain.geometry.doors.open))
        self.ever_set = True
        return len(self.terrains) - 1

    def put(self, space: int, number: int) -> None:
        """Put a space on level `number`, with its doors as they start; 0 is the main level."""
        self._levels.put(space, number)
        if own := self._own_walls_of(space):
            self._own_walls.put(space, 0)
            self._spare_walls.append(own)

    def set_doors(self, space: int, open_doors: Array) -> None:
        """Give one space its own `Doors.open`, which nothing may change afterwards."""
        geometry = self.of(space).geometry.with_doors(open_doors)
        if not (own := self._own_walls_of(space)):
            own = self._spare_walls.pop() if self._spare_walls else self._add_walls(geometry)
            self._own_walls.put(space, own)
        self.walls.put(own, geometry)
        self.door_changes += 1
        self._door_stamps[own] = self.door_changes

    def of(self, space: int) -> Terrain:
        """The level that one space is on."""
        return self.terrains[int(self.numbers(np.array([space]))[0])]

    def geometry_of(self, space: int) -> Geometry:
        """One space's walls, with its doors as they are now."""
        return self.walls.geometries[int(self.wall_numbers(np.array([space]))[0])]

    def numbers(self, spaces: Array) -> Array:
        """The level number of each of `spaces`; both have shape (n,), here and below."""
        return self._levels.numbers(spaces)

    def wall_numbers(self, spaces: Array) -> Array:
        """Each space's entry in `walls`."""
        numbers = self.numbers(spaces)
        if len(self.walls.entries) == len(self.terrains):
            return numbers
        own = self._own_walls.numbers(spaces)
        return np.where(own, own, self._walls_of_levels[numbers])

    def versions(self, spaces: Array) -> Array:
        """The `Terrain.version` of each space's level."""
        found: Array = self._versions[self.numbers(spaces)]
        return found

    def are_meshes(self, spaces: Array) -> Array:
        """Whether each space is on a mesh level."""
        found: Array = self._meshes[self.numbers(spaces)]
        return found

    def bottoms(self, spaces: Array) -> Array:
        """The `Terrain.bottom` of each space's level."""
        found: Array = self._bottoms[self.numbers(spaces)]
        return found

    def door_stamps(self, spaces: Array) -> Array:
        """For each space, a number that is new whenever its doors move; 0 until they first do."""
        found: Array = self._door_stamps[self.wall_numbers(spaces)]
        return found

    def _list_regions(self) -> None:
        """All levels' regions end to end. A level's own begin at `first_regions[its number]`."""
        spans = [each.region_heights for each in self.terrains]
        self.first_regions = np.cumsum([0, *map(len, spans)])
        self.region_heights = np.concatenate(spans)

    def _own_walls_of(self, space: int) -> int:
        return int(self._own_walls.numbers(np.array([space]))[0])

    def _add_walls(self, geometry: Geometry) -> int:
        self.walls.append(geometry)
        self._door_stamps = np.append(self._door_stamps, 0)
        return len(self._door_stamps) - 1
