"""Checks levels against the prefabs that their objects place, whichever of the two has changed."""

from collections import Counter
from collections.abc import Mapping

from ecs.entities import specs_of
from ecs.settings import Settings
from ecs_server.config.prefabs import tables_of
from ecs_server.config.problems import ConfigError, listing
from ecs_server.config.tables import tables_at
from ecs_server.game.prefab_objects import LevelPrefabs, object_problems
from ecs_server.levels.level import Level
from ecs_server.levels.loading import file_of, log_notes
from ecs_server.levels.plan import LevelError, Note


def check_objects(settings: Settings, levels: Mapping[str, Level]) -> None:
    """Raises LevelError with each object that cannot be placed. Otherwise logs what will be."""
    if problems := object_problems(settings, levels):
        raise LevelError("\n".join(problems))
    for name, level in levels.items():
        log_notes(name, _notes(LevelPrefabs(level.objects, settings)))


def check_prefab_change(old: Settings, new: Settings, levels: Mapping[str, Level]) -> None:
    """Raises ConfigError if the running levels' objects could not be placed under `new`.

    A level whose file changes is left out, since it is checked when it has been loaded.
    """
    if tables_of(old) != tables_of(new) or _nameable(old) - _nameable(new):
        kept = {
            name: each for name, each in levels.items() if file_of(old, name) == file_of(new, name)
        }
        if problems := object_problems(new, kept):
            raise ConfigError(problems)


def _nameable(settings: Settings) -> set[tuple[str, str]]:
    """Each table that an object's property could name, with its section."""
    components = getattr(settings, "__components__", {}).values()
    sections = {getattr(spec, "tables", "") for c in components for spec in specs_of(c).values()}
    return {(each, name) for each in sections - {""} for name in tables_at(settings, each)}


def _notes(found: LevelPrefabs) -> list[Note]:
    counts = Counter(each.prefab.kind for each in found.by_key.values())
    placed = listing([f"{count:,} {kind}" for kind, count in counts.most_common()])
    return [Note(f"places {placed}")] * bool(counts) + [*map(Note.warning, found.warnings())]
