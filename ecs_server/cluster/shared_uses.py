"""Tells other nodes which abilities our characters are using, for their viewers.

message   u8 5, then a USE for each. It is sent once a cycle while there are any, so a loss heals.
"""

import zlib
from collections.abc import Iterator

import numpy as np

from ecs.abilities.components import ShownUse
from ecs.abilities.revisions import AbilityRevisions
from ecs.abilities.rules import MOVING
from ecs.components import Identity, Ownership
from ecs.entities import Array, EntityStore, Life

USES = 5
# Nodes may have an ability in different slots, so it goes by a hash of its name.
USE = np.dtype([("id", "<u8"), ("name", "<u4"), ("phase", "u1"), ("number", "u1")])
LASTS_CYCLES = 1.5  # without news


class SharedUses:
    """Sends `ShownUse` of our characters, and writes that of mirrors."""

    def __init__(self, entities: EntityStore, revisions: AbilityRevisions) -> None:
        self._entities, self._revisions = entities, revisions

    def messages(self, rows: Array, max_bytes: int) -> Iterator[bytes]:
        """For those of `rows` whose viewers are being told of a use."""
        if not self._revisions.revision:
            return
        shown = self._entities[ShownUse]
        rows = rows[shown.until_tick[rows] >= self._entities.tick]
        uses = np.empty(len(rows), USE)
        uses["id"], uses["name"] = (
            self._entities[Identity].id[rows],
            self._names[shown.ability[rows]],
        )
        uses["phase"], uses["number"] = shown.phase[rows], shown.number[rows]
        most = (max_bytes - 1) // USE.itemsize
        for first in range(0, len(uses), most):
            yield bytes([USES]) + uses[first : first + most].tobytes()

    def take(self, messages: list[bytes]) -> None:
        """Between ticks, once the frames that came with them have made their mirrors."""
        whole = [each[1:] for each in messages if (len(each) - 1) % USE.itemsize == 0]
        uses, entities = np.frombuffer(b"".join(whole), USE), self._entities
        if not (self._revisions.revision and len(uses)):
            return
        uses = uses[np.isin(uses["name"], self._names) & (uses["phase"] <= MOVING)][::-1]
        mirrors = np.flatnonzero(entities[Ownership].remote & entities[Life].alive)
        _, ours, newest = np.intersect1d(
            entities[Identity].id[mirrors], uses["id"], return_indices=True
        )
        rows, uses, shown, settings = (
            mirrors[ours],
            uses[newest],
            entities[ShownUse],
            entities.settings,
        )
        cycle_ticks = settings.replication.notify_interval_ms * settings.simulation.tick_rate / 1000
        shown.until_tick[rows] = entities.tick + 1 + round(LASTS_CYCLES * cycle_ticks)
        shown.ability[rows] = (uses["name"][:, None] == self._names).argmax(axis=1)
        shown.phase[rows], shown.number[rows] = uses["phase"], uses["number"]

    @property
    def _names(self) -> Array:
        return np.array([zlib.crc32(name.encode()) for name in self._revisions.names], np.uint32)
