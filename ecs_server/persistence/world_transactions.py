"""`world.transact`, over any characters, light entities and records, on any nodes.

The function always runs here. Other nodes lend their entities to it, and records are compared
with the store when it commits.
"""

import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Generic, NamedTuple, Protocol, TypeVar

from ecs_server.game.character import Character
from ecs_server.game.events import CallFailed
from ecs_server.game.ports import ClusterPort
from ecs_server.game.record import Record
from ecs_server.persistence.committer import Committer
from ecs_server.persistence.drafts import Change, Draft, rehearse
from ecs_server.persistence.loaded_records import LoadedRecord, LoadedRecords
from ecs_server.persistence.parties import Parties, Party, lock_of
from ecs_server.persistence.row_queues import releasing
from ecs_server.persistence.transactions import Transactions
from ecs_server.store.records import EntityPart, NumberedWrite, Rows

T = TypeVar("T")

MOST_TRIES = 100


class TryAgain(CallFailed):
    """A loan came too late or ended too soon, and nothing was changed."""


class Loans(Protocol):
    """Other nodes' entities, borrowed for one try. See `cluster.borrowing.Borrowing`."""

    needs_commit: bool  # the lenders will ask the store, if they hear no more

    async def borrow_before_ours(self) -> None: ...

    async def borrow_after_ours(self) -> None: ...

    def drafts(self) -> dict[int, Draft]:
        """By id."""

    def states(self, changes: dict[int, Change]) -> list[Rows | EntityPart]:
        """The saved ones, as these changes will leave them."""

    def end(self, changes: dict[int, Change] | None = None) -> None:
        """Give them back, changed or not. Only the first call counts."""


Borrow = Callable[[int, int, Sequence[Party]], Loans]  # given a number, a try and the mirrors


class _Plan(NamedTuple, Generic[T]):
    change: Callable[[], T]
    ours: list[Party]
    theirs: list[Party]
    keys: list[str]  # of records

    @property
    def locks(self) -> set[object]:
        return {*map(lock_of, self.ours), *self.keys}


class WorldTransactions:
    """One over our own players alone goes with the periodic save's batches. Others are numbered."""

    def __init__(
        self,
        transactions: Transactions,
        parties: Parties,
        records: LoadedRecords,
        committer: Committer,
        borrow: Borrow | None,
        cluster: ClusterPort,
    ) -> None:
        self.retries = 0
        self._transactions, self._parties, self._records = transactions, parties, records
        self._committer, self._borrow, self._cluster = committer, borrow, cluster

    def run(
        self, change: Callable[[], T], parties: Sequence[Party | Record], warn: bool = True
    ) -> Awaitable[T]:
        """With `warn`, an entity that does not last gets a warning."""
        first = parties[0]
        if len(parties) == 1 and type(first) is Character and first.is_player and not first.remote:
            return self._transactions.run(change, [first.entity])  # by far the commonest
        entities = [each for each in dict.fromkeys(parties) if not isinstance(each, Record)]
        ours = [each for each in entities if not each.remote]
        theirs = [each for each in entities if each.remote]
        keys = sorted({each.key for each in parties if isinstance(each, Record)})
        for party in ours if warn else ():
            self._parties.warn_unless_saved(party)
        if not (theirs or keys) and self._can_be_undone(ours):
            return self._transactions.run(change, [each.entity for each in ours])
        plan = _Plan(change, ours, theirs, keys)
        return self._transactions.in_turn(plan.locks, partial(self._try_until_decided, plan))

    def run_each(
        self, change: Callable[[], object], players: Sequence[Character]
    ) -> Awaitable[list[bool]]:
        return self._transactions.run_each(change, [each.entity for each in players])

    def involve(self, row: int) -> bool:
        return self._transactions.involve(row)

    def _can_be_undone(self, ours: list[Party]) -> bool:
        """Whether the next periodic save can undo a write that failed and was made all the same.

        Another node may load a player first, who would then have what a pile here still holds.
        """
        if any(not isinstance(each, Character) or self._parties.lasts(each) for each in ours):
            return False
        return not self._cluster.node or len({*map(self._parties.is_saved, ours)}) == 1

    async def _try_until_decided(self, plan: _Plan[T], turn: int) -> T:
        for attempt in range(1, MOST_TRIES):
            number = secrets.randbits(63)
            if not (plan.theirs and self._borrow):
                work = partial(self._carry_out, plan, number, None)
                return await self._transactions.locked(plan.locks, work, turn)
            loans = self._borrow(number, attempt, plan.theirs)
            with suppress(TryAgain), releasing(loans.end):
                await loans.borrow_before_ours()
                work = partial(self._carry_out, plan, number, loans)
                return await self._transactions.locked(plan.locks, work, turn)
            self.retries += 1
        raise CallFailed("the other node is too busy")

    async def _carry_out(self, plan: _Plan[T], number: int, loans: Loans | None) -> T:
        if loans:
            await loans.borrow_after_ours()
        records = await self._records.load(plan.keys)
        for _ in range(MOST_TRIES):
            ours = {each: self._parties.draft_of(each) for each in plan.ours}
            theirs = loans.drafts() if loans else {}
            documents = {each: Draft(each.documents, each.key) for each in records}
            result = rehearse(plan.change, [*ours.values(), *theirs.values(), *documents.values()])
            if not any(each.is_changed for each in (*ours.values(), *theirs.values())) and not any(
                record.differs_from_store(each.change.document)
                for record, each in documents.items()
            ):
                return result

            saved = [each for each in ours if self._parties.is_saved(each)]
            changes = {party_id: each.change for party_id, each in theirs.items()}
            write = NumberedWrite(
                number,
                [self._parties.state_of(each, ours[each].change) for each in saved]
                + (loans.states(changes) if loans else []),
                {
                    each.key: (each.raw, each.for_store(draft.change.document))
                    for each, draft in documents.items()
                },
                json.dumps(changes, default=vars) if changes else None,
            )
            if not await self._commit(write, saved, records, bool(loans and loans.needs_commit)):
                self.retries += 1
                continue

            for draft in ours.values():
                draft.apply()
            for record, document in documents.items():
                if record.raw == write.records[record.key][0]:  # or a later read has it already
                    document.apply()
                    record.note_written(document.change.document)
            if loans:
                loans.end(changes)
            if records:
                self._cluster.records_changed(plan.keys)
            for record in records:
                if write.records[record.key][0] != write.records[record.key][1]:
                    self._records.changed.emit(self._records.handle(record))
            return result
        raise CallFailed("other nodes keep changing its records")

    async def _commit(
        self, write: NumberedWrite, saved: list[Party], records: list[LoadedRecord], must: bool
    ) -> bool:
        """False if another node had changed a record, which is then up to date."""
        if not (must or write.parties or write.records):
            return True
        with self._parties.committing(saved):
            verdict, documents = await self._committer.commit(write)
            if verdict == "made":
                self._parties.note_committed(saved)
        if verdict == "refused":
            raise CallFailed("the store refused it")
        if verdict == "late":
            raise TryAgain("another node had given up on it")
        if verdict == "stale":
            for record in records:
                record.note_stored(documents[record.key])
        return verdict == "made"
