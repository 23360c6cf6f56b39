"""Levels with triangles and with doors."""

from dataclasses import replace

import numpy as np

from ecs_server.levels.plan import Door, Plan
from tests.support.levels import box, ground_of, rough_plan
from tests.support.meshes import block, flat, mesh_plan, quad

DOORS = [Door("gate"), Door("Zoë's hatch", starts_open=True)]
GATE_X = 200  # UU


def slab(x, y, width, depth, z, rise=0):
    """A rectangle that rises along x."""
    east, north = x + width, y + depth
    return quad((x, y, z), (east, y, z + rise), (east, north, z + rise), (x, north, z))


def rough_mesh(seed, centre=0.0, hills=False, pieces=110):
    """Steps, ramps, low ceilings, gullies and shards at every angle. Some of them are doors."""
    random, triangles, doors = np.random.default_rng(seed), [], []
    for _ in range(pieces):
        width, depth = random.uniform(60, 400, 2)
        shapes = [
            block((0, width), (0, depth), (0, random.choice([20, 44, 60, 130, 500]))),
            slab(0, 0, width, depth, 0, width * random.choice([0.3, 0.9, 1.1, 3])),
            slab(0, 0, width, depth, random.choice([150, 200, 260]), random.uniform(-100, 100)),
            slab(0, 0, 100, 400, -20, 250) + slab(0, 0, -100, 400, -20, 250),
            random.uniform((-200, -200, -50), (200, 200, 300), (2, 3, 3)),
        ]
        shape, turn = np.array(shapes[random.integers(len(shapes))], float), random.uniform(0, 7)
        plan = (shape[..., 0] + 1j * shape[..., 1]) * np.exp(1j * turn * random.integers(2))
        plan += complex(*random.uniform(-1500, 1500, 2))
        triangles += list(np.stack([plan.real, plan.imag, shape[..., 2]], axis=-1))
        doors += [random.choice([0, 0, 0, 1, 2])] * len(shape)
    floor = [] if hills else flat(reach=2300)
    ground = ground_of(lambda x, y: 260 * np.sin(x / 200) * np.cos(y / 410)) if hills else None
    return Plan(
        triangles=np.array([*triangles, *floor]) + np.array([centre, centre, 0]),
        triangle_doors=np.array(doors + [0] * len(floor)),
        doors=DOORS,
        ground=ground,
    )


def rough_walls_with_doors(seed):
    plan = rough_plan(seed, hills=False)
    walls = [replace(wall, door=number % 3) for number, wall in enumerate(plan.walls)]
    return replace(plan, walls=walls, doors=DOORS)


def gated(kind):
    """Open ground, with the gate across the way east from the origin."""
    if kind == "walls":
        return Plan([box(GATE_X, -900, 50, 1800, door=1)], [(0, 0)], doors=DOORS)
    gate = block((GATE_X, GATE_X + 50), (-900, 900), (0, 400))
    return replace(mesh_plan(flat(), [(0, 0, 0)], {"gate": gate}), doors=DOORS)
