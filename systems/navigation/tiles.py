"""Bakes a level a tile at a time, so that only one tile's cells are ever in memory."""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper, kernel, subroutine
from ecs.level.geometry import Geometry
from systems.navigation.graph import EAST, HOP, LINK, SOUTH, TILE, WEST, Struct, TileGrid, whole
from systems.navigation.rectangles import Box, TileSpots, edge_of, grow
from systems.navigation.spots import MAX_FLOORS, Surveyor, find_spots
from systems.navigation.trials import are_joined, direction_of, find_hop
from systems.physics.mesh_probes import cells_near
from systems.physics.probes import ground_at, is_open

HOP_EVERY = 4  # cells along an edge
MAX_TILE_AREAS = TILE * TILE * MAX_FLOORS
MAX_TILE_LINKS = 4 * MAX_TILE_AREAS

# A portal is found once, from its east or north. A hop's `area` is not known yet.
FOUND_LINK = np.dtype([("start", "i4"), *LINK.descr])
TALLY = np.dtype([(name, "i8") for name in ("earlier_areas", "areas", "links")])


class TileOutput(NamedTuple):
    """What `bake_tiles` fills, and what it must remember from one tile to the next."""

    tally: Array  # (1,) TALLY
    areas: Array  # AREA, numbered from `earlier_areas`
    links: Array  # FOUND_LINK
    area_counts: Array  # (tiles,)
    west: Array  # (TILE, MAX_FLOORS) the area of each spot along the last tile's east side
    south: Array  # (width * TILE, MAX_FLOORS) the same for the north side of the last row of tiles


