"""A game with every kind of field, and two later versions of it that have only gained things."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from ecs_server import Component, Entered, Game, Vector2, Vector3, column

game = Game()


class School(Enum):
    FIRE = 1
    FROST = -2


@dataclass(frozen=True)
class Reagent:
    item: int
    rare: bool


@dataclass(frozen=True)
class Page:
    title: str
    reagents: list[Reagent]
    school: School | None


@game.packet(1024)
class Cast:
    request: int
    school: School
    at: Vector3
    aim: Vector2 | None
    pages: list[Page]
    seal: bytes
    grid: list[list[int]]


@game.packet(1025, reliable=False)
class Spark:
    school: School
    at: Vector3


@game.component
class Mana(Component):
    level = column(np.uint16, default=7, replicate="viewers")
    points = column(np.float32, default=2.5, replicate="owner")


@game.component(optional=True)
class Burning(Component):
    heat = column(np.uint16, default=3, replicate="viewers")
    fuel = column(np.uint8, 2, default=4, replicate="owner")


@game.on(Cast)
def cast(world, player, packet):
    player[Mana].points += len(packet.pages)
    player.add(Burning, heat=9)
    player.send(packet)
    player.send_to_viewers(Spark(packet.school, packet.at))


SAMPLE = Cast(
    5,
    School.FROST,
    Vector3(1.5, -2, 3),
    None,
    [Page("Zoë", [Reagent(3, True), Reagent(-4, False)], School.FIRE), Page("", [], None)],
    b"\0\xff",
    [[1, 2], []],
)


def random_cast(chance):
    def some(make):
        return [make() for _ in range(chance.choice([0, 1, 1, 3]))]

    def number():
        return chance.choice([0, -1, 7, 2**53 - 1, 1 - 2**53])

    def floats(count):
        return chance.choices([0.0, -0.0, 1.5, -1e308, 5e-324], k=count)

    def page():
        reagents = some(lambda: Reagent(number(), chance.random() < 0.5))
        title = chance.choice(["", "Zoë", "\ufeffa", "\0", "😀€"])
        return Page(title, reagents, chance.choice([None, *School]))

    aim, seal = chance.choice([None, floats(2)]), chance.randbytes(chance.choice([0, 5]))
    grid = some(lambda: some(number))
    return Cast(number(), chance.choice([*School]), floats(3), aim, some(page), seal, grid)


def grown(at_the_end, game=game):
    """With two more components and two more packets, which every player is given and sent."""
    more, first_id = Game(), 1026 if at_the_end else 1000

    @more.component
    class Armour(Component):
        plates = column(np.uint8, 3, default=200, replicate="viewers")
        wear = column(np.float64, default=-1, replicate="owner")

    @more.component(optional=True)
    class Wet(Component):
        drops = column(np.uint8, default=99, replicate="viewers")

    @more.packet(first_id)
    class Weather:
        name: str

    @more.packet(first_id + 1, reliable=False)
    class Thunder:
        at: Vector2

    @more.on(Entered)
    def greet(world, player, entered):
        player.add(Wet)
        player.send(Weather("rain"))

    @more.on(Cast)
    def rumble(world, player, packet):
        player.send(Thunder(packet.at[:2]))

    whole = Game()
    for part in (game, more) if at_the_end else (more, game):
        whole.include(part)
    return whole
