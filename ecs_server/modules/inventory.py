"""Bags and items on the ground. Each operation is atomic, durable, and applied at most once.

For games: `grant`, `drop_loot` and the event `Used`. Change a Bag only inside `world.transact`: an
operation that is waiting for the store would overwrite any other change.
"""

import math
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from ecs_server import (
    CallFailed,
    Character,
    CharacterGone,
    Component,
    Entered,
    Game,
    Refused,
    Section,
    Visibility,
    World,
    column,
    setting,
)

game = Game()

SLOTS = 24
EMPTY = 0  # in place of an item's id
REMEMBERED = 32  # results for each character, and so the most operations that it may have under way
MAX_NAME_BYTES = 64


class Item(Section):
    """One kind of item. The table's name is the one that players see."""

    id: int = setting(..., "What bags are saved with; never change or reuse it", (1, 65_535))
    stack: int = setting(1, "Most in one slot", (1, 65_535))
    starting_count: int = setting(0, "How many a new character has", (0, 65_535))
    usable: bool = setting(True, "Whether a player can use one up")
    heal: int = setting(0, "Health that using one restores", (0, 65_535))


@game.settings("inventory")
class InventorySettings(Section):
    """Bags, and items on the ground."""

    enabled: bool = setting(True, "Run the inventory module", restart=True)
    reach: float = setting(300.0, "Farthest that a player can pick up or give", (0, 3e6), "UU")
    ground_seconds: float = setting(120.0, "How long a dropped item lasts", (0.1, 86_400), "s")
    max_ground_items: int = setting(
        2000, "Most items on the ground; the oldest makes way", (1, 100_000)
    )
    items: dict[str, Item] = setting(
        {
            "potion": Item(id=1, stack=10, starting_count=3, heal=40),
            "coin": Item(id=2, stack=1000, starting_count=20, usable=False),
        },
        "The kinds of item, by name",
    )

    @model_validator(mode="after")
    def _check_items(self) -> Self:
        names: dict[int, str] = {}
        for name, item in self.items.items():
            if not 1 <= len(name.encode()) <= MAX_NAME_BYTES:
                raise ValueError(f"an item's name is 1 to {MAX_NAME_BYTES} bytes, unlike {name!r}")
            if names.setdefault(item.id, name) != name:
                raise ValueError(f"the items {names[item.id]} and {name} both have id {item.id}")
        needed = sum(math.ceil(item.starting_count / item.stack) for item in self.items.values())
        if needed > SLOTS:
            raise ValueError(f"the starting items need {needed} slots, and a bag has {SLOTS}")
        return self


@game.component
class Bag(Component):
    item = column(np.uint16, SLOTS, replicate="owner", persist=True)
    count = column(np.uint16, SLOTS, replicate="owner", persist=True)


@game.component
class Loot(Component):
    """What a character of kind "item" is a pile of."""

    item = column(np.uint16, replicate="viewers")
    count = column(np.uint16, replicate="viewers")


@game.packet(120)
@dataclass(frozen=True)
class PickUp:
    request: int
    target: int


@game.packet(121)
@dataclass(frozen=True)
class MoveItem:
    request: int
    source: int
    destination: int


@game.packet(122)
@dataclass(frozen=True)
class SplitItem:
    request: int
    source: int
    destination: int
    count: int


@game.packet(123)
@dataclass(frozen=True)
class UseItem:
    request: int
    slot: int


@game.packet(124)
@dataclass(frozen=True)
class DropItem:
    request: int
    slot: int
    count: int


@game.packet(125)
@dataclass(frozen=True)
class GiveItem:
    request: int
    slot: int
    count: int
    target: int


@game.packet(126)
@dataclass(frozen=True)
class InventoryResult:
    request: int
    ok: bool
    message: str


@game.packet(127)
@dataclass(frozen=True)
class Catalog:
    ids: list[int]
    names: list[str]
    stacks: list[int]


@dataclass(frozen=True)
class Used:
    """An event: the character has used up one of this item, and the store knows."""

    item: str


@dataclass(frozen=True)
class Gift:
    """A deal's message, and then an event: a player is given these by another."""

    item: int
    count: int


@dataclass(frozen=True)
class Taken:
    """A deal's message, and then an event: a pile that held these is picked up."""

    item: int
    count: int


