"""Turns a file's axes and units into the world's: left-handed, z up, in UU."""

from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.settings import LevelSettings
from ecs_server.levels.plan import LevelError

METRE = 100.0  # UU


class Preset(NamedTuple):
    """What one editor's exporters write, unless they are told otherwise."""

    axes: str  # the file's axes that become the world's x, y and z
    obj_unit: float = METRE  # glTF is always in metres
    empty_half_size: float = 0.5  # of the box that a region with no mesh stands for, in file units


# These agree with the conversions for clients in docs/guides/engines.md.
PRESETS = {
    "blender": Preset("x z y", empty_half_size=1.0),
    "unreal": Preset("x z y", obj_unit=1.0),
    "unity": Preset("z -x y"),
    "godot": Preset("-z x y"),
}


def axes_of(settings: LevelSettings) -> str:
    """As `mesh_axes` would spell them."""
    return (
        settings.mesh_axes.lower().replace(",", " ").strip() or PRESETS[settings.mesh_preset].axes
    )


def world_matrix(settings: LevelSettings, is_obj: bool) -> Array:
    """The (3, 3) matrix from a point of the file to one of the world. Raises LevelError."""
    words = axes_of(settings).split()
    letters = [word.removeprefix("+").removeprefix("-") for word in words]
    if sorted(letters) != ["x", "y", "z"]:
        raise LevelError(
            f'mesh_axes should name x, y and z once each, as in "x -y z", not '
            f"{settings.mesh_axes!r:.40}"
        )
    signs = np.array([-1.0 if "-" in word else 1.0 for word in words])
    unit = PRESETS[settings.mesh_preset].obj_unit if is_obj else METRE
    turn: Array = np.eye(3)[["xyz".index(each) for each in letters]] * signs[:, None]
    return turn * (unit * settings.mesh_scale)
