"""An upright capsule against one triangle. Clients repeat these to the bit.

A triangle is passed as its three corners, measured in UU from the capsule's axis: x and y are 0 on
the axis, and z is the world's.
"""

import math

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper

Point = tuple[float, float, float]


@helper
def corners(triangles: Array, number: int, x: float, y: float) -> tuple[Point, Point, Point]:
    """Triangle `number` of `Mesh.triangles`, measured from an axis at (x, y)."""
    return (
        _corner(triangles, number, 0, x, y),
        _corner(triangles, number, 3, x, y),
        _corner(triangles, number, 6, x, y),
    )


@helper
def _corner(triangles: Array, number: int, first: int, x: float, y: float) -> Point:
    return (
        np.float64(triangles[number, first]) - x,
        np.float64(triangles[number, first + 1]) - y,
        np.float64(triangles[number, first + 2]),
    )


@helper
def is_beside(a: Point, b: Point, c: Point, reach: float) -> bool:
    """Whether its box is further than `reach` from the axis in x or in y."""
    beside_x = max(min(a[0], b[0], c[0]), -max(a[0], b[0], c[0]))
    beside_y = max(min(a[1], b[1], c[1]), -max(a[1], b[1], c[1]))
    return max(beside_x, beside_y) > reach


@helper
def normal_of(a: Point, b: Point, c: Point) -> Point:
    """Of length 1, with the corners anticlockwise about it. All 0 if the triangle has no area."""
    x, y, z = cross(minus(b, a), minus(c, a))
    length = math.sqrt(x * x + y * y + z * z)
    scale = 1 / length if length > 1e-12 else 0.0
    return x * scale, y * scale, z * scale


@helper
def is_over(a: Point, b: Point, c: Point, normal: Point, z: float) -> bool:
    """Whether the axis's point at `z`, moved along the normal, meets the triangle's inside."""
    a, b, c = (a[0], a[1], a[2] - z), (b[0], b[1], b[2] - z), (c[0], c[1], c[2] - z)
    return min(dot(cross(a, b), normal), dot(cross(b, c), normal), dot(cross(c, a), normal)) > 0


@helper
def rest_on_edge(a: Point, b: Point, radius: float, reach: float) -> tuple[float, float]:
    """Lower a ball along the axis onto an edge. Returns the z of its bottom and of the contact.

    The first is minus infinity unless the contact is within `reach` of the axis.
    """
    ex, ey, ez = minus(b, a)
    run, aside = ex * ex + ey * ey, a[0] * ey - a[1] * ex
    if aside * aside >= reach * reach * run:
        return -math.inf, 0.0
    uphill = ez * math.sqrt((radius * radius * run - aside * aside) / (run + ez * ez))
    along = min(max((uphill - (a[0] * ex + a[1] * ey)) / run, 0.0), 1.0)
    x, y, z = a[0] + ex * along, a[1] + ey * along, a[2] + ez * along
    squared = x * x + y * y
    if squared >= reach * reach:
        return -math.inf, 0.0
    return z - (radius - math.sqrt(radius * radius - squared)), z


@helper
def away_from_edge(a: Point, b: Point, low: float, high: float) -> Point:
    """The shortest vector from an edge to the part of the axis between z = `low` and `high`."""
    ex, ey, ez = minus(b, a)
    run, toward = ex * ex + ey * ey, -(a[0] * ex + a[1] * ey)
    along = min(max(toward / run, 0.0), 1.0) if run > 0 else 0.0
    nearest = min(max(a[2] + ez * along, low), high)
    length = run + ez * ez
    along = min(max((toward + (nearest - a[2]) * ez) / length, 0.0), 1.0) if length > 0 else 0.0
    z = a[2] + ez * along
    return -(a[0] + ex * along), -(a[1] + ey * along), min(max(z, low), high) - z


@helper
def minus(a: Point, b: Point) -> Point:
    """The vector from `b` to `a`."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def dot(a: Point, b: Point) -> float:
    """The dot product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Point, b: Point) -> Point:
    """The cross product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
