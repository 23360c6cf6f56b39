"""Samples a map on a grid, to find where a character fits and which places connect."""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import kernel
from ecs.level.geometry import PLANE, Geometry
from ecs_server.levels.plan import MapLayout
from systems.physics.probes import first_hit, ground_at, highest_top

MAX_SAMPLES = 1 << 20
MAX_SEGMENT_TESTS = 2e8  # intricate walls get a coarser grid, so that loading stays quick


class Room(NamedTuple):
    """A character's size and the world's extent, which decide where it can start. Mostly UU."""

    radius: float
    step_height: float
    half_extent: float
    spawn_half_extent: float
    height: float  # this and the slope matter only on mesh levels
    slope: float  # the steepest that is walked, as rise over run


class FreePlaces(NamedTuple):
    """The sampled points where a character can stand."""

    points: Array  # (n, 2) UU
    in_main_area: Array  # (n,) bool


def free_places(level: Geometry, layout: MapLayout, room: Room) -> FreePlaces:
    """The main area is the connected one with the most painted floor, or else the largest."""
    xs, ys = _axes(level, layout, room)
    areas = np.zeros((len(ys), len(xs)), np.int32)
    number_areas(level, room.radius, room.step_height, xs, ys, areas, np.empty(areas.size, int))
    rows, columns = np.nonzero(areas > 0)
    numbers, painted = areas[rows, columns], _painted(layout, xs, ys)[rows, columns]
    if not painted.any():
        painted[:] = True
    main = np.bincount(numbers[painted], minlength=1).argmax()
    return FreePlaces(np.column_stack([xs[columns], ys[rows]]), painted & (numbers == main))


def are_clear(level: Geometry, radius: float, points: Array) -> Array:
    """For points of shape (n, 2), whether a circle there touches no full wall."""
    clear = np.empty(len(points), np.bool_)
    mark_clear(level, radius, np.array(points, np.float64, order="C"), clear)
    return clear


def warm_up() -> None:
    """Compile or load the kernels."""
    are_clear(PLANE, 1.0, np.zeros((0, 2)))
    axis, areas = np.zeros(0), np.zeros((0, 0), np.int32)
    number_areas(PLANE, 1.0, 1.0, axis, axis, areas, np.zeros(0, int))


def _axes(level: Geometry, layout: MapLayout, room: Room) -> list[Array]:
    """Steps are a tile times a power of two, so that samples run down the middle of corridors."""
    low = np.maximum(np.add(layout.low, room.radius), -room.half_extent)
    high = np.minimum(np.subtract(layout.high, room.radius), room.half_extent)
    if (low > high).any():
        return [np.zeros(0), np.zeros(0)]
    sizes = np.diff(level.cells)
    is_solid = np.repeat(np.resize([False, True], len(sizes)), sizes)
    tests = len(level.items) + level.solid_spans[level.items[is_solid], 1].sum()
    finest = (level.grid_cell + 2 * room.radius) * math.sqrt(tests / MAX_SEGMENT_TESTS)
    steps = np.array(layout.tile) * 2.0 ** np.floor(
        np.log2(room.radius / 2 / np.array(layout.tile))
    )
    while steps.min() < finest or ((high - low) / steps + 1).prod() > MAX_SAMPLES:
        steps *= 2
    return [
        np.round(np.arange(math.ceil(a / step), math.floor(b / step) + 1) * step, 3)
        for a, b, step in zip(low, high, steps, strict=True)
    ]


def _painted(layout: MapLayout, xs: Array, ys: Array) -> Array:
    def within(axis: Array, start: float, size: float, count: int) -> tuple[slice, Array]:
        span = slice(*np.searchsorted(axis, [start, start + size * count]))
        return span, np.minimum((axis[span] - start) // size, count - 1).astype(int)

    painted = np.zeros((len(ys), len(xs)), np.bool_)
    for (x, y), cells in layout.floors:
        across, columns = within(xs, x, layout.tile[0], cells.shape[1])
        down, rows = within(ys, y, layout.tile[1], cells.shape[0])
        painted[down, across] |= cells[np.ix_(rows, columns)]
    return painted


@kernel
def mark_clear(level: Geometry, radius: float, points: Array, clear: Array) -> None:
    """The kernel of `are_clear`. Fills `clear` (n,) for `points` (n, 2)."""
    for index in range(len(points)):
        top = highest_top(level, points[index, 0], points[index, 1], radius, math.inf)
        clear[index] = top < math.inf


@kernel
def number_areas(
    level: Geometry,
    radius: float,
    step_height: float,
    xs: Array,
    ys: Array,
    areas: Array,
    waiting: Array,
) -> None:
    """Fills `areas` (ys, xs): -1 where a character cannot stand, else a number for each area.

    `waiting` is scratch space, of as many items.
    """
    for row in range(len(ys)):
        for column in range(len(xs)):
            x, y = xs[column], ys[row]
            top = highest_top(level, x, y, radius + 1.0, math.inf)
            areas[row, column] = -1 if top > ground_at(level, x, y)[0] + step_height else 0
    number = 0
    for seed in range(areas.size):
        if areas[seed // len(xs), seed % len(xs)] != 0:
            continue
        number += 1
        areas[seed // len(xs), seed % len(xs)], waiting[0], count = number, seed, 1
        while count:
            count -= 1
            row, column = waiting[count] // len(xs), waiting[count] % len(xs)
            x, y = xs[column], ys[row]
            above = ground_at(level, x, y)[0] + step_height
            for down, across in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                j, i = row + down, column + across
                if not (0 <= j < len(ys) and 0 <= i < len(xs)) or areas[j, i] != 0:
                    continue
                if first_hit(level, x, y, xs[i] - x, ys[j] - y, radius, above)[0] < 0:
                    areas[j, i], waiting[count] = number, j * len(xs) + i
                    count += 1
