"""A run in which players draw numbered tickets from each other, through a dialog."""

from typing import ClassVar

from ecs_server import Game
from ecs_server.modules.combat import Fighter
from ecs_server.modules.interactions import Dialog, Interacting
from tests.simulation.run import Run
from tests.simulation.violation import Violation

REACH = 500.0

game = Game()
game.define("interactions", "player", reach=REACH)


class Serving(set):
    """The ids of the players whose choice is being carried out."""


@game.provides("interactions.player")
def talk_to_clerk(world, player, clerk):
    dialog, number = Dialog("Clerk"), player.document.get("ticket", 0) + 1
    dialog.offer(f"Take {number}", take_ticket, world, player, clerk, number)
    return dialog


async def take_ticket(world, player, clerk, number):
    def take():
        if player.document.get("ticket", 0) != number - 1:
            raise Violation("dialogs", f"{player} chose ticket {number}, which is not the next")
        player.document["ticket"] = number

    serving = world.state(Serving)
    if player.id in serving:
        raise Violation("dialogs", f"{player} has two choices under way")
    if player[Fighter].dead or not player.can_reach(clerk.position, REACH):
        raise Violation("dialogs", f"{player} is dead or out of reach, and was served")
    serving.add(player.id)
    try:
        await world.sleep(0.1)
        await world.transact(take, player)
    finally:
        serving.remove(player.id)


def pester(run):
    """With the right choice, a stale one or none, and often with a double click."""
    if not run.playing:
        return
    world, client = run.parts.world, run.random.choice(run.playing)
    player = world.character(client.entity.row)
    clerk = run.random.choice(run.playing)
    held = player.document.get("ticket", 0)
    choice = run.random.choice([f"Take {held + 1}", f"Take {held + 1}", f"Take {held}", ""])
    for _ in range(run.random.choice([1, 2])):
        client.order("Interact", target=clerk.id, choice=choice)
        run.asked.append((client, client.last_request[1]["request"]))
    client.last_request = None  # a repeat would be a request of its own


class DialogRun(Run):
    MORE_GAMES: ClassVar = (game,)
    MORE_MISHAPS: ClassVar = {pester: 10}

    def before_starting(self):
        self.asked = []

    def differences(self):
        yield from super().differences()
        for client, request in self.asked:
            answers = client.answered.count(request)
            if answers > 1 or (client.playing and not answers):
                yield f"{client.name} has {answers} answers to request {request}"
        if busy := self.parts.world.state(Interacting):
            yield f"{busy} still count as interacting"
