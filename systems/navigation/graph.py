"""Where a capsule can walk, as rectangles with links between them.

An area is a rectangle of grid cells, in each of which the capsule's axis can stand. A portal is a
stretch of border that can be crossed both ways. A hop is a straight walk out of the areas and back
into them, such as a drop, and goes one way. A zone is a set of areas that portals join, and that
depend on the same doors. Lengths are in UU.
"""

from typing import Any, NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper
from systems.physics.body import Body

Struct = Any  # one element of a structured array, whose fields a kernel reads as attributes
Point = tuple[float, float, float]

TILE = 64  # cells along a tile's side; no area spans two tiles
WEST, EAST, SOUTH, NORTH, HOP = range(5)  # a link's side; `side ^ 1` is the opposite of the four
SIDES = 5
NOWHERE = -1  # in place of an area
HOP_SPEED = 150.0  # UU/s, at which hops are tried and walked
SNAP_CELLS = 8.0  # how far from every area a character or a goal may be

# A door number must be open, and its negative closed. 0 asks nothing.
_DOORS = [("door", "i2"), ("other_door", "i2")]
AREA = np.dtype(
    [
        *((name, "f4") for name in ("x0", "y0", "x1", "y1", "z0", "z1")),
        ("zone", "i4"),
        *_DOORS,
        ("ledges", "u1"),  # a bit for each side off which a walker can fall
    ],
    align=True,
)
# A portal runs from a to b, upward in x or y. A hop is listed by the area where it ends, at b.
LINK = np.dtype(
    [
        ("area", "i4"),  # the other one
        ("side", "i2"),
        ("door", "i2"),  # that a hop passes
        *((name, "f4") for name in ("ax", "ay", "az", "bx", "by", "bz")),
    ]
)
ZONE_LINK = np.dtype([("zone", "i4"), *_DOORS, ("hop_door", "i2")], align=True)  # to that zone


@helper
def whole(value: Any) -> int:
    """In 64 bits. A helper is compiled once more for each narrower type that it is given."""
    return int(np.int64(value))


class BakeError(Exception):
    """A level is past the limits of navigation."""


class BakeRules(NamedTuple):
    """All the settings that a bake depends on."""

    body: Body
    cell: float
    max_drop: float


class TileGrid(NamedTuple):
    """The square cells that a level is sampled in. Their tiles are numbered row by row."""

    x: float  # the lowest corner
    y: float
    cell: float
    width: int  # tiles
    height: int
    layer_gap: float  # floors above one another are further apart than twice this


class NavGraph(NamedTuple):
    """One level's baked data, for one shape of capsule."""

    grid: TileGrid
    areas: Array  # (areas,) AREA, tile by tile
    first_area: Array  # (tiles + 1,)
    links: Array  # (links,) LINK, by area and then by side
    first_link: Array  # (SIDES * areas + 1,)
    zone_links: Array  # ZONE_LINK, by the zone that they leave
    first_zone_link: Array  # (zones + 1,)
