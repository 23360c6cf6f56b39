"""Checks tables that the designer names, such as `[effects.NAME]`, and references to them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic import BaseModel

from ecs.settings import Settings
from ecs_server.config import schema
from ecs_server.config.problems import as_toml, shortened
from ecs_server.config.suggestions import did_you_mean

MAX_TABLES = 5000  # of one kind
MAX_NAME_BYTES = 32
MAX_PROBLEMS = 100  # a suggestion among thousands of names takes a while


@dataclass(frozen=True)
class NameIn:
    """Marks a key that names another table, as in `Annotated[str, NameIn("effects")]`.

    The key may also be a list of names, or a table whose keys are names. "" names nothing.
    """

    tables: str  # dotted, as in "inventory.items"
    built_in: tuple[str, ...] = ()  # names that need no table


def table_problems(settings: Settings, name: str) -> list[str]:
    """What is wrong with the names and references in one section, and with its named tables."""
    section = getattr(settings, name)
    kind = schema.members(type(settings).model_fields[name]).get(schema.ANY_NAME)
    if kind is None:
        problems = _unknown_names(settings, section, name)
    elif schema.is_sparse(kind):
        return []
    else:
        problems = _problems_of_tables(settings, section, name, schema.type_of(kind))
    return [*islice(problems, MAX_PROBLEMS)]


def _problems_of_tables(
    settings: Settings, tables: Mapping[str, Any], section: str, kind: Any
) -> Iterator[str]:
    if len(tables) > MAX_TABLES:
        yield f"{section}: there are {len(tables):,} tables; allowed: at most {MAX_TABLES:,}"
        return
    for name, table in tables.items():
        path = f"{section}.{name}"
        if "." in name or not (name.isprintable() and 1 <= len(name.encode()) <= MAX_NAME_BYTES):
            yield f"{path}: a name is 1 to {MAX_NAME_BYTES} bytes, with no dot"
        yield from _unknown_names(settings, table, path)
        if callable(problems := getattr(table, "problems", None)):
            yield from (f"{path}.{each}" for each in problems(settings))
    if tables and callable(problems := getattr(kind, "problems_of_all", None)):
        yield from problems(settings)


def _unknown_names(settings: Settings, value: Any, path: str) -> Iterator[str]:
    if isinstance(value, BaseModel):
        for key, field in type(value).model_fields.items():
            member = getattr(value, key)
            for mark in field.metadata:
                if isinstance(mark, NameIn):
                    yield from _check_names(settings, mark, member, f"{path}.{key}")
            yield from _unknown_names(settings, member, f"{path}.{key}")
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _unknown_names(settings, member, f"{path}.{key}")
    elif isinstance(value, list | tuple):
        for index, member in enumerate(value):
            yield from _unknown_names(settings, member, f"{path}[{index}]")


def tables_at(settings: Settings, path: str) -> dict[str, Any]:
    """The named tables at a dotted path, such as "inventory.items". Empty if there are none."""
    tables: Any = settings
    for part in path.split("."):
        tables = getattr(tables, part, None)
    return tables if isinstance(tables, dict) else {}


def _check_names(settings: Settings, mark: NameIn, value: Any, path: str) -> Iterator[str]:
    known = tables_at(settings, mark.tables)
    for name in ([value] if isinstance(value, str) else value) if value else ():
        if name not in known and name not in mark.built_in:
            key = f"{path}.{name}" if isinstance(value, dict) else path
            hint = did_you_mean(name, [*known, *mark.built_in])
            yield f"{key}: {shortened(as_toml(name))} is not one of [{mark.tables}.NAME]{hint}"
