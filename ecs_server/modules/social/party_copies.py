"""Keeps a party's members agreed on it, wherever they are.

A party needs no store and belongs to no node: each member holds a copy. Changes go to the host,
the first member who answers, who makes them in turn and tells the others. Whenever two copies
meet, the newer wins. A copy is also saved with an account, and so follows it to another node.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ecs_server import CallFailed, Character, CharacterGone, Entered, Left, Visibility, World

from .definition import PartyRoster, game
from .party import Party, PartyAction, PartyChange, changed
from .rules import check_ours

SAVED_AS = "social.party"  # in a character's document
MOST_TRIES = 3  # to tell a member whose node is silent
PARTIES_AT_ONCE, PAUSE_SECONDS = 20, 0.1  # when all must be checked


@dataclass(frozen=True)
class PartyChanged:
    """An event: what `party_of` gives for this player has changed."""

    before: Party | None
    after: Party | None


@dataclass(frozen=True)
class PartyNews:
    """A message from one member to another. The answer is the other's copy, or None."""

    party: Party
    sender: int


@game.keep
@dataclass
class PartyCopy:
    """What one of this node's players knows of its party."""

    player: Character
    party: Party
    confirmed: bool  # a saved copy counts for nothing until another member agrees
    expiries: dict[int, float] = field(default_factory=dict)  # of offline members' places


@game.keep
class PartyCopies(dict[int, PartyCopy]):
    """By the id of the player."""

    per_node = True


def party_of(world: World, player: Character) -> Party | None:
    """The party of one of this node's players, or None."""
    check_ours(player)
    copy = world.state(PartyCopies).get(player.id)
    return copy.party if copy and copy.confirmed else None


def enter_party(world: World, player: Character, party: Party) -> None:
    """Take the place that this party keeps for the player."""
    world.state(PartyCopies)[player.id] = copy = PartyCopy(player, party, confirmed=False)
    world.later(0, _save_at_once, world, player)
    _learn(world, copy, party, confirms=True)


async def change_party(
    world: World, player: Character, party: Party, action: PartyAction, target: int, name: str = ""
) -> Party:
    """Have the host make a change, and return the party as it then is."""
    change = PartyChange(party, player.id, action, target, name)
    for host in dict.fromkeys([*party.online, player.id]):
        with suppress(CharacterGone, CallFailed):
            if answer := await world.ask(host, change):
                party = Party.from_json(answer)
                if copy := _copy_of(world, player.id, party):
                    _learn(world, copy, party)
                break
    return party


@game.answers(PartyChange)
def host_a_change(world: World, host: Character, change: PartyChange) -> dict[str, Any] | None:
    copy = _copy_of(world, host.id, change.party)
    if not (copy and copy.confirmed):
        return None
    latest = change.party if change.party.is_newer_than(copy.party) else copy.party
    party = changed(world, host, latest, change)
    if party != copy.party:
        _learn(world, copy, party)
        _tell(world, host, party, party.ids)
    return party.as_json()


@game.answers(PartyNews)
def hear_news(world: World, member: Character, news: PartyNews) -> dict[str, Any] | None:
    if not (copy := _copy_of(world, member.id, news.party)):
        return None
    newest = news.party if news.party.is_newer_than(copy.party) else copy.party
    _learn(world, copy, newest, confirms=news.sender in newest.ids)
    return newest.as_json()


@game.on(Entered)
def return_to_party(world: World, player: Character, _: Entered) -> None:
    if player.id in world.state(PartyCopies):  # only the client is new
        if party := party_of(world, player):
            player.send(_roster(party))
    elif saved := player.document.get(SAVED_AS):
        copy = PartyCopy(player, Party.from_json(saved), confirmed=False)
        world.state(PartyCopies)[player.id] = copy
        world.later(world.settings.social.away_seconds, _give_up_party, world, copy)
        _tell(world, player, copy.party, copy.party.ids)


@game.on(Left)
async def depart_from_party(world: World, player: Character, left: Left) -> None:
    if SAVED_AS in player.document:
        _save(world, player)
    if (copy := world.state(PartyCopies).pop(player.id, None)) and copy.confirmed:
        action = PartyAction.DEPART if player.account or left.moving else PartyAction.LEAVE
        await change_party(world, player, copy.party, action, player.id)


@game.on_cluster_change
async def check_parties(world: World) -> None:
    """Telling the members of a party finds those who went with their node, or who are back."""
    copies = {
        (each.party.origin, each.party.version, each.confirmed): each
        for each in world.state(PartyCopies).values()
    }
    for number, copy in enumerate(copies.values(), 1):
        _tell(world, copy.player, copy.party, copy.party.ids)
        if number % PARTIES_AT_ONCE == 0:
            await world.sleep(PAUSE_SECONDS)


