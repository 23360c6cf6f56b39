"""Whom a monster notices, and whom it may keep as its target."""

from functools import cached_property

import numpy as np

from ecs_server import Visibility
from ecs_server.modules.combat import can_be_hit, last_hits
from ecs_server.modules.combat.rules import refusals_of, teams_of

from .attacks import has_attack
from .columns import Monsters, lengths, yaws_of
from .definition import Array


class Senses:
    """For one tick."""

    def __init__(self, monsters: Monsters) -> None:
        self._monsters, self._world = monsters, monsters.world
        self.was_hit_by_target = np.zeros(len(monsters.id), np.bool_)  # by row

    @cached_property
    def _can_be_hit(self) -> Array:
        return can_be_hit(self._world)

    def may_fight(self, rows: Array, others: Array) -> Array:
        """For pairs of rows: the other is alive, in its space, not concealed and open to harm."""
        space, sight = self._monsters.space, self._world[Visibility]
        may: Array = (others >= 0) & (others != rows) & self._can_be_hit[others]
        may &= space[rows] == space[others]
        may &= sight.concealed[others] & ~sight.detects[rows] == 0
        for refused in refusals_of(self._world, rows, others).values():
            may &= ~refused
        return may

    def turn_on_attackers(self, is_alert: Array) -> None:
        """Each alert one that an enemy has hit takes it as its target, unless it has one."""
        if not len(hits := last_hits(self._world)):
            return
        world, state = self._world, self._monsters.state
        has_source = hits.sources != 0
        pairs = world.rows_of(np.append(hits.targets[has_source], hits.sources[has_source]))
        victims, attackers = pairs.reshape(2, -1)
        if not (listens := (victims >= 0) & is_alert[victims]).any():
            return
        victims, attackers = victims[listens], attackers[listens]
        fits = self.may_fight(victims, attackers) & self._can_attack(victims)
        fits &= teams_of(world, victims) != teams_of(world, attackers)
        victims, ids = victims[fits], self._monsters.id[attackers[fits]]
        if len(at := np.flatnonzero(state.target[victims] == 0)):
            at = at[np.unique(victims[at], return_index=True)[1]]
            state.target[victims[at]] = ids[at]
        self.was_hit_by_target[victims[state.target[victims] == ids]] = True

    def look(self, rows: Array, all_around: bool = False) -> None:
        """Each takes the nearest enemy that it sees as its target."""
        monsters, rules = self._monsters, self._monsters.rules
        rows = rows[(rules.sight_range[rows] > 0) & self._can_attack(rows)]
        if not len(rows):
            return
        these, others = self._pairs(rows)
        if not len(these):
            return
        gaps = monsters.gaps(these, others)
        distances, leashes = lengths(gaps), rules.leash_range[these]
        fits = (distances <= rules.sight_range[these]) & self.may_fight(these, others)
        # Or it would set off, meet the end of its leash and return, over and over.
        beyond = monsters.from_home(these, others) - rules.attack_range[these]
        fits &= (leashes == 0) | (beyond <= leashes)
        if not all_around:
            turns = np.abs((yaws_of(gaps) - monsters.yaw[these] + 180) % 360 - 180)
            is_ahead = turns <= rules.sight_degrees[these] / 2
            fits &= is_ahead | (distances <= rules.near_range[these])
        if len(at := np.flatnonzero(fits)):
            at = at[np.lexsort((monsters.id[others[at]], distances[at], these[at]))]
            self._take_first_in_sight(these[at], others[at])

    def _take_first_in_sight(self, these: Array, others: Array) -> None:
        """The pairs are in order of monster and then of distance. Most see the nearest."""
        monsters, target = self._monsters, self._monsters.state.target
        is_nearest = np.diff(these, prepend=-1) != 0
        for is_due in is_nearest, ~is_nearest:
            at = np.flatnonzero(is_due & (target[these] == 0))
            at = at[monsters.have_clear_line(these[at], others[at])]
            at = at[np.diff(these[at], prepend=-1) != 0]
            target[these[at]] = monsters.id[others[at]]

    def _pairs(self, rows: Array) -> tuple[Array, Array]:
        """Each with the enemies that may be within its sight.

        Most monsters are of one team, so its members are left out of their own search. Those that
        see far are searched for apart, so that they do not widen the search of the rest.
        """
        world, ranges = self._world, self._monsters.rules.sight_range[rows]
        teams = teams_of(world, np.arange(len(living := self._can_be_hit)))
        usual = np.partition(teams[rows], len(rows) // 2)[len(rows) // 2]
        groups = np.frexp(np.maximum(ranges, 1000))[1] * 2 + (teams[rows] == usual)
        found = []
        for group in sorted(set(groups.tolist())):
            among = living & (teams != usual) if group % 2 else living
            radius = float(ranges[groups == group].max())
            found.append(world.neighbours(rows[groups == group], radius, remote=True, among=among))
        these, others = (np.concatenate(each) for each in zip(*found, strict=True))
        are_enemies = teams[these] != teams[others]
        return these[are_enemies], others[are_enemies]

    def _can_attack(self, rows: Array) -> Array:
        can: Array = has_attack(self._monsters, rows) | (self._monsters.rules.ability[rows] != 0)
        return can
