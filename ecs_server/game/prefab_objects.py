"""Works out what a level's objects place: their prefabs, with their properties written over."""

import json
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from ecs.components import MAX_NAME_BYTES
from ecs.entities import specs_of
from ecs.settings import Settings
from ecs_server.config import schema
from ecs_server.config.prefabs import tables_of
from ecs_server.config.problems import printable, shortened
from ecs_server.config.suggestions import did_you_mean
from ecs_server.config.values import BadValueError, checked
from ecs_server.game.prefab import Prefab
from ecs_server.game.prefab_settings import MAX_PROBLEMS, PrefabSettings, prefab_named
from ecs_server.game.prefab_tables import (
    CHARACTER_COMPONENTS,
    column_fields,
    fault_of_name,
    problems_of,
    stored_values,
)
from ecs_server.levels.level import Level
from ecs_server.levels.loading import file_of
from ecs_server.levels.plan import LevelObject

MOST_SUGGESTIONS = 32  # each compares a name with all the others

Links = Mapping[tuple[type, str], str]  # by reference column, the key of another object


class PlacedPrefab(NamedTuple):
    """One object of a level, and the entity that it stands for."""

    source: LevelObject
    prefab: Prefab
    links: Links


class LevelPrefabs:
    """What one level places under these settings. An object with a problem places nothing."""

    def __init__(self, objects: list[LevelObject], settings: Settings) -> None:
        self.by_key: dict[str, PlacedPrefab] = {}
        self.problems: list[str] = []
        self._settings, self._names = settings, tables_of(settings)
        self._folded = {name.casefold(): name for name in self._names}
        self._components = settings.__components__ if isinstance(settings, PrefabSettings) else {}
        self._unmatched: Counter[str] = Counter()  # classes that are no prefab
        self._unused: dict[tuple[str, str], None] = {}  # prefabs, and properties that set nothing
        self._made: dict[tuple[str, str], tuple[Prefab, Links]] = {}  # most objects are alike
        for each in objects:
            if len(self.problems) == MAX_PROBLEMS:
                return
            try:
                self._add(each)
            except BadValueError as error:
                self.problems.append(printable(f"{_title(each)}: {error}"))
        if not self.problems:
            self.problems += islice(self._broken_links(), MAX_PROBLEMS)

    def warnings(self) -> Iterator[str]:
        """Classes and properties that do nothing here, but are close to a name that would."""
        for kind, count in self._unmatched.most_common(MOST_SUGGESTIONS):
            if hint := did_you_mean(kind, self._names):
                objects = f"{count:,} object{'s' * (count != 1)}"
                yield f"the class {kind!r:.80} of {objects} is no prefab{hint}"
        for name, key in islice(self._unused, MOST_SUGGESTIONS):
            components = prefab_named(self._settings, name).components
            columns = [column for each in components for column in column_fields(each)]
            owners = [each for each in self._components if each.casefold() == key.casefold()]
            if hint := did_you_mean(key, [*columns, *owners]):
                yield f"the property {key!r:.80} sets no column of {name}{hint}"

    def _add(self, source: LevelObject) -> None:
        kind = source.kind.strip()
        name = kind if kind in self._names else self._folded.get(kind.casefold())
        if name is None:
            if source.needs_prefab:
                raise BadValueError(f"there is no such prefab{did_you_mean(kind, self._names)}")
            self._unmatched[kind] += 1
            return
        if not source.key:
            raise BadValueError("it has no id; open the map in Tiled and save it")
        if source.key in self.by_key:
            raise BadValueError("another object has the same id")
        encoded = source.name.encode(errors="replace")
        if len(encoded) > MAX_NAME_BYTES or encoded.decode() != source.name:
            raise BadValueError(f"its name must be at most {MAX_NAME_BYTES} bytes of UTF-8")
        if (likeness := (name, json.dumps(source.properties))) not in self._made:
            self._made[likeness] = self._with_properties(name, source.properties)
        prefab, links = self._made[likeness]
        prefab = replace(prefab, name=source.name) if source.name else prefab
        self.by_key[source.key] = PlacedPrefab(source, prefab, links)

    def _with_properties(self, name: str, properties: dict[str, Any]) -> tuple[Prefab, Links]:
        prefab, links = prefab_named(self._settings, name), {}
        components = {kind: dict(values) for kind, values in prefab.components.items()}
        for key, value in properties.items():
            try:
                if not (target := self._target(prefab, key.strip(), value)):
                    self._unused[name, key] = None
                    continue
                component, columns = target
                self._check_allowed(prefab, component)
                values = components.setdefault(component, {})
                for column, given in columns.items():
                    if _is_reference(component, column):
                        links[component, column] = _key_of(given)
                    else:
                        values |= self._stored(component, column, given)
            except BadValueError as error:
                raise BadValueError(f"property {shortened(key)}: {error}") from None
        prefab = replace(prefab, components=components)
        for key, cause in problems_of(self._settings, prefab):
            raise BadValueError(f"{key}: {cause}")
        return prefab, {c: k for c, k in links.items() if k}

    def _stored(self, component: type, column: str, given: Any) -> dict[str, Any]:
        value = _value_of(component, column, given)
        if cause := fault_of_name(self._settings, component, column, value):
            raise BadValueError(cause)
        return stored_values({column: value})

    def _target(self, prefab: Prefab, key: str, value: Any) -> tuple[type, dict[str, Any]] | None:
        """The component that a property is about, and the columns that it sets."""
        owner, dot, column = key.partition(".")
        if component := self._components.get(owner):
            if dot:
                return component, {column: value}
            if isinstance(value, dict):
                return component, value
            if _parsed(value) is True or value == "":
                return component, {}
            if _parsed(value) is False and component not in prefab.components:
                return None
            raise BadValueError(f"true adds {owner}, and {owner}.COLUMN sets one of its columns")
        if dot:
            raise BadValueError(f"unknown component{did_you_mean(owner, self._components)}")
        owners = [each for each in prefab.components if key in column_fields(each)]
        if len(owners) > 1:
            choices = " or ".join(f"{each.__name__}.{key}" for each in owners)
            raise BadValueError(f"several components have that column; write {choices}")
        return (owners[0], {key: value}) if owners else None

    def _check_allowed(self, prefab: Prefab, component: type) -> None:
        if component in CHARACTER_COMPONENTS and not prefab.character:
            raise BadValueError(f"only a character has {component.__name__}")
        assert isinstance(self._settings, PrefabSettings)
        module = self._settings.__modules__.get(component.__name__)
        if module and not getattr(self._settings, module).enabled:
            raise BadValueError(f"belongs to [{module}], and {module}.enabled is false")

    def _broken_links(self) -> Iterator[str]:
        for placed in self.by_key.values():
            for (component, column), key in placed.links.items():
                if key not in self.by_key:
                    cause = f"refers to object {shortened(key)}, which places no prefab"
                    yield printable(
                        f"{_title(placed.source)}: {component.__name__}.{column} {cause}"
                    )


