"""Cuts a compact datagram's entries to the byte budget: near and long-unsent ones go first."""

from typing import NamedTuple

import numpy as np

from ecs.components import NEVER, NOBODY, WORD, View
from ecs.entities import Array
from ecs.kernels import helper
from net.protocol.compact import WINDOW, X, Y
from net.replication.quantize import StateHistory
from net.session.acks import Stream, oldest

NEAR_BONUS = 12  # ticks of waiting that being next to the viewer is worth
OVERDUE = WINDOW + NEAR_BONUS  # the priority of whoever was not sent in the whole window


class DatagramPlan(NamedTuple):
    """The entries of one viewer's datagram."""

    chosen: Array  # slot masks: all that are due, and then those that fit
    # For each entry, when they do not all fit:
    slot: Array  # (slots,)
    cost: Array  # (slots,) the most bytes that it can take, whichever entries go before it
    place: Array  # (slots,) of its bytes, in `CodedEntries`
    sent_tick: Array  # (slots,) of the newest datagram with the slot that arrived, or may yet
    priority: Array  # (slots,)
    bytes_by_priority: Array  # (OVERDUE + 1,)

    @classmethod
    def allocate(cls, slots: int) -> "DatagramPlan":
        """Working memory for views of this many slots."""
        sizes = slots // WORD + 1, *[slots] * 5, OVERDUE + 1
        return cls(*[np.empty(size, np.int64) for size in sizes])


@helper
def prioritise(
    view: View,
    stream: Stream,
    history: StateHistory,
    row: int,
    tick: int,
    plan: DatagramPlan,
    count: int,
) -> None:
    """Rank entries by ticks waited, plus a bounded bonus for nearness, so far ones still go."""
    states = history.states[tick % WINDOW]
    farthest = 1
    for index in range(count):
        seen = view.seen[row, np.uint32(plan.slot[index])]
        other = np.uint32(max(seen, 0))
        distance = max(
            abs(states[other, X] - states[row, X]), abs(states[other, Y] - states[row, Y])
        )
        plan.priority[index] = distance * (seen != NOBODY)
        farthest = max(farthest, plan.priority[index])

    _note_in_flight(stream, row, plan, count)
    bonus_a_unit = NEAR_BONUS / farthest
    for index in range(count):
        waited = tick - plan.sent_tick[index]
        priority = waited + int((farthest - plan.priority[index]) * bonus_a_unit)
        is_overdue = (plan.sent_tick[index] == NEVER) | (waited >= WINDOW)
        plan.priority[index] = OVERDUE if is_overdue else priority
    plan.bytes_by_priority[:] = 0
    for index in range(count):
        plan.bytes_by_priority[np.uint32(plan.priority[index])] += plan.cost[index]


@helper
def _note_in_flight(stream: Stream, row: int, plan: DatagramPlan, count: int) -> None:
    """Bring `plan.sent_tick` forward to the datagrams that may yet arrive, oldest first."""
    ages = stream.in_flight[row]
    while ages:
        age = oldest(ages)
        ages, tick = ages ^ 1 << age, stream.tick[row] - age
        for index in range(count):
            slot = np.uint32(plan.slot[index])
            sent = stream.sent[row, slot // np.uint32(WORD), tick & (WINDOW - 1)]
            had_it = sent >> (slot & np.uint32(WORD - 1)) & 1
            plan.sent_tick[index] ^= (plan.sent_tick[index] ^ tick) & -had_it


@helper
def keep_most_urgent(stream: Stream, row: int, plan: DatagramPlan, count: int, room: int) -> int:
    """Leave in the plan the entries of highest priority that fit `room`, and one at least.

    Returns how many those are.
    """
    first = 0
    for index in range(count):
        room = max(room, plan.cost[index])  # or that one could never be sent
        first += plan.slot[index] < stream.next_slot[row]
    cut = OVERDUE
    while cut >= 0 and plan.bytes_by_priority[cut] <= room:
        room -= plan.bytes_by_priority[cut]
        cut -= 1

    # All above the cut fit. Those at it take turns for the room that is left.
    for turn in range(count):
        entry = np.uint32(first + turn - count * (first + turn >= count))
        is_at_cut = plan.priority[entry] == cut
        room -= plan.cost[entry] * is_at_cut
        if room < 0:
            stream.next_slot[row] = plan.slot[entry]
            break
        plan.priority[entry] += is_at_cut

    kept = 0
    for index in range(count):
        slot, is_kept = np.uint32(plan.slot[index]), plan.priority[index] > cut
        plan.chosen[slot // np.uint32(WORD)] ^= np.int64(not is_kept) << (
            slot & np.uint32(WORD - 1)
        )
        plan.slot[np.uint32(kept)], plan.place[np.uint32(kept)] = slot, plan.place[index]
        kept += is_kept
    return kept
