"""Adds and removes components and destroys entities: at once, or when the running system ends."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ecs.components import Identity, Ownership
from ecs.entities import Array, specs_of
from ecs_server.game import checks
from ecs_server.game.components import initial_values, is_optional
from ecs_server.game.ports import Declarations, Scheduler
from ecs_server.game.registry import CharacterRegistry
from ecs_server.game.storage.selection import Selection
from ecs_server.game.storage.sync import SyncPoint
from ecs_server.game.storage.tables import LightTable


class Commands:
    """Each command is checked when it is given, so a bad one raises there and changes nothing."""

    def __init__(
        self, game: Declarations, registry: CharacterRegistry, sync: SyncPoint, scheduler: Scheduler
    ) -> None:
        self._game, self._registry = game, registry
        self._sync, self._scheduler = sync, scheduler

    def component_named(self, name: str) -> type | None:
        return self._game.components.get(name)

    def submit(self, command: Callable[[], None]) -> None:
        if self._scheduler.in_system:
            self._sync.defer(command)
        else:
            self._sync.write_back_all()
            command()

    def add(
        self, selections: Sequence[Selection], component: type, given: Mapping[str, Any]
    ) -> None:
        values = self.checked(component, given, sum(map(len, selections)))
        _check_ours(selections)

        def command() -> None:
            at = 0
            for selection in selections:
                selection.table.add(component, selection.living_rows())
                for name, array in values.items():
                    part = array[at : at + len(selection)]
                    selection.write(component, name, part, np.ones(len(selection), np.bool_))
                at += len(selection)

        self.submit(command)

    def remove(self, selections: Sequence[Selection], component: type) -> None:
        self.checked(component, {}, 0)
        _check_ours(selections)
        if not is_optional(component) and not all(_is_light(each) for each in selections):
            raise TypeError(f"every character has {component.__name__}, since it is not optional")

        def command() -> None:
            for selection in selections:
                selection.table.remove(component, selection.living_rows())

        self.submit(command)

    def destroy(self, selections: Sequence[Selection]) -> None:
        _check_ours(selections)
        if any(each.table.entities[Identity].is_player[each.rows].any() for each in selections):
            raise ValueError("a player cannot be destroyed; use kick")

        def command() -> None:
            for selection in selections:
                table, rows = selection.table, selection.living_rows()
                if isinstance(table, LightTable):
                    table.destroy(rows)
                else:
                    for row in rows.tolist():
                        self._registry.despawn(table.entities.entity_at(row))

        self.submit(command)

    def checked(self, component: type, given: Mapping[str, Any], count: int) -> dict[str, Array]:
        """By column, a value for each of `count` entities. One value will do for all of them."""
        owner = getattr(component, "__name__", repr(component))
        if self._game.components.get(owner) is not component:
            raise KeyError(f"{owner} is not declared with @game.component")
        return checked_columns(component, initial_values(component), given, count)


def checked_columns(
    component: type, known: Collection[str], given: Mapping[str, Any], count: int
) -> dict[str, Array]:
    """As `Commands.checked`, for any component, of which only the `known` columns may be given."""
    owner, specs, values = component.__name__, specs_of(component), {}
    for name, value in given.items():
        if name not in known:
            raise KeyError(f"{owner} has no column {name}; it has {', '.join(known) or 'none'}")
        values[name] = checks.for_each(value, specs[name], count, f"{owner}.{name}")
    return values


def _check_ours(selections: Sequence[Selection]) -> None:
    for selection in selections:
        selection.check_present()
        table, rows = selection.table, selection.rows
        if not table.borrowed.issuperset(rows[table.entities[Ownership].remote[rows]].tolist()):
            raise PermissionError("one of these entities is on another node; use world.transact")


def _is_light(selection: Selection) -> bool:
    return isinstance(selection.table, LightTable)
