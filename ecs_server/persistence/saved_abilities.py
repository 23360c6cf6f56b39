"""Saves a character's stamina, timers and grants, so that logging in again resets none of them."""

import zlib

import numpy as np

from ecs.abilities.components import AbilityUser, note_change
from ecs.abilities.revisions import AbilityRevisions
from ecs.abilities.rules import MAX_ABILITIES
from ecs.entities import Array, EntityStore
from ecs_server.store.records import SavedState

# The bits of the float32 of stamina spent, then an entry for each ability, or 0. An entry has, from
# its lowest bit: 32 bits of `recharge_us`, given, revoked, and a hash of the ability's name.
ABILITY_COLUMN = "abilities"
ABILITY_VALUES = np.dtype(np.int64)
GIVEN, REVOKED, KEY = 32, 33, 34


def _key_of(name: str) -> int:
    return zlib.crc32(name.encode()) >> 3


class SavedAbilities:
    """Writes and reads the abilities column. A game that has none saves no such column."""

    def __init__(self, entities: EntityStore, revisions: AbilityRevisions) -> None:
        self._entities, self._revisions = entities, revisions
        self._unknown: dict[int, list[int]] = {}  # by row: entries of abilities that we lack

    def columns_of(self, rows: Array) -> dict[str, Array]:
        """What to save for these characters, besides their other columns."""
        if not self._revisions.revision:
            return {}
        users, slots = self._entities[AbilityUser].state[rows], np.arange(MAX_ABILITIES)
        entries = users["recharge_us"] | (users["given"][:, None] >> slots & 1) << GIVEN
        entries |= (users["revoked"][:, None] >> slots & 1) << REVOKED
        keys = np.array([_key_of(name) << KEY for name in self._revisions.names])
        entries |= keys * (entries != 0)
        for row in self._unknown.keys() & rows.tolist() if self._unknown else ():
            for index in np.flatnonzero(rows == row):
                self._keep_unknown(entries[index], self._unknown[row])
        spent = users["spent"].astype(np.float32).view(np.int32)
        return {ABILITY_COLUMN: np.column_stack((spent, entries))}

    def restore(self, row: int, saved: SavedState | None) -> None:
        """Set up a player's new character."""
        self._unknown.pop(row, None)  # of an earlier holder of the row
        if not (saved and (values := saved.columns.get(ABILITY_COLUMN))):
            return
        slots = {_key_of(name): slot for slot, name in enumerate(self._revisions.names) if name}
        entries = [each for each in values[1:] if each]
        if unknown := [each for each in entries if each >> KEY not in slots]:
            self._unknown[row] = unknown
        if not self._revisions.revision:
            return
        user = self._entities[AbilityUser].state[row]
        user["spent"] = np.int32(values[0]).view(np.float32)
        for entry in entries:
            if (slot := slots.get(entry >> KEY)) is not None:
                user["recharge_us"][slot] = recharge_us = entry % (1 << GIVEN)
                user["recharging"] |= bool(recharge_us) << slot
                user["given"] |= (entry >> GIVEN & 1) << slot
                user["revoked"] |= (entry >> REVOKED & 1) << slot
        note_change(self._entities, row)

    @staticmethod
    def _keep_unknown(entries: Array, unknown: list[int]) -> None:
        """So that a grant outlasts a time in which its ability is out of the settings."""
        kept = [each for each in unknown if each >> KEY not in entries >> KEY]
        free = np.flatnonzero(entries == 0)[: len(kept)]
        entries[free] = kept[: len(free)]