# For games


async def grant(world: World, player: Character, item: str, count: int = 1) -> bool:
    """Put items in a bag, durably. False if they do not fit; CallFailed if the store is down."""
    kind = _configured(world, item, count)
    try:
        await world.transact(lambda: _put(player[Bag], kind, count), player)
    except Refused:
        return False
    return True


def drop_loot(world: World, item: str, count: int, x: float, y: float, space: int = 0) -> Character:
    """Put a pile on the ground. It spawns, so in a system go through `world.later`."""
    return _spawn_pile(world, item, _configured(world, item, count).id, count, x, y, space)


def _configured(world: World, name: str, count: int) -> Item:
    items: dict[str, Item] = world.settings.inventory.items
    if name not in items:
        raise ValueError(f"there is no [inventory.items.{name}] in the settings")
    if not 1 <= count <= 65_535:
        raise ValueError(f"a count is 1 to 65535, not {count}")
    return items[name]


# The kinds of item


class Kinds:
    """What follows from the settings, worked out once so that entering is cheap."""

    by_id: dict[int, tuple[str, Item]]
    catalog: Catalog
    starting_bag: Bag


@game.on_start
@game.on_reload
def read_kinds(world: World) -> None:
    kinds, items = world.state(Kinds), world.settings.inventory.items
    kinds.by_id = {item.id: (name, item) for name, item in items.items()}
    kinds.catalog = Catalog([*kinds.by_id], [*items], [item.stack for item in items.values()])
    kinds.starting_bag = Bag(*np.zeros((2, SLOTS), np.uint16))
    for item in items.values():
        _put(kinds.starting_bag, item, item.starting_count)
    world.broadcast(kinds.catalog)


@game.on(Entered)
def welcome(world: World, player: Character, entered: Entered) -> None:
    kinds = world.state(Kinds)
    if entered.first_time:
        bag = player[Bag]
        bag.item, bag.count = kinds.starting_bag.item, kinds.starting_bag.count
    player.send(kinds.catalog)


def _kind(world: World, item_id: int) -> tuple[str, Item]:
    if item_id not in (by_id := world.state(Kinds).by_id):
        raise Refused("that item is not in the game at present")
    return by_id[item_id]


# Operations


@game.on(MoveItem)
async def move_item(world: World, player: Character, order: MoveItem) -> None:
    def change() -> None:
        bag, source, destination = player[Bag], order.source, order.destination
        item_id = _held(bag, source, 1)
        _check_destination(source, destination)
        if bag.item[destination] == item_id:
            room = _kind(world, item_id)[1].stack - int(bag.count[destination])
            if room <= 0:
                raise Refused("that stack is full")
            _shift(bag, source, destination, min(room, int(bag.count[source])))
        else:
            for values in (bag.item, bag.count):
                values[[source, destination]] = values[[destination, source]]

    await _perform(world, player, order.request, change)


@game.on(SplitItem)
async def split_item(world: World, player: Character, order: SplitItem) -> None:
    def change() -> None:
        bag = player[Bag]
        _held(bag, order.source, order.count)
        _check_destination(order.source, order.destination)
        if bag.item[order.destination] != EMPTY:
            raise Refused("that slot is taken")
        _shift(bag, order.source, order.destination, order.count)

    await _perform(world, player, order.request, change)


@game.on(UseItem)
async def use_item(world: World, player: Character, order: UseItem) -> None:
    def change() -> tuple[str, Item]:
        _check_alive(world, player)
        name, kind = _kind(world, _held(player[Bag], order.slot, 1))
        if not kind.usable:
            raise Refused("that cannot be used")
        _take(player[Bag], order.slot, 1)
        return name, kind

    if used := await _perform(world, player, order.request, change):
        name, kind = used
        # Not in the transaction, which would undo the blows taken while it was being saved.
        if (health := _health(world, player)) and health.points:
            health.points = min(health.points + kind.heal, health.maximum)
        world.emit(player, Used(name))


