"""Warns of a level that is probably at the wrong scale, or on its side."""

from collections.abc import Iterator

import numpy as np

from ecs.entities import Array
from ecs.settings import LevelSettings
from ecs_server.levels.free_places import Room
from ecs_server.levels.mesh.axes import axes_of
from ecs_server.levels.plan import Note

# In heights of a character.
NARROWEST = 3.0
NARROWEST_IF_LOW = 30.0  # where it is detailed, and has no room for one storey
TALLEST_BUILDING = 100.0
FINEST_DETAIL = 0.03


def size_warnings(triangles: Array, settings: LevelSettings, room: Room) -> Iterator[Note]:
    """`triangles` are those that block, as (n, 3, 3) in UU."""
    size = np.ptp(triangles, axis=(0, 1)).astype(float)
    edges = (triangles[:, 1:] - triangles[:, :1]).astype(float)
    facing = np.abs(np.cross(edges[:, 0], edges[:, 1])).sum(axis=0)  # area, along each axis
    measures = (
        f"measures {size[0]:,.0f} by {size[1]:,.0f} by {size[2]:,.0f} UU, and a character is "
        f"{room.height:,.0f} UU tall"
    )
    widest, tall = size.max() / room.height, size[2] / room.height
    is_detailed = np.median(np.abs(edges).max(axis=(1, 2))) < FINEST_DETAIL * room.height
    is_built = facing[:2].sum() > facing[2] / 3  # has more walls than a landscape
    reach = float(np.abs(triangles[..., :2]).max())
    if widest < (0.5 if settings.heightmap else NARROWEST) or (
        widest < NARROWEST_IF_LOW and tall < 1 and is_detailed and not settings.heightmap
    ):
        yield Note.warning(
            f"{measures}, so it may be a hundred times too small",
            f"mesh_scale = {settings.mesh_scale * 100:g}",
        )
    elif (is_built and tall > TALLEST_BUILDING) or size[:2].max() > 2 * room.half_extent:
        yield Note.warning(
            f"{measures}, so it may be a hundred times too large",
            f"mesh_scale = {settings.mesh_scale / 100:g}",
        )
    if reach > room.half_extent:
        yield Note.warning(
            f"reaches {reach:,.0f} UU from the origin, but characters stop at "
            f"world.half_extent, {room.half_extent:,.0f} UU"
        )
    thinnest = int(size.argmin())
    if thinnest != 2 and size[2] > 2 * size[thinnest] and facing[thinnest] > 1.2 * facing[2]:
        is_y_up = "y" in axes_of(settings).split()[2]
        if facing[thinnest] == facing.max() and not settings.heightmap:
            yield Note.warning(
                "stands far taller than it is deep, so it may lie on its side",
                f'mesh_axes = "{"x -y z" if is_y_up else "x z y"}" if {"yz"[is_y_up]} is up in it',
            )
