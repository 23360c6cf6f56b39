"""Tells a game's handlers of abilities' uses."""

from ecs.entities import EntityStore
from ecs.schedule import System
from ecs_server.game.events import AbilityUsed
from ecs_server.game.world import World


class AbilityEvents(System):
    """Emits `AbilityUsed`. It runs only in a game that handles that."""

    def __init__(self, world: World) -> None:
        self._world = world

    def run(self, entities: EntityStore) -> None:
        world = self._world
        if not len(uses := world.ability_uses()):
            return
        names, users = world.ability_names, [*map(world.character, uses.rows.tolist())]
        columns = uses.ability, uses.use, uses.position, uses.yaw, uses.pitch, uses.seen_tick
        for user, ability, use, position, *aim in zip(
            users, *(each.tolist() for each in columns), strict=True
        ):
            if user.present:  # or an earlier handler has removed it
                world.emit(user, AbilityUsed(names[ability], use, tuple(position), *aim))
