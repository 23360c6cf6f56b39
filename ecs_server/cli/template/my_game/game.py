"""Gather crystals, and carry them past the wolves to the shrine."""

from dataclasses import dataclass

import numpy as np

from ecs_server import (
    Character,
    Component,
    Entered,
    Game,
    Motion,
    Notice,
    RegionEntered,
    Section,
    World,
    column,
    setting,
)
from ecs_server.modules import interactions
from ecs_server.modules.combat import Killed

game = Game()
game.needs(interactions.game)  # for its StatusLine


@game.settings("hunt")
class HuntSettings(Section):
    """The rules of the hunt."""

    reach: float = setting(120.0, "A crystal this near is picked up", (10, 500), "UU")
    field_radius: float = setting(2400.0, "How far out crystals reappear", (1000, 50_000), "UU")


@game.component(optional=True)
class Crystal(Component):
    """Only an entity that is given this is a crystal. prefabs.toml gives it."""

    worth = column(np.uint16, default=1)


@game.component
class Hunter(Component):
    """Every character has these columns, and clients are sent them."""

    carried = column(np.uint32, replicate="viewers")
    score = column(np.uint32, replicate="viewers", persist=True)


@dataclass
class Found:
    """A message to a player's character, which reaches it on any server of a cluster."""

    worth: int


@game.system("after_movement")
def pick_up_crystals(world: World) -> None:
    """A system runs on every tick, so it works on arrays, for all entities at once."""
    crystals, players = world.query(Crystal), world.players(remote=True)
    found, finders = crystals.pairs(players, world.settings.hunt.reach)
    found, nearest = np.unique(found, return_index=True)  # of two players, the nearer gets it
    if taken := crystals.where(found):
        for player, worth in zip(players.ids[finders[nearest]], taken[Crystal].worth, strict=True):
            world.later(0, world.ask, int(player), Found(int(worth)))
        taken[Motion].position = world.on_floor(random_places(world, len(taken)))


@game.answers(Found)
def carry(world: World, player: Character, found: Found) -> None:
    player[Hunter].carried += found.worth
    show_score(player)


def show_score(player: Character) -> None:
    text = f"Score {player[Hunter].score}, carrying {player[Hunter].carried}"
    player.send(interactions.StatusLine("score", text))


def random_places(world: World, count: int) -> np.ndarray:
    angles = world.random.uniform(0, 2 * np.pi, count)
    distances = world.random.uniform(0.4, 1, count) * world.settings.hunt.field_radius
    return np.column_stack([distances * np.cos(angles), distances * np.sin(angles)])


@game.on(Entered)
def greet(world: World, player: Character, entered: Entered) -> None:
    """A handler is ordinary Python, for one character."""
    player.send(Notice("Gather crystals, and bring them to the shrine."))
    show_score(player)


@game.on(RegionEntered)
def deliver(world: World, player: Character, region: RegionEntered) -> None:
    hunter = player[Hunter]
    if region.name == "shrine" and hunter.carried:
        hunter.score += hunter.carried
        news = f"{player.name} delivers {hunter.carried}, and has {hunter.score}."
        world.send_everywhere(Notice(news))
        hunter.carried = 0
        show_score(player)


@game.on(Killed)
def lose_crystals(world: World, victim: Character, killed: Killed) -> None:
    if victim[Hunter].carried:
        victim.send(Notice(f"You lose the {victim[Hunter].carried} that you carried."))
        victim[Hunter].carried = 0
        show_score(victim)
