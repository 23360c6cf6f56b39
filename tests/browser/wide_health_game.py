"""A game whose health goes past 65,535."""

import numpy as np

from ecs_server import Component, Game, column

game = Game()


@game.component
class Health(Component):
    points = column(np.uint32, replicate="viewers", persist=True)
    maximum = column(np.uint32, replicate="viewers")
