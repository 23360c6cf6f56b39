"""Keeps the abilities' rules through reloads, the replaced ones for a little longer.

A client says with each input which revision it predicted by, and the server steps the input by that
one. So a reload corrects nobody, though it reaches each client at another moment.
"""

import math
from typing import NamedTuple

import numpy as np

from ecs.abilities.components import ABILITY_COMPONENTS, AbilityUser, note_change
from ecs.abilities.rules import MAX_ABILITIES, RULE, Rules, rule_of
from ecs.abilities.settings import AbilitySettings, abilities_in
from ecs.entities import Array, EntityStore

KEPT_REVISIONS = 8
GRACE_SECONDS = 2.0  # in which inputs may still name a replaced revision
LAST_REVISION = 255  # then the numbers start again at 1; 0 is none


class KeptRules(NamedTuple):
    """The recent revisions, as one kernel argument."""

    abilities: Array  # (KEPT_REVISIONS, MAX_ABILITIES) RULE
    stamina: Array  # (KEPT_REVISIONS, 2): the most, and what returns in a second
    place_of: Array  # (256,) by revision. Any that is not in force has the newest's place.


class AbilityRevisions:
    """The abilities of the running settings. Until they have one, this adds no column."""

    def __init__(self, entities: EntityStore) -> None:
        self.revision = 0
        self.settings: dict[str, AbilitySettings] = {}
        self.names = [""] * MAX_ABILITIES  # by slot; a removed ability's stays until it is needed
        self._entities = entities
        self._stamina = 0.0, 0.0
        self._kept = KeptRules(
            np.zeros((KEPT_REVISIONS, MAX_ABILITIES), RULE),
            np.zeros((KEPT_REVISIONS, 2)),
            np.zeros(LAST_REVISION + 1, np.int64),
        )
        self._place = 0
        self._replaced: list[tuple[int, int, float]] = []  # revision, place, and when it ends
        self._last_used_at = [-math.inf] * MAX_ABILITIES  # s, by slot
        self.update()

    @property
    def newest(self) -> Rules:
        """The rules of the running settings."""
        return Rules(self._kept.abilities[self._place], *self._stamina)

    def in_force(self) -> KeptRules:
        """The revisions that inputs may name on this tick."""
        if self._replaced and self._replaced[0][2] < self._entities.now:
            self._index()
        return self._kept

    def update(self) -> None:
        """Follow the store's settings, with a new revision if need be."""
        entities, movement = self._entities, self._entities.settings.movement
        settings = abilities_in(entities.settings)
        stamina = movement.max_stamina, movement.stamina_per_second
        if settings == self.settings and (stamina == self._stamina or not self.revision):
            return
        entities.add(*ABILITY_COMPONENTS)
        for name in self.settings:
            self._last_used_at[self.names.index(name)] = entities.now
        if self.revision:
            ending = self.revision, self._place, entities.now + GRACE_SECONDS
            self._replaced = [*self._replaced, ending][1 - KEPT_REVISIONS :]
        self.settings, self._stamina = settings, stamina
        self.revision = self.revision % LAST_REVISION + 1
        self._place = (self._place + 1) % KEPT_REVISIONS

        rules = self._kept.abilities[self._place]
        rules[:], self._kept.stamina[self._place] = 0, stamina
        for name, ability in settings.items():
            rules[self._slot_for(name)] = rule_of(ability)
        self._index()

    def _slot_for(self, name: str) -> int:
        """Its own, or else the one that has been free the longest."""
        if name not in self.names:
            free = (slot for slot, each in enumerate(self.names) if each not in self.settings)
            slot = min(free, key=self._last_used_at.__getitem__)
            if self.names[slot]:
                users = self._entities[AbilityUser].state
                for mask in "given", "revoked", "used_in_air", "recharging":
                    users[mask] &= ~(1 << slot)
                users["recharge_us"][:, slot] = 0
                note_change(self._entities, slice(None))
            self.names[slot] = name
        return self.names.index(name)

    def _index(self) -> None:
        self._replaced = [each for each in self._replaced if each[2] >= self._entities.now]
        self._kept.place_of[:] = self._place
        for revision, place, _ in self._replaced:
            self._kept.place_of[revision] = place
