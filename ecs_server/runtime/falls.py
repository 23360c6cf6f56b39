"""Brings back characters that fall out of a mesh level."""

import numpy as np

from ecs.components import Identity, Motion
from ecs.entities import EntityStore
from ecs.schedule import System
from ecs_server.game.events import FellOut
from ecs_server.game.world import World


class Falls(System):
    """Teleports whoever has reached the bottom to a spawn point, and emits `FellOut`."""

    def __init__(self, world: World) -> None:
        self.count = 0
        self._world = world

    def run(self, entities: EntityStore) -> None:
        if not entities.levels.any_mesh:
            return
        position, spaces = entities[Motion].position, entities[Identity].space
        fallen = np.flatnonzero(position[:, 2] <= entities.levels.highest_bottom)
        if not len(fallen):
            return
        fallen = fallen[position[fallen, 2] <= entities.levels.bottoms(spaces[fallen])]
        for character in [*map(self._world.character, fallen[self._world.alive[fallen]].tolist())]:
            if character.present:  # or an earlier handler has removed it
                x, y, _ = character.position
                character.teleport(*self._world.spawn_point(character.space))
                self.count += 1
                self._world.emit(character, FellOut(x, y))
