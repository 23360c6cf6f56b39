"""The columns that each step of the monsters' tick works on."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ecs_server import Identity, Motion, World, name_number

from .definition import Array, Mode, Monster, MonsterState


class Monsters:
    """Whole columns, by row. They hold only until the system or handler returns."""

    def __init__(self, world: World) -> None:
        self.world, self.now = world, world.now
        self.rules, self.state = world[Monster], world[MonsterState]
        self.position, self.yaw = world[Motion].position, world[Motion].yaw
        self.id, self.space = world[Identity].id, world[Identity].space

    def enter(self, rows: Array, mode: Mode) -> None:
        """Change their mode, as the module and not the game."""
        self.state.mode[rows] = self.state.known_mode[rows] = int(mode)

    def drop_targets(self, rows: Array) -> None:
        """An attack that is winding up ends too."""
        self.state.target[rows] = self.state.known_target[rows] = 0
        self.state.strikes_at[rows] = np.inf

    def gaps(self, rows: Array, others: Array) -> Array:
        """For pairs of rows, (x, y, z) from the one to the other."""
        gaps: Array = self.position.take(others, axis=0) - self.position.take(rows, axis=0)
        return gaps

    def from_home(self, rows: Array, others: Array) -> Array:
        """For pairs of rows, how far the other is from the one's home."""
        return lengths(self.position.take(others, axis=0) - self.state.home.take(rows, axis=0))

    def have_clear_line(self, rows: Array, others: Array) -> Array:
        """For pairs of rows, whether nothing of the level lies between their chests."""
        if not len(rows):
            return np.zeros(0, np.bool_)
        return self.world.can_reach(rows, self.position.take(others, axis=0), np.inf)


def lengths(gaps: Array) -> Array:
    """Of vectors, (n, 3)."""
    result: Array = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    return result


def yaws_of(gaps: Array) -> Array:
    """In degrees, from -180 up to but not including 180."""
    yaws = np.degrees(np.arctan2(gaps[:, 1], gaps[:, 0])).astype(np.float32)
    return np.where(yaws < 180, yaws, -180)


class KnownNames(dict[str, tuple[object, dict[int, str]]]):
    """By section: its tables when last seen, and their names by number."""


def by_name(world: World, section: str, numbers: Array) -> Iterator[tuple[str, Array]]:
    """Each table that `numbers` name, with their indexes. One that a reload removed is left out."""
    if not numbers.any():
        return
    tables: Mapping[str, Any] = getattr(world.settings, section)
    known = world.state(KnownNames)
    if section not in known or known[section][0] is not tables:
        known[section] = tables, {name_number(name): name for name in tables}
    for number in sorted(set(numbers.tolist())):
        if name := known[section][1].get(number):
            yield name, np.flatnonzero(numbers == number)
