"""Applies a game's `@game.speed_factor` functions, out of sight of its own systems."""

from collections.abc import Callable, Sequence

import numpy as np

from ecs.components import Pace
from ecs.entities import Array, EntityStore
from ecs.schedule import System, Timer
from ecs_server.game.world import World


class WithSpeedFactors(System):
    """Runs a built-in system with `Pace.speed_scale` multiplied, and then puts the column back.

    So the game reads only what it has written there, and no factor can undo that.
    """

    def __init__(
        self, system: System, world: World, factors: Sequence[Callable[[World], Array]]
    ) -> None:
        self._system, self._world, self._factors = system, world, factors
        self.components = system.components

    def process(self, entities: EntityStore, timer: Timer) -> None:
        scales = entities[Pace].speed_scale
        written = scales.copy()
        try:
            for factor in self._factors:
                np.multiply(scales, factor(self._world), out=scales, casting="same_kind")
            self._system.process(entities, timer)
        finally:
            scales[:] = written
