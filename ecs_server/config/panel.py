"""Describes the settings to the Tune panel: a tree of controls, and their values by key."""

import math
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from ecs.settings import Settings
from ecs_server.config import schema
from ecs_server.config.edits import FILE_ONLY, key_of
from ecs_server.config.export import JSON_TYPES
from ecs_server.config.problems import KeyPath


def panel_schema(model: type[Settings]) -> dict[str, Any]:
    """By section, a table: `{description, keys, tables, each}`. Secrets are left out.

    `keys` holds controls and `tables` holds tables, by name. `each` is there only if the user
    chooses the names, and is the control or the table that every name has. A `sparse` table,
    such as a prefab, has only the keys and the tables that were written in it.
    """
    root = schema.root_of(model)
    return _table(root, schema.defaults(root), ()).get("tables") or {}


def panel_values(model: type[Settings], values: Any) -> dict[str, Any]:
    """What each control shows, by key. `values` is a Settings, or nested dicts of its shape."""
    return {key_of(path): value for path, value in _values(schema.root_of(model), values, ())}


def _values(field: FieldInfo, value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if schema.is_secret(field) or path in FILE_ONLY:
        return
    if schema.is_sparse(field):
        yield path, {}  # it may be empty, and still count
    if members := schema.members(field):
        for name, member in dict(value or {}).items():
            if inner := members.get(name) or members.get(schema.ANY_NAME):
                yield from _values(inner, member, (*path, str(name)))
    elif _control_type(schema.type_of(field)):
        yield path, _finite(to_jsonable_python(value))


def _table(table: FieldInfo, defaults: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    """Empty if it holds nothing to edit."""
    parts: dict[str, Any] = {}
    for name, field in schema.members(table).items():
        is_table = schema.is_table(field)
        if schema.is_secret(field) or (*path, name) in FILE_ONLY:
            continue
        if is_table:
            part = _table(field, defaults.get(name) or schema.defaults(field), (*path, name))
        else:
            part = _control(field, defaults.get(name, schema.unset_value(field)))
        if part and name == schema.ANY_NAME:
            parts["each"] = part
        elif part:
            parts.setdefault("tables" if is_table else "keys", {})[name] = part
    if schema.is_sparse(table):
        parts["sparse"] = True
    return {"description": schema.summary(table), "keys": {}} | parts if parts else {}


def _control(field: FieldInfo, default: Any) -> dict[str, Any]:
    kind = schema.type_of(field)
    if not _control_type(kind):
        return {}
    low, high = schema.limits(field)
    control = {
        "type": _control_type(kind),
        "default": _finite(to_jsonable_python(default)),
        "minimum": low,
        "maximum": high,
        "unit": schema.unit(field),
        "description": field.description or "",
        "restart": schema.needs_restart(field),
    }
    if get_origin(kind) is Literal:
        control["choices"] = list(get_args(kind))
    if field.default is None:
        control["optional"] = True
    return control


def _finite(value: Any) -> Any:
    """JSON has no infinity or NaN, which a column's default may be. Their boxes are empty."""
    if isinstance(value, list):
        return [*map(_finite, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _control_type(kind: Any) -> str | None:
    if get_origin(kind) in (list, tuple):
        is_plain = all(each is ... or _control_type(each) for each in get_args(kind))
        return "array" if is_plain else None
    return JSON_TYPES.get(type(get_args(kind)[0]) if get_origin(kind) is Literal else kind)
