"""A party as a value, and the changes that can be made to it."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Self

from ecs_server import Character, Refused, World

from .definition import game
from .rules import check_may_command, check_room, new_id


@game.keep
@dataclass(frozen=True)
class PartyMember:
    """One of a party. `online` is false while the character is out of the world."""

    id: int
    name: str
    online: bool


@game.keep
@dataclass(frozen=True)
class Party:
    """A party at one moment. A change makes a new one."""

    id: int
    leader: int
    members: list[PartyMember]  # whoever has been online longest is first
    origin: int = field(repr=False)  # its first id, by which its copies know each other
    version: int = field(repr=False)
    lost: list[int] = field(repr=False)  # members who went offline without saying so
    outnumbered: bool = field(repr=False)  # by the lost, who may have gone on without us

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """The inverse of `as_json`."""
        members: Any = [PartyMember(**each) for each in data["members"]]
        return cls(**data | {"members": members})

    def as_json(self) -> dict[str, Any]:
        """A copy, as `dataclasses.asdict` would give it at twenty times the cost."""
        members = [dict(vars(each)) for each in self.members]
        return vars(self) | {"members": members, "lost": [*self.lost]}

    @property
    def ids(self) -> list[int]:
        """The character id of every member, online or not."""
        return [each.id for each in self.members]

    @property
    def online(self) -> list[int]:
        """The ids of the members who are in the world, on any node."""
        return [each.id for each in self.members if each.online]

    def is_newer_than(self, other: "Party") -> bool:
        """Of two that were made at once, every member picks the same."""
        if self.version != other.version:
            return self.version > other.version
        return self != other and str(vars(self)) > str(vars(other))


class PartyAction(Enum):
    """What a `PartyChange` does to its target."""

    ADD = auto()  # keeps a place, which the player then takes with ARRIVE
    KICK = auto()
    PROMOTE = auto()
    LEAVE = auto()
    ARRIVE = auto()
    DEPART = auto()
    LOSE = auto()  # as DEPART, but found out by another member
    EXPIRE = auto()


@dataclass(frozen=True)
class PartyChange:
    """A message to a party's host, with the sender's copy of the party."""

    party: Party
    actor: int
    action: PartyAction
    target: int
    name: str  # the target's, for ADD and ARRIVE


def found_party(world: World, leader: Character, other: int, name: str) -> Party:
    party_id = new_id(world, leader)
    members = [PartyMember(leader.id, leader.name, True), PartyMember(other, name, False)]
    return Party(party_id, leader.id, members, party_id, version=1, lost=[], outnumbered=False)


def changed(world: World, host: Character, party: Party, change: PartyChange) -> Party:
    """The party after this change. Raises Refused if the rules forbid it."""
    actor, target = change.actor, change.target
    is_member, is_online = target in party.ids, target in party.online
    match change.action:
        case PartyAction.ADD if not is_member:
            if actor != party.leader:
                raise Refused("the inviter does not lead the party any more")
            check_room("party", party.ids, world.settings.social.party_size)
            after = _with_last(party, PartyMember(target, change.name, False))
        case PartyAction.KICK:
            check_may_command("party", party.leader, party.ids, actor, target)
            after = _without(world, host, party, target)
        case PartyAction.PROMOTE:
            check_may_command("party", party.leader, party.ids, actor, target)
            if not is_online:
                raise Refused("that player is offline")
            after = replace(party, leader=target)
        case PartyAction.LEAVE if is_member:
            after = _without(world, host, party, target)
        case PartyAction.EXPIRE if is_member and not is_online:
            after = _without(world, host, party, target)
        case PartyAction.ARRIVE if is_member and not is_online:
            after = _with_last(party, PartyMember(target, change.name, True))
        case PartyAction.DEPART if is_online:
            after = _offline(party, target)
        case PartyAction.LOSE if is_online:
            after = replace(_offline(party, target), lost=[*party.lost, target])
        case _:
            return party
    lost = [each for each in after.lost if each in after.ids and each not in after.online]
    outnumbered = bool(lost) and (after.outnumbered or len(lost) >= len(after.online))
    return replace(after, version=party.version + 1, lost=lost, outnumbered=outnumbered)


def _with_last(party: Party, member: PartyMember) -> Party:
    others = [each for each in party.members if each.id != member.id]
    return replace(party, members=[*others, member])


def _offline(party: Party, member_id: int) -> Party:
    member = party.members[party.ids.index(member_id)]
    return _with_last(party, replace(member, online=False))


def _without(world: World, host: Character, party: Party, member_id: int) -> Party:
    party = replace(party, members=[each for each in party.members if each.id != member_id])
    if len(party.members) < 2:
        return replace(party, members=[], leader=0)
    if party.leader == member_id:
        party = replace(party, leader=(party.online or party.ids)[0])
    if party.outnumbered and member_id in party.lost:  # the id is theirs, if they play on
        party = replace(party, id=new_id(world, host), lost=[])
    return party
