"""Fits a map to the characters that walk on it: its scale, and where they start."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ecs.entities import Array
from ecs_server.levels.free_places import FreePlaces, Room, are_clear, free_places
from ecs_server.levels.level import Level
from ecs_server.levels.plan import MapLayout, Note, Point

CHOSEN_STARTS = 16
MOST_MOVED = 64  # each costs a search of every free place
RADII_PER_TILE = 2.9  # which makes a tile 100 UU for the default capsule


def fitted(level: Level, layout: MapLayout | None, room: Room) -> Level:
    """The level with starts that a character fits, and notes on what does not fit."""
    notes = list(_size_warnings(layout, room)) if layout else []
    spawns, points = level.spawns, np.reshape(level.spawns, (-1, 2))
    clear = np.ones(len(points), np.bool_)
    if spawns and len(level.geometry.segments):
        clear = are_clear(level.geometry, room.radius, points)
    if layout is None or layout.keeps_spawns:
        if not clear.all():
            text = f"{_some(points, ~clear)} in a wall or too near one"
            notes.append(Note.warning(f"{text}, so newcomers appear at the nearest free place"))
        return replace(level, notes=level.notes + notes)

    fit = clear & ((points >= layout.low) & (points <= layout.high)).all(axis=1)
    if not (spawns and fit.all()):
        places = free_places(level.geometry, layout, room)
        if not len(places.points):
            notes.append(Note.warning("has no free place that a character fits in"))
        elif spawns:
            moved = [_nearest(places, point, room) for point in points[~fit][:MOST_MOVED]]
            spawns = _as_points(points[fit]) + moved
            text = f"{_some(points, ~fit)} off the map, in a wall or too near one"
            notes.append(
                Note.warning(f"{text}; newcomers appear at {_formatted(moved[0])} instead")
            )
        else:
            spawns = _chosen(level, places, room)
            notes.append(Note(f"newcomers start at {len(spawns)} free places in its main area"))
    return replace(level, spawns=spawns, notes=level.notes + notes)


def _size_warnings(layout: MapLayout, room: Room) -> Iterator[Note]:
    if layout.tile_pixels and min(layout.tile) <= 2 * room.radius:
        tile = math.ceil(room.radius * RADII_PER_TILE / 10) * 10
        yield Note.warning(
            f"a character is {2 * room.radius:g} UU wide and a tile only {min(layout.tile):g} UU, "
            "so it fits no door of one tile",
            f"units_per_pixel = {tile / layout.tile_pixels:.6g}",
        )
    if (reach := max(map(abs, layout.low + layout.high))) > room.half_extent:
        yield Note.warning(
            f"reaches {reach:,.0f} UU from the origin, but characters stop at "
            f"world.half_extent, {room.half_extent:,.0f} UU"
        )


def _nearest(places: FreePlaces, point: Array, room: Room) -> Point:
    """A step aside if that is enough; otherwise into the main area, and not some closed pocket."""
    distances = np.square(places.points - point).sum(axis=1)
    distances[~places.in_main_area & (distances > (1.5 * room.radius) ** 2)] = np.inf
    return _as_points(places.points[[distances.argmin()]])[0]


def _chosen(level: Level, places: FreePlaces, room: Room) -> list[Point]:
    """Spread over the spawn square if the main area reaches into it, and off doors and traps."""
    points = places.points[places.in_main_area]
    reach = np.abs(points).max(axis=1)
    points = points[reach <= max(room.spawn_half_extent, reach.min())]
    points = spread(points, 16 * CHOSEN_STARTS)
    outside_regions = are_clear(level.region_shapes, room.radius, points)
    return _as_points(spread(points[outside_regions | ~outside_regions.any()], CHOSEN_STARTS))


def spread(points: Array, most: int) -> Array:
    """At most that many of the points, taken at even steps."""
    count = min(most, len(points))
    taken: Array = points[(2 * np.arange(count) + 1) * len(points) // (2 * count)]
    return taken


def _as_points(points: Array) -> list[Point]:
    return [(x, y) for x, y in points.tolist()]


def _some(points: Array, which: Array) -> str:
    more = int(which.sum()) - 1
    first = f"the start at {_formatted(points[which][0])}"
    return f"{first} and {more:,} more are" if more else f"{first} is"


def _formatted(point: Point) -> str:
    return f"({point[0]:.0f}, {point[1]:.0f})"
