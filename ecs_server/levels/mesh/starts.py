"""Puts a mesh level's spawn points on its floors, or chooses some if it marks none."""

from dataclasses import replace

import numpy as np

from ecs.entities import Array
from ecs_server.levels.fitting import CHOSEN_STARTS, MOST_MOVED, spread
from ecs_server.levels.free_places import Room
from ecs_server.levels.level import Level
from ecs_server.levels.mesh.floors import FloorFinder
from ecs_server.levels.mesh.main_area import SampleGrid, main_area
from ecs_server.levels.plan import Note

NEARBY = 8  # radii of a capsule that a spawn point may be moved, along each axis


def with_starts(level: Level, triangles: Array, room: Room) -> Level:
    """The level with spawn points at which a character stands freely."""
    starts, misfits, notes = [], [], []
    finder = FloorFinder(level.geometry, room)
    for (x, y), z in zip(level.spawns, level.spawn_heights, strict=True):
        top = z + room.height / 2  # a marker may be sunk in its floor
        floors = finder.at(np.array([(x, y)]), top)
        if finder.is_spent:  # it is left to be settled when a character appears there
            starts.append((x, y, z))
            continue
        if len(floors.z) and floors.fits[0] and max(abs(x), abs(y)) <= room.half_extent:
            starts.append((x, y, floors.z[0]))
            continue
        misfits.append(f"({x:.0f}, {y:.0f}, {z:.0f})")
        if len(misfits) <= MOST_MOVED:
            place = np.array([x, y, floors.z[0] if len(floors.z) else z])
            starts += _nearby(finder, room, place, top).tolist()
    if misfits:
        which = f"and {len(misfits) - 1:,} more have" if misfits[1:] else "has"
        text = f"the spawn point at {misfits[0]} {which} no floor, or no room for a character"
        notes.append(Note.warning(f"{text}; newcomers appear at a free place instead"))
    if not starts:
        starts = _chosen(main_area(level.geometry, triangles, room), room).tolist()
        if starts:
            notes.append(Note(f"newcomers start at {len(starts)} free places in its main area"))
        else:
            notes.append(Note.warning("has no floor that a character fits on"))
            starts = [(0.0, 0.0, triangles[..., 2].max())]
    return replace(
        level,
        spawns=[(float(x), float(y)) for x, y, _ in starts],
        spawn_heights=[round(float(z), 3) + 0.0 for _, _, z in starts],
        notes=level.notes + notes,
    )


def _nearby(finder: FloorFinder, room: Room, place: Array, top: float) -> Array:
    """The nearest free place, as (1, 3), or else (0, 3)."""
    across = 4 * NEARBY + 1
    points = SampleGrid(place[:2] - NEARBY * room.radius, room.radius / 2, across, across).points()
    floors = finder.at(points, top)
    places = np.column_stack([points[floors.point], floors.z])[floors.fits]
    places = places[np.abs(places[:, :2]).max(axis=1) <= room.half_extent]
    nearest: Array = places[np.square(places - place).sum(axis=1).argsort(kind="stable")[:1]]
    return nearest


def _chosen(places: Array, room: Room) -> Array:
    """Spread around the middle of the area, on one storey."""
    if not len(places):
        return places
    by_storey = places * (1, 1, 8)
    middle = by_storey[np.square(by_storey - np.median(by_storey, axis=0)).sum(axis=1).argmin()]
    is_near = np.abs(by_storey - middle).max(axis=1) <= room.spawn_half_extent
    return spread(places[is_near], CHOSEN_STARTS)
