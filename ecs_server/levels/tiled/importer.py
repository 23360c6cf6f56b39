"""Imports a map from the Tiled editor."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ecs_server.config.problems import listing
from ecs_server.levels.files import Files, within
from ecs_server.levels.limits import MAX_REGIONS, BoundedPlan
from ecs_server.levels.plan import (
    LevelError,
    LevelObject,
    MapLayout,
    Note,
    PaintedFloor,
    Plan,
    Point,
    Region,
)
from ecs_server.levels.tiled.doors import door_of
from ecs_server.levels.tiled.drawing import DECIMALS, Drawing, FlatLayer, object_subject
from ecs_server.levels.tiled.model import Map, Object
from ecs_server.levels.tiled.starts import Starts
from ecs_server.levels.tiled.walls import WallFinder

SMALLEST_TILE = 8  # pixels; on a map with no tile layer, anything less is only a grid to snap to


def import_tiled(
    document: dict[str, Any],
    folder: Path,
    scale: float,
    files: Files,
    wall_marks: str = "",
    spawn_marks: str = "",
) -> Plan:
    """Find a parsed map's walls, starts, regions and objects. `scale` is in UU per pixel."""
    tiled_map = Map.model_validate(document)
    if tiled_map.orientation != "orthogonal":
        raise LevelError(f"{tiled_map.orientation} maps are not supported, only orthogonal ones")
    drawing, bounded = Drawing(tiled_map, folder, scale, files), BoundedPlan()
    walls, starts = WallFinder(drawing, wall_marks), Starts(drawing, spawn_marks)
    with within("a start"):
        for point in starts.points:
            bounded.add_spawn(point)
    for layer in drawing.layers:
        with within(layer):
            _add_objects(drawing, layer, walls, starts, bounded)
            door = walls.doors.get(layer)
            number = bounded.add_door(door.name, door.starts_open) if door else 0
            for wall in walls.of_tiles(layer):
                bounded.add_wall(replace(wall, door=number) if door else wall)

    notes = [*walls.report(), *starts.report()]
    if doors := bounded.plan.doors:
        notes.append(Note(f"doors are {listing([f'{each.name!r:.40}' for each in doors])}"))
    layout = _layout(drawing, walls, starts, bounded.plan)
    if drawing.unread:
        text = f"some tiles were not searched for marks: {listing(list(drawing.unread))}"
        notes.append(Note(text) if walls.by_role else Note.warning(text))
    return replace(bounded.plan, layout=layout, notes=notes)


def _add_objects(
    drawing: Drawing, layer: FlatLayer, walls: WallFinder, starts: Starts, bounded: BoundedPlan
) -> None:
    subjects = list(layer.subjects)
    for index, (shape, sprite) in enumerate(drawing.objects(layer)):
        is_start, is_only_wall = (layer, index) in starts.objects, False
        with within(f"object {shape.id}"):
            if door := door_of([*subjects, object_subject(shape)]):
                number, is_only_wall = bounded.add_door(door.name, door.starts_open), True
                bounded.add_wall(replace(walls.of_door(shape, sprite, layer), door=number))
            elif walls.by_role or not is_start:  # a player's sprite often has a collision shape
                found, is_only_wall = walls.of_object(shape, sprite, layer)
                for wall in found:
                    bounded.add_wall(wall)
            is_region = not (is_only_wall or (is_start and starts.by_role))
            if not (is_region or shape.kind):
                continue
            points = drawing.outline(shape, sprite, layer)
            if shape.kind:
                bounded.add_object(_level_object(shape, points))
            # Nobody can enter a point, so those that may be prefabs need not use up the regions.
            if is_region and not (
                drawing.object_count > MAX_REGIONS and shape.kind and len(points) == 1
            ):
                name = shape.name or shape.kind
                bounded.add_region(Region(name, points, shape.kind, shape.values))


def _level_object(shape: Object, outline: list[Point]) -> LevelObject:
    x, y = (round(sum(each) / len(each), DECIMALS) for each in zip(*outline, strict=True))
    key = str(shape.id or "")
    return LevelObject(key, shape.kind, (x, y), None, shape.rotation, shape.name, shape.values)


def _layout(drawing: Drawing, walls: WallFinder, starts: Starts, plan: Plan) -> MapLayout:
    tiled_map, scale = drawing.map, drawing.scale
    across, down = tiled_map.tilewidth, tiled_map.tileheight
    floors, corners = [], list[Point]()
    for layer in drawing.layers:
        for column, row, gids in drawing.art_cells(layer).grids:
            rows, columns = np.nonzero(gids)
            ends = [(columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1), (0, 0)]
            pixels = [(float(column + x) * across, float(row + y) * down) for x, y in ends]
            *box, corner = drawing.in_world(pixels, layer)
            corners += box
            if (painted := ~np.isin(gids, [0, *walls.gids.get(layer, [])])).any():
                floors.append(PaintedFloor(corner, painted))
    right, bottom = drawing.width * scale / 2, drawing.height * scale / 2
    if tiled_map.infinite or not (right and bottom):
        corners += [point for wall in plan.walls for point in wall.points] + plan.spawns
    if not corners or (right and bottom and not tiled_map.infinite):
        corners = [(-right, -bottom), (right, bottom)]
    xs, ys = zip(*corners, strict=True)
    has_tiles = any(layer.own.type == "tilelayer" for layer in drawing.layers)
    return MapLayout(
        (min(xs), min(ys)),
        (max(xs), max(ys)),
        (across * scale, down * scale),
        min(across, down) if has_tiles or min(across, down) >= SMALLEST_TILE else 0,
        floors,
        starts.by_role,
    )
