"""Starts loading the part of a mesh that a character is about to walk on.

A large mesh is not in the cache, and reading it takes three loads that each wait for the last:
a cell, its items, and their triangles. So each is started a few characters before the next.
"""

import numpy as np

from ecs.kernels import helper
from ecs.level.boxes import STEPS
from ecs.level.geometry import Geometry
from ecs.memory import prefetch
from ecs.stack import stack_array
from systems.physics.body import Body
from systems.physics.mesh_grid import START, list_near, search_near
from systems.physics.triangles import Point

CELLS, ITEMS, TRIANGLES = 3, 2, 1  # the stages
CACHED_TRIANGLES = 20_000  # a smaller mesh stays in the cache


@helper
def prefetch_mesh(level: Geometry, body: Body, feet: Point, stage: int) -> None:
    """One stage, for a capsule at `feet`."""
    mesh, (x, y, z) = level.mesh, feet
    if len(mesh.triangles) <= CACHED_TRIANGLES:
        return
    near = search_near(mesh, x, y, body.radius + 1, z - body.step_height, z + body.height)
    if stage == TRIANGLES:
        numbers = stack_array(np.uint32)
        for number in numbers[: list_near(level, near, START, numbers)[0]]:
            prefetch(mesh.triangles, number, 9)
        return
    for row in near.low_y // STEPS, near.high_y // STEPS:
        cell = row * mesh.grid_width + near.low_x // STEPS
        if stage == CELLS:
            prefetch(mesh.cells, cell, 1)
        else:
            first = mesh.cells[cell]
            count = min(mesh.cells[cell + near.columns] - first, 32)
            prefetch(mesh.boxes, first, count)
            prefetch(mesh.items, first, count)
