"""Carries out each request at most once, however often it is sent."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from ecs_server import (
    CallFailed,
    Character,
    CharacterGone,
    Refused,
    World,
)

from .definition import (
    InventoryResult,
)

REMEMBERED = 32  # results for each character, and so the most operations that it may have under way


class UnderWay(dict[Character, Counter[int]]):
    """For each player, the requests that wait for the store, and how often each was sent."""


async def perform(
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
