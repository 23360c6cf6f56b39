"""Steps that the real server has made, on every kind of level, for every client to repeat."""

import random
from functools import cache
from typing import NamedTuple

from ecs.components import Control, Motion, Pace
from ecs_server.levels.level import MAIN, Level
from net.protocol import wire
from tests.clients.conformance.plans import rough_mesh, rough_walls_with_doors
from tests.clients.conformance.scenes import joined, stream_of
from tests.clients.drivers.protocol import MOTION, STEP
from tests.support.levels import rough_plan
from tests.support.rig import Rig

WALKERS = 6
FAST = {"max_walk_speed": 20_000, "max_acceleration": 200_000, "air_control": 0.8}
NIMBLE = {"jump_z_velocity": 900, "capsule_radius": 12, "walkable_floor_angle": 25}


class Setup(NamedTuple):
    plan: object
    movement: dict = {}  # noqa: RUF012
    half_extent: float = 2200
    centre: float = 0
    steps: int = 240  # of each walker


class Trajectories(NamedTuple):
    stream: bytes  # which gives a session the settings and the level
    steps: list[bytes]
    results: list[bytes]


SETUPS = {
    "plane": Setup(None),
    "fast on the plane": Setup(None, FAST),
    "walls": Setup(rough_plan(1, hills=False)),
    "hills": Setup(rough_plan(2)),
    "fast on hills": Setup(rough_plan(3), FAST),
    "nimble on hills": Setup(rough_plan(4), NIMBLE),
    "far from the origin": Setup(rough_plan(5, centre=990_000, hills=False), {}, 1e6, 990_000),
    "walls across the edge": Setup(rough_plan(6, hills=False), FAST, 1000),
    "walls with doors": Setup(rough_walls_with_doors(7)),
    "mesh": Setup(rough_mesh(1), {"air_control": 0.5}),
    "fast on a mesh": Setup(rough_mesh(2), {**FAST, "max_walk_speed": 2000}, 1200, steps=80),
    "small on a mesh": Setup(rough_mesh(3), {**NIMBLE, "capsule_height": 20}),
    "mesh on hills": Setup(rough_mesh(4, hills=True), {"capsule_height": 220}),
    "mesh far from the origin": Setup(rough_mesh(5, centre=990_000), {}, 1e6, 990_000),
}


def repeat(driver, setup, every=1):
    """Fails at the first step whose result differs from the server's in any bit."""
    stream, steps, results = trajectories(setup)
    steps, results = steps[::every], results[::every]
    made = joined(driver, stream).steps(b"".join(steps))
    if made != b"".join(results):
        for step, ours, servers in zip(steps, MOTION.iter_unpack(made), results, strict=True):
            assert MOTION.pack(*ours) == servers, (STEP.unpack(step), ours, MOTION.unpack(servers))


@cache
def trajectories(setup):
    plan, movement, half_extent, centre, count = SETUPS[setup]
    chance, world = random.Random(setup), {"half_extent": half_extent}
    rig = Rig(compact=True, movement=movement, world=world, simulation={"tick_rate": 20})
    rig.set_levels({MAIN: Level.of(plan)} if plan else {})
    players, steps, results = [rig.join() for _ in range(WALKERS)], [], []
    for player in players:
        place = [centre + chance.uniform(-1400, 1400) for _ in range(2)]
        if plan and plan.triangles is not None:  # in the air, and perhaps inside something
            rig.world[Motion].position[player.entity.row] = *place, chance.uniform(0, 400)
        else:
            rig.parts.world.find(player.id).teleport(*place)
    rig.run_until(lambda: not players[0].session.level.loading)
    rig.sending = False

    for sequence in range(1, count + 1):
        if sequence % 16 == 1:
            controls = [_controls(chance) for _ in players]
        for player, (buttons, x, y, scale) in zip(players, controls, strict=True):
            rig.world[Pace].speed_scale[player.entity.row] = scale
            duration_us = chance.choice([4000, 16_667, 33_333, 50_000, 60_000])
            given = wire.INPUT.pack(sequence, duration_us, buttons, x, y, 0)
            player.send_datagram(player.request_of([given]))
            steps.append(STEP.pack(*player.truth[1:7], duration_us, buttons, x, y, scale))
        rig.tick()
        for player in players:
            assert rig.world[Control].sequence[player.entity.row] == sequence
            results.append(MOTION.pack(*player.truth[1:7]))
    assert sum(MOTION.unpack(each)[5] != 0 for each in results) > count / 2  # in the air
    return Trajectories(stream_of(players[0]), steps, results)


def _controls(chance):
    push = chance.choice([0, 0.4, 1, 1, 1.5])
    stick = (push * chance.uniform(-1, 1) for _ in range(2))
    return chance.choice([0, 0, 1, 2, 3]), *stick, chance.choice([1, 1, 1, 0.5, 0])
