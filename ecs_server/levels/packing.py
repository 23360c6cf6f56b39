"""Packs a level into the bytes that `Geometry` reads, with a grid to find them by."""

import hashlib
import math

import numpy as np

from ecs.entities import Array
from ecs.level import geometry
from ecs.level.doors import MAX_DOORS, NAMES_SIZE
from ecs.level.geometry import COUNTS, PLACES, PREFIX, SOLID, Geometry
from ecs_server.levels.mesh_packing import pack_mesh
from ecs_server.levels.plan import Door, Ground, LevelError, Plan
from systems.physics.probes import ground_at

MAX_SEGMENTS = 200_000
MAX_COORDINATE = 2e6  # UU
MAX_GRID_ITEMS = 8_000_000
MIN_CELL = 256.0  # UU
MAX_CELLS_ACROSS = 512
MAX_DOOR_NAME = 200  # characters
FALL = 2000.0  # UU from a mesh's lowest point to the bottom, where a fall ends


def pack(plan: Plan) -> bytes:
    """The plan's walls or triangles, ground and doors. Raises LevelError past the limits."""
    walls, ground = plan.walls, plan.ground
    land = Geometry.unpack(pack(Plan(ground=ground))) if walls and ground else geometry.PLANE
    segments: list[tuple[float, ...]] = []
    solids = []
    segment_doors: list[int] = []
    for wall in walls:
        if not all(abs(each) <= MAX_COORDINATE for point in wall.points for each in point):
            raise LevelError(f"a shape lies more than {MAX_COORDINATE:.0f} UU from the origin")
        top, points = wall.height, wall.points
        if top < math.inf:
            top += max(ground_at(land, *point)[0] for point in points)
        if wall.closed:
            solids.append((len(segments), len(points), top))
        ends = points[1:] + points[:1] if wall.closed or len(points) == 1 else points[1:]
        segments += [(*a, *b, top) for a, b in zip(points, ends, strict=False)]
        segment_doors += [wall.door] * (len(segments) - len(segment_doors))
        if len(segments) > MAX_SEGMENTS:
            raise LevelError(f"it has more than {MAX_SEGMENTS} wall segments")

    lines, shapes = np.array(segments, "<f4").reshape(-1, 5), np.array(solids, SOLID)
    corner, cell, (width, height), cells, items = _index(lines[:, :4].astype(float), shapes)
    version, mesh, bottom, triangle_doors = geometry.VERSION, b"", 0.0, np.zeros(0)
    if plan.triangles is not None:
        none = np.zeros(len(plan.triangles), np.uint16)
        numbers = none if plan.triangle_doors is None else plan.triangle_doors
        mesh, triangle_doors = pack_mesh(plan.triangles, numbers)
        version, bottom = geometry.MESH_VERSION, math.floor(plan.triangles[..., 2].min() - FALL)
    solid_doors = [wall.door for wall in walls if wall.closed]
    doors = _pack_doors(plan.doors, np.concatenate([segment_doors, solid_doors, triangle_doors]))
    ground = ground or Ground(np.zeros((0, 0), np.uint16), 1, bottom, 0)
    rows, columns = ground.heights.shape
    ground_corner = (-(count - 1) * ground.spacing / 2 for count in (columns, rows))
    arrays = lines, shapes, cells.astype("<u4"), items.astype("<u4"), ground.heights.astype("<u2")
    counts = len(lines), len(shapes), width, height, len(items), columns, rows
    body = (
        COUNTS.pack(*counts, len(plan.doors))
        + PLACES.pack(*corner, cell, *ground_corner, ground.spacing, ground.z, ground.z_step)
        + b"".join(array.tobytes() for array in arrays)
        + mesh
        + doors
    )
    return PREFIX.pack(geometry.MAGIC, version, hashlib.sha256(body).digest()) + body


def _pack_doors(doors: list[Door], of_parts: Array) -> bytes:
    if not doors:
        return b""
    if len(doors) > MAX_DOORS:
        raise LevelError(f"it has more than {MAX_DOORS:,} doors")
    for door in doors:
        if not (0 < len(door.name) <= MAX_DOOR_NAME and door.name.isprintable()):
            raise LevelError(
                f"a door's name has 1 to {MAX_DOOR_NAME} printable characters, "
                f"and {door.name[: MAX_DOOR_NAME + 1]!r} does not"
            )
    names = "".join(f"{door.name}\0" for door in doors).encode()
    starts_open = bytes(door.starts_open for door in doors)
    return of_parts.astype("<u2").tobytes() + starts_open + NAMES_SIZE.pack(len(names)) + names


def _index(ends: Array, solids: Array) -> tuple[Array, float, Array, Array, Array]:
    """The grid's corner, cell size and shape, and what each cell lists."""
    points = ends.reshape(-1, 2) if len(ends) else np.zeros((1, 2))
    corner, span = points.min(axis=0), np.ptp(points, axis=0)
    cell = max(MIN_CELL, math.ceil(span.max() / MAX_CELLS_ACROSS))
    shape = (span // cell).astype(int) + 1

    # A long segment is listed by the boxes of its pieces, which hug it far better than its own.
    pieces = (np.abs(ends[:, 2:] - ends[:, :2]).max(axis=1) // cell).astype(int) + 1
    owner, turn = _spread(pieces)
    a, along = ends[owner, :2], (ends[owner, 2:] - ends[owner, :2]) / pieces[owner, None]
    a, b = a + along * turn[:, None], a + along * (turn[:, None] + 1)
    outlines = [ends[first : first + count, :2] for first, count, _ in solids.tolist()]
    lows = np.vstack([np.minimum(a, b), *(each.min(axis=0) for each in outlines)])
    highs = np.vstack([np.maximum(a, b), *(each.max(axis=0) for each in outlines)])
    numbers = np.concatenate([owner, np.arange(len(solids))])

    low = np.clip((lows - 1 - corner) // cell, 0, shape - 1).astype(int)
    size = np.clip((highs + 1 - corner) // cell, 0, shape - 1).astype(int) - low + 1
    box, turn = _spread(size.prod(axis=1))
    cells = (low[box, 1] + turn // size[box, 0]) * shape[0] + low[box, 0] + turn % size[box, 0]
    keys = np.unique((2 * cells + (box >= len(owner))) * MAX_SEGMENTS + numbers[box])
    starts = np.searchsorted(keys // MAX_SEGMENTS, np.arange(2 * shape.prod() + 1))
    return corner, cell, shape, starts, keys % MAX_SEGMENTS


def _spread(counts: Array) -> tuple[Array, Array]:
    """Each index as often as its count, and a number from 0 for each of its repeats."""
    if counts.sum() > MAX_GRID_ITEMS:
        raise LevelError("too many large shapes overlap; split or simplify them")
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) - (np.cumsum(counts) - counts)[index]