@game.on(DropItem)
async def drop_item(world: World, player: Character, order: DropItem) -> None:
    def change() -> tuple[str, Item]:
        _check_alive(world, player)
        name, kind = _kind(world, _held(player[Bag], order.slot, order.count))
        _take(player[Bag], order.slot, order.count)
        return name, kind

    if dropped := await _perform(world, player, order.request, change):
        (name, kind), (x, y, _) = dropped, player.position
        _spawn_pile(world, name, kind.id, order.count, x, y, player.space)


@game.on(GiveItem)
async def give_item(world: World, giver: Character, order: GiveItem) -> None:
    # Found first, so that nobody can hold up the bag of a player who is far away.
    other = _within_reach(world, giver, order.target)
    taker = other if other and other.is_player else None

    def change() -> Gift:
        _check_alive(world, giver)
        _, kind = _kind(world, _held(giver[Bag], order.slot, order.count))
        if not taker:
            raise Refused("there is no such player within reach")
        _take(giver[Bag], order.slot, order.count)
        return Gift(kind.id, order.count)

    await _perform(world, giver, order.request, change, taker)


@game.answers(Gift)
def accept_gift(world: World, taker: Character, gift: Gift) -> None:
    _put(taker[Bag], _kind(world, gift.item)[1], gift.count, "their bag is full")


@game.on(PickUp)
async def pick_up(world: World, player: Character, order: PickUp) -> None:
    other = _within_reach(world, player, order.target)
    pile = other if other and other[Loot].count else None

    def change() -> Taken:
        _check_alive(world, player)
        if not pile:
            raise Refused("there is no such item within reach")
        taken = Taken(pile[Loot].item, pile[Loot].count)
        _put(player[Bag], _kind(world, taken.item)[1], taken.count)
        return taken

    await _perform(world, player, order.request, change, pile, gaining=True)


@game.answers(Taken)
def give_up_pile(world: World, pile: Character, taken: Taken) -> None:
    if "taken" in pile.document or Taken(pile[Loot].item, pile[Loot].count) != taken:
        raise Refused("someone else got there first")
    pile.document["taken"] = True


@game.on(Taken)
def clear_pile(world: World, pile: Character, taken: Taken) -> None:
    _remove_pile(world, pile)


def _within_reach(world: World, player: Character, character_id: int) -> Character | None:
    other = world.find(character_id, remote=True)
    if other is None or other == player or other.space != player.space:
        return None
    eyes, cover = player[Visibility], other[Visibility]
    if cover.concealed & ~eyes.detects and not (eyes.party and eyes.party == cover.party):
        return None
    distance = math.dist(player.position[:2], other.position[:2])
    return other if distance <= world.settings.inventory.reach else None


def _health(world: World, player: Character) -> Any:
    """None when combat is switched off."""
    component = world.component_named("Health")
    return component and player[component]


def _check_alive(world: World, player: Character) -> None:
    if (health := _health(world, player)) and health.maximum and not health.points:
        raise Refused("you are dead")


# Each request at most once


class UnderWay(dict[Character, Counter[int]]):
    """For each player, the requests that wait for the store, and how often each was sent."""


async def _perform(
    world: World,
    player: Character,
    request: int,
    change: Callable[[], Any],
    other: Character | None = None,
    gaining: bool = False,
) -> Any:
    """Answer a request. Returns what `change` did if it has just taken effect, and else None.

    With an `other`, it is a deal.
    """
    if known := _recall(player, request):
        player.send(known)
        return None
    under_way = world.state(UnderWay)
    waiting = under_way.setdefault(player, Counter())
    if request not in waiting and len(waiting) >= REMEMBERED:
        player.send(InventoryResult(request, False, "too much is under way; try again"))
        return None
    waiting[request] += 1
    if waiting[request] > 1:
        return None  # answered along with the first

    def carry_out(remembering: Callable[[], Any]) -> Awaitable[Any]:
        if other:
            return world.deal(remembering, player, other, gaining=gaining)
        return world.transact(remembering, player)

    try:
        outcome, result = await _decide(world, player, request, change, carry_out)
    except CallFailed:
        down = "the other server" if other and other.remote else "the store"
        outcome, result = None, InventoryResult(request, False, f"{down} is down; try again")
    finally:
        times_sent = waiting.pop(request)
        if not waiting:
            del under_way[player]
    for _ in range(times_sent):
        player.send(result)
    return outcome


