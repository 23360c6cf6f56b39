"""Turns markers into a plan's spawn points, regions and prefab objects."""

import math
from collections import Counter
from itertools import product

import numpy as np

from ecs.entities import Array
from ecs_server.levels.files import within
from ecs_server.levels.limits import BoundedPlan
from ecs_server.levels.mesh.polygons import convex_hull, outline_of
from ecs_server.levels.mesh.sorting import Marker
from ecs_server.levels.plan import LevelObject, Note, Region

FLAT = 1.0  # UU; a region that is less tall was drawn as a plane
FLAT_BELOW, FLAT_ABOVE = 50.0, 250.0  # UU that such a region reaches
BOX = np.array(list(product((-1, 1), repeat=3)))


def add_markers(
    bounded: BoundedPlan,
    markers: list[Marker],
    to_world: Array,
    empty_half_size: float,
    is_obj: bool,
) -> None:
    """Raises LevelError past the limits. In an .obj, only a marker's mesh tells its place."""
    keys = Counter[str]()
    forward = np.linalg.inv(to_world)[:, 0]  # the file's direction that is yaw 0
    for marker in markers:
        role = marker.role
        with within(f"object {marker.name!r:.80}"):
            for placement, triangles in _instances(marker):
                if role.kind == "region":
                    box = BOX * empty_half_size @ placement[:3, :3].T + placement[:3, 3]
                    if len(triangles) or not is_obj:
                        _add_region(bounded, marker, triangles, box)
                elif len(triangles) or not is_obj:
                    keeps_origin = role.kind == "prefab" and not is_obj
                    x, y, z = _place(placement[:3, 3], triangles, keeps_origin)
                    if role.kind == "spawn":
                        bounded.add_spawn((x, y))
                        bounded.plan.spawn_heights.append(z)
                        continue
                    keys[key := role.key or marker.name.strip() or role.name] += 1
                    if keys[key] > 1 and not (role.key and len(marker.placements) == 1):
                        key = f"{key}#{keys[key]}"
                    along_x, along_y, _ = placement[:3, :3] @ forward
                    yaw = round(math.degrees(math.atan2(along_y, along_x)), 3)
                    values = dict(role.properties)
                    name = str(values.pop("name", ""))
                    bounded.add_object(
                        LevelObject(key, role.name, (x, y), z, yaw, name, values, True)
                    )


def _instances(marker: Marker) -> list[tuple[Array, Array]]:
    """Each copy's matrix and (n, 3, 3) triangles."""
    if len(marker.placements) == 1 or not marker.pieces:
        return [(placement, marker.triangles()) for placement in marker.placements]
    each = marker.pieces[0].triangles
    if not len(marker.placements) or len(each) % len(marker.placements):
        return [(placement, each[:0]) for placement in marker.placements]
    return list(zip(marker.placements, np.split(each, len(marker.placements)), strict=True))


def _place(origin: Array, triangles: Array, keeps_origin: bool) -> list[float]:
    """The middle of the mesh's base. An origin far from its mesh was reset by the editor."""
    if len(triangles):
        low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
        size = (high - low).max()
        if not (keeps_origin and (low - size <= origin).all() and (origin <= high + size).all()):
            origin = np.append((low + high)[:2] / 2, low[2])
    return [round(float(each), 2) + 0.0 for each in origin]


def _add_region(bounded: BoundedPlan, marker: Marker, triangles: Array, box: Array) -> None:
    corners = triangles.reshape(-1, 3).astype(float) if len(triangles) else box
    low, high = (round(float(each), 2) for each in (corners[:, 2].min(), corners[:, 2].max()))
    if high - low < FLAT:
        low, high = low - FLAT_BELOW, high + FLAT_ABOVE
    role, points = marker.role, outline_of(triangles.astype(float))
    if points is None and len(triangles) > len(BOX) + 4:  # more than a tilted box
        text = f"region {role.name!r:.80} has no single outline, so its convex hull was taken"
        bounded.plan.notes.append(Note(text))
    points = points or convex_hull(corners[:, :2])
    bounded.add_region(Region(role.name, points, role.category, role.properties, low, high))
