"""The game that every driver is built for: each type of field and of column, and two levers."""

import numpy as np

from ecs_server import Component, Game, Pace, column
from tests.support import spells

game = Game()
game.include(spells.game)


@game.component
class Sample(Component):
    flag = column(np.bool_, default=True, replicate="viewers")
    small = column(np.int8, 2, default=-3, replicate="viewers")
    short = column(np.int16, default=-300, replicate="viewers")
    long = column(np.int32, default=-70_000, replicate="viewers")
    wide = column(np.uint32, default=2**32 - 1, replicate="viewers")
    share = column(np.float32, default=0.5, replicate="viewers")
    fine = column(np.float64, default=0.1, replicate="owner")
    debt = column(np.int64, default=-(2**40), replicate="owner")
    mask = column(np.uint64, default=2**63, replicate="owner")


@game.packet(1010)
class Slow:
    scale: float


@game.packet(1011)
class Jump:
    x: float


@game.on(Slow)
def slow(world, player, packet):
    player[Pace].speed_scale = packet.scale


@game.on(Jump)
def jump(world, player, packet):
    player.teleport(packet.x, 0)
