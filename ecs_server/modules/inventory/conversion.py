"""Turns a light pile into a character when a player of a cluster reaches for it.

There, only a deal makes sure that an item is never copied, and only characters take part in deals.
"""

from contextlib import suppress
from dataclasses import dataclass

from ecs_server import CallFailed, CharacterGone, LightEntity, World

from .definition import Loot, game
from .ground import remove_pile, spawn_pile

REMEMBERED_SECONDS = 3.0  # that a light pile's id goes on meaning the character that it became
POLL_SECONDS = 0.03


@dataclass(frozen=True)
class ConvertPile:
    """Asks a light pile to become a character. The answer is that one's id."""


class Conversions(dict[int, int]):
    """The ids of the characters that light piles became, by their own ids; 0 until it is known."""


async def as_character(world: World, pile_id: int, pile: LightEntity | None) -> int:
    """The id to pick a pile up by. It changes only for a light `pile`, or one that just was."""
    conversions = world.state(Conversions)
    if pile and pile_id not in conversions:
        conversions[pile_id] = 0
        try:
            with suppress(CallFailed, CharacterGone):
                conversions[pile_id] = await world.ask(pile, ConvertPile())
        finally:
            conversions[pile_id] = conversions[pile_id] or pile_id
            world.later(REMEMBERED_SECONDS, conversions.pop, pile_id)
    # Another node's character is here only with that node's next cycle.
    while (new_id := conversions.get(pile_id, pile_id)) != pile_id:
        if new_id and world.find(new_id, remote=True):
            return new_id
        await world.sleep(POLL_SECONDS)
    return pile_id


@game.answers(ConvertPile)
def convert_pile(world: World, pile: LightEntity, message: ConvertPile) -> int:
    """Runs on the pile's own node."""
    loot, feet = pile[Loot], pile.position
    new = spawn_pile(world, pile.name, loot.item, loot.count, feet, pile.space, as_character=True)
    assert new
    remove_pile(world, pile)
    return new.id
