"""As drafts.py, for many players at once: their columns are copied and compared as whole arrays."""

from collections.abc import Callable, Collection
from typing import cast

import numpy as np

from ecs.entities import Array, EntityStore
from ecs_server.game.components import HAS
from ecs_server.persistence.documents import Document, Documents, merge
from ecs_server.persistence.drafts import run_change


class GroupDraft:
    """What a transaction makes of some of this server's players, who each stand alone."""

    def __init__(
        self,
        entities: EntityStore,
        columns: Callable[[], dict[str, Array]],
        documents: Documents,
        rows: list[int],
    ) -> None:
        """`columns` gives the `persist` ones, by "Component.column"."""
        self._entities, self._columns, self._documents = entities, columns, documents
        self.rows = np.array(rows, np.intp)
        self.is_changed = np.zeros(len(rows), np.bool_)
        self.values: dict[str, tuple[Array, Array]] = {}  # which players differ, and all's values
        self.texts: list[str] = []  # of the documents
        self._originals = [cast(Document, documents.by_row[row]) for row in rows]
        self._drafts = [each.draft() for each in self._originals]
        self._texts_before = [each.text for each in self._originals]

    def rehearse(self, change: Callable[[], object]) -> None:
        """Run the function, note what it changed, and leave the players as they were."""
        by_row, rows = self._documents.by_row, self.rows.tolist()
        before = {key: column.take(self.rows, axis=0) for key, column in self._columns().items()}
        by_row.update(zip(rows, self._drafts, strict=True))
        try:
            run_change(change)
            self.texts = [each.serialize(strict=True) for each in self._drafts]
        finally:
            by_row.update(zip(rows, self._originals, strict=True))
            for key, column in self._columns().items():
                after = column.take(self.rows, axis=0)
                if after.tobytes() != before[key].tobytes():
                    differs = after.view(np.uint8) != before[key].view(np.uint8)
                    self.values[key] = differs.reshape(len(rows), -1).any(axis=1), after
                    self.is_changed |= self.values[key][0]
                    self._write(key, column, self.rows, before[key])
        self.is_changed[[*map(str.__ne__, self.texts, self._texts_before)]] = True

    def apply(self, refused: Collection[int]) -> None:
        """Make the change, which is durable now for all but the `refused` rows."""
        is_saved = np.array([row not in refused for row in self.rows.tolist()], np.bool_)
        columns = self._columns()
        for key, (differs, values) in self.values.items():
            self._write(
                key, columns[key], self.rows[differs & is_saved], values[differs & is_saved]
            )
        for index in np.flatnonzero(self.is_changed & is_saved).tolist():
            original, before, text = (
                self._originals[index],
                self._texts_before[index],
                self.texts[index],
            )
            if original.text != before:  # the store has it as rehearsed, perhaps over a newer save
                self._documents.touch(self.rows.item(index))
            if text != before and not original.adopt_entries(self._drafts[index]):
                merge(original, before, text)

    def _write(self, key: str, column: Array, rows: Array, values: Array) -> None:
        column[rows] = values
        if key.endswith(f".{HAS}"):  # an optional component has come or gone
            self._entities.version += 1
