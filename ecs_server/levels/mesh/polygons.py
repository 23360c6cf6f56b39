"""Cuts polygons into triangles, and finds the outline of triangles seen from above."""

import numpy as np
from mapbox_earcut import triangulate_float64

from ecs.entities import Array
from ecs_server.levels.plan import Point


def triangulated(polygons: Array) -> Array:
    """Which corners make the triangles of (n, corners, 3) polygons, as (n, corners - 2, 3)."""
    count, corners, _ = polygons.shape
    fan = np.array([(0, each, each + 1) for each in range(1, corners - 1)], np.int16)
    result = np.tile(fan, (count, 1, 1))
    if corners == 3:
        return result
    spokes = polygons[:, 1:] - polygons[:, :1]
    blades = np.cross(spokes[:, :-1], spokes[:, 1:])
    normals = blades.sum(axis=1)
    folds_back = (np.einsum("pbk,pk->pb", blades, normals) < 0).any(axis=1)
    for each in np.flatnonzero(folds_back & np.isfinite(normals).all(axis=1)):
        flat = np.delete(polygons[each], np.abs(normals[each]).argmax(), axis=1)
        cut = triangulate_float64(np.ascontiguousarray(flat), np.array([corners], np.uint32))
        cut = cut.reshape(-1, 3)[: corners - 2]
        result[each] = 0  # where corners are in line there are fewer; the rest have no area
        result[each, : len(cut)] = cut
    return result


def outline_of(triangles: Array) -> list[Point] | None:
    """The edge of a prism or a flat shape, seen from above. None for any other shape."""
    flat = triangles[..., :2].round(2)
    (ax, ay), (bx, by) = (flat[:, 1] - flat[:, 0]).T, (flat[:, 2] - flat[:, 0]).T
    areas = ax * by - ay * bx
    flat = np.where((areas < 0)[:, None, None], flat[:, ::-1], flat)[areas != 0]
    corners = [[(x, y) for x, y in each] for each in flat.tolist()]
    edges = {edge for a, b, c in corners for edge in ((a, b), (b, c), (c, a))}
    outer = sorted((a, b) for a, b in edges if (b, a) not in edges)
    following = dict(outer)
    if not outer or len(following) < len(outer):
        return None
    points = [outer[0][0]]
    while (point := following.pop(points[-1], None)) is not None:
        points.append(point)
    return None if following or points[-1] != points[0] else points[:-1]


def convex_hull(points: Array) -> list[Point]:
    """Around (n, 2) points."""
    ordered = sorted({(x, y) for x, y in points.round(2).tolist()})
    hull: list[Point] = []
    for sweep in ordered, ordered[::-1]:
        side: list[Point] = []
        for x, y in sweep:
            while len(side) > 1:
                (ax, ay), (bx, by) = side[-2:]
                if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                    break
                side.pop()
            side.append((x, y))
        hull += side[:-1]
    return hull or ordered
