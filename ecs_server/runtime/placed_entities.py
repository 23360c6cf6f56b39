"""Creates, updates and destroys the entities that a level's objects stand for in a space."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from ecs.components import Motion
from ecs.entities import Array, specs_of
from ecs_server.game.components import is_optional
from ecs_server.game.events import ObjectMoved, Spawned
from ecs_server.game.placements import Placement, PlacementIndex
from ecs_server.game.prefab_objects import PlacedPrefab
from ecs_server.game.prefab_tables import CHARACTER_COMPONENTS, column_defaults
from ecs_server.game.query import Query
from ecs_server.game.storage.factory import EntityFactory
from ecs_server.game.world import World
from ecs_server.runtime.lasting_loader import Claim, LastingLoader

Objects = Mapping[str, PlacedPrefab]  # by key


class PlacedEntities:
    """Applies only what differs between two versions of a level, so entities keep their state."""

    def __init__(
        self, world: World, factory: EntityFactory, index: PlacementIndex, loader: LastingLoader
    ) -> None:
        self._world, self._factory, self._index, self._loader = world, factory, index, loader

    def change(self, level: str, space: int, old: Objects, new: Objects, claim: Claim) -> None:
        """Call it outside systems, and on the world's behalf. `claim` has new lasting ones."""
        world, index = self._world, self._index
        kept = self._drop(space, old, new) if old else []
        self._update(space, kept, old, new)
        created = [key for key in new if not index.id_of(space, key)]
        for key, entity_id in claim.ids.items():
            index.add(entity_id, Placement(level, key, space))
        usable = [new[key] for key in created if claim.ids.get(key) not in claim.unusable]
        rows = self._create(level, space, usable, claim.ids)
        self._link(space, [*kept, *created], old, new, set(created))
        self._loader.restore(claim)
        for character in [*map(world.character, rows)]:
            if character.present:
                world.emit(character, Spawned())

    def _drop(self, space: int, old: Objects, new: Objects) -> list[str]:
        """Destroy those that cannot be updated in place. Returns the keys of those that live on."""
        keys = list(old)
        living = {keys[at] for at in self._find(space, keys)[1].tolist()}
        # What the game has destroyed stays gone, or an edit would refill every looted chest.
        dropped = [
            key
            for key, was in old.items()
            if key not in new
            or was.source.kind != new[key].source.kind
            or was.prefab.lasting != new[key].prefab.lasting
            or (key in living and _label(was) != _label(new[key]))
        ]
        self._find(space, dropped)[0].destroy()
        for key in dropped:
            self._index.remove(space, key)
        return [key for key in keys if key in living and self._index.id_of(space, key)]

    def _create(
        self, level: str, space: int, objects: list[PlacedPrefab], lasting_ids: Mapping[str, int]
    ) -> list[int]:
        """Returns the rows of the characters."""
        batches = defaultdict(list)
        for each in objects:
            prefab = each.prefab
            batches[prefab.kind, prefab.character, prefab.lasting, *prefab.components].append(each)
        rows: list[int] = []
        for batch in batches.values():
            prefab, yaws = batch[0].prefab, [each.source.yaw for each in batch]
            values = {
                kind: {
                    column: np.array(
                        [each.prefab.components[kind].get(column, default) for each in batch],
                        specs_of(kind)[column].dtype,
                    )
                    for column, default in column_defaults(kind).items()
                }
                for kind in prefab.components
            }
            places = [*map(_position, batch)]
            ids = np.array([lasting_ids.get(each.source.key, 0) for each in batch], np.uint64)
            creation = self._factory.plan(
                prefab, places, space, yaws, values, ids if ids[0] else None
            )
            if ids[0]:
                creation = creation._replace(homes=[*map(_home, batch)])
            for entity_id, each in zip(creation.ids.tolist(), batch, strict=True):
                self._index.add(entity_id, Placement(level, each.source.key, space))
            names = [each.prefab.name for each in batch]
            rows += self._factory.create(creation._replace(names=names)).tolist()
        return rows

    def _update(self, space: int, keys: list[str], old: Objects, new: Objects) -> None:
        moved, turned = [], []
        added, removed = defaultdict(list), defaultdict(list)
        written: dict[tuple[type, str], dict[str, Any]] = defaultdict(dict)
        for key in keys:
            before, after = old[key], new[key]
            if _position(before) != _position(after):
                moved.append(key)
            if before.source.yaw != after.source.yaw:
                turned.append(key)
            had, has = before.prefab.components, after.prefab.components
            for kind in {**had, **has} if had != has else ():
                stays = kind in CHARACTER_COMPONENTS or (
                    after.prefab.character and not is_optional(kind)
                )
                if not stays and kind not in has:
                    removed[kind].append(key)
                    continue
                if not stays and kind not in had:
                    added[kind].append(key)
                for column, default in column_defaults(kind).items():
                    value = has.get(kind, {}).get(column, default)
                    if value != had.get(kind, {}).get(column, default):
                        written[kind, column][key] = value
        for kind, chosen in removed.items():
            self._find(space, chosen)[0].remove(kind)
        for kind, chosen in added.items():
            self._find(space, chosen)[0].add(kind)
        for (kind, column), values in written.items():
            self._write(space, kind, column, values)
        self._write(space, Motion, "yaw", {key: new[key].source.yaw for key in turned})
        self._move(space, [new[key] for key in moved])
        were_moved, were_turned = set(moved), set(turned)
        for key in dict.fromkeys(moved + turned):
            if character := self._world.find(self._index.id_of(space, key)):
                self._world.emit(character, ObjectMoved(key in were_moved, key in were_turned))

    def _move(self, space: int, objects: list[PlacedPrefab]) -> None:
        lights = {each.source.key: _position(each) for each in objects if not each.prefab.character}
        self._write(space, Motion, "position", lights)
        for each in objects:
            if character := self._world.find(self._index.id_of(space, each.source.key)):
                character.teleport(*each.source.point, space, z=each.source.z)

    def _link(
        self, space: int, keys: list[str], old: Objects, new: Objects, created: set[str]
    ) -> None:
        """Set the references that are new, or whose target is."""
        written: dict[tuple[type, str], dict[str, Any]] = defaultdict(dict)
        for key in keys:
            before, after = {} if key in created else old[key].links, new[key].links
            for column in {**before, **after}:
                if (target := after.get(column, "")) != before.get(column) or target in created:
                    written[column][key] = self._index.id_of(space, target)
        for (kind, name), values in written.items():
            self._write(space, kind, name, values)

    def _write(self, space: int, kind: type, column: str, by_key: dict[str, Any]) -> None:
        """To those that still have the component."""
        if not by_key:
            return
        found, at = self._find(space, list(by_key), kind)
        if len(found):
            values = np.array(list(by_key.values()), specs_of(kind)[column].dtype)
            setattr(found[kind], column, values[at])

    def _find(self, space: int, keys: list[str], *components: type) -> tuple[Query, Array]:
        ids = np.array([self._index.id_of(space, key) for key in keys], np.uint64)
        return self._world.resolve(ids, *components)


def _label(placed: PlacedPrefab) -> tuple[str, str, bool]:
    """What an entity cannot change."""
    return placed.prefab.kind, placed.prefab.name, placed.prefab.character


def _position(placed: PlacedPrefab) -> tuple[float, float, float]:
    """Off a mesh level a character ignores z, and so is not sent back when the ground changes."""
    source = placed.source
    return *source.point, 0 if placed.prefab.character and not source.names_floor else source.z or 0


def _home(placed: PlacedPrefab) -> int:
    """Changes when the designer moves or turns the object."""
    return zlib.crc32(np.array([*_position(placed), placed.source.yaw], "<f4").tobytes())
