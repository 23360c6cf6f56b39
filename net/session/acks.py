"""What the server remembers of a compact stream: which datagrams went out, and which arrived.

A tick mask has one bit for each tick, bit 0 being that of the session's newest datagram. A slot
mask has one bit for each of WORD slots of the view. In steady play whole slot masks are copied, and
nothing is read or written for a single slot.
"""

from typing import NamedTuple

import numpy as np

from ecs.components import NEVER, WORD, View
from ecs.entities import Array, column
from ecs.kernels import helper
from ecs.memory import trailing_zeros
from net.protocol.compact import WINDOW
from net.protocol.wire import U32_MASK


class Stream(NamedTuple):
    """Which of a session's compact datagrams were sent, and which the client acknowledged."""

    tick: Array = column(np.int64, default=NEVER)  # of the newest datagram
    acked: Array = column(np.int64)  # tick mask
    acked_tick: Array = column(np.int64, default=NEVER)  # the newest known to have arrived
    in_flight: Array = column(np.int64)  # tick mask of the datagrams after the baseline
    baseline_tick: Array = column(np.int64, default=NEVER)  # `acked_tick`, as of the last cycle
    next_slot: Array = column(np.int32)  # goes first among equal priorities, if not all fit
    # Slot masks. A slot that changes hands is taken out of the first two.
    sent: Array = column(np.int64, WINDOW, default=None, per_slot=WORD)  # by tick, if in flight
    in_baseline: Array = column(np.int64, default=None, per_slot=WORD)
    due: Array = column(np.int64, default=None, per_slot=WORD)  # on the last cycle
    # For a slot that is not in the baseline, the newest acknowledged datagram that had it.
    slot_acked_tick: Array = column(np.int64, default=None, per_slot=True)


@helper
def acknowledge(stream: Stream, row: int, tick: int) -> None:
    """Record that the client has the datagram of this tick. One outside the window is ignored."""
    age = (stream.tick[row] - tick) & U32_MASK
    if age < WINDOW and stream.tick[row] != NEVER:
        stream.acked[row] |= 1 << age
        stream.acked_tick[row] = max(stream.acked_tick[row], stream.tick[row] - age)


@helper
def baseline_age(tick: int, acked_tick: int) -> int:
    """How far back a usable baseline is; 0 without one."""
    return tick - acked_tick if acked_tick != NEVER and tick - acked_tick < WINDOW else 0


@helper
def advance_baseline(stream: Stream, row: int, words: int) -> None:
    """Make each newly acknowledged datagram the baseline in turn, oldest first."""
    while stream.in_flight[row] & stream.acked[row]:
        age = oldest(stream.in_flight[row] & stream.acked[row])
        tick = stream.tick[row] - age
        for word in range(words):
            sent = stream.sent[row, word, tick & (WINDOW - 1)]
            left_behind = stream.in_baseline[row, word] & ~sent
            while left_behind:
                slot = np.uint32(word * WORD + trailing_zeros(left_behind))
                stream.slot_acked_tick[row, slot] = stream.baseline_tick[row]
                left_behind &= left_behind - 1
            stream.in_baseline[row, word] = sent
        stream.baseline_tick[row] = tick
        stream.in_flight[row] &= (1 << age) - 1


@helper
def has_changed_hands(view: View, row: int, slot: int) -> bool:
    """Whether AoI has put another character in a slot, or none, since the network took note."""
    return bool(view.changed[row, slot // WORD] >> slot % WORD & 1)


@helper
def forget_slots(stream: Stream, row: int, word: int, slots: int) -> None:
    """These slots have changed hands, so nothing that was sent in them counts."""
    stream.in_baseline[row, word] &= ~slots
    ages = stream.in_flight[row]
    while ages:
        stream.sent[row, word, (stream.tick[row] - trailing_zeros(ages)) & (WINDOW - 1)] &= ~slots
        ages &= ages - 1
    while slots:
        stream.slot_acked_tick[row, np.uint32(word * WORD + trailing_zeros(slots))] = NEVER
        slots &= slots - 1


@helper
def note_sent(stream: Stream, row: int, tick: int, slots: Array, words: int) -> None:
    """This tick's datagram has entries for these slot masks."""
    for word in range(words):
        stream.sent[row, word, tick & (WINDOW - 1)] = slots[word]
    stream.in_flight[row] = aged(stream.in_flight[row], tick - stream.tick[row]) | 1
    stream.acked[row] = aged(stream.acked[row], tick - stream.tick[row])
    stream.tick[row] = tick


@helper
def acked_tick_of(stream: Stream, row: int, slot: int) -> int:
    """The newest acknowledged datagram with an entry for a slot's character, or NEVER."""
    if stream.in_baseline[row, slot // WORD] >> (slot % WORD) & 1:
        return int(stream.baseline_tick[row])
    return int(stream.slot_acked_tick[row, slot])


@helper
def aged(mask: int, ticks: int) -> int:
    """A tick mask as it is `ticks` ticks later."""
    return mask << ticks if ticks < WINDOW else 0


@helper
def oldest(mask: int) -> int:
    """The age of the oldest tick in a mask that is not empty."""
    while mask & (mask - 1):
        mask &= mask - 1
    return int(trailing_zeros(mask))
