"""What a player can do with items."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ecs_server import (
    Character,
    CharacterGone,
    LightEntity,
    Notice,
    PacketBatch,
    Refused,
    World,
)

from .batches import Performed, perform_all
from .conversion import as_character
from .definition import (
    Bag,
    DropItem,
    Gift,
    GiveItem,
    Item,
    Loot,
    MoveItem,
    PickUp,
    SplitItem,
    Taken,
    Used,
    UseItem,
    game,
)
from .ground import GroundPiles, light_pile_in_reach, remove_pile, spawn_piles
from .kinds import kind_of
from .lasting import drop_lasting, is_lasting, lasts_in, pick_up_lasting
from .ledger import perform
from .rules import check_alive, health_of, within_reach
from .slots import check_destination, held, is_empty, put, shift, swap, take, with_added


@game.on_vetoed(PickUp, MoveItem, SplitItem, UseItem, DropItem, GiveItem)
async def refuse_operation(world: World, player: Character, order: Any, text: str) -> None:
    """Through the ledger, so that a repeat gets its first answer, whichever that was."""

    def refuse() -> None:
        raise Refused(text)

    await perform(world, player, order.request, refuse)


@game.on_batch(MoveItem)
def move_items(world: World, orders: PacketBatch[MoveItem]) -> None:
    """Top up the destination if it holds the same item, and else swap the two slots."""
    perform_all(world, orders, _move)


def _move(world: World, player: Character, order: MoveItem) -> None:
    bag, source, destination = player[Bag], order.source, order.destination
    item_id = held(bag, source, 1)
    check_destination(source, destination)
    if bag.item[destination] == item_id:
        room = kind_of(world, item_id)[1].stack - int(bag.count[destination])
        if room <= 0:
            raise Refused("that stack is full")
        shift(bag, source, destination, min(room, int(bag.count[source])))
    else:
        swap(bag, source, destination)


@game.on_batch(SplitItem)
def split_items(world: World, orders: PacketBatch[SplitItem]) -> None:
    """Move some of a stack to an empty slot."""
    perform_all(world, orders, _split)


def _split(world: World, player: Character, order: SplitItem) -> None:
    bag = player[Bag]
    held(bag, order.source, order.count)
    check_destination(order.source, order.destination)
    if not is_empty(bag, order.destination):
        raise Refused("that slot is taken")
    shift(bag, order.source, order.destination, order.count)


@game.on_batch(UseItem)
def use_items(world: World, orders: PacketBatch[UseItem]) -> None:
    """Use one up durably, then heal and emit `Used`."""
    perform_all(world, orders, _use_up, then=_take_effect)


def _use_up(world: World, player: Character, order: UseItem) -> tuple[str, Item]:
    check_alive(world, player)
    name, kind = kind_of(world, held(player[Bag], order.slot, 1))
    if not kind.usable:
        raise Refused("that cannot be used")
    if kind.heal and (health := health_of(world, player)) and 0 < health.maximum <= health.points:
        raise Refused("you are at full health")
    take(player[Bag], order.slot, 1)
    return name, kind


def _take_effect(world: World, uses: list[Performed]) -> None:
    """Not in the transaction, which would undo the blows taken while it was being saved."""
    for player, _, (name, kind) in uses:
        if (health := health_of(world, player)) and health.points:
            health.points = min(health.points + kind.heal, health.maximum)
        world.emit(player, Used(name))


@game.on_batch(DropItem)
def drop_items(world: World, orders: PacketBatch[DropItem]) -> None:
    """Take items from the bags durably, then make their piles."""
    if world.settings.inventory.loot_prefab:
        lasts = np.array([lasts_in(world, player.space) for player in orders.players])
        for player, order in orders.where(lasts):
            world.start(drop_lasting, world, player, order)
        orders = orders.where(~lasts)
    perform_all(world, orders, _take_out, then=_make_piles)


def _take_out(world: World, player: Character, order: DropItem) -> tuple[str, int]:
    check_alive(world, player)
    name, kind = kind_of(world, held(bag := player[Bag], order.slot, order.count))
    take(bag, order.slot, order.count)
    return name, kind.id


def _make_piles(world: World, drops: list[Performed]) -> None:
    alike: dict[tuple[str, int, int], list[Performed]] = defaultdict(list)
    for each in drops:
        name, item_id = each.outcome
        alike[name, item_id, each.player.space].append(each)
    for (name, item_id, space), same in alike.items():
        counts, feet = [each.order.count for each in same], [each.player.position for each in same]
        world.start(spawn_piles, world, name, item_id, counts, feet, space)


@game.on(GiveItem)
async def give_item(world: World, giver: Character, order: GiveItem) -> None:
    """The giver's half of a deal; `accept_gift` is the other."""
    # Found first, so that nobody can hold up the bag of a player who is far away.
    other = _character_in_reach(world, giver, order.target)
    taker = other if other and other.is_player else None

    def change() -> Gift:
        check_alive(world, giver)
        _, kind = kind_of(world, held(giver[Bag], order.slot, order.count))
        if not taker:
            raise Refused("there is no such player within reach")
        take(giver[Bag], order.slot, order.count)
        return Gift(kind.id, order.count)

    await perform(world, giver, order.request, change, taker)


