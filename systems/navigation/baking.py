"""Bakes a level's `NavGraph`. It spends its time in kernels, so a thread can do it beside ticks."""

import math
from collections.abc import Callable

import numpy as np

from ecs.entities import Array
from ecs.level.geometry import Geometry
from systems.navigation.graph import (
    AREA,
    HOP,
    LINK,
    NOWHERE,
    SIDES,
    TILE,
    ZONE_LINK,
    BakeError,
    BakeRules,
    NavGraph,
    TileGrid,
)
from systems.navigation.joining import land_hops, number_zones
from systems.navigation.rectangles import TileSpots
from systems.navigation.spots import MAX_FLOORS, MAX_NEAR_DOORS, SPOT, Surveyor
from systems.navigation.tiles import (
    FOUND_LINK,
    MAX_TILE_AREAS,
    MAX_TILE_LINKS,
    TALLY,
    TileOutput,
    bake_tiles,
)
from systems.physics.body import height_of

MAX_TILES = 1_000_000
MAX_AREAS = 4_000_000
TILES_AT_ONCE = 32
Report = Callable[[int, int], None]  # the tiles that are done, and all
_ADVICE = "raise world.navigation_cell_size, or lower world.half_extent"


def bake(level: Geometry, rules: BakeRules, report: Report = lambda *_: None) -> NavGraph:
    """`report` may raise to stop. Raises BakeError."""
    grid = _grid_over(level, rules)
    areas, found, area_counts = _bake_tiles(level, rules, grid, report)
    is_hop = found["side"] == HOP
    portals, hops = found[~is_hop], found[is_hop]
    portals = np.concatenate([portals, _reversed(portals)])
    portals["side"][len(portals) // 2 :] ^= 1
    if len(level.heights) or not len(level.mesh.triangles):
        _stretch(grid, areas, portals, rules.body.half_extent)

    no_zones = np.zeros(0, ZONE_LINK), np.zeros(1, np.int32)
    graph = NavGraph(grid, areas, _offsets(area_counts), *_listed(portals, len(areas)), *no_zones)
    zones = number_zones(graph, np.arange(len(areas)))
    land_hops(graph, np.zeros(0, np.bool_), hops)
    hops = hops[hops["area"] != NOWHERE]
    links, first_link = _listed(np.concatenate([portals, _reversed(hops)]), len(areas))
    zone_links = _zone_links(areas, np.concatenate([portals, hops]), zones)
    return NavGraph(grid, areas, graph.first_area, links, first_link, *zone_links)


def empty(rules: BakeRules) -> NavGraph:
    """A graph with nothing to walk on."""
    grid, one = TileGrid(0.0, 0.0, rules.cell, 1, 1, 0.0), np.zeros(1, np.int32)
    areas, links, zone_links = (np.zeros(0, each) for each in (AREA, LINK, ZONE_LINK))
    return NavGraph(grid, areas, np.zeros(2, np.int32), links, one, zone_links, one)


def surveyor_of(level: Geometry, rules: BakeRules) -> Surveyor:
    """Each has doors of its own, so it is for one thread."""
    all_open = level.with_doors(np.arange(len(level.doors.open)) > 0)
    spare, landings = np.zeros((2, MAX_FLOORS), SPOT)
    return Surveyor(all_open, *rules, spare, landings, np.zeros(MAX_NEAR_DOORS, np.int64))


def _grid_over(level: Geometry, rules: BakeRules) -> TileGrid:
    """Over all that is in the level, with a margin of cells that are like those further out."""
    body, cell, mesh = rules.body, rules.cell, level.mesh
    points = [level.segments[:, :4].reshape(-1, 2)]
    if len(mesh.triangles):
        size = np.array([[0, 0], [mesh.grid_width, mesh.grid_height]]) * mesh.grid_cell
        points.append(size + np.array([mesh.grid_x, mesh.grid_y]))
    if len(level.heights):
        size = np.array([[1, 1], level.heights.shape[::-1]]) - 1
        points.append(size * level.ground_spacing + np.array([level.ground_x, level.ground_y]))
    every = np.concatenate(points) if any(map(len, points)) else np.zeros((1, 2))
    margin, edge = body.radius + 4 * cell, body.half_extent
    low = np.floor(np.clip(every.min(axis=0) - margin, -edge, edge) / cell) * cell
    high = np.clip(every.max(axis=0) + margin, -edge, edge)
    width, height = (max(math.ceil(each / cell / TILE), 1) for each in (high - low).tolist())
    if width * height > MAX_TILES:
        raise BakeError(f"it is too large for cells of {cell:g} UU; {_ADVICE}")
    return TileGrid(float(low[0]), float(low[1]), cell, width, height, 0.45 * height_of(body))


def _bake_tiles(
    level: Geometry, rules: BakeRules, grid: TileGrid, report: Report
) -> tuple[Array, Array, Array]:
    """The areas, their FOUND_LINKs, and how many areas each tile has."""
    surveyor = surveyor_of(level, rules)
    cells, tiles = (TILE + 2, TILE + 2), grid.width * grid.height
    spots = np.zeros((*cells, MAX_FLOORS), SPOT)
    tile = TileSpots(np.zeros(cells, np.int64), spots, np.zeros(cells, np.int64))
    output = TileOutput(
        tally=np.zeros(1, TALLY),
        areas=np.zeros(2 * MAX_TILE_AREAS, AREA),
        links=np.zeros(2 * MAX_TILE_LINKS, FOUND_LINK),
        area_counts=np.zeros(tiles, np.int32),
        west=np.zeros((TILE, MAX_FLOORS), np.int32),
        south=np.zeros((grid.width * TILE, MAX_FLOORS), np.int32),
    )
    areas, links, done, tally = [], [], 0, output.tally[0]
    while done < tiles:
        done = bake_tiles(surveyor, grid, tile, output, (done, min(done + TILES_AT_ONCE, tiles)))
        areas.append(output.areas[: tally["areas"]].copy())
        links.append(output.links[: tally["links"]].copy())
        output.tally[0] = tally["earlier_areas"] + tally["areas"], 0, 0
        if tally["earlier_areas"] > MAX_AREAS:
            raise BakeError(f"it has more than {MAX_AREAS:,} walkable areas; {_ADVICE}")
        report(done, tiles)
    return np.concatenate(areas, dtype=AREA), np.concatenate(links), output.area_counts


def _reversed(links: Array) -> Array:
    turned = links.copy()
    turned["start"], turned["area"] = links["area"], links["start"]
    return turned


def _stretch(grid: TileGrid, areas: Array, portals: Array, edge: float) -> None:
    """Beyond the grid the ground stays as it is at its rim, so the areas there reach the edge."""
    for axis, low, tiles in ("x", grid.x, grid.width), ("y", grid.y, grid.height):
        high = low + tiles * TILE * grid.cell
        for values in (
            areas[f"{axis}0"],
            areas[f"{axis}1"],
            portals[f"a{axis}"],
            portals[f"b{axis}"],
        ):
            values[values < low + grid.cell / 2] = -edge
            values[values > high - grid.cell / 2] = edge


def _offsets(counts: Array) -> Array:
    return np.append(0, np.cumsum(counts)).astype(np.int32)


def _listed(found: Array, areas: int) -> tuple[Array, Array]:
    """FOUND_LINKs as a graph's `links` and `first_link`."""
    keys = found["start"].astype(np.int64) * SIDES + found["side"]
    order, links = np.argsort(keys, kind="stable"), np.zeros(len(found), LINK)
    for name in LINK.names or ():
        links[name] = found[name][order]
    return links, _offsets(np.bincount(keys, minlength=SIDES * areas))


def _zone_links(areas: Array, links: Array, zones: int) -> tuple[Array, Array]:
    """From FOUND_LINKs, one for each pair of zones and each door that a hop between them needs."""
    starts, ends = (areas["zone"][links[name]].astype(np.int64) for name in ("start", "area"))
    crossing = np.flatnonzero(starts != ends)
    keys = (starts[crossing] * zones + ends[crossing]) << 16 | links["door"][crossing]
    kept = crossing[np.unique(keys, return_index=True)[1]]
    found = np.zeros(len(kept), ZONE_LINK)
    for name in "zone", "door", "other_door":
        found[name] = areas[name][links["area"][kept]]
    found["hop_door"] = links["door"][kept]
    return found, _offsets(np.bincount(starts[kept], minlength=zones))
