"""The running world, as a game's systems and handlers see it. Each topic has a file of its own."""

from ecs_server.game.world.abilities import WorldAbilities
from ecs_server.game.world.flights import WorldFlights
from ecs_server.game.world.messages import WorldMessages
from ecs_server.game.world.navigation import WorldNavigation
from ecs_server.game.world.saving import WorldSaving
from ecs_server.game.world.spaces import WorldSpaces


class World(WorldSpaces, WorldNavigation, WorldAbilities, WorldFlights, WorldMessages, WorldSaving):
    """The running game, which every system and handler is given.

    `world.query(Health)` gives many entities' columns, for systems. `world.find(id)` gives one
    `Character`, for handlers. Take time and chance from here alone, so that recordings replay.
    """