@game.answers(Gift)
def accept_gift(world: World, taker: Character, gift: Gift) -> None:
    """The taker's half, which runs on the taker's node."""
    put(taker[Bag], kind_of(world, gift.item)[1], gift.count, "their bag is full")


@game.on(Gift)
def announce_gift(world: World, taker: Character, gift: Gift) -> None:
    """Tell the taker, once the gift is durable."""
    taker.send(Notice(f"You were given {gift.count} {kind_of(world, gift.item)[0]}."))


@game.on(PickUp)
async def pick_up(world: World, player: Character, order: PickUp) -> None:
    """The player's half of a deal; `give_up_pile` is the other."""
    target, light = order.target, light_pile_in_reach(world, player, order.target)
    if light and await is_lasting(world, light):
        await pick_up_lasting(world, player, order, light)
        return
    if not world.settings.cluster.nats_url:
        if light:
            await _pick_up_light(world, player, order, light)
            return
    elif light and (refusal := _refusal(world, player, light)):
        await perform(world, player, order.request, refusal)
        return
    else:
        target = await as_character(world, target, light)
    other = _character_in_reach(world, player, target)
    pile = other if other and other[Loot].count else None

    def change() -> Taken:
        check_alive(world, player)
        if not pile:
            raise Refused("there is no such item within reach")
        taken = Taken(pile[Loot].item, pile[Loot].count)
        put(player[Bag], kind_of(world, taken.item)[1], taken.count)
        return taken

    await perform(world, player, order.request, change, pile, gaining=True)


@game.answers(Taken)
def give_up_pile(world: World, pile: Character, taken: Taken) -> None:
    """The pile's half. Only the first of several players gets it."""
    if "taken" in pile.document or Taken(pile[Loot].item, pile[Loot].count) != taken:
        raise Refused("someone else got there first")
    pile.document["taken"] = True


@game.on(Taken)
def clear_pile(world: World, pile: Character, taken: Taken) -> None:
    """Remove a pile once its items are durably in a bag."""
    remove_pile(world, pile)


async def _pick_up_light(world: World, player: Character, order: PickUp, pile: LightEntity) -> None:
    """A light entity takes no part in transactions, so the pile is claimed meanwhile."""
    claimed, claim = world.state(GroundPiles).claimed, object()

    def change() -> bool:
        check_alive(world, player)
        if not (pile.has(Loot) and pile[Loot].count):
            raise Refused("there is no such item within reach")
        put(player[Bag], kind_of(world, pile[Loot].item)[1], pile[Loot].count)
        if claimed.setdefault(pile, claim) is not claim:
            raise Refused("someone else got there first")
        return True

    try:
        if await perform(world, player, order.request, change):
            remove_pile(world, pile)
    finally:
        if claimed.get(pile) is claim:
            del claimed[pile]


def _refusal(world: World, player: Character, pile: LightEntity) -> Callable[[], None] | None:
    """A change that only refuses, if the player cannot take this pile as things stand."""
    try:
        check_alive(world, player)
        with_added(player[Bag], kind_of(world, pile[Loot].item)[1], pile[Loot].count)
    except Refused as refused:
        return partial(_refuse, str(refused))
    except CharacterGone:
        return partial(_refuse, "there is no such item within reach")
    return None


def _refuse(message: str) -> None:
    raise Refused(message)


def _character_in_reach(world: World, player: Character, character_id: int) -> Character | None:
    other = within_reach(world, player, character_id)
    return other if isinstance(other, Character) else None