async def _decide(
    world: World,
    player: Character,
    request: int,
    change: Callable[[], Any],
    carry_out: Callable[[Callable[[], Any]], Awaitable[Any]],
) -> tuple[Any, InventoryResult]:
    """A refusal is stored too, so that the same request sent again cannot then succeed."""
    done = InventoryResult(request, True, "")

    def change_and_remember() -> Any:
        _remember(player, done)
        return change()

    try:
        return await carry_out(change_and_remember), done
    except Refused as refusal:
        refused = InventoryResult(request, False, str(refusal))
    except CharacterGone:
        refused = InventoryResult(request, False, "that is no longer within reach")
    await world.transact(lambda: _remember(player, refused), player)
    return None, refused


def _ledger(player: Character) -> dict[str, Any]:
    """The newest results, by rising id. Any request up to `floor` may have been forgotten."""
    ledger: dict[str, Any] = player.document.setdefault("inventory", {"floor": -1, "results": []})
    return ledger


def _recall(player: Character, request: int) -> InventoryResult | None:
    ledger = _ledger(player)
    for remembered, ok, message in ledger["results"]:
        if remembered == request:
            return InventoryResult(request, ok, message)
    if request <= ledger["floor"]:
        return InventoryResult(request, False, "that request id is too old; ids must rise")
    return None


def _remember(player: Character, result: InventoryResult) -> None:
    ledger = _ledger(player)
    ledger["results"] = sorted([*ledger["results"], [result.request, result.ok, result.message]])
    if len(ledger["results"]) > REMEMBERED:
        ledger["floor"] = max(ledger["floor"], ledger["results"].pop(0)[0])


# Slots


def _held(bag: Bag, slot: int, count: int) -> int:
    """The id of the item in a slot, which must hold at least `count`."""
    if not 0 <= slot < SLOTS:
        raise Refused("there is no such slot")
    if bag.item[slot] == EMPTY:
        raise Refused("that slot is empty")
    if not 1 <= count <= int(bag.count[slot]):
        raise Refused(f"the count must be 1 to {bag.count[slot]}")
    return int(bag.item[slot])


def _check_destination(source: int, destination: int) -> None:
    if not 0 <= destination < SLOTS:
        raise Refused("there is no such slot")
    if destination == source:
        raise Refused("it is there already")


def _take(bag: Bag, slot: int, count: int) -> None:
    bag.count[slot] -= count
    if not bag.count[slot]:
        bag.item[slot] = EMPTY


def _shift(bag: Bag, source: int, destination: int, count: int) -> None:
    bag.item[destination] = bag.item[source]
    bag.count[destination] += count
    _take(bag, source, count)


def _put(bag: Bag, kind: Item, count: int, if_full: str = "your bag is full") -> None:
    """Top up the stacks of this kind, then begin new ones. All of it fits, or none is put."""
    items, counts = bag.item.tolist(), bag.count.tolist()
    slots = [slot for wanted in (kind.id, EMPTY) for slot in range(SLOTS) if items[slot] == wanted]
    for slot in slots:
        if (share := min(count, kind.stack - counts[slot])) > 0:
            items[slot], counts[slot], count = kind.id, counts[slot] + share, count - share
    if count:
        raise Refused(if_full)
    bag.item, bag.count = items, counts


# The ground


class Ground:
    def __init__(self) -> None:
        self.dropped_at: OrderedDict[Character, float] = OrderedDict()  # oldest first


@game.system("after_movement")
def expire_loot(world: World) -> None:
    piles, rules = world.state(Ground).dropped_at, world.settings.inventory
    while piles:
        oldest, dropped_at = next(iter(piles.items()))
        if world.now - dropped_at < rules.ground_seconds and len(piles) <= rules.max_ground_items:
            break
        _remove_pile(world, oldest)


def _spawn_pile(
    world: World, name: str, item_id: int, count: int, x: float, y: float, space: int
) -> Character:
    pile = world.spawn("item", x, y, name=name, space=space)
    pile[Loot].item, pile[Loot].count = item_id, count
    world.state(Ground).dropped_at[pile] = world.now
    return pile


def _remove_pile(world: World, pile: Character) -> None:
    world.state(Ground).dropped_at.pop(pile, None)
    pile.despawn()
