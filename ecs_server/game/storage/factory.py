"""Creates entities in bulk from prefabs."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecs.components import Identity, Motion, Ownership
from ecs.entities import Array, specs_of
from ecs_server.game import checks
from ecs_server.game.creation import Creation
from ecs_server.game.instances import INSTANCE_SPACES
from ecs_server.game.ports import LastingPort, NpcPort
from ecs_server.game.prefab import Prefab
from ecs_server.game.prefab_tables import CHARACTER_COMPONENTS
from ecs_server.game.registry import CharacterRegistry, label_of
from ecs_server.game.storage.commands import Commands, checked_columns
from ecs_server.game.storage.tables import MAX_LIGHTS, CharacterTable, Light, LightTable
from ecs_server.levels.packing import MAX_COORDINATE
from ecs_server.levels.spaces import SpaceLevels

MANY = 8  # characters; fewer are quicker to make one by one


class EntityFactory:
    """The part of `World` that creates entities: `plan` checks, and `create` cannot fail."""

    def __init__(
        self,
        characters: CharacterTable,
        lights: LightTable,
        registry: CharacterRegistry,
        levels: SpaceLevels,
        commands: Commands,
        npcs: NpcPort,
        lasting: LastingPort,
    ) -> None:
        self._characters, self._lights, self._registry = characters, lights, registry
        self._levels, self._commands, self._npcs = levels, commands, npcs
        self._lasting = lasting

    def plan(
        self,
        prefab: Prefab,
        positions: ArrayLike,
        space: ArrayLike,
        yaw: ArrayLike,
        components: Mapping[type, Mapping[str, Any]],
        ids: Array | None = None,
    ) -> Creation:
        """Only lasting entities that are being loaded have `ids` already."""
        label_of(checks.text(prefab.kind, "a kind"), checks.text(prefab.name, "a name"))
        places = np.array(positions, np.float64, ndmin=2)
        places = places if places.size else places.reshape(0, 3)
        if places.shape[1:] != (3,) or not (np.abs(places) <= MAX_COORDINATE).all():
            raise ValueError(f"positions are (x, y, z), each within {MAX_COORDINATE:.0f} UU")
        if (count := len(places)) + len(self._lights) > MAX_LIGHTS:
            raise OverflowError(f"there can be {MAX_LIGHTS} light entities at most")
        spaces = checks.for_each(space, specs_of(Identity)["space"], count, "space")
        yaws = checks.for_each(yaw, specs_of(Motion)["yaw"], count, "yaw")
        if not np.isfinite(yaws).all():
            raise ValueError("a yaw is not finite")
        values = {
            kind: self._checked(prefab, kind, components.get(kind, {}), count)
            for kind in {**prefab.components, **components}
        }
        if prefab.lasting and ids is None and (in_instance := spaces < INSTANCE_SPACES.stop).any():
            if not in_instance.all():
                raise ValueError(
                    "nothing lasts in an instance, so create those in a call of their own"
                )
            prefab = replace(prefab, lasting="")
        kept = ids is None and self._npcs.may_create(spaces)
        ids = self._registry.new_ids(count) if ids is None else ids
        return Creation(
            prefab,
            ids,
            places,
            spaces,
            (yaws + 180) % 360 - 180 if yaws.any() else yaws,
            values,
            kept,
        )

    def create(self, creation: Creation) -> Array:
        """Returns the rows of the characters, if that is what it made."""
        rows = self.create_rows(creation)
        return rows if creation.prefab.character else rows[:0]

    def create_rows(self, creation: Creation) -> Array:
        """Returns their rows, in whichever table they are."""
        prefab = creation.prefab
        table = self._characters if prefab.character else self._lights
        if (
            prefab.character
            and len(creation.ids) >= MANY
            and not (creation.names or prefab.lasting)
        ):
            rows = self._registry.spawn_many(prefab.kind, prefab.name, creation.ids)
        elif prefab.character:
            named = zip(creation.names or repeat(prefab.name), creation.ids.tolist(), strict=False)
            made = [self._registry.spawn(prefab.kind, *each) for each in named]
            rows = np.array([each.row for each in made], np.intp)
        else:
            rows = self._lights.create(creation.ids, prefab.kind, prefab.name)
            if creation.names:
                labels = [self._lights.label_number(prefab.kind, each) for each in creation.names]
                table.entities[Light].label[rows] = labels
        entities = table.entities
        entities[Motion].position[rows], entities[Motion].yaw[rows] = (
            creation.positions,
            creation.yaws,
        )
        entities[Identity].space[rows], entities[Ownership].kept[rows] = (
            creation.spaces,
            creation.kept,
        )
        self._npcs.set_home(entities, rows, creation.spaces, creation.from_start)
        for component, values in creation.components.items() if len(rows) else ():
            table.add(component, rows)
            for name, array in values.items():
                table.column(component, name)[table.places(component, rows)] = array
        if prefab.character:
            self._levels.settle(rows)
        if prefab.lasting:
            self._lasting.track(prefab, rows, creation.homes)
        return rows

    def _checked(
        self, prefab: Prefab, component: type, overrides: Mapping[str, Any], count: int
    ) -> dict[str, Array]:
        given = {**prefab.components.get(component, {}), **overrides}
        if component not in CHARACTER_COMPONENTS:
            return self._commands.checked(component, given, count)
        if not (prefab.character or self._lights.entities.has(component)):
            raise TypeError(f"only a character has {component.__name__}; set character=True")
        return checked_columns(component, CHARACTER_COMPONENTS[component], given, count)
