"""What a player can do about a party."""

from dataclasses import dataclass
from typing import Any

from ecs_server import Character, Refused, World

from .definition import game
from .party import Party, PartyAction, found_party
from .party_copies import change_party, enter_party, party_of
from .rules import check_leads, check_room


@dataclass(frozen=True)
class Admit:
    """A message to an inviter: this player accepts. The answer is the party."""

    player: int
    name: str


def check_may_invite(world: World, player: Character) -> None:
    if party := party_of(world, player):
        check_leads("party", party.leader, player.id)
        check_room("party", party.ids, world.settings.social.party_size)


async def join(world: World, player: Character, inviter: int) -> None:
    if party_of(world, player):
        raise Refused("you are in a party already")
    party = Party.from_json(await world.ask(inviter, Admit(player.id, player.name)))
    if player.id not in party.ids:
        raise Refused("the party has broken up")
    if player.present and not party_of(world, player):
        enter_party(world, player, party)
    elif (ours := party_of(world, player)) is None or ours.origin != party.origin:
        await change_party(world, player, party, PartyAction.LEAVE, player.id)
        raise Refused("you are in a party already")


@game.answers(Admit)
async def admit(world: World, inviter: Character, newcomer: Admit) -> dict[str, Any]:
    """A party begins when its first invitation is accepted."""
    player, name = newcomer.player, newcomer.name
    if party := party_of(world, inviter):
        party = await change_party(world, inviter, party, PartyAction.ADD, player, name)
        return party.as_json()
    enter_party(world, inviter, party := found_party(world, inviter, player, name))
    return party.as_json()


async def leave(world: World, player: Character) -> None:
    await change_party(world, player, _own_party(world, player), PartyAction.LEAVE, player.id)


async def kick(world: World, player: Character, target: int) -> None:
    await change_party(world, player, _own_party(world, player), PartyAction.KICK, target)


async def promote(world: World, player: Character, target: int) -> None:
    await change_party(world, player, _own_party(world, player), PartyAction.PROMOTE, target)


@game.provides("chat.party")
def listeners(world: World, speaker: Character) -> list[int]:
    return _own_party(world, speaker).ids


def _own_party(world: World, player: Character) -> Party:
    if not (party := party_of(world, player)):
        raise Refused("you are not in a party")
    return party
