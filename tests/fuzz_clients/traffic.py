"""Short sessions with a real core, as the events that reached one client."""

import random
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ecs.components import JUMP, Motion, Pace
from ecs_server import Prefab
from ecs_server.levels.level import MAIN, Level
from ecs_server.modules.combat import Health
from net.protocol import wire
from tests.clients.conformance.plans import rough_mesh, rough_walls_with_doors
from tests.clients.drivers.protocol import FRAME, Command
from tests.support import spells
from tests.support.abilities import ABILITIES
from tests.support.levels import rough_plan
from tests.support.rig import Player, Rig, Wire

STREAM, DATAGRAM, MOVE = Command.STREAM, Command.DATAGRAM, Command.MOVE
BARREL = Prefab("barrel", {Health: {"points": 30, "maximum": 30}}, "Old barrel")


class Event(NamedTuple):
    kind: int
    now: float
    data: bytes  # one whole packet, or a FRAME

    @property
    def packet_id(self):
        if self.kind == MOVE or len(self.data) < wire.HEADER.size:
            return None
        return wire.HEADER.unpack_from(self.data)[1]


class _Witness(Player):
    def __init__(self, rig):
        self.events = []
        super().__init__(rig)

    def hear_datagram(self, payload):
        self.events.append(Event(DATAGRAM, self.rig.now, bytes(payload)))
        super().hear_datagram(payload)

    def _hear_stream(self, data):
        heard = len(self.packets)
        super()._hear_stream(data)
        self.events += [Event(STREAM, self.rig.now, wire.packet(*p)) for p in self.packets[heard:]]

    def move(self, *frame):
        self.events.append(Event(MOVE, self.rig.now, FRAME.pack(*frame)))
        self.session.move(self.rig.now, *frame)


@cache
def level():
    return Level.of(rough_plan(2))


@cache
def level_with_doors(is_mesh, hills=False):
    """A mesh is small and lies about the origin, so that any damage is near the player."""
    if not is_mesh:
        return Level.of(rough_walls_with_doors(2))
    plan = rough_mesh(2, hills=hills, pieces=12)
    ground = plan.ground and replace(plan.ground, heights=plan.ground.heights[18:23, 18:23])
    return Level.of(replace(plan, triangles=plan.triangles * 0.15, ground=ground))


@cache
def capture(seed, ticks, compact=True, on_level=False):
    """The tick wraps, and others come, go, jump and teleport, on a link that loses and reorders.

    Light entities come, move and go among them. With an odd seed, players use abilities.
    """
    chance = random.Random(seed)
    rig = Rig(
        seed,
        first_tick=2**32 - 40,
        compact=compact,
        combat={"enabled": True},
        chat={"enabled": True},
        world={"spawn_half_extent": 300},
        abilities=ABILITIES if seed % 2 else {},
    )
    if on_level:
        rig.set_levels({MAIN: level()})
    others = [rig.join(name=f"other{number}é") for number in range(4)]
    witness, barrels = _Witness(rig), []
    rig.run_until(lambda: witness.session.bound and not witness.session.level.loading)
    witness.udp_up = witness.udp_down = Wire(delay=0.06, jitter=0.05, loss=0.15, duplication=0.05)

    for tick in range(ticks):
        if tick % 7 == 0:
            pressed = seed % 2 * 4 << tick % len(ABILITIES)
            stick = chance.uniform(-1, 1), chance.uniform(-1, 1)
            witness.move(0.033, *stick, 30, tick % 3 | pressed)
            other = chance.choice(others[1:])
            other.play(chance.uniform(-1, 1), chance.uniform(-1, 1), buttons=pressed)
            traveller = rig.parts.world.find(chance.choice(others[1:]).id)
            traveller.teleport(chance.choice([-400, 0, 400, 9000]), chance.uniform(-400, 400))
        if tick % 9 == 0:
            _stir_barrels(rig.parts.world, barrels, chance)
        if tick == ticks // 2:
            rig.world[Pace].speed_scale[witness.entity.row] = 1.25
        others[0].session.move(rig.now, 1 / 30, 0, 0, 0, JUMP)  # straight up
        rig.tick()
    return witness.events


def _stir_barrels(world, barrels, chance):
    place = chance.uniform(-400, 400), chance.uniform(-400, 400), chance.choice([0, 50])
    barrels.append(world.entity(world.create(BARREL, place, yaw=chance.choice([0, 45]))[0]))
    chance.choice(barrels)[Motion].position[0] += 70
    chance.choice(barrels)[Health].points -= 1
    if len(barrels) > 3:
        barrels.pop(0).despawn()


def joining_spells():
    """A session up to S_UdpBound, in a game whose packets have every kind of field."""
    return list(_joining_spells())


@cache
def _joining_spells():
    rig = Rig(game=spells.game, compact=True, combat={"enabled": True})
    witness = _Witness(rig)
    rig.run_until(lambda: witness.session.bound)
    return [each for each in witness.events if each.packet_id != wire.S_STREAM]


def joining():
    """A session on the plane up to its first S_Stream, which is left out."""
    events = capture(0, 60)
    return events[: [each.packet_id for each in events].index(wire.S_STREAM)]
