"""Rigs and hand-made sessions that the suite's files share."""

from functools import cache

from ecs_server.levels.level import MAIN
from ecs_server.modules import STANDARD
from net.protocol import wire
from tests.clients.conformance.game import game
from tests.clients.drivers.session import DrivenSession
from tests.support.rig import Rig, Wire

ALL_FLAGS = 0xFFFF
WRAPPING = {"first_tick": 2**32 - 70, "now": 2**32 / 1000 - 2}  # about two seconds in


def game_rig(level=None, game=game, **options):
    """A core on a fake clock, which runs the game that the drivers were built for."""
    modules = {name: {} for name in STANDARD}
    rig = Rig(**{"compact": True, "game": game} | modules | options)
    rig.start_game()
    if level:
        rig.set_levels({MAIN: level})
    return rig


def worsen(player):
    player.udp_up = player.udp_down = Wire(delay=0.1, jitter=0.03, loss=0.05, duplication=0.05)
    player.tcp.delay = 0.1


def stream_of(player):
    """All that a Python player of a rig has had on its stream."""
    return b"".join(wire.packet(*each) for each in player.packets)


@cache
def welcome():
    return stream_of(Rig(compact=True).join())


def joined(driver, stream=None, **options):
    """A session that has been let in, and has no server."""
    session = DrivenSession(driver, **options)
    session.receive_stream(stream or welcome())
    assert session.status.phase == "playing", session.status
    return session
