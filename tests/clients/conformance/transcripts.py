"""Eventful sessions of the Python client, for every other client to repeat."""

from contextlib import closing
from functools import cache

from ecs.components import Motion, Pace
from ecs_server.levels.level import MAIN, Level
from tests.clients.conformance.scenes import WRAPPING, game_rig
from tests.clients.drivers.protocol import Command
from tests.clients.drivers.python import PythonDriver
from tests.clients.drivers.session import DrivenPlayer
from tests.support.levels import rough_plan
from tests.support.rig import Wire

# A cycle's budget in bytes, and the delay of datagrams. The longest outlasts the baselines.
LINKS = {"ordinary": (1200, 0.1), "small budget": (128, 0.2), "very late": (1200, 1.5)}


class RecordingDriver(PythonDriver):
    def __init__(self):
        super().__init__()
        self.commands, self.reports = [], []

    def run(self, commands):
        self.commands += commands
        self.reports += (reports := super().run(commands))
        return reports


@cache
def transcript(link="ordinary"):
    """The commands, and the Python client's reports for each.

    The tick wraps, the level, settings and pace change, and a crowd comes, goes and teleports.
    """
    budget, delay = LINKS[link]
    rig = game_rig(
        Level.of(rough_plan(2)),
        world={"spawn_half_extent": 100},
        network={"max_packet_size": 2048},
        replication={"cycle_budget_bytes": budget},
        aoi={"enter_radius": 900, "leave_radius": 920, "max_visible": 12},
        **WRAPPING,
    )
    with closing(RecordingDriver()) as driver:
        chance, witness = rig.random, DrivenPlayer(rig, driver)
        crowd = [rig.npc(x) for x in range(0, 600, 40)]
        witness.udp_up = witness.udp_down = Wire(delay, jitter=0.09, loss=0.2, duplication=0.2)
        witness.tcp = Wire(delay=0.05)
        for tick in range(210):
            _jostle(rig, crowd, replace=tick % 4 == 0)
            if tick % 12 == 0:
                push = chance.choice([0, 1, 1, 3])
                stick = push * chance.uniform(-1, 1), push * chance.uniform(-1, 1)
                controls = *stick, chance.uniform(-700, 700), chance.choice([0, 0, 1, 2])
            if tick % 50 == 49:
                rig.world[Pace].speed_scale[witness.entity.row] = chance.choice([0.5, 1.25])
                rig.configure(movement={"max_walk_speed": chance.uniform(300, 800)})
            if tick == 110:
                rig.set_levels({MAIN: Level.of(rough_plan(4))})
            # Powers of two, which are exact in milliseconds too.
            seconds = 0.5 if tick == 99 else 2.0 ** -chance.choice([4, 5, 6, 10])
            witness.session.move(rig.now, seconds, *controls)
            rig.tick()
            driver.run([(Command.STATUS, rig.now, b""), (Command.OTHERS, rig.now, b"")])
        assert witness.status.corrections and len(witness.session.fetched) == 2
    return driver.commands, driver.reports


def _jostle(rig, crowd, replace):
    motion, chance = rig.world[Motion], rig.random
    for entity in chance.sample(crowd, len(crowd) // 2):
        motion.position[entity.row] += [chance.uniform(-60, 60) for _ in range(3)]
        motion.velocity[entity.row] = [chance.uniform(-500, 500) for _ in range(3)]
        motion.yaw[entity.row] = chance.uniform(-180, 179)
    if replace:
        rig.parts.world.character(chance.choice(crowd).row).teleport(0, 100)
        rig.parts.registry.despawn(crowd.pop(chance.randrange(len(crowd))))
        crowd.append(rig.npc(chance.uniform(-500, 500)))
