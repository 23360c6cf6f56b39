"""Spares a character who stands still on a mesh the search for its floor.

Without velocity, a step depends only on the state, the level and the body. So a state that one step
left as it was, to the bit, is left so by every later one.
"""

import math

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper
from ecs.level.geometry import Geometry
from ecs.level.table import Levels
from systems.physics.body import Body, State

WALLS = 6  # in a row of rests, after the state: its entry in `Levels.walls`

Rest = tuple[Array, int]  # a character's row of rests, and its entry in `Levels.walls` now


class Rests:
    """For each row, the last state that was found to be at rest."""

    def __init__(self) -> None:
        self._rests = np.empty((0, WALLS + 1))
        self._found_with: object = None

    def of(self, levels: Levels, body: Body, rows: int) -> Array:
        """(rows, WALLS + 1), for this tick. All are forgotten when a level or the body changes."""
        rules = levels.walls, levels.door_changes, body
        if rules != self._found_with or rows > len(self._rests):
            self._rests, self._found_with = np.full((2 * rows, WALLS + 1), np.nan), rules
        return self._rests


@helper
def is_at_rest(rest: Rest, state: State) -> bool:
    """Whether a step is known to leave this state as it is."""
    known, walls = rest
    if not (_is_still(state) and known[WALLS] == walls):
        return False
    return _are_same(state, (known[0], known[1], known[2], known[3], known[4], known[5]))


@helper
def note_rest(rest: Rest, level: Geometry, before: State, after: State) -> None:
    """Call it after each step that was taken."""
    if _is_still(before) and len(level.mesh.triangles) and _are_same(before, after):
        known, walls = rest
        known[0], known[1], known[2], known[3], known[4], known[5] = after
        known[WALLS] = walls


@helper
def _is_still(state: State) -> bool:
    return state[3] == 0 and state[4] == 0 and state[5] == 0


@helper
def _are_same(one: State, other: State) -> bool:
    """The two zeros differ."""
    same = True
    for at in range(len(one)):
        same &= one[at] == other[at] and math.copysign(1, one[at]) == math.copysign(1, other[at])
    return same
