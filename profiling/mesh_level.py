"""What a level of 500,000 triangles adds to the tick, and how packing one grows with its size.

Usage: python profiling/mesh_level.py

The level is a town on hills that fills field's square: a grid of ground, with turned houses that
have a doorway and a floor upstairs, stairs and pillars.
"""

import sys
import time
from statistics import median

import numpy as np
from checkouts import median_tick, start_crowd, tick_seconds
from release import released_checkout

from ecs.entities import Array
from ecs_server.app.loopback import LoopbackCrowd
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Plan
from ecs_server.runtime.bundle import GameBundle
from ecs_server.runtime.events import LevelsChanged

TRIANGLES, PLAYERS, ROUNDS = 500_000, 5000, 30
_SIDES = (0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)
_BOX = np.array([(a, b, c) for a, *rest in _SIDES for b, c in (rest[:2], rest[1:])])


def town(triangles: int, half_extent: float) -> Array:
    """(n, 3, 3) UU. Four fifths of the triangles are the ground."""
    across, random = round((0.4 * triangles) ** 0.5), np.random.default_rng(0)
    x, y = np.meshgrid(*[np.linspace(-half_extent, half_extent, across + 1)] * 2)
    grid = np.stack([x, y, _hills(x, y)], axis=2)
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    ground = np.concatenate([np.stack(each, axis=2) for each in ((a, b, c), (a, c, d))])

    house = _house()
    count = (triangles - 2 * across**2) // len(house) + 1
    turn = np.exp(2j * np.pi * random.random((count, 1, 1)))
    x, y = random.uniform(-half_extent, half_extent, (2, count, 1, 1))
    flat = (house[..., 0] + 1j * house[..., 1]) * turn + x + 1j * y
    houses = np.stack([flat.real, flat.imag, house[..., 2] + _hills(x, y)], axis=3)
    return np.concatenate([ground.reshape(-1, 3, 3), houses.reshape(-1, 3, 3)])


def _hills(x: Array, y: Array) -> Array:
    heights: Array = 500 * np.sin(x / 3100) * np.cos(y / 2300) + 30 * np.sin(x / 370 + y / 290)
    return heights


def _house() -> Array:
    spans = [
        ((-300, 300), (-300, -280), (-200, 300)),
        ((-300, 300), (280, 300), (-200, 300)),
        ((-300, -280), (-300, 300), (-200, 300)),
        ((280, 300), (-300, -80), (-200, 300)),
        ((280, 300), (80, 300), (-200, 300)),
        ((-300, 300), (-300, 300), (280, 300)),
        *(((450, 490), (y, y + 40), (-200, 300)) for y in (-200, 160)),
        *(((-300 + 50 * i, -250 + 50 * i), (300, 450), (-200, 30 + 30 * i)) for i in range(10)),
    ]
    boxes = [[(x, y, z) for z in zs for y in ys for x in xs] for xs, ys, zs in spans]
    return np.array(boxes, float)[:, _BOX].reshape(-1, 3, 3)


def crowd_on_town() -> LoopbackCrowd:
    crowd = LoopbackCrowd("field", PLAYERS, True, GameBundle())
    triangles = town(TRIANGLES, crowd.settings.world.spawn_half_extent + 1000)
    level = Level.of(Plan(triangles=triangles, spawns=[(0, 0)], spawn_heights=[0]))
    crowd.parts.runtime.dispatch(LevelsChanged({MAIN: level}))
    return crowd


def main() -> None:
    plane, on_town = LoopbackCrowd("field", PLAYERS, True, GameBundle()), crowd_on_town()
    for crowd in plane, on_town:
        crowd.run(300)
    with start_crowd(released_checkout(), "field", str(PLAYERS)) as old:
        rounds = [
            (tick_seconds(old), median_tick(plane), median_tick(on_town)) for _ in range(ROUNDS)
        ]
    released, bare, built = (1000 * median(each) for each in zip(*rounds, strict=True))
    print(f"ms a tick: 0.1.0 on the plane {released:.2f}, plane {bare:.2f}, town {built:.2f}")
    added = median((built - bare) / released for released, bare, built in rounds)
    print(f"the town adds {added:.2f} of 0.1.0's tick")

    for triangles in TRIANGLES // 16, TRIANGLES // 4, TRIANGLES:
        plan, began = Plan(triangles=town(triangles, 30 * triangles**0.5)), time.process_time()
        size = len(Level.of(plan).packed) / 1e6
        print(
            f"{triangles:,} triangles pack in {time.process_time() - began:.2f} s to {size:.1f} MB"
        )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(__doc__)
    main()
