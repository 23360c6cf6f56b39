"""The default game, but for one thing: the probes of cluster_age.py meet in the middle."""

from ecs_server import Character, Entered, Game, World

PROBE = "probe"

game = Game()


@game.on(Entered)
def gather_probes(world: World, player: Character, event: Entered) -> None:
    if player.name.startswith(PROBE):
        player.teleport(world.random.uniform(-200, 200), world.random.uniform(-200, 200))
