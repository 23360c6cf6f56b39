"""Decides what goes to the store, and when: periodic saves, departures and transactions.

One batch is under way at a time, and each is one database transaction. A batch that failed may
have been committed all the same, so the next one rewrites everyone.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ecs.components import Identity, Ownership
from ecs.entities import EntityStore, Life
from ecs.signal import Signal
from ecs.steps import Steps
from ecs_server.game.events import CallFailed
from ecs_server.game.ports import Scheduler
from ecs_server.game.promise import Promise
from ecs_server.game.registry import CharacterRegistry
from ecs_server.persistence.character_states import CharacterStates, Stored
from ecs_server.persistence.documents import Documents
from ecs_server.persistence.drafts import BatchDraft
from ecs_server.persistence.group_draft import GroupDraft
from ecs_server.persistence.saved_state import PendingState
from ecs_server.store.records import LoadedCharacter, Rows, SavedState

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
PATIENCE_SECONDS = 5.0  # with a batch, before the transactions that wait on it fail
STALL_SECONDS = 2.0  # between two ticks; any more is not counted against the store
LEAST_STAGED = 32  # transactions that a batch takes, even with the budget spent
BUSY_BATCH = 4  # transactions; after so many, the next batch waits `store.batch_interval_ms`


class Staged(NamedTuple):
    """A transaction that waits for the store."""

    rows: list[int]  # of its characters that are to be written
    drafts: list[BatchDraft] | GroupDraft
    durable: Promise

    @property
    def together(self) -> bool:
        """Whether several are written, all or not at all."""
        return isinstance(self.drafts, list) and len(self.rows) > 1


class DisownedBecause(Enum):
    """Why this server's copy of a character may no longer be saved."""

    MOVED = auto()  # another node has the account
    IN_DOUBT = auto()  # a failed batch may or may not hold its trade
    REFUSED = auto()  # the store would not take it


class Disowned(NamedTuple):
    """This server's copy of a character is never to be saved, so its player must leave."""

    row: int
    because: DisownedBecause


