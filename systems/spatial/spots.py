"""All that AoI reads of a character, side by side, so that a neighbour costs one cache line."""

from typing import NamedTuple

import numpy as np

from ecs.components import NEVER, Identity, Motion, View, Viewer, Visibility
from ecs.entities import Array, EntityStore, Life, column
from ecs.kernels import helper, kernel

SPOT = np.dtype(
    [
        ("x", "f4"),  # UU
        ("y", "f4"),  # UU
        ("space", "i4"),
        ("age", "u2"),  # in ticks, as far as it fits; 0 for an empty row
        ("tier", "u2"),  # see ranks.py
        ("concealed", "u4"),  # this and the next two are copied from Visibility
        ("detects", "u4"),
        ("party", "i4"),
        ("next_in_party", "i4"),  # a row; members form a ring, and with no party it is its own
    ]
)
_NO_HEIGHTS = np.zeros(0, np.float32)


class Residence(NamedTuple):
    """Which space each character was last found in, and since when."""

    space: Array = column(np.int32)
    since_tick: Array = column(np.int64, default=NEVER)


class Spots(NamedTuple):
    """Every row, as of this tick."""

    full: Array  # (rows,) of SPOT
    # (1 + rows, 2) at row + 1, x and y. NaN if a view may lose it for any cause but distance.
    plain: Array
    heights: Array  # as `heights_of` gives them


def heights_of(entities: EntityStore) -> Array:
    """(rows,) each character's z where views count it, which is on mesh levels, and else NaN.

    With no mesh level it is empty.
    """
    if not entities.levels.any_mesh:
        return _NO_HEIGHTS
    counts = entities.levels.are_meshes(entities[Identity].space) & entities[Life].alive
    return np.where(counts, entities[Motion].position[:, 2], np.float32(np.nan))


@helper
def rise_squared(z: float, other_z: float) -> float:
    """What the difference in height adds to a squared distance."""
    squared = (np.float64(z) - other_z) * (np.float64(z) - other_z)
    return float(squared) if squared > 0 else 0.0  # and so for NaN


class PartyRings:
    """Links each party's members, again only when the parties have changed."""

    def __init__(self) -> None:
        self._parties = self._members = self._following = np.zeros(0, np.intp)

    def link(self, entities: EntityStore, next_in_party: Array) -> None:
        """Write the next member's row for each row that is in a party."""
        parties = entities[Visibility].party * entities[Life].alive
        if not np.array_equal(parties, self._parties):
            members = np.flatnonzero(parties)
            members = members[np.argsort(parties[members], kind="stable")]
            firsts = np.flatnonzero(np.diff(parties[members], prepend=0))
            following = np.roll(members, -1)
            following[np.roll(firsts, -1) - 1] = members[firsts]
            self._parties, self._members, self._following = parties, members, following
        next_in_party[self._members] = self._following


def take_spots(entities: EntityStore, tiers: Array, rings: PartyRings) -> Spots:
    """For updating the views that are due."""
    life, visibility = entities[Life], entities[Visibility]
    full, plain = np.empty(entities.rows, SPOT), np.empty((1 + entities.rows, 2), np.float32)
    spots = Spots(full, plain, heights_of(entities))
    columns = life, entities[Motion], entities[Identity], visibility, entities[Residence]
    views = entities[View], entities[Viewer].cycle_due
    if gather_spots(spots, *columns, *views, tiers, entities.tick):
        rings.link(entities, full["next_in_party"])
    return spots


@kernel
def gather_spots(
    spots: Spots,
    life: Life,
    motion: Motion,
    identity: Identity,
    visibility: Visibility,
    residence: Residence,
    view: View,
    due: Array,
    tiers: Array,
    tick: int,
) -> bool:
    """Fill `spots` from the columns. Returns whether there are parties, which it does not link."""
    parties, views_since = False, tick
    for row in range(len(due)):
        is_stale = due[row] & (view.used[row] > 0)
        views_since = min(views_since, view.updated_tick[row] if is_stale else tick)
    for row, spot in enumerate(spots.full):
        spot["x"], spot["y"] = motion.position[row, 0], motion.position[row, 1]
        spot["space"], spot["tier"] = identity.space[row], tiers[row]
        spot["age"] = min(tick - life.born_tick[row], 2**16 - 1) * life.alive[row]
        spot["concealed"], spot["detects"] = visibility.concealed[row], visibility.detects[row]
        spot["party"], spot["next_in_party"] = visibility.party[row], row
        parties |= life.alive[row] and spot["party"] != 0
        if residence.space[row] != spot["space"]:
            residence.space[row], residence.since_tick[row] = spot["space"], tick
        is_plain = spot["age"] > tick - views_since and residence.since_tick[row] <= views_since
        spots.plain[row + 1, 0] = spot["x"] if is_plain and not spot["concealed"] else np.nan
        spots.plain[row + 1, 1] = spot["y"]
    return parties