def _copy_of(world: World, player_id: int, party: Party) -> PartyCopy | None:
    copy = world.state(PartyCopies).get(player_id)
    return copy if copy and copy.party.origin == party.origin else None


def _is_current(world: World, copy: PartyCopy) -> bool:
    return world.state(PartyCopies).get(copy.player.id) is copy


def _learn(world: World, copy: PartyCopy, party: Party, confirms: bool = False) -> None:
    """Take this party as the truth, unless our copy is newer."""
    player, before, was_confirmed = copy.player, copy.party, copy.confirmed
    party = copy.party = party if party.is_newer_than(before) else before
    copy.confirmed |= confirms
    if (party, copy.confirmed) == (before, was_confirmed):
        return

    _tell(world, player, party, [each for each in before.ids if each not in party.ids])
    if player.id not in party.ids:
        _forget(world, copy)
        if was_confirmed:
            _show(world, player, before, None)
    elif copy.confirmed:
        _save(world, player)
        _watch_the_offline(world, copy)
        if player.id not in party.online:
            arrival = PartyAction.ARRIVE, player.id, player.name
            world.later(0, change_party, world, player, party, *arrival)
        elif not was_confirmed:
            _tell(world, player, party, party.ids)  # some that it has as online may not be
        _show(world, player, before if was_confirmed else None, party)


def _tell(world: World, sender: Character, party: Party, members: list[int]) -> None:
    for member in members:
        if member != sender.id:
            world.later(0, _tell_one, world, sender, party, member)


async def _tell_one(world: World, sender: Character, party: Party, member: int) -> None:
    answer, if_absent = None, PartyAction.LOSE
    for _ in range(MOST_TRIES):
        try:
            answer = await world.ask(member, PartyNews(party, sender.id))
            if_absent = PartyAction.LEAVE  # it is playing, and knows of no such party
        except CharacterGone:
            pass
        except CallFailed:
            continue
        break

    if not (copy := _copy_of(world, sender.id, party)):
        return
    if answer:
        theirs = Party.from_json(answer)
        if theirs.is_newer_than(copy.party):
            _tell(world, sender, theirs, theirs.ids)
        _learn(world, copy, theirs, confirms=member in theirs.ids)
    elif copy.confirmed and member in party.online and member in copy.party.online:
        await change_party(world, sender, copy.party, if_absent, member)


def _watch_the_offline(world: World, copy: PartyCopy) -> None:
    """Every member keeps the time, since any of them may be the last one left."""
    seconds = world.settings.social.away_seconds
    offline = [each.id for each in copy.party.members if not each.online]
    copy.expiries = {each: due for each, due in copy.expiries.items() if each in offline}
    for member in offline:
        if member not in copy.expiries and member != copy.player.id:
            copy.expiries[member] = due = world.now + seconds
            world.later(seconds, _expire_place, world, copy, member, due)


@game.keep
async def _expire_place(world: World, copy: PartyCopy, member: int, due: float) -> None:
    if _is_current(world, copy) and copy.expiries.get(member) == due:
        del copy.expiries[member]
        await change_party(world, copy.player, copy.party, PartyAction.EXPIRE, member)


@game.keep
def _give_up_party(world: World, copy: PartyCopy) -> None:
    if _is_current(world, copy) and not copy.confirmed:
        _forget(world, copy)


def _forget(world: World, copy: PartyCopy) -> None:
    del world.state(PartyCopies)[copy.player.id]
    world.later(0, _save_at_once, world, copy.player)


def _save(world: World, player: Character) -> None:
    if copy := world.state(PartyCopies).get(player.id):
        with suppress(ValueError):  # the document is full, so the player cannot return to it
            player.document[SAVED_AS] = copy.party.as_json()
    else:
        player.document.pop(SAVED_AS, None)


async def _save_at_once(world: World, player: Character) -> None:
    """So that a kill before the next periodic save does not undo joining or leaving."""
    if player.account:
        with suppress(CallFailed, CharacterGone, ValueError):
            player.document[SAVED_AS] = None  # a transaction writes only if it changes something
            await world.transact(lambda: _save(world, player), player)
    _save(world, player)


def _show(world: World, player: Character, before: Party | None, after: Party | None) -> None:
    player[Visibility].party = after.id % 0x7FFF_FFFF + 1 if after else 0
    player.send(_roster(after))
    # Not at once, or a handler could change the party in the middle of this change.
    world.later(0, _emit, world, player, PartyChanged(before, after))


def _emit(world: World, player: Character, event: PartyChanged) -> None:
    if player.present:
        world.emit(player, event)


def _roster(party: Party | None) -> PartyRoster:
    if not party:
        return PartyRoster(0, 0, [], [], [])
    names, online = [each.name for each in party.members], [each.online for each in party.members]
    return PartyRoster(party.id, party.leader, party.ids, names, online)
