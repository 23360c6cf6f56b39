"""The part of `World` for things that fly: sweeps against the level, and projectiles."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ecs.entities import Array
from ecs_server.game import checks
from ecs_server.game.flights import Flights
from ecs_server.game.world.entities import WorldEntities
from systems.physics.sweeps import sweep_all


class WorldFlights(WorldEntities):
    """Sweeps against the level, and projectiles."""

    def sweep(self, starts: ArrayLike, ends: ArrayLike, space: ArrayLike = 0) -> Array:
        """For each pair of points (x, y, z), the share of the way at which the level is first met.

        That is from 0 to 1, or infinity if the way is clear.
        """
        first, second = checks.lines(starts, ends)
        spaces = np.broadcast_to(checks.fitted(space, np.dtype(np.int32), "a space"), len(first))
        levels, shares = self._entities.levels, np.empty(len(first))
        sweep_all(levels.walls.entries, levels.wall_numbers(spaces), first, second, shares)
        return shares

    @cached_property
    def flights(self) -> Flights:
        """The motion of projectiles, for a module like the standard one."""
        changes = self._levels, self._doors, self._instances
        return Flights(self._entities, self._flights, *changes, self.rows_of, self._cluster.node)
