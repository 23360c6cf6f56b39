"""Loot tables. They have a Game of their own, so that chests can use them without monsters."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from ecs_server import Game, NameIn, Section, World, did_you_mean, setting
from ecs_server.modules.inventory import drop_piles

from .definition import Array

game = Game()


class Drop(Section):
    """One item of a loot table."""

    chance: float = setting(1.0, "How likely it is to drop", (0, 1))
    count: int = setting(1, "How many drop", (1, 65_535))
    up_to: int = setting(0, "If not 0, any number from count up to this drops", (0, 65_535))
    group: str = setting("", "Of the items with one group, at most one drops")


@game.tables("loot_tables")
class LootTable(Section):
    """What a monster drops."""

    items: Annotated[dict[str, Drop], NameIn("inventory.items")] = setting(
        {}, "What may drop, by the item's name"
    )
    scatter: float = setting(80.0, "Farthest that a pile lands from the body", (0, 10_000), "UU")

    def problems(self, settings: Any) -> Iterator[str]:
        """Counts and chances that cannot be, and an inventory module that is off."""
        if self.items and not settings.inventory.enabled:
            yield "items: loot needs [inventory], and inventory.enabled is false"
        totals: dict[str, float] = defaultdict(float)
        for name, drop in self.items.items():
            if 0 < drop.up_to < drop.count:
                yield f"items.{name}.up_to: is below count, which is {drop.count}"
            totals[drop.group] += drop.chance
            if drop.group and (total := totals[drop.group]) > 1 + 1e-9:
                yield f"items.{name}.chance: those of its group add up to {total:g}; at most 1"


def drop_from_table(world: World, name: str, places: ArrayLike, space: int = 0) -> None:
    """Roll `[loot_tables.name]` once for each (x, y, z), and put the piles on the ground there.

    In a system, go through `world.later`.
    """
    tables: dict[str, LootTable] = world.settings.loot_tables
    if name not in tables:
        hint = did_you_mean(name, tables)
        raise KeyError(f"there is no [loot_tables.{name}] in the settings{hint}")
    table, feet = tables[name], np.array(places, np.float64, ndmin=2)
    if not feet.size:
        return
    if feet.shape[1:] != (3,):
        raise ValueError(f"places are (x, y, z), but the shape is {feet.shape}")
    if not (drops := [*_roll(world.random, table, len(feet))]):
        return
    spots = np.concatenate([feet[at] for _, at, _ in drops])
    if table.scatter and world.is_navigation_ready(space):  # so never behind a wall
        spots = world.random_walkable(spots, table.scatter, space)
    for item, _, counts in drops:
        drop_piles(world, item, counts, spots[: len(counts)], space)
        spots = spots[len(counts) :]


def _roll(
    random: np.random.Generator, table: LootTable, times: int
) -> Iterator[tuple[str, Array, Array]]:
    """Each item that drops at all: in which of the rolls, and how many in each."""
    left: dict[str, Array] = {}  # by group, its draws less the chances that have had their turn
    for item, drop in table.items.items():
        draws = left[drop.group] if drop.group and drop.group in left else random.random(times)
        left[drop.group] = draws - drop.chance
        if len(at := np.flatnonzero((draws >= 0) & (draws < drop.chance))):
            yield item, at, random.integers(drop.count, max(drop.up_to, drop.count) + 1, len(at))
