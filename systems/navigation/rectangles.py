"""Covers a tile's spots with few rectangles, the large ones first."""

from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, subroutine
from systems.navigation.graph import EAST, NORTH, SOUTH, TILE, WEST, whole
from systems.navigation.trials import direction_of

Box = tuple[int, int, int, int]  # first and last column, first and last row


class TileSpots(NamedTuple):
    """A tile's cells, by row and column from 1, with a ring of its neighbours' around them."""

    counts: Array  # (TILE + 2, TILE + 2)
    spots: Array  # (TILE + 2, TILE + 2, MAX_FLOORS) SPOT
    floors: Array  # (TILE + 2, TILE + 2) which spot of each cell the rectangle in hand has


@subroutine
def grow(
    tile: TileSpots, row: int, column: int, floor: int, least: int, layer_gap: float
) -> tuple[bool, Box, float, float]:
    """Grow a rectangle from a spot, over those that have no area yet.

    Returns whether it is `least` cells each way, its cells, and its lowest and highest z. Where
    there are other floors it spans at most `layer_gap` in z, so that a point's z tells them apart.
    """
    seed = tile.spots[row, column, floor]
    tile.floors[row, column] = floor
    box, low, high = (column, column, row, row), seed.z, seed.z
    is_layered, growing = tile.counts[row, column] > 1, 0b1111
    while growing:
        for side in range(4):
            if not growing >> side & 1:
                continue
            fits, new_low, new_high, layered = _next_line(
                tile, box, side, seed.door, seed.other_door
            )
            new_low, new_high, layered = (
                min(low, new_low),
                max(high, new_high),
                layered or is_layered,
            )
            if fits and not (layered and new_high - new_low > layer_gap):
                low, high, is_layered = new_low, new_high, layered
                left, right, first, last = box
                left, right = left - (side == WEST), right + (side == EAST)
                box = left, right, first - (side == SOUTH), last + (side == NORTH)
            else:
                growing &= ~(1 << side)
        is_narrow = not growing & 0b0011 and box[1] - box[0] + 1 < least
        if is_narrow or (not growing & 0b1100 and box[3] - box[2] + 1 < least):
            return False, box, low, high
    return True, box, low, high


@helper
def edge_of(box: Box, side: int) -> tuple[int, int, int, int, int]:
    """The first row and column along a side, the step in each to the next, and the count."""
    left, right, first, last = box
    if side <= EAST:
        return first, right if side == EAST else left, 1, 0, last - first + 1
    return last if side == NORTH else first, left, 0, 1, right - left + 1


@helper
def _next_line(
    tile: TileSpots, box: Box, side: int, door: int, other_door: int
) -> tuple[bool, float, float, bool]:
    """Whether the cells past a side can join; their lowest and highest z; and if any has floors."""
    (row, column, down, across, count), (dx, dy) = edge_of(box, side), direction_of(side)
    low, high, layered, previous = np.inf, -np.inf, False, -1
    if not (1 <= column + dx <= TILE and 1 <= row + dy <= TILE):
        return False, low, high, layered
    for index in range(count):
        floor = whole(tile.spots[row, column, tile.floors[row, column]].neighbours[side])
        if floor < 0:
            return False, low, high, layered
        spot = tile.spots[row + dy, column + dx, floor]
        is_joined = index == 0 or spot.neighbours[SOUTH if down else WEST] == previous
        if spot.area >= 0 or spot.door != door or spot.other_door != other_door or not is_joined:
            return False, low, high, layered
        tile.floors[row + dy, column + dx] = previous = floor
        low, high = min(low, spot.z), max(high, spot.z)
        layered |= tile.counts[row + dy, column + dx] > 1
        row, column = row + down, column + across
    return True, low, high, layered
