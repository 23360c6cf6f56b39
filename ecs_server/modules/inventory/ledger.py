"""Carries out each request at most once, however often it is sent."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from ecs_server import (
    CallFailed,
    Character,
    CharacterGone,
    LightEntity,
    Refused,
    World,
)

from .definition import (
    InventoryResult,
)
from .results import REMEMBERED, Ledger, too_old

FIRST_TIMESTAMP = 10**15  # Unix microseconds, in 2001; lower ids do not come from a clock
CLOCK_LEEWAY_SECONDS = 600  # that a corrected clock may still be ahead of ours
LAST_MINUTE = 60 * 10**6  # of ids under a floor, which are the likeliest to be repeated


class UnderWay(dict[Character, dict[int, int]]):
    """For each player, the requests that wait for the store, and how often each was sent."""


class Started:
    """When the world began, in Unix seconds, once a ledger has needed to know."""

    unix_time: float | None = None


async def perform(
    world: World,
    player: Character,
    request: int,
    change: Callable[[], Any],
    other: Character | LightEntity | None = None,
    gaining: bool = False,
    commit: Callable[[Callable[[], Any]], Awaitable[Any]] | None = None,
) -> Any:
    """Answer a request. Returns what `change` did if it has just taken effect, and else None.

    With an `other` character it is a deal. `commit` runs a change in a transaction of its own.
    """
    try:
        ledger = player.entry(Ledger)
    except Exception:  # a game has written over it
        player.send(_failed(request))
        raise
    if known := ledger.recall(request):
        player.send(known)
        return None
    under_way = world.state(UnderWay)
    waiting = under_way.setdefault(player, {})
    if request in waiting:
        waiting[request] += 1
        return None  # answered along with the first
    if len(waiting) >= REMEMBERED:
        player.send(InventoryResult(request, False, "too much is under way; try again"))
        return None
    waiting[request] = 1
    outcome, result = None, InventoryResult(request, True, "")

    def remember() -> None:
        player.set_entry(player.entry(Ledger).with_result(result))

    def change_and_remember() -> Any:
        remember()
        return change()

    try:
        try:
            if request <= ledger.floor and await _is_too_old(world, request, ledger.floor):
                result = too_old(request)
            elif commit:
                outcome = await commit(change_and_remember)
            elif isinstance(other, Character):
                outcome = await world.deal(change_and_remember, player, other, gaining=gaining)
            else:
                outcome = await world.transact(change_and_remember, player)
        except (Refused, CharacterGone) as error:
            why = str(error) if isinstance(error, Refused) else "that is no longer within reach"
            result = InventoryResult(request, False, why)
            # A refusal is stored too, so that the same request sent again cannot then succeed.
            await world.transact(remember, player)
    except CallFailed:
        result = store_is_down(request)
        if other and other.remote:
            result = InventoryResult(request, False, "the other server is down; try again")
    except Exception:
        answer(under_way, player, _failed(request))
        raise
    answer(under_way, player, result)
    return outcome


def answer(under_way: UnderWay, player: Character, result: InventoryResult) -> None:
    """End a request that is under way, with an answer for each time that it was sent."""
    for _ in range(withdraw(under_way, player, result.request)):
        player.send(result)


def withdraw(under_way: UnderWay, player: Character, request: int) -> int:
    """Forget that a request is under way. Returns how often it was sent."""
    waiting = under_way[player]
    times = waiting.pop(request)
    if not waiting:
        del under_way[player]
    return times


def store_is_down(request: int) -> InventoryResult:
    """The answer to a request that could not be made durable."""
    return InventoryResult(request, False, "the store is down; try again")


def _failed(request: int) -> InventoryResult:
    return InventoryResult(request, False, "the server could not carry that out")


async def _is_too_old(world: World, request: int, floor: int) -> bool:
    """Of an id under the floor. A fast clock may have left that in the future."""
    if not FIRST_TIMESTAMP <= request < floor - LAST_MINUTE:
        return True
    started = world.state(Started)
    if started.unix_time is None:
        asked_at = world.now
        started.unix_time = await world.call(time.time) - asked_at  # a call, so that it is recorded
    # A second to spare, since the first client may have joined before the first tick.
    is_recent = -1 <= request / 1e6 - started.unix_time <= world.now + CLOCK_LEEWAY_SECONDS
    return not (is_recent and floor / 1e6 > started.unix_time + world.now)
