"""Piles that survive a restart: light entities of `inventory.loot_prefab`.

A pile's items are in its `Bag`, which is saved, so a drop or a pick-up is one transaction over two
bags. Its `Loot`, which is not saved, only shows them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_server import CallFailed, Character, CharacterGone, LightEntity, Pace, Refused, World

from .definition import SLOTS, Bag, DropItem, Loot, PickUp, game
from .ground import GroundPiles, Place, remove_pile
from .kinds import kind_of
from .ledger import perform
from .rules import check_alive
from .slots import held, put, take

MOST_SHOWN = 65_535  # that `Loot.count` holds


class FillingPiles(set[LightEntity]):
    """Piles that are empty only because their drop is waiting for the store."""


@dataclass(frozen=True)
class HasBag:
    """Asks another node's pile whether it is of this kind, which its mirror does not show."""


def lasts_in(world: World, space: int) -> bool:
    """Whether new piles there come from the prefab. Nothing lasts in an instance."""
    return bool(world.settings.inventory.loot_prefab) and not world.instance_at(space)


def create_pile(
    world: World, place: Place, space: int, item_id: int = 0, count: int = 0
) -> LightEntity | None:
    """None if `world.create` leaves it to another node, whose `tend_piles` then finds it."""
    if world.in_system:
        raise RuntimeError("a system cannot drop loot; use world.later(0, ...)")
    (x, y, z), rest = place, [0] * (SLOTS - 1)
    (pile_id,) = world.create(
        world.settings.inventory.loot_prefab,
        world.on_floor([(x, y)], space, z=z),
        space=space,
        components={Bag: {"item": [item_id, *rest], "count": [count, *rest]}},
    )
    if not isinstance(pile := world.entity(pile_id, remote=False), LightEntity):
        return None
    if count:
        tend(world, pile)
    return pile


def create_piles(
    world: World, feet: NDArray[np.float64], space: int, item_id: int, counts: list[int]
) -> None:
    """Many at once. `tend_piles` finds them, on whichever node they are made."""
    items, amounts = np.zeros((2, len(counts), SLOTS), np.uint16)
    items[:, 0], amounts[:, 0] = item_id, counts
    world.create(
        world.settings.inventory.loot_prefab,
        world.on_floor(feet[:, :2], space, z=feet[:, 2]),
        space=space,
        components={Bag: {"item": items, "count": amounts}},
    )


@game.system("after_movement", every=0.25)
def tend_piles(world: World) -> None:
    """Find the piles that were loaded, or that another node's player has emptied."""
    if not world.settings.inventory.loot_prefab:
        return
    if piles := world.query(Bag, Loot, without=Pace):
        counts = np.minimum(piles[Bag].count.sum(axis=1), MOST_SHOWN)
        for pile in world.entities(piles.where((counts != piles[Loot].count) | (counts == 0))):
            if isinstance(pile, LightEntity) and pile not in world.state(FillingPiles):
                tend(world, pile)


def tend(world: World, pile: LightEntity) -> None:
    """Show what one of our piles holds and start its time, or remove it if it is empty."""
    if not pile.present:
        return
    bag, loot = pile[Bag], pile[Loot]
    if not bag.count.any():
        remove_pile(world, pile)
        return
    if not loot.count:
        dropped_at = world.state(GroundPiles).dropped_at
        dropped_at.pop(pile, None)  # a dead handle, if this node had it once before
        dropped_at[pile] = world.now
    loot.item = bag.item[np.flatnonzero(bag.count)[0]]
    loot.count = min(int(bag.count.sum()), MOST_SHOWN)


async def drop_lasting(world: World, player: Character, order: DropItem) -> None:
    """The pile is made empty, so a kill leaves the items either in it or in the bag."""
    pile: LightEntity | None = None

    def change() -> None:
        assert pile
        check_alive(world, player)
        _, kind = kind_of(world, held(player[Bag], order.slot, order.count))
        take(player[Bag], order.slot, order.count)
        pile[Bag].item[0], pile[Bag].count[0] = kind.id, order.count

    async def commit(remembering: Callable[[], Any]) -> None:
        nonlocal pile
        pile = create_pile(world, player.position, player.space)
        assert pile  # what a player's handler creates is on that player's node
        (filling := world.state(FillingPiles)).add(pile)
        try:
            await world.transact(remembering, player, pile)
        except Exception:
            remove_pile(world, pile)
            raise
        finally:
            filling.discard(pile)
        tend(world, pile)

    await perform(world, player, order.request, change, commit=commit)


async def pick_up_lasting(
    world: World, player: Character, order: PickUp, pile: LightEntity
) -> None:
    """Empty the pile's bag into the player's, on whichever node the pile is."""

    def change() -> bool:
        check_alive(world, player)
        if not (pile.has(Bag) and pile[Bag].count.any()):
            raise Refused("someone else got there first")
        bag = pile[Bag]
        for slot in np.flatnonzero(bag.count).tolist():
            put(player[Bag], kind_of(world, int(bag.item[slot]))[1], int(bag.count[slot]))
        bag.item, bag.count = 0, 0
        return True

    def commit(remembering: Callable[[], Any]) -> Any:
        return world.transact(remembering, player, pile)

    if await perform(world, player, order.request, change, pile, commit=commit) and not pile.remote:
        tend(world, pile)


async def is_lasting(world: World, pile: LightEntity) -> bool:
    """In doubt it is, since a transaction is safe for a pile of any kind."""
    if not world.settings.inventory.loot_prefab:
        return False
    try:
        return bool(await world.ask(pile, HasBag()))
    except (CallFailed, CharacterGone):
        return True


@game.answers(HasBag)
def has_bag(world: World, pile: LightEntity, question: HasBag) -> bool:
    """Runs on the pile's own node."""
    return pile.has(Bag)
