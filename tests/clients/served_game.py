"""The suite's game as the real server runs it: a spell opens the gate, and a newcomer shuts it."""

from ecs_server import Entered, Game
from tests.clients.conformance import game as conformance
from tests.support.spells import Cast

GATE_Y = 200  # UU

game = Game()
game.include(conformance.game)


@game.on(Cast)
def open_gate(world, player, packet):
    world.open_door("gate")


@game.on(Entered)
def close_gate(world, player, entered):
    world.close_door("gate")
