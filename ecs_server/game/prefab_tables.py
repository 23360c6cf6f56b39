"""The shape of a `[prefabs.NAME]` table, which is made from a game's components."""

import inspect
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, with_config
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict  # pydantic takes typing's only from Python 3.12

from ecs.components import Pace, Visibility
from ecs.entities import ColumnSpec, specs_of
from ecs.settings import Settings
from ecs_server.config.problems import as_toml, shortened
from ecs_server.config.schema import unset_value
from ecs_server.config.suggestions import did_you_mean
from ecs_server.config.tables import tables_at
from ecs_server.config.values import BadValueError, checked
from ecs_server.game.components import initial_values, name_number
from ecs_server.game.prefab import Prefab

CHARACTER_COMPONENTS: dict[type, dict[str, Any]] = {
    Pace: {"speed_scale": 1.0},
    Visibility: {"concealed": 0, "detects": 0, "party": 0},
}


def _key(kind: Any, meaning: str, unset: Any, **rules: Any) -> Any:
    """A key that stays absent unless it is written, so that it can be inherited."""
    return Annotated[kind, Field(description=meaning, json_schema_extra={"unset": unset}, **rules)]


OWN_KEYS = {
    "extends": _key(str, "Another prefab, whose keys and components this one starts from", ""),
    "kind": _key(str, "What clients are told that it is; empty is the prefab's name", ""),
    "name": _key(str, "The name that clients are told", ""),
    "character": _key(bool, "Make a character, which can walk, and not a light entity", False),
    "lasting": _key(bool, "Its entities survive a restart, with their saved columns", False),
}


def prefab_table(components: Mapping[str, type]) -> Any:
    """The type of one prefab: its own keys, and a table for any of these components."""
    tables = {name: _component_table(component) for name, component in components.items()}
    meaning = "A template for entities. A table such as `[prefabs.NAME.Health]` adds a component."
    return _table("Prefab", meaning, OWN_KEYS | tables | OWN_KEYS)


@cache
def column_fields(component: type) -> dict[str, FieldInfo]:
    """By column, the values that a designer may give it."""
    return {name: FieldInfo.from_annotation(key) for name, key in _column_keys(component).items()}


@cache
def column_defaults(component: type) -> dict[str, Any]:
    """By column, the value that it has unless a designer gives one."""
    fields = column_fields(component)
    return stored_values({name: unset_value(field) for name, field in fields.items()})


def stored_values(written: Mapping[str, Any]) -> dict[str, Any]:
    """A designer's values as their columns hold them. Only a `table_name` is written as text."""
    return {k: name_number(each) if isinstance(each, str) else each for k, each in written.items()}


def fault_of_name(settings: Settings, component: type, column: str, name: Any) -> str:
    """Why a `table_name` column cannot hold this, or "". Any other column has no such fault."""
    if not (section := getattr(specs_of(component).get(column), "tables", "")) or not name:
        return ""
    known = tables_at(settings, section)
    if name not in known:
        hint = did_you_mean(name, known)
        return f"{shortened(as_toml(name))} is not one of [{section}.NAME]{hint}"
    for other in known:
        if other != name and name_number(other) == name_number(name):
            return f"{name} and {other} get the same number in a column; rename one"
    return ""


def problems_of(settings: Settings, prefab: Prefab) -> Iterator[tuple[str, str]]:
    """What its components' own `problems` methods find: a key within the prefab, and the cause."""
    for component, values in prefab.components.items():
        if isinstance(inspect.getattr_static(component, "problems", None), classmethod):
            whole = column_defaults(component) | dict(values)
            for problem in component.problems(settings, prefab, whole):  # type: ignore[attr-defined]
                key, _, cause = problem.partition(": ")
                is_column = key in whole
                yield component.__name__ + f".{key}" * is_column, cause if is_column else problem


@cache
def _component_table(component: type) -> Any:
    meaning = inspect.cleandoc(component.__doc__ or "").partition("\n")[0]
    return _table(component.__name__, meaning, _column_keys(component))


def _table(name: str, meaning: str, keys: dict[str, Any]) -> Any:
    declare: Any = TypedDict  # mypy wants a literal name and keys
    table = declare(name, keys, total=False)
    table.__doc__ = meaning
    return with_config(ConfigDict(extra="forbid", allow_inf_nan=False))(table)


def _column_keys(component: type) -> dict[str, Any]:
    defaults = CHARACTER_COMPONENTS.get(component) or initial_values(component)
    return {name: _column_key(specs_of(component)[name], each) for name, each in defaults.items()}


def _column_key(spec: ColumnSpec, default: Any) -> Any:
    kind: Any
    meaning = getattr(spec, "meaning", "")
    if tables := getattr(spec, "tables", ""):
        return _key(str, meaning or f"One of [{tables}.NAME]", "")
    if spec.dtype.kind == "b":
        kind, limits = bool, {}
    elif spec.dtype.kind == "f":
        most = float(np.finfo(spec.dtype).max)
        kind, limits = float, {"ge": -most, "le": most}
    else:
        kind, limits = int, {"ge": np.iinfo(spec.dtype).min, "le": np.iinfo(spec.dtype).max}
    if within := getattr(spec, "within", None):
        limits = {"ge": max(limits["ge"], within[0]), "le": min(limits["le"], within[1])}
    unset = np.broadcast_to(default, spec.shape).astype(kind if kind is not int else spec.dtype)
    one = _key(kind, meaning or str(spec.dtype), unset.tolist(), **limits)
    if not spec.shape:
        return one
    check = partial(_checked_list, FieldInfo.from_annotation(one), spec)
    meaning = meaning or f"{spec.shape[0]} of {spec.dtype}"
    return Annotated[_key(list[kind], meaning, unset.tolist()), BeforeValidator(check)]


def _checked_list(item: FieldInfo, spec: ColumnSpec, values: Any) -> list[Any]:
    if not isinstance(values, list | tuple):
        raise ValueError(f"the column takes a list of {spec.shape[0]} values")
    if len(values) != spec.shape[0]:
        raise ValueError(f"the column takes {spec.shape[0]} values, not {len(values)}")
    try:
        return [checked(item, each) for each in values]
    except BadValueError as error:
        raise ValueError(f"{error} for {spec.dtype}") from None
