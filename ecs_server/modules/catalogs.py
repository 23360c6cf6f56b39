"""Keeps players' clients supplied with a packet that is made from the settings."""

from collections.abc import Callable

from ecs_server import Character, Entered, Game, World


class AnnouncedCatalogs(dict[type, object]):
    """Those that players have been sent, by the packet's class."""


def announce(game: Game, make: Callable[[World], object]) -> None:
    """Send `make(world)` to each player who enters, and to all when a reload changes it."""

    @game.on(Entered)
    def send_catalog(world: World, player: Character, _: Entered) -> None:
        player.send(catalog := make(world))
        world.state(AnnouncedCatalogs)[type(catalog)] = catalog

    @game.on_reload
    def announce_catalog(world: World) -> None:
        announced, catalog = world.state(AnnouncedCatalogs), make(world)
        if catalog != announced.get(type(catalog)):
            announced[type(catalog)] = catalog
            world.broadcast(catalog)
