"""The `[prefabs]` section: how its tables must fit each other, and the prefabs that they give."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, ValidationError, create_model, model_validator
from pydantic_core import InitErrorDetails

from ecs.components import MAX_KIND_BYTES, MAX_NAME_BYTES
from ecs.entities import specs_of
from ecs.settings import Settings
from ecs_server.config.prefabs import MAX_ANCESTORS, Tables, lineage_of, merged, tables_of
from ecs_server.config.problems import NO_INPUT, KeyPath, as_toml, shortened
from ecs_server.config.suggestions import did_you_mean
from ecs_server.game.prefab import Prefab
from ecs_server.game.prefab_tables import (
    CHARACTER_COMPONENTS,
    OWN_KEYS,
    fault_of_name,
    prefab_table,
    problems_of,
    stored_values,
)

MAX_PREFABS = 5000
MAX_PROBLEMS = 100  # a suggestion among thousands of names takes a while


class PrefabSettings(Settings):
    """Settings with a `[prefabs]` section. `with_prefabs` makes one for a game."""

    __components__: ClassVar[dict[str, type]]
    __modules__: ClassVar[dict[str, str]]  # by component, the section that can switch it off

    @model_validator(mode="after")
    def _check_prefabs(self) -> Self:
        errors = [
            InitErrorDetails(
                type="value_error", loc=("prefabs", *path), input=NO_INPUT, ctx={"error": cause}
            )
            for (path, cause), _ in zip(_problems(self), range(MAX_PROBLEMS), strict=False)
        ]
        if errors:
            raise ValidationError.from_exception_data("Settings", errors)
        return self


def with_prefabs(
    model: type[Settings], components: Mapping[str, type], modules: Mapping[str, str]
) -> type[Settings]:
    """`model` with prefabs of these components. `modules` has the section of each module's own."""
    components = {each.__name__: each for each in CHARACTER_COMPONENTS} | dict(components)
    table: Any = dict.__class_getitem__((str, prefab_table(components)))
    made: Any = create_model(
        "Settings",
        __base__=(PrefabSettings,) if model is Settings else (model, PrefabSettings),
        __doc__=Settings.__doc__,
        prefabs=(table, Field({}, description="Templates for entities, by name")),
    )
    made.__components__, made.__modules__ = components, dict(modules)
    return made  # type: ignore[no-any-return]


def prefab_named(settings: Settings, name: str) -> Prefab:
    """The prefab of that name in these settings, with all that it inherits.

    Raises KeyError if there is none.
    """
    tables = tables_of(settings)
    if name not in tables or not isinstance(settings, PrefabSettings):
        hint = did_you_mean(name, tables)
        raise KeyError(f"there is no [prefabs.{name}] in the settings{hint}")
    whole = merged(tables, name)
    components = {
        settings.__components__[key]: stored_values(whole[key])
        for key in whole
        if key not in OWN_KEYS
    }
    kind = whole.get("kind") or name
    lasting = name if whole.get("lasting") else ""
    return Prefab(kind, components, whole.get("name", ""), whole.get("character", False), lasting)


def columns_of(settings: Settings, name: str) -> dict[str, np.dtype[Any]]:
    """The columns of the game's or a module's component of that name, if any, with their types."""
    component = getattr(settings, "__components__", {}).get(name)
    specs = specs_of(component) if component else {}
    return {key: np.dtype((spec.dtype, spec.shape)) for key, spec in specs.items()}


def _problems(settings: PrefabSettings) -> Iterator[tuple[KeyPath, str]]:
    tables = tables_of(settings)
    if len(tables) > MAX_PREFABS:
        yield (), f"there are {len(tables):,} prefabs; allowed: at most {MAX_PREFABS:,}"
        return
    for name, table in tables.items():
        if "." in name or not (name.isprintable() and 1 <= len(name.encode()) <= MAX_NAME_BYTES):
            yield (name,), f"a prefab's name is 1 to {MAX_NAME_BYTES} bytes, with no dot"
            continue
        if cause := _fault_of_parent(tables, name):
            yield (name, "extends"), cause
            continue
        whole = merged(tables, name)
        if not whole.get("kind") and len(name.encode()) > MAX_KIND_BYTES:
            yield (name,), f"a kind is at most {MAX_KIND_BYTES} bytes, so set a shorter `kind`"
        for key, most in (("kind", MAX_KIND_BYTES), ("name", MAX_NAME_BYTES)):
            if len(table.get(key, "").encode()) > most:
                yield (name, key), f"is too long; allowed: at most {most} bytes"
        for key in whole:
            module = settings.__modules__.get(key)
            if module and key in table and not getattr(settings, module).enabled:
                yield (name, key), f"belongs to [{module}], and {module}.enabled is false"
            is_for_characters = settings.__components__.get(key) in CHARACTER_COMPONENTS
            if is_for_characters and not whole.get("character"):
                yield (name, key), "only a character has this; write character = true"
        yield from _problems_of_values(settings, name, table)


def _problems_of_values(
    settings: PrefabSettings, name: str, table: Mapping[str, Any]
) -> Iterator[tuple[KeyPath, str]]:
    for key in (each for each in table if each not in OWN_KEYS):
        for column, value in table[key].items():
            if cause := fault_of_name(settings, settings.__components__[key], column, value):
                yield (name, key, column), cause
    for key, cause in problems_of(settings, prefab_named(settings, name)):
        yield (name, *key.split(".")), cause


def _fault_of_parent(tables: Tables, name: str) -> str:
    """Only the prefab that is at fault is blamed, and not those that extend it."""
    parent, lineage = tables[name].get("extends"), lineage_of(tables, name)
    if parent and parent not in tables:
        others = [each for each in tables if each != name]
        return f"there is no prefab {shortened(as_toml(parent))}{did_you_mean(parent, others)}"
    beyond = tables[lineage[-1]].get("extends")
    if beyond == name:
        return f"the prefabs form a cycle: {' -> '.join([*lineage, name])}"
    if beyond in tables and beyond not in lineage:
        return f"a prefab has at most {MAX_ANCESTORS} ancestors"
    return ""
