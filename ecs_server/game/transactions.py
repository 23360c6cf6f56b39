"""Changes to characters that take effect only once the store has them."""

import inspect
import json
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ecs.world import Entity, World
from ecs_server.game.events import CharacterGone
from ecs_server.game.saved_state import as_json
from ecs_server.game.saving import Change, Saver
from ecs_server.game.tasks import Promise

T = TypeVar("T")


class Transactions:
    def __init__(self, world: World, saver: Saver) -> None:
        self._world, self._saver = world, saver
        self.closed: set[int] = set()  # rows that take no new ones, or they could never leave
        self._locked: set[int] = set()  # rows
        self._waiting: deque[tuple[set[int], Promise]] = deque()
        self._granting = False

    def involve(self, row: int) -> bool:
        return row in self._locked or any(row in rows for rows, _ in self._waiting)

    async def run(
        self,
        change: Callable[[], T],
        entities: Sequence[Entity],
        commit: Callable[[T, list[Change]], Awaitable[None]] | None = None,
    ) -> T:
        """`commit` makes the changes durable in the saver's place, or raises."""
        rows, turn = {entity.row for entity in entities}, Promise()
        if rows & self.closed:
            raise CharacterGone("a character of the transaction is leaving")
        self._waiting.append((rows, turn))
        self._grant_turns()
        await turn
        try:
            if not all(entity in self._world for entity in entities):
                raise CharacterGone("a character of the transaction has left")
            result, changes, before = self._rehearse(change, sorted(rows))
            if commit:
                await commit(result, changes)
            elif any(each.columns or each.document != before[each.row] for each in changes):
                await self._saver.stage(changes)
            # Players stay until this ends, but anyone else may have gone, and lost its row.
            staying = {entity.row for entity in entities if entity in self._world}
            for each in changes:
                if each.row in staying:
                    self._apply(each, before[each.row])
        except Exception:  # not `finally`: a world that is being thrown away must wake nobody
            self._unlock(rows)
            raise
        self._unlock(rows)
        return result

    def _unlock(self, rows: set[int]) -> None:
        self._locked -= rows
        self._grant_turns()

    def _grant_turns(self) -> None:
        """In order of asking, for each character. It loops, since queues can be long."""
        if self._granting:
            return
        self._granting = True
        while ready := self._first_ready():
            self._waiting.remove(ready)
            self._locked |= ready[0]
            ready[1].settle()
        self._granting = False

    def _first_ready(self) -> tuple[set[int], Promise] | None:
        blocked = set(self._locked)
        for waiting in self._waiting:
            if blocked.isdisjoint(waiting[0]):
                return waiting
            blocked |= waiting[0]
        return None

    def _rehearse(
        self, change: Callable[[], T], rows: list[int]
    ) -> tuple[T, list[Change], dict[int, dict[str, Any]]]:
        """Run `change`, note what it did, and undo it."""
        saver = self._saver
        columns = {key: values[rows] for key, values in saver.columns().items()}
        documents = {row: saver.documents.setdefault(row, {}) for row in rows}
        before = {row: _copy(documents[row]) for row in rows}
        saver.documents.update({row: _copy(documents[row]) for row in rows})
        try:
            result = change()
            if inspect.iscoroutine(result):
                result.close()
                raise TypeError("a transaction's function cannot be async")
            changes = []
            for index, row in enumerate(rows):
                altered = {
                    key: values[row].copy()
                    for key, values in saver.columns().items()
                    if not np.array_equal(values[row], columns[key][index])
                }
                changes.append(Change(row, altered, _copy(saver.documents[row])))
            return result, changes, before
        finally:
            saver.documents.update(documents)
            for key, values in saver.columns().items():
                values[rows] = columns[key]

    def _apply(self, change: Change, before: dict[str, Any]) -> None:
        """Only what the transaction altered, since the rest has moved on meanwhile."""
        columns, document = self._saver.columns(), self._saver.documents.setdefault(change.row, {})
        self._saver.touched.add(change.row)  # the store has the document as it was rehearsed
        for key, value in change.columns.items():
            columns[key][change.row] = value
        for key in before.keys() - change.document.keys():
            document.pop(key, None)
        document.update(
            {k: v for k, v in change.document.items() if k not in before or before[k] != v}
        )


def _copy(document: dict[str, Any]) -> dict[str, Any]:
    copy: dict[str, Any] = json.loads(as_json(document))
    return copy