class Saver:
    """Gathers what must be stored into batches, and retries them while the store fails."""

    def __init__(
        self,
        write: Callable[[list[Rows]], Promise],
        shares_store: bool,
        *,
        entities: EntityStore,
        registry: CharacterRegistry,
        states: CharacterStates,
        documents: Documents,
        scheduler: Scheduler,
        steps: Steps,
    ) -> None:
        """`shares_store` says that other servers may load our characters."""
        self.disowned: Signal[Disowned] = Signal()
        self.departed: dict[int, Rows] = {}  # by character id, until they are saved
        self.batches = self.failures = self.refused = 0
        self.trouble: str | None = None  # why saving fails, while it does
        self._write, self._shares_store = write, shares_store
        self._entities, self._registry = entities, registry
        self._states, self._documents = states, documents
        self._scheduler, self._steps = scheduler, steps
        self._to_serialize: list[int] | None = None  # before the next save of everyone
        self._dealing: set[int] = set()  # rows whose stored epoch may be ahead of ours
        self._staged: deque[Staged] = deque()
        self._writing: list[Staged] | None = None  # in the batch under way
        self._gather_until = 0.0  # a commit costs as much as dozens of transactions in it
        self._group_seconds = 0.0  # by which a group may end that wait early
        self._sent_at = self._everyone_at = self._updated_at = 0.0
        registry.removing.connect(self._on_removing)

    @property
    def idle(self) -> bool:
        """Whether no batch is under way, and everyone who left is saved."""
        return self._writing is None and not self.departed

    def latest(self, loaded: LoadedCharacter) -> SavedState | None:
        """The state to log in with: the store's, or a newer one that is still being saved."""
        rows = self.departed.get(loaded.id)
        if not rows or rows.epochs != [loaded.epoch]:
            return loaded.saved
        return PendingState.from_rows(rows)

    def has_stale_copy(self, character_id: int, row: int | None, owner: int) -> bool:
        """Whether a login must wait for the next save to get rid of a character.

        That is its own disowned copy in `row`, or another account's that had the same id.
        """
        stored, holder = self._entities[Stored], self._registry.rows_by_id.get(character_id)
        if row is not None and stored.disowned[row]:
            return True
        if holder is not None and stored.has_account[holder]:
            return bool(stored.owner[holder] != owner)
        rows = self.departed.get(character_id)
        return rows is not None and rows.owners is not None and bool(rows.owners[0] != owner)

    @contextmanager
    def dealing(self, row: int) -> Iterator[None]:
        """While a commit may be raising its epoch, the character is neither saved nor disowned."""
        self._dealing.add(row)
        try:
            yield
        finally:
            self._dealing.remove(row)
            self._documents.mark_unsaved([row])  # a save of it may have been refused meanwhile

    def disown(self, row: int, because: DisownedBecause) -> None:
        """Never save this copy of a character again, and emit `disowned`."""
        stored = self._entities[Stored]
        if stored.has_account[row] and not stored.disowned[row]:
            stored.disowned[row] = True
            self.disowned.emit(Disowned(row, because))

    def _on_removing(self, row: int) -> None:
        stored = self._entities[Stored]
        if stored.has_account[row] and not stored.disowned[row]:
            self.departed[self._id(row)] = self._states.take(np.array([row]), [row])
        stored.has_account[row] = False
        self._documents.remove(row)

    def stage(self, drafts: list[BatchDraft]) -> Promise:
        """Put a transaction into the next batch. The promise settles once it is durable."""
        drafts = self._states.of_accounts(drafts)
        return self._stage(Staged([each.row for each in drafts], drafts, Promise()))

    def stage_group(self, group: GroupDraft) -> Promise:
        """As `stage`. The store may refuse only some, and the promise then gives their rows."""
        if self._scheduler.seconds >= self._gather_until - self._group_seconds:
            self.stop_gathering()
        return self._stage(
            Staged(group.rows[self._states.to_save(group)].tolist(), group, Promise())
        )

    def _stage(self, staged: Staged) -> Promise:
        if not staged.rows:
            staged.durable.settle()
        elif self.trouble:
            staged.durable.settle(error=CallFailed(self.trouble))
        else:
            self._staged.append(staged)
        return staged.durable

    def stop_gathering(self) -> None:
        """Have the next batch start as soon as it can."""
        self._gather_until = 0.0

    def update(self, hurry: bool = False) -> None:
        """Start a batch if there is cause for one. `hurry` retries without the usual pause."""
        now = self._scheduler.seconds
        # After a stall of our own, the answer may be waiting unread.
        if now - self._updated_at > STALL_SECONDS:
            self._sent_at += now - self._updated_at - STALL_SECONDS
        self._updated_at = now
        if self._writing is not None:
            if now - self._sent_at > PATIENCE_SECONDS and not self.trouble:
                self._fail("the store does not answer")
            return
        if self.trouble and now - self._sent_at < RETRY_SECONDS and not hurry:
            return
        settings = self._entities.settings.store
        everyone = bool(self.trouble) or now - self._everyone_at >= settings.save_interval_seconds
        everyone = everyone and self._serialize_ahead()
        if self.trouble and not everyone:
            return  # a pair in doubt must be rewritten together
        if everyone or self.departed or (self._staged and (hurry or now >= self._gather_until)):
            self._start_batch(now, everyone)

    def _start_batch(self, now: float, everyone: bool) -> None:
        parts = list(self.departed.values())
        if everyone:
            self._everyone_at = now
            is_saved = self._entities[Stored].has_account.copy()
            is_saved[[*self._dealing]] = False
            if len(rows := np.flatnonzero(is_saved)):
                unsaved = self._documents.unsaved.intersection(rows.tolist())
                parts.append(self._states.take(rows, unsaved))
        staged: list[Staged] = []
        while self._staged and (len(staged) < LEAST_STAGED or self._steps.take()):
            staged.append(self._staged.popleft())
        parts += self._states.take_batch([each.drafts for each in staged])
        count = sum(1 if each.together else len(each.rows) for each in staged)
        if count >= BUSY_BATCH and not self._staged:
            # Gathered requests are handled just after a tick, so wait that one tick for a group.
            settings = self._entities.settings
            had_group = any(isinstance(each.drafts, GroupDraft) for each in staged)
            self._group_seconds = had_group / settings.simulation.tick_rate
            self._gather_until = now + settings.store.batch_interval_ms / 1000 + self._group_seconds
        if parts:
            self._writing = staged
            self._scheduler.start(self._save, parts, staged, everyone)
        elif everyone:
            self.trouble = None

    def _serialize_ahead(self) -> bool:
        """Turn changed documents into JSON within the budget. True once that is done."""
        if self._to_serialize is None:
            self._to_serialize = sorted(self._documents.unsaved)
        while self._to_serialize:
            if self._entities[Stored].has_account[row := self._to_serialize[-1]]:
                if not self._steps.take():
                    return False
                self._documents.serialize_ahead(row)
            self._to_serialize.pop()
        self._to_serialize = None
        return True

    async def _save(self, parts: list[Rows], staged: list[Staged], everyone: bool) -> None:
        departed = dict(self.departed)
        documents = self._documents.mark_saved() if everyone else set()
        self._sent_at, was_troubled = self._scheduler.seconds, self.trouble
        try:
            fenced = set(await self._write(parts) or ())
        except CallFailed as error:
            self._documents.mark_unsaved(documents)
            self._fail(str(error))
        else:
            self.batches += 1
            for character_id, rows in departed.items():
                if self.departed.get(character_id) is rows:
                    del self.departed[character_id]
            # If this batch was given up on meanwhile, the trouble lasts until all is rewritten.
            if was_troubled:
                self.trouble = None
                log.info("the store works again")
            refused = [
                {row for row in each.rows if self._id(row) in fenced}
                if fenced and not each.durable.settled
                else set()
                for each in staged
            ]
            self._disown_the_fenced(parts, fenced)
            for each, left_out in zip(staged, refused, strict=True):
                is_refused = left_out and (each.together or len(left_out) == len(each.rows))
                refusal = CallFailed("the store refused it") if is_refused else None
                each.durable.settle(left_out, refusal)
        self._writing = None

    def _disown_the_fenced(self, parts: list[Rows], fenced: set[int]) -> None:
        """Those whose epoch was refused, unless it was a deal of ours that raised it."""
        entities = self._entities
        because = DisownedBecause.MOVED if self._shares_store else DisownedBecause.REFUSED
        self.refused += len(fenced)
        if fenced:
            ids = np.concatenate([each.ids for each in parts])
            epochs = np.concatenate([each.epochs for each in parts if each.epochs is not None])
        for character_id in sorted(fenced):
            for row in np.flatnonzero(
                (entities[Identity].id == character_id) & entities[Life].alive
            ):
                is_current = (epochs[ids == character_id] == entities[Ownership].epoch[row]).all()
                if is_current and row not in self._dealing:
                    self.disown(int(row), because)

    def _fail(self, cause: str) -> None:
        if not self.trouble:
            log.error("saving fails, and will be retried: %s", cause)
        self.trouble = cause
        self.failures += 1
        self._documents.mark_unsaved(self._documents.by_row)
        in_doubt = [each for each in self._writing or () if not each.durable.settled]
        if self._shares_store:
            # Another node may load one of a pair as committed, and then rewriting the other would
            # copy what was traded. So both go back to what the store has.
            for row in [row for each in in_doubt if each.together for row in each.rows]:
                self.disown(row, DisownedBecause.IN_DOUBT)
        waiting, self._staged = [*in_doubt, *self._staged], deque()
        for each in waiting:
            each.durable.settle(error=CallFailed(cause))

    def _id(self, row: int) -> int:
        return int(self._entities[Identity].id[row])