@kernel
def bake_tiles(
    surveyor: Surveyor,
    grid: TileGrid,
    tile: TileSpots,
    output: TileOutput,
    span: tuple[int, int],
) -> int:
    """Bake the tiles from `span[0]` to `span[1]`, or until `output` is full. Returns the next."""
    tally = output.tally[0]
    for number in range(span[0], span[1]):
        if tally.areas + MAX_TILE_AREAS > len(output.areas):
            return number
        if tally.links + MAX_TILE_LINKS > len(output.links):
            return number
        place, before = (number % grid.width * TILE, number // grid.width * TILE), tally.areas
        is_bare, low, high = _is_bare(surveyor, grid, place)
        if not is_bare:
            _survey(surveyor, grid, tile, place)
            _cover(surveyor, grid, tile, output, place)
        elif low <= high:
            _cover_whole(surveyor.level, grid, output, place, low, high)
        output.area_counts[number] = tally.areas - before
    return span[1]


@helper
def _is_bare(
    surveyor: Surveyor, grid: TileGrid, place: tuple[int, int]
) -> tuple[bool, float, float]:
    """Whether a tile and its ring have only gentle ground, or nothing; and the ground's range."""
    level, body, half = surveyor.level, surveyor.body, TILE * grid.cell / 2
    x, y = grid.x + place[0] * grid.cell + half, grid.y + place[1] * grid.cell + half
    reach = half + 2 * grid.cell
    if _has_obstacles(level, x, y, reach + body.radius + 1):
        return False, 0.0, 0.0
    if len(level.mesh.triangles) and not len(level.heights):
        return True, math.inf, -math.inf
    if max(abs(x), abs(y)) + reach > body.half_extent:
        return False, 0.0, 0.0
    if not len(level.heights):
        return True, level.ground_z, level.ground_z

    # As steep as plain spots may be and still be joined without a trial.
    slope = min(body.walkable_slope, body.step_height / grid.cell)
    limit = slope * level.ground_spacing / max(level.ground_z_step, 1e-12)
    left, right = _samples(x - level.ground_x, reach, level.ground_spacing, level.heights.shape[1])
    first, last = _samples(y - level.ground_y, reach, level.ground_spacing, level.heights.shape[0])
    low, high = math.inf, -math.inf
    for j in range(first, last + 1):
        for i in range(left, right + 1):
            a, b = 1.0 * level.heights[j, i], 1.0 * level.heights[j, i + 1]
            c, d = 1.0 * level.heights[j + 1, i], 1.0 * level.heights[j + 1, i + 1]
            along, across = max(abs(b - a), abs(d - c)), max(abs(c - a), abs(d - b))
            if along * along + across * across > 0.999 * limit * limit:
                return False, 0.0, 0.0
            low, high = min(low, a, b, c, d), max(high, a, b, c, d)
    step = level.ground_z_step
    return True, level.ground_z + low * step, level.ground_z + high * step


@helper
def _has_obstacles(level: Geometry, x: float, y: float, reach: float) -> bool:
    """Whether the level's grids list anything near. Their own look-ups would stop at the rim."""
    mesh = level.mesh
    if _meets(x - mesh.grid_x, reach, mesh.grid_width * mesh.grid_cell) and _meets(
        y - mesh.grid_y, reach, mesh.grid_height * mesh.grid_cell
    ):
        left, right, first, last = cells_near(mesh, x, y, reach)
        for line in range(first, last + 1):
            cell = line * mesh.grid_width
            if mesh.cells[cell + left] < mesh.cells[cell + right + 1]:
                return True
    is_in_grid = _meets(x - level.grid_x, reach, level.grid_width * level.grid_cell)
    is_in_grid &= _meets(y - level.grid_y, reach, level.grid_height * level.grid_cell)
    return is_in_grid and not is_open(level, x, y, reach)


@helper
def _meets(offset: float, reach: float, size: float) -> bool:
    return -reach <= offset <= size + reach


@helper
def _samples(offset: float, reach: float, spacing: float, count: int) -> tuple[int, int]:
    """The first and last of the heightmap's squares within `reach`, along one axis."""
    first, last = math.floor((offset - reach) / spacing), math.floor((offset + reach) / spacing)
    return min(max(first, 0), count - 2), min(max(last, 0), count - 2)


@helper
def _survey(surveyor: Surveyor, grid: TileGrid, tile: TileSpots, place: tuple[int, int]) -> None:
    """Find the spots, and join each to those on its west and south."""
    for row in range(TILE + 2):
        for column in range(TILE + 2):
            x = grid.x + (place[0] + column - 0.5) * grid.cell
            y = grid.y + (place[1] + row - 0.5) * grid.cell
            count = tile.counts[row, column] = find_spots(surveyor, x, y, tile.spots[row, column])
            for side in (WEST, SOUTH):
                at = row - (side == SOUTH), column - (side == WEST)
                for floor in range(count if min(at) >= 0 else 0):
                    spot = tile.spots[row, column, floor]
                    for other_floor in range(tile.counts[at]):
                        other = tile.spots[at[0], at[1], other_floor]
                        if other.neighbours[side ^ 1] < 0 and are_joined(surveyor, spot, other):
                            spot.neighbours[side], other.neighbours[side ^ 1] = other_floor, floor
                            break


@helper
def _cover(
    surveyor: Surveyor,
    grid: TileGrid,
    tile: TileSpots,
    output: TileOutput,
    place: tuple[int, int],
) -> None:
    """Make the areas of a surveyed tile, and their links."""
    tally, least = output.tally[0], TILE // 2
    first_area = tally.areas
    while least:
        stride = max(least // 2, 1)
        for row in range(1 + stride // 2, TILE + 1, stride):
            for column in range(1 + stride // 2, TILE + 1, stride):
                for floor in range(tile.counts[row, column]):
                    seed = tile.spots[row, column, floor]
                    if seed.area >= 0:
                        continue
                    is_large, box, low, high = grow(tile, row, column, floor, least, grid.layer_gap)
                    if is_large:
                        number = _add_area(grid, output, place, box, low, high)
                        area = output.areas[tally.areas - 1]
                        area.door, area.other_door = seed.door, seed.other_door
                        for j in range(box[2], box[3] + 1):
                            for i in range(box[0], box[1] + 1):
                                tile.spots[j, i, tile.floors[j, i]].area = number
        least //= 2

    for index in range(first_area, tally.areas):
        for side in range(4):
            _link_side(surveyor, grid, tile, output, (place[0], place[1], index, side))
    for along in range(TILE):
        for floor in range(tile.counts[along + 1, TILE]):
            output.west[along, floor] = tile.spots[along + 1, TILE, floor].area
        for floor in range(tile.counts[TILE, along + 1]):
            output.south[place[0] + along, floor] = tile.spots[TILE, along + 1, floor].area


@helper
def _cover_whole(
    level: Geometry,
    grid: TileGrid,
    output: TileOutput,
    place: tuple[int, int],
    low: float,
    high: float,
) -> None:
    """One area for a bare tile. Each cell around it has one spot, which it is joined to."""
    number = _add_area(grid, output, place, (1, TILE, 1, TILE), low, high)
    for side in (WEST, SOUTH):
        for along in range(TILE if place[side // 2] else 0):
            column, row = place[0] + along * (side == SOUTH), place[1] + along * (side == WEST)
            x, y = grid.x + (column + 0.5) * grid.cell, grid.y + (row + 0.5) * grid.cell
            other = whole(output.west[along, 0] if side == WEST else output.south[column, 0])
            _add_portal(
                grid, output, (number, other, side), (column, row), ground_at(level, x, y)[0]
            )
    for along in range(TILE):
        output.west[along, 0] = output.south[place[0] + along, 0] = number


@helper
def _add_area(
    grid: TileGrid, output: TileOutput, place: tuple[int, int], box: Box, low: float, high: float
) -> int:
    tally = output.tally[0]
    area, column, row = output.areas[tally.areas], place[0] - 1, place[1] - 1
    area.x0, area.x1 = (
        grid.x + (column + box[0]) * grid.cell,
        grid.x + (column + box[1] + 1) * grid.cell,
    )
    area.y0, area.y1 = grid.y + (row + box[2]) * grid.cell, grid.y + (row + box[3] + 1) * grid.cell
    area.z0, area.z1 = low, high
    area.zone = area.door = area.other_door = area.ledges = 0
    tally.areas += 1
    return int(tally.earlier_areas + tally.areas - 1)


@helper
def _link_side(
    surveyor: Surveyor,
    grid: TileGrid,
    tile: TileSpots,
    output: TileOutput,
    which: tuple[int, int, int, int],
) -> None:
    """Find the portals and hops of a side. `which` is the tile's place, the area and the side."""
    tile_column, tile_row, index, side = which
    area, number = output.areas[index], output.tally[0].earlier_areas + index
    left, right = round((area.x0 - grid.x) / grid.cell), round((area.x1 - grid.x) / grid.cell)
    first, last = round((area.y0 - grid.y) / grid.cell), round((area.y1 - grid.y) / grid.cell)
    box = left - tile_column + 1, right - tile_column, first - tile_row + 1, last - tile_row
    (row, column, down, across, count), (dx, dy) = edge_of(box, side), direction_of(side)
    unjoined = 0  # cells in a row, since the last hop was tried
    for along in range(count + 1):
        is_joined = True
        if along < count:
            spot = _spot_of(tile, row, column, number)
            floor = whole(spot.neighbours[side])
            # A door that is a floor leaves a hole when it opens.
            door = tile.spots[row + dy, column + dx, max(floor, 0)].door
            is_joined = floor >= 0 and (door >= 0 or door == spot.door)
            at = tile_column + column - 1, tile_row + row - 1
            if floor >= 0 and not side & 1 and at[side // 2] > 0:
                other = tile.spots[row + dy, column + dx, floor].area
                if column + dx == 0:
                    other = output.west[row - 1, floor]
                elif row + dy == 0:
                    other = output.south[at[0], floor]
                _add_portal(grid, output, (number, whole(other), side), at, spot.z)
        if unjoined and (is_joined or unjoined == HOP_EVERY):
            back = unjoined // 2 + 1
            spot = _spot_of(tile, row - back * down, column - back * across, number)
            area.ledges |= _add_hop(surveyor, grid, output, spot, side) << side
            unjoined = 0
        unjoined += not is_joined
        row, column = row + down, column + across


@helper
def _spot_of(tile: TileSpots, row: int, column: int, area: int) -> Struct:
    floor = 0
    while tile.spots[row, column, floor].area != area:
        floor += 1
    return tile.spots[row, column, floor]


@subroutine
def _add_portal(
    grid: TileGrid, output: TileOutput, which: tuple[int, int, int], at: tuple[int, int], z: float
) -> None:
    """Add one cell's west or south side, to the last portal if it carries that on."""
    tally, (number, other, side) = output.tally[0], which
    x, y = np.float32(grid.x + at[0] * grid.cell), np.float32(grid.y + at[1] * grid.cell)
    link = output.links[max(tally.links - 1, 0)]
    is_same = link.start == number and link.area == other and link.side == side
    if not (tally.links and is_same and link.bx == x and link.by == y):
        link = output.links[tally.links]
        link.start, link.area, link.side, link.door = number, other, side, 0
        link.ax, link.ay, link.az = x, y, z
        tally.links += 1
    link.bx = grid.x + (at[0] + (side > EAST)) * grid.cell
    link.by, link.bz = grid.y + (at[1] + (side <= EAST)) * grid.cell, z


@helper
def _add_hop(
    surveyor: Surveyor, grid: TileGrid, output: TileOutput, spot: Struct, side: int
) -> bool:
    """Note where walking out of a side leads, if anywhere. Returns whether it falls."""
    lands, has_fallen, end, door = find_hop(surveyor, grid, spot, side)
    if lands:
        link = output.links[output.tally[0].links]
        link.start, link.area, link.side, link.door = spot.area, -1, HOP, door
        link.ax, link.ay, link.az = spot.x, spot.y, spot.z
        link.bx, link.by, link.bz = end
        output.tally[0].links += 1
    return has_fallen
