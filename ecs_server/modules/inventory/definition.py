"""The module's settings, columns, packets and events."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from ecs_server import (
    Component,
    Game,
    Section,
    column,
    prefab_named,
    setting,
)

game = Game()

SLOTS = 24
EMPTY = 0  # in place of an item's id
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
    light_loot: bool = setting(False, "Make piles light entities, which cost nothing at rest")
    loot_prefab: str = setting("", "A lasting prefab to make piles from, so that they are saved")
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

    def problems(self, settings: Any) -> Iterator[str]:
        """What cannot work with the other sections. Every player is sent the Catalog whole."""
        # The header and three counts; then an id, a name and a stack for each item.
        size = 4 + 3 * 2 + sum(8 + 2 + len(name.encode()) + 8 for name in self.items)
        if self.enabled and size > (limit := settings.network.max_packet_size):
            yield (
                f"inventory.items: the catalog of these {len(self.items)} items takes {size} "
                f"bytes, and network.max_packet_size is {limit}; "
                + ("raise that, or " if size <= 0xFFFF else "")
                + "use fewer items or shorter names"
            )
        if self.enabled and self.loot_prefab:
            for problem in _problems_of_pile(settings, self.loot_prefab):
                yield f"inventory.loot_prefab: {problem}"


def _problems_of_pile(settings: Any, name: str) -> Iterator[str]:
    try:
        prefab = prefab_named(settings, name)
    except KeyError as error:
        yield error.args[0]
        return
    if not prefab.lasting:
        yield f"[prefabs.{name}] needs `lasting = true`"
    if prefab.character:
        yield f"a pile is a light entity, and [prefabs.{name}] has `character = true`"
    for table, component in ("Bag", Bag), ("Loot", Loot):
        if component not in prefab.components:
            yield f"a pile needs the empty table [prefabs.{name}.{table}]"
    if prefab.components.get(Loot):
        yield f"leave [prefabs.{name}.Loot] empty, since it shows what the pile holds"


@game.component
class Bag(Component):
    """Slots for items. Read it freely, and change it only inside `world.transact`."""

    item = column(np.uint16, SLOTS, replicate="owner", persist=True)
    count = column(np.uint16, SLOTS, replicate="owner", persist=True)


@game.component
class Loot(Component):
    """What an entity of kind "item" is a pile of."""

    item = column(np.uint16, replicate="viewers")
    count = column(np.uint16, replicate="viewers")


@game.packet(120)
@dataclass(frozen=True)
class PickUp:
    """A packet from a client: take a whole pile within reach."""

    request: int
    target: int


@game.packet(121)
@dataclass(frozen=True)
class MoveItem:
    """A packet from a client: top up a stack of the same item, or else swap two slots."""

    request: int
    source: int
    destination: int


@game.packet(122)
@dataclass(frozen=True)
class SplitItem:
    """A packet from a client: move some of a stack to an empty slot."""

    request: int
    source: int
    destination: int
    count: int


@game.packet(123)
@dataclass(frozen=True)
class UseItem:
    """A packet from a client: use up one item."""

    request: int
    slot: int


@game.packet(124)
@dataclass(frozen=True)
class DropItem:
    """A packet from a client: make a pile at the player's feet."""

    request: int
    slot: int
    count: int


@game.packet(125)
@dataclass(frozen=True)
class GiveItem:
    """A packet from a client: put items in the bag of a player within reach."""

    request: int
    slot: int
    count: int
    target: int


@game.packet(126)
@dataclass(frozen=True)
class InventoryResult:
    """A packet that answers each request, once the store has it. `message` explains a refusal."""

    request: int
    ok: bool
    message: str


@game.packet(127)
@dataclass(frozen=True)
class Catalog:
    """A packet to each player, on entering and when it changes: the kinds of item."""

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
