"""A guard by a bridge. What a player says opens the gate, or moves someone."""

from ecs_server import Game
from ecs_server.modules.chat import Say
from ecs_server.modules.combat import give_health

game = Game()


@game.on_start
def post_guard(world):
    give_health(world.spawn("guard", -200, -100, name="Guard"), 100)


@game.on(Say)
def obey(world, player, packet):
    match packet.text.split():
        case ["open"]:
            world.open_door("gate")
        case ["close"]:
            world.close_door("gate")
        case ["go", x, y]:
            player.teleport(float(x), float(y), z=0)
        case ["patrol"]:
            world.move_to(world.spawn("dog", -300, 200), (0, -500, 300), speed=0.4)
