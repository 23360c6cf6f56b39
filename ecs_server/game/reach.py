"""Whether anything stands between two characters' chests."""

import numpy as np

from ecs.entities import Array, EntityStore
from ecs_server.levels.spaces import SpaceLevels

CHEST_HEIGHT = 90.0  # UU above the feet; an arm passes over anything lower


def chests_in_sight(
    entities: EntityStore, levels: SpaceLevels, ours: Array, theirs: Array, spaces: Array
) -> Array:
    """For pairs of feet, (n, 3). On a mesh level, a chest is the middle of the capsule."""
    chests = np.zeros((len(spaces), 3))
    chests[:, 2] = CHEST_HEIGHT
    if entities.levels.any_mesh:
        chests[entities.levels.are_meshes(spaces), 2] = (
            entities.settings.movement.capsule_height / 2
        )
    return levels.in_sight(ours + chests, theirs + chests, spaces)