def object_problems(settings: Settings, levels: Mapping[str, Level]) -> list[str]:
    """Each object that cannot be placed under these settings, with its file and the cause."""
    lines = (
        printable(f"{file_of(settings, name)}: {problem}")
        for name, level in levels.items()
        for problem in LevelPrefabs(level.objects, settings).problems
    )
    return list(dict.fromkeys(lines))  # levels may share a file


def _title(source: LevelObject) -> str:
    x, y = source.point
    which = shortened(source.key) or f"at ({x:.0f}, {y:.0f})"
    return f"object {which} ({shortened(source.kind)})"


def _is_reference(component: type, column: str) -> bool:
    return getattr(specs_of(component).get(column), "is_reference", False)


def _key_of(value: Any) -> str:
    """Tiled writes 0 for a property that refers to no object."""
    if type(value) not in (int, str):
        raise BadValueError("a reference takes the id of another object")
    return "" if str(value).strip() == "0" else str(value).strip()


def _value_of(component: type, column: str, value: Any) -> Any:
    fields = column_fields(component)
    if column not in fields:
        hint = did_you_mean(column, fields)
        raise BadValueError(f"{component.__name__} has no column {shortened(column)}{hint}")
    if isinstance(value, str) and getattr(specs_of(component)[column], "tables", False):
        return value.strip()
    if isinstance(value, list):  # each item of a list in Tiled has a type and a value
        value = [_parsed(each.get("value")) if isinstance(each, dict) else each for each in value]
    elif isinstance(value, str) and specs_of(component)[column].shape:
        value = f"[{value.strip().strip('[]()')}]"
    try:
        return checked(fields[column], _parsed(value))
    except BadValueError as error:
        allowed = schema.allowed(fields[column])
        raise BadValueError(f"{error}; allowed: {allowed}") from None


def _parsed(value: Any) -> Any:
    """A new property in Tiled is text unless its type is changed, so "60" is read as 60."""
    if isinstance(value, str) and len(value) < 4096 and not {"\n", "#"} & set(value):
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {value.lower()}")["value"]
    return value
