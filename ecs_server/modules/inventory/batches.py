"""Carries out many players' requests on their own bags in one transaction."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ecs_server import CallFailed, Character, PacketBatch, Refused, World

from .definition import InventoryResult
from .ledger import UnderWay, answer, perform, store_is_down, withdraw
from .results import Ledger


class Performed(NamedTuple):
    """A request that has taken effect, and what its change returned."""

    player: Character
    order: Any
    outcome: Any


# Given a player and its packet. If it raises Refused, it must do so before it changes anything.
BagChange = Callable[[World, Character, Any], Any]
Sequel = Callable[[World, list[Performed]], None]


def perform_all(
    world: World, orders: PacketBatch[Any], change: BagChange, then: Sequel | None = None
) -> None:
    """Answer each request as `perform` does. `then` hears of those that are durable."""
    is_usual = [len(orders) > 1 and _is_usual(world, player, order) for player, order in orders]
    for (player, order), usual in zip(orders, is_usual, strict=True):
        if not usual:
            world.start(_perform_alone, world, player, order, change, then)
    if any(is_usual):
        world.start(_perform_together, world, orders.where(is_usual), change, then)


def _is_usual(world: World, player: Character, order: Any) -> bool:
    """Whether the request is surely new, and has nothing to wait for that would hold others up."""
    try:
        ledger = player.entry(Ledger)
    except Exception:  # a game has written over it, which `perform` reports
        return False
    is_new = order.request > ledger.highest and order.request > ledger.floor
    return is_new and not (player in world.state(UnderWay) or world.in_transaction(player))


async def _perform_alone(
    world: World, player: Character, order: Any, change: BagChange, then: Sequel | None
) -> None:
    def performed() -> Performed:
        return Performed(player, order, change(world, player, order))

    if (done := await perform(world, player, order.request, performed)) and then:
        then(world, [done])


async def _perform_together(
    world: World, orders: PacketBatch[Any], change: BagChange, then: Sequel | None
) -> None:
    results: list[tuple[InventoryResult, Any]] = []

    def change_and_remember() -> None:
        for player, order in orders:
            try:
                outcome = change(world, player, order)
                result = InventoryResult(order.request, True, "")
            except Refused as refusal:
                outcome, result = None, InventoryResult(order.request, False, str(refusal))
            player.set_entry(player.entry(Ledger).with_result(result))
            results.append((result, outcome))

    under_way = world.state(UnderWay)
    under_way.update((player, {order.request: 1}) for player, order in orders)
    try:
        saved = await world.transact_each(change_and_remember, orders.players)
    except CallFailed:
        saved = [False] * len(orders)
    except Exception:  # nothing has changed, and alone only the request at fault fails
        for player, order in orders:
            for _ in range(withdraw(under_way, player, order.request)):
                world.start(_perform_alone, world, player, order, change, then)
        return

    done = []
    for index, (player, order) in enumerate(orders):
        result, outcome = results[index] if saved[index] else (store_is_down(order.request), None)
        answer(under_way, player, result)
        if result.ok:
            done.append(Performed(player, order, outcome))
    if done and then:
        then(world, done)
