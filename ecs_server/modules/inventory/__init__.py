"""Bags and items on the ground. Each operation is atomic, durable, and applied at most once.

For games: `take`, `put`, `count`, `grant`, `drop_loot`, `drop_piles` and the event `Used`. Change a
Bag only inside `world.transact`: an operation that waits for the store would overwrite any other
change.

Its files import each other relatively, so that a game can copy the folder.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecs_server import Character, Refused, World, whole_number

from . import operations  # noqa: F401  (it declares the handlers)
from .bags import contents, count, put, take
from .definition import (
    Bag,
    Catalog,
    DropItem,
    Gift,
    GiveItem,
    InventoryResult,
    Item,
    Loot,
    MoveItem,
    PickUp,
    SplitItem,
    Used,
    UseItem,
    game,
)
from .ground import spawn_pile, spawn_piles
from .lasting import create_pile, create_piles, lasts_in
from .rules import is_dead, within_reach

__all__ = [
    "Bag",
    "Catalog",
    "DropItem",
    "Gift",
    "GiveItem",
    "InventoryResult",
    "Loot",
    "MoveItem",
    "PickUp",
    "SplitItem",
    "UseItem",
    "Used",
    "contents",
    "count",
    "drop_loot",
    "drop_piles",
    "game",
    "grant",
    "is_dead",
    "put",
    "take",
    "within_reach",
]


async def grant(world: World, player: Character, item: str, count: int = 1) -> bool:
    """Put items in a bag, durably. False if they do not fit; CallFailed if the store is down."""
    kind, count = _configured(world, item), _count(count)
    try:
        await world.transact(lambda: put(world, player, kind.id, count), player)
    except Refused:
        return False
    return True


def drop_loot(
    world: World,
    item: str,
    count: int,
    x: float,
    y: float,
    space: int = 0,
    *,
    z: float | None = None,
) -> Any:
    """Put a pile on the ground, where `z` names its floor. In a system, go through `world.later`.

    Returns a `Character`. With inventory.light_loot or loot_prefab it returns a `LightEntity`, or
    None if `world.create` has sent that to another node.
    """
    item_id, count = _configured(world, item).id, _count(count)
    if lasts_in(world, space):
        return create_pile(world, (x, y, z), space, item_id, count)
    return spawn_pile(world, item, item_id, count, (x, y, z), space)


def drop_piles(
    world: World, item: str, counts: ArrayLike, places: ArrayLike, space: int = 0
) -> None:
    """As `drop_loot`, for many piles of one item: one at each (x, y, z), with its own count."""
    item_id, feet = _configured(world, item).id, np.array(places, np.float64, ndmin=2)
    amounts = np.broadcast_to(counts, len(feet))
    if not (feet.size and feet.shape[1:] == (3,)):
        if feet.size:
            raise ValueError(f"places are (x, y, z), but the shape is {feet.shape}")
        return
    if world.in_system:
        raise RuntimeError("a system cannot drop loot; use world.later(0, ...)")
    whole = [*map(_count, amounts.tolist())]
    if lasts_in(world, space):
        create_piles(world, feet, space, item_id, whole)
    elif world.owns(space):
        spawn_piles(world, item, item_id, whole, feet.tolist(), space)
    else:  # each may be sent to another node, which must then be told to start its time
        for each, place in zip(whole, feet.tolist(), strict=True):
            spawn_pile(world, item, item_id, each, place, space)


def _configured(world: World, name: str) -> Item:
    items: dict[str, Item] = world.settings.inventory.items
    if name not in items:
        raise ValueError(f"there is no [inventory.items.{name}] in the settings")
    return items[name]


def _count(count: int) -> int:
    return whole_number(count, "a count", 1, 65_535)
