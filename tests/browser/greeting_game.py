"""Announces each player, with markup that the page must show as text."""

from ecs_server import Entered, Game

game = Game()


@game.on(Entered)
def greet(world, player, entered):
    world.announce(f"<i>{player.name}</i> is here")
