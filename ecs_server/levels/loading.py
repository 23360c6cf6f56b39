"""Loads the levels that the settings name."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ecs.settings import LevelSettings, Settings
from ecs_server.config.problems import printable
from ecs_server.levels.files import Files, ParseBudget, is_mesh_file, within
from ecs_server.levels.fitting import fitted
from ecs_server.levels.free_places import Room
from ecs_server.levels.heightmap import import_heightmap
from ecs_server.levels.json_level import VERSION_KEY, import_json_level
from ecs_server.levels.level import MAIN, MAX_PACKED_BYTES, Level
from ecs_server.levels.plan import LevelError, Note, Plan

log = logging.getLogger(__name__)

OTHER_3D_SUFFIXES = ".fbx", ".blend", ".dae", ".stl", ".ply", ".usd", ".umap", ".unity", ".tscn"
MAX_TOTAL_BYTES = 512 << 20
BYTES_PER_POINT, BYTES_PER_CHARACTER = 128, 16  # of spawns and regions, as Python objects


class Recipe(NamedTuple):
    """All the settings that a level depends on."""

    table: LevelSettings
    room: Room


Wanted = dict[str, Recipe]


def load_levels(settings: Settings, folder: Path) -> dict[str, Level]:
    """By name. MAIN is absent if [map] names no file and no heightmap. Raises LevelError.

    Logs how each was read.
    """
    levels = load_wanted(wanted_levels(settings), folder, Files())
    for name, level in levels.items():
        log_notes(name, level.notes)
    return levels


def log_notes(name: str, notes: list[Note]) -> None:
    """Log what the importer found in a level, and its warnings."""
    for note, line in zip(notes, note_lines(name, notes), strict=True):
        log.log(logging.WARNING if note.is_warning else logging.INFO, "%s", line)


def note_lines(name: str, notes: list[Note]) -> list[str]:
    """Each of the level's notes as one line."""
    table, title = (f"map.levels.{name}", f"level {name!r}") if name else ("map", "the main level")
    return [
        printable(f"{title}: {note.text}" + f"; set {table}.{note.remedy}" * bool(note.remedy))
        for note in notes
    ]


def file_of(settings: Settings, name: str) -> str:
    """The map of the level of that name, as the settings write it. Empty if there is none."""
    table = settings.map if name == MAIN else settings.map.levels.get(name)
    return table.file if table else ""


def room_of(settings: Settings) -> Room:
    """The settings that decide where a character can start."""
    movement, world = settings.movement, settings.world
    return Room(
        movement.capsule_radius,
        movement.max_step_height,
        world.half_extent,
        world.spawn_half_extent,
        movement.capsule_height,
        movement.walkable_slope,
    )


def wanted_levels(settings: Settings) -> Wanted:
    """The recipe of each level that the settings name.

    Keys that a game has added are left out, since a worker could not import their classes.
    """
    tables = dict(settings.map.levels)
    if MAIN in tables:
        raise LevelError("map.levels: a level's name cannot be empty")
    if settings.map.file or settings.map.heightmap:
        tables = {MAIN: settings.map} | tables
    keys, room = set(LevelSettings.model_fields), room_of(settings)
    return {
        name: Recipe(LevelSettings(**table.model_dump(include=keys)), room)
        for name, table in tables.items()
    }


def load_wanted(wanted: Wanted, folder: Path, files: Files) -> dict[str, Level]:
    """Load each level by its recipe. Those with the same recipe share one object."""
    loaded: dict[Recipe, Level] = {}
    total = 0
    for name, recipe in wanted.items():
        if recipe not in loaded:
            loaded[recipe] = _load(recipe, folder, files)
            total += _size(loaded[recipe])
        if total > MAX_TOTAL_BYTES:
            raise LevelError(
                f"with level {name!r}, the levels take over {MAX_TOTAL_BYTES >> 20} MiB together; "
                "each holds its own copy of a heightmap, unless all their settings are the same"
            )
    return {name: loaded[recipe] for name, recipe in wanted.items()}


def import_plan(
    path: Path, units_per_pixel: float, files: Files, wall_marks: str = "", spawn_marks: str = ""
) -> Plan:
    """Read a Tiled map or a JSON level. The contents decide which, not the file's name."""
    from ecs_server.levels.tiled.importer import import_tiled  # so that only maps pay for these
    from ecs_server.levels.tiled.library import read_document

    files.budget = ParseBudget()
    with within(path):
        if path.suffix.lower() in OTHER_3D_SUFFIXES:
            raise LevelError("is in a 3D format that cannot be read; export it as .glb")
        document = read_document(path, files, "map")
        if VERSION_KEY in document:
            return import_json_level(document)
        if "layers" in document:
            return import_tiled(
                document, path.parent, units_per_pixel, files, wall_marks, spawn_marks
            )
        raise LevelError(f'is neither a Tiled map nor a level with an "{VERSION_KEY}" key')


def _load(recipe: Recipe, folder: Path, files: Files) -> Level:
    settings, plan, ground = recipe.table, Plan(), None
    is_mesh = is_mesh_file(settings.file)
    if settings.file and not is_mesh:
        marks = settings.wall_marks, settings.spawn_marks
        plan = import_plan(folder / settings.file, settings.units_per_pixel, files, *marks)
    if settings.heightmap:
        with within(path := folder / settings.heightmap):
            ground = import_heightmap(path, settings, files)
    with within(path := folder / (settings.file or settings.heightmap)):
        if is_mesh:
            from ecs_server.levels.mesh.importer import load_mesh_level  # and so its libraries

            level = load_mesh_level(path, settings, recipe.room, ground, files)
        else:
            level = fitted(Level.of(replace(plan, ground=ground)), plan.layout, recipe.room)
        if len(level.packed) > MAX_PACKED_BYTES:
            whole = "with its heightmap it" if ground else "it"
            raise LevelError(f"{whole} packs to over {MAX_PACKED_BYTES >> 20} MiB")
    return level


def _size(level: Level) -> int:
    points = len(level.spawns) + sum(len(region.points) for region in level.regions)
    text = sum(len(json.dumps([each.name, each.kind, each.properties])) for each in level.regions)
    points += len(level.objects)
    text += sum(len(json.dumps(each.properties)) for each in level.objects)
    packed = len(level.packed) + len(level.packed_regions)
    packed += sum(each.nbytes for each in level.art or ())
    return packed + BYTES_PER_POINT * points + BYTES_PER_CHARACTER * text
