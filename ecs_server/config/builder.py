"""Applies entries to the defaults, collecting every problem instead of stopping at the first."""

from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from ecs.settings import Settings
from ecs_server.config import schema
from ecs_server.config.includes import INCLUDE
from ecs_server.config.problems import NO_INPUT, ConfigError, KeyPath, Location, Problem, as_toml
from ecs_server.config.rules import HOSTS, Conflict, Remedy, conflicts
from ecs_server.config.secrecy import concealed
from ecs_server.config.suggestions import best_guess
from ecs_server.config.syntax import Entry
from ecs_server.config.values import BadValueError, checked

SettingsT = TypeVar("SettingsT", bound=Settings)

MAX_BAD_ENTRIES = 100  # unknown or unreadable; each takes milliseconds to find a suggestion for


class SettingsBuilder(Generic[SettingsT]):
    """Builds settings: `add` each entry in reading order, then call `finish`."""

    def __init__(self, model: type[SettingsT], name: str) -> None:
        self._model = model
        self._root = schema.root_of(model)
        self._values = schema.defaults(self._root)
        self._whole_file = Location(name=name)
        self._places: dict[KeyPath, Location] = {}
        self._problems: list[Problem] = []
        # Keys whose value was refused. Checking their defaults instead would report false problems.
        self._refused: set[KeyPath] = set()
        # Each unknown table that has been reported, and the table that was probably meant.
        self._unknown_tables: dict[KeyPath, KeyPath | None] = {}
        self._bad_entries = 0
        self._definitions: dict[KeyPath, Location] = {}  # of keys and of named tables, in files

    def add(self, entry: Entry) -> None:
        """Apply one entry, or note its problem. Raises ConfigError only past MAX_BAD_ENTRIES."""
        self._bad_entries += bool(entry.error) or schema.find(self._root, entry.path) is None
        if self._bad_entries > MAX_BAD_ENTRIES:
            cause = f"over {MAX_BAD_ENTRIES} entries are unknown or unreadable, so checking stops"
            raise ConfigError([*map(str, self._problems), f"{self._whole_file.name}: {cause}"])
        entry = concealed(self._root, entry)
        path = entry.path
        if table := self._unknown_tables.get(path[:-1]):
            path = (*table, path[-1])
        field = schema.find(self._root, path)
        if entry.error:
            self._refuse(entry, path, entry.error)
        if field is None:
            self._refuse_unknown(entry, path)
        elif entry.error or self._is_in_another_file(entry, path, field):
            return
        elif not schema.is_table(field):
            self._set(entry, path, field)
        elif entry.value == {}:
            self._table(path)
            self._places[path] = entry.place
        else:
            keys = ", ".join(schema.members(field)) or "no keys"
            self._refuse(entry, path, f"is a section, not a key; it holds {keys}")

    def finish(self) -> SettingsT:
        """The settings, or a ConfigError that lists every problem in reading order."""
        self._drop_unnamed_defaults()
        settings = self._validated()
        for conflict in conflicts(settings or self._core_settings()):
            self._refuse_conflict(conflict)
        if settings is None or self._problems:
            self._problems.sort(key=lambda problem: problem.place)
            raise ConfigError(map(str, self._problems))
        return settings

    def _is_in_another_file(self, entry: Entry, path: KeyPath, field: FieldInfo) -> bool:
        """Sections may span files, but a key or a table such as [prefabs.NAME] may not."""
        named = schema.named_table(self._root, path)
        if entry.place.is_override or (schema.is_table(field) and not named):
            return False
        first = self._definitions.setdefault(named or path, entry.place)
        if first.name != entry.place.name and (named or path) not in self._refused:
            self._refused.add(named or path)
            cause = f"is defined twice, first at {first}"
            self._problems.append(Problem(entry.place, named or path, cause))
        return first.name != entry.place.name

    def _drop_unnamed_defaults(self) -> None:
        """If a file has tables such as [inventory.items.NAME], they replace the built-in ones.

        Top-level tables, such as [effects.NAME], are added to those that the game has defined.
        """
        defaults = schema.defaults(self._root)
        for pattern, field in schema.walk(self._root):
            if len(pattern) == 1 or schema.ANY_NAME not in schema.members(field):
                continue
            names = defaults[pattern[0]] if pattern[1] == schema.ANY_NAME else [pattern[1]]
            for path in ((pattern[0], name, *pattern[2:]) for name in names):
                inside = {key: at for key, at in self._places.items() if key[: len(path)] == path}
                if not all(place.is_override for place in inside.values()):
                    table = self._table(path)
                    for name in table.keys() - {key[len(path)] for key in inside if key != path}:
                        del table[name]

    def _table(self, path: KeyPath) -> dict[str, Any]:
        table = self._values
        for name in path:
            if table.get(name) is None:
                table[name] = {}
            table = table[name]
        return table

    def _set(self, entry: Entry, path: KeyPath, field: FieldInfo) -> None:
        value = entry.value
        if schema.type_of(field) is str and not isinstance(value, str):
            value = entry.as_text or value
        if path in HOSTS and isinstance(value, str) and not value.strip():
            # To a socket, an empty host means every interface.
            cause = 'is empty; write "127.0.0.1" for this machine only, or "0.0.0.0" for any'
            self._problems.append(Problem(entry.place, entry.path, cause))
            return
        try:
            self._table(path[:-1])[path[-1]] = checked(field, value)
        except BadValueError as error:
            self._refuse(entry, path, str(error))
        else:
            self._places[path] = entry.place

    def _refuse(self, entry: Entry, path: KeyPath, cause: str) -> None:
        field = schema.find(self._root, path)
        allowed = schema.allowed(field) if field else ""
        self._problems.append(Problem(entry.place, entry.path, cause, allowed))
        self._refused.add(path)

    def _refuse_unknown(self, entry: Entry, path: KeyPath) -> None:
        is_table = entry.value == {}
        if path[-1:] == INCLUDE and len(path) > 1 and isinstance(entry.value, list):
            cause = "write include at the top of a file, before its first section"
            self._problems.append(Problem(entry.place, entry.path, cause))
            return
        if path == INCLUDE and entry.error:
            return
        guess = best_guess(self._root, path, is_table=is_table)
        if is_table:
            self._unknown_tables[path] = guess
            cause = "unknown section"
        else:
            cause = "unknown key" if len(path) > 1 else "key outside any section"

        if (holder := schema.find(self._root, path[:-1])) and schema.is_sparse(holder):
            cause = (
                "unknown column" if len(path) > 3 else "unknown component" if is_table else cause
            )

        if guess is None:
            if path[:-1] in self._unknown_tables:
                return
            cause += self._choices(path[:-1])
        elif is_table:
            cause += f"; did you mean [{'.'.join(guess)}]?"
        else:
            self._refused.add(guess)
            cause += f"; did you mean {'.'.join(guess)}?"
            if guess[:-1] not in (path[:-1], ()) and not entry.place.is_override:
                cause += f" Write {guess[-1]} under [{'.'.join(guess[:-1])}]"
        self._problems.append(Problem(entry.place, entry.path, cause))

    def _choices(self, path: KeyPath) -> str:
        """What the nearest known table holds."""
        while (table := schema.find(self._root, path)) is None or not schema.is_table(table):
            path = path[:-1]
        holder = f"[{'.'.join(path)}] holds" if path else "the sections are"
        return f"; {holder} {', '.join(schema.members(table)) or 'no keys'}"

    def _validated(self) -> SettingsT | None:
        """Catch what only the whole model knows: required keys and a game's own validators."""
        try:
            return self._model.model_validate(self._values)
        except ValidationError as error:
            for detail in error.errors():
                path = tuple(map(str, detail["loc"]))
                if path not in self._refused:
                    cause = detail["msg"].removeprefix("Value error, ")
                    cause = "is required" if detail["type"] == "missing" else cause
                    field = schema.find(self._root, path)
                    is_of_one_key = field and detail["input"] is not NO_INPUT
                    allowed = schema.allowed(field) if field and is_of_one_key else ""
                    self._problems.append(Problem(self._nearest_place(path), path, cause, allowed))
            return None

    def _core_settings(self) -> Settings:
        """Unvalidated core sections, so that conflicts are found even if another section fails."""
        sections = {
            name: schema.type_of(field).model_construct(**self._values.get(name, {}))
            for name, field in Settings.model_fields.items()
        }
        return Settings.model_construct(**sections)

    def _nearest_place(self, path: KeyPath) -> Location:
        if not path:
            return self._whole_file
        inside = (place for key, place in self._places.items() if key[: len(path)] == path)
        return self._places.get(path) or next(inside, None) or self._nearest_place(path[:-1])

    def _refuse_conflict(self, conflict: Conflict) -> None:
        if any(_path(remedy) in self._refused for remedy in conflict.remedies):
            return
        blamed, other = sorted(conflict.remedies, key=self._blame_rank, reverse=True)
        path = _path(blamed)
        cause = (
            f"{as_toml(_value(self._values, blamed))} conflicts with {other.key} = "
            f"{as_toml(_value(self._values, other))} "
            f"({self._places.get(_path(other), 'the default')}): {conflict.rule}"
        )
        place = self._places.get(path, self._whole_file)
        self._problems.append(Problem(place, path, cause, self._allowed_by(blamed)))

    def _blame_rank(self, remedy: Remedy) -> tuple[bool, bool]:
        """Which key of a conflict to report: first one that left its default, then a --set."""
        place = self._places.get(_path(remedy))
        is_changed = _value(self._values, remedy) != _value(schema.defaults(self._root), remedy)
        return is_changed, place is not None and place.is_override

    def _allowed_by(self, remedy: Remedy) -> str:
        field = schema.find(self._root, _path(remedy))
        assert field is not None
        if remedy.other_than is not None:
            return f"{schema.allowed(field)} except {remedy.other_than}"
        low, high = schema.limits(field)
        span = schema.span(remedy.at_least or low, remedy.at_most or high)
        return f"{span} {schema.unit(field)}".strip()


def _path(remedy: Remedy) -> KeyPath:
    return tuple(remedy.key.split("."))


def _value(values: dict[str, Any], remedy: Remedy) -> Any:
    section, key = _path(remedy)
    return values[section][key]
