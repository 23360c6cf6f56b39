"""Plans and writes the entries of a view that may not fit its datagram.

Its slots then have many different baselines. But a crowd's viewers see the same few characters from
the same few ticks, so each entry is coded once a tick, and copied from then on.
"""

from typing import NamedTuple

import numpy as np

from ecs.components import NEVER, NOBODY, WORD, View
from ecs.entities import Array
from ecs.kernels import helper
from ecs.memory import copy_bytes, prefetch, trailing_zeros
from net.protocol.compact import MAX_SKIP, WINDOW
from net.replication.budget import DatagramPlan
from net.replication.entries import EntrySources, write_entry, write_skip
from net.replication.quantize import write_varint
from net.session.acks import Stream, baseline_age

# An entry's form, with the tick and the row, decides its every byte. An update's form is its age,
# plus WINDOW if that is the datagram's own baseline.
ENTER_FORM = 2 * WINDOW
SIZE_BITS = 10
SIZE_MASK = (1 << SIZE_BITS) - 1
MOST_ENTRIES, MOST_BYTES = 1 << 15, 1 << 18  # past either, the next viewer starts afresh
SHORT_BYTES = 32  # an entry up to this size is copied with a fixed length, which is far quicker


class CodedEntries(NamedTuple):
    """The entries that have been coded on this tick."""

    place: Array  # at form * (1 + rows) + row + 1: its start << SIZE_BITS | its size; 0 if uncoded
    data: Array  # uint8
    used_places: Array  # to be cleared
    filled: Array  # (2,) of `used_places`, and of `data`

    @classmethod
    def allocate(cls, rows: int, slots: int, entry_bytes: int) -> "CodedEntries":
        """With room for this many rows, and for one more view when it is full."""
        return cls(
            np.zeros((ENTER_FORM + 1) * (1 + rows), np.uint32),
            np.zeros(MOST_BYTES + slots * entry_bytes + SHORT_BYTES, np.uint8),
            np.zeros(MOST_ENTRIES + slots, np.uint32),
            np.zeros(2, np.int64),
        )


@helper
def forget_coded(coded: CodedEntries) -> None:
    """Empty it, as each tick must."""
    for index in range(coded.filled[0]):
        coded.place[coded.used_places[index]] = 0
    coded.filled[0] = coded.filled[1] = 0


@helper
def plan_crowded(
    view: View,
    stream: Stream,
    source: EntrySources,
    row: int,
    in_run: bool,
    coded: CodedEntries,
    plan: DatagramPlan,
) -> tuple[int, int]:
    """List the chosen slots' entries in `plan`. Returns how many, and the bytes they would take."""
    if coded.filled[0] > MOST_ENTRIES or coded.filled[1] > MOST_BYTES:
        forget_coded(coded)
    seen, acked_ticks, stride = view.seen[row], stream.slot_acked_tick[row], 1 + len(view.used)
    baseline_tick = stream.baseline_tick[row]
    baseline = baseline_age(source.tick, baseline_tick)
    count = total = following = 0
    for word, first in enumerate(range(0, view.used[row], WORD)):
        slots, in_baseline = plan.chosen[word], stream.in_baseline[row, word]
        while slots:  # the CPU could predict none of these choices, so they are arithmetic
            bit, slots = trailing_zeros(slots), slots & (slots - 1)
            slot = first + bit
            other, acked_tick = seen[np.uint32(slot)], acked_ticks[np.uint32(slot)]
            acked_tick ^= (acked_tick ^ baseline_tick) & -(in_baseline >> bit & 1)
            age = (source.tick - acked_tick) * (source.tick - acked_tick < WINDOW)
            form = age + WINDOW * (age == baseline)
            form ^= (form ^ ENTER_FORM) & -np.int64(acked_tick == NEVER)
            key = np.uint32(form * stride + other + 1)
            if not coded.place[key]:
                start = coded.filled[1]
                end = write_entry(coded.data, start, source, other, acked_tick, baseline)
                coded.place[key] = start << SIZE_BITS | end - start
                coded.used_places[coded.filled[0]] = key
                coded.filled[0], coded.filled[1] = coded.filled[0] + 1, end
            index, size = np.uint32(count), np.int64(coded.place[key]) & SIZE_MASK
            numbering = 1 + (slot >= 0x80 and not in_run)
            plan.slot[index], plan.cost[index] = slot, size + numbering
            plan.place[index], plan.sent_tick[index] = coded.place[key], acked_tick
            skips = np.uint32(slot - following + MAX_SKIP - 1) // np.uint32(MAX_SKIP)
            total += int(size + (np.int64(skips) if in_run else numbering))
            count, following = count + 1, slot + 1
    return count, total


@helper
def write_crowded(
    data: Array,
    at: int,
    seen: Array,
    in_run: bool,
    coded: CodedEntries,
    plan: DatagramPlan,
    count: int,
) -> tuple[int, int]:
    """Write the first `count` entries of the plan. Returns the end, and how many were leaves."""
    leaves = following = 0
    for index in range(count):
        slot, place = plan.slot[index], plan.place[index]
        at = write_skip(data, at, slot - following) if in_run else write_varint(data, at, slot)
        if place & SIZE_MASK <= SHORT_BYTES:
            copy_bytes(data, at, coded.data, place >> SIZE_BITS, SHORT_BYTES)
        else:
            copy_bytes(data, at, coded.data, place >> SIZE_BITS, place & SIZE_MASK)
        at, following = at + (place & SIZE_MASK), slot + 1
        leaves += seen[np.uint32(slot)] == NOBODY
    return at, leaves


@helper
def prefetch_crowded(view: View, stream: Stream, row: int) -> None:
    """What only a crowded view reads."""
    prefetch(stream.slot_acked_tick, row, view.used[row])
