"""The part of `World` for records, transactions and leaderboards."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ecs_server.game import checks
from ecs_server.game.answers import answer_deal
from ecs_server.game.character import Character
from ecs_server.game.light_entity import LightEntity
from ecs_server.game.ranked import Ranked
from ecs_server.game.record import MAX_LISTED, Record, checked_key
from ecs_server.game.world.entities import WorldEntities

T = TypeVar("T")
MAX_PARTIES = 64  # of a transaction
_PARTIES = Character, LightEntity, Record


class WorldSaving(WorldEntities):
    """Records, transactions and leaderboards."""

    async def record(self, key: str) -> Record:
        """The saved record with this key. One that was never written has an empty document."""
        return await self._records.find(checked_key(key, "a record's key"))

    async def records(self, prefix: str, *, after: str = "", limit: int = 100) -> list[Record]:
        """The first records whose keys begin with `prefix` and come after `after`, in order."""
        prefix, after = checked_key(prefix, "a prefix", 0), checked_key(after, "a key", 0)
        limit = checks.whole_number(limit, "a limit", 1, MAX_LISTED)
        return await self._records.listed(prefix, after, limit)

    async def transact(
        self, change: Callable[[], T], *characters: Character | LightEntity | Record
    ) -> T:
        """Change the saved columns and documents of these entities and records, all or nothing.

        What `change` does to them shows only once the store has it. If it raises, or the store
        fails (CallFailed), nothing has changed. It may run more than once, and must change nothing
        else. The entities may be on any nodes.
        """
        checks.function(change)
        if not 1 <= len(characters) <= MAX_PARTIES:
            raise ValueError(f"a transaction is over 1 to {MAX_PARTIES} entities and records")
        for each in characters:
            if not isinstance(each, _PARTIES):
                raise TypeError(f"a transaction is over entities and records, not {each!r}")
        return await self._transactions.run(self._synced(change), characters)

    async def transact_each(
        self, change: Callable[[], object], players: Sequence[Character]
    ) -> list[bool]:
        """As `transact`, for many of our players who exchange nothing, at a fraction of the cost.

        `change` runs once for all. Each player is saved by itself, and the result says who was:
        one that the store refuses is left unchanged.
        """
        checks.function(change)
        for each in players:
            if not (isinstance(each, Character) and each.is_player and not each.remote):
                raise TypeError(f"transact_each is for this server's players, not {each!r}")
        if len({each.row for each in players}) < len(players):
            raise ValueError("a player is listed twice")
        return await self._transactions.run_each(self._synced(change), players)

    def in_transaction(self, character: Character) -> bool:
        """Whether a new transaction over this character would have to wait for an earlier one."""
        return character.present and self._transactions.involve(character.row)

    async def deal(
        self, change: Callable[[], T], ours: Character, other: Character, *, gaining: bool = False
    ) -> T:
        """A transaction with a character on any node. Returns the message.

        `change` alters `ours` and returns a message, whose `@game.answers` function alters `other`.
        Once both are durable, the message is emitted for `other`. `gaining` says that `ours` takes
        and does not give, so that a guest's deal that is cut off never copies anything.
        """
        checks.function(change)
        if ours.remote:
            raise PermissionError(f"{ours!r} belongs to another node")
        if other.remote:
            return await self._deals.propose(self._synced(change), ours, other.entity, gaining)

        def both_halves() -> T:
            answer_deal(self._game.answerers, self, other, message := change())
            return message

        message = await self._transactions.run(self._synced(both_halves), [ours, other], warn=False)
        if other.present:
            self.emit(other, message)
        return message

    async def top(self, column: str, count: int = 10, *, lowest: bool = False) -> list[Ranked]:
        """The accounts' characters with the highest values of a saved column, offline ones too."""
        count = checks.whole_number(count, "a leaderboard's count", 0, 1000)
        return await self._ranked(column, lowest, count, None)

    async def rank(
        self, column: str, character: Character | int, *, lowest: bool = False
    ) -> Ranked | None:
        """The place of a character, or of the one with this id. None if it has no place."""
        return next(iter(await self.around(column, character, 0, lowest=lowest)), None)

    async def around(
        self, column: str, character: Character | int, count: int = 5, *, lowest: bool = False
    ) -> list[Ranked]:
        """A character, with up to `count` above it and `count` below. Empty if it has no place."""
        count = checks.whole_number(count, "a leaderboard's count", 0, 500)
        id_ = character.id if isinstance(character, Character) else checks.character_id(character)
        return await self._ranked(column, lowest, count, id_)

    async def _ranked(self, column: str, lowest: bool, size: int, id_: int | None) -> list[Ranked]:
        self._sync.write_back_all()
        column = checks.text(column, "a leaderboard's column")
        return await self._leaderboards.lines(column, bool(lowest), size, id_)

    def _synced(self, change: Callable[[], T]) -> Callable[[], T]:
        """A transaction must see what its function writes through a query, and nothing else."""

        def run() -> T:
            try:
                return change()
            finally:
                self._sync.write_back_all()

        self._sync.write_back_all()
        return run
