"""Mesh levels for tests. A shape is a list of triangles."""

import numpy as np

from ecs_server.levels.plan import Door, Plan

_FACES = (0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)


def quad(a, b, c, d):
    return [[a, b, c], [a, c, d]]


def block(xs, ys, zs):
    """A closed box, from the low and the high end of each axis."""
    corners = [(x, y, z) for z in zs for y in ys for x in xs]
    return [each for face in _FACES for each in quad(*(corners[i] for i in face))]


def flat(z=0, reach=3000):
    return ramp((-reach, reach), (z, z), reach)


def ramp(xs, zs, reach=3000):
    """One sheet, across y, from (xs[0], zs[0]) to (xs[1], zs[1])."""
    (x0, x1), (z0, z1) = xs, zs
    return quad((x0, -reach, z0), (x1, -reach, z1), (x1, reach, z1), (x0, reach, z0))


def turned(shape, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (np.array(shape, float) @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]).tolist()


def divided(shape, times):
    """The same surface in 4 ** times as many triangles."""
    triangles = np.array(shape, float)
    for _ in range(times):
        a, b, c = triangles.transpose(1, 0, 2)
        ab, bc, ca = (a + b) / 2, (b + c) / 2, (c + a) / 2
        parts = (a, ab, ca), (ab, b, bc), (ca, bc, c), (ab, bc, ca)
        triangles = np.concatenate([np.stack(each, axis=1) for each in parts])
    return triangles.tolist()


def mesh_plan(fixed, spawns=((-1000, 0, 0),), doors=None, **more):
    """`doors` maps names to shapes."""
    shapes = [fixed, *(doors or {}).values()]
    return Plan(
        triangles=np.array([each for shape in shapes for each in shape], float),
        triangle_doors=np.repeat(np.arange(len(shapes)), [*map(len, shapes)]),
        doors=[Door(name) for name in doors or ()],
        spawns=[(x, y) for x, y, _ in spawns],
        spawn_heights=[z for _, _, z in spawns],
        **more,
    )


def bridge_plan(**more):
    """A deck at z = 300 over the origin, and a wall at x = 1000 with the door "gate" in it."""
    deck = block((-300, 300), (-800, 800), (280, 300))
    wall = block((1000, 1040), (-3000, -100), (0, 400)) + block((1000, 1040), (100, 3000), (0, 400))
    gate = block((1010, 1030), (-100, 100), (0, 400))
    return mesh_plan(flat() + deck + wall, doors={"gate": gate}, **more)


def rubble(seed, count=120, centre=0.0):
    """Tilted boxes and lone triangles on bumpy ground, which make every kind of crease and gap."""
    random = np.random.default_rng(seed)
    ground = np.array(divided(flat(reach=1500), 4))
    ground[..., 2] = 60 * np.sin(ground[..., 0] / 170 + seed) * np.cos(ground[..., 1] / 230)
    parts = [ground, np.array(block((-1400, 1400), (-1400, 1400), (-300, 900)))]
    for _ in range(count):
        shape = np.array(block(*(random.uniform(2, 160, (3, 1)) * (-1, 1))))
        if random.random() < 0.3:
            shape = random.uniform(-250, 250, (1, 3, 3))
        if random.random() < 0.6:
            shape = shape @ np.linalg.qr(random.normal(size=(3, 3)))[0]
        parts.append(shape + random.uniform((-1300, -1300, -80), (1300, 1300, 250)))
    return (np.concatenate(parts) + np.array([centre, centre, 0])).tolist()
