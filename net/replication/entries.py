"""Finds the slots of a view that a client is owed, and writes their entries of S_Stream."""

from typing import NamedTuple

import numpy as np

from ecs.components import MAX_LABEL_BYTES, NEVER, NOBODY, WORD, Label, Published, Records, View
from ecs.entities import Array
from ecs.kernels import helper
from ecs.memory import (
    copy_bytes,
    count_bits,
    prefetch,
    trailing_zeros,
    write_u8,
    write_u64,
)
from net.protocol import compact
from net.protocol.compact import MAX_SKIP, WINDOW
from net.protocol.records import RecordLayouts
from net.protocol.wire import SNAPSHOT_BYTES
from net.replication.budget import DatagramPlan
from net.replication.differences import (
    CommonUpdates,
    size_of,
    write_difference,
)
from net.replication.quantize import StateHistory, write_record, write_varint
from net.session.acks import Stream, acked_tick_of, baseline_age, forget_slots

MAX_ENTRY_BYTES = 40 + MAX_LABEL_BYTES  # and the public record


class EntrySources(NamedTuple):
    """The columns and history that entries are written from."""

    published: Published
    records: Records
    label: Label
    history: StateHistory
    common: CommonUpdates
    layouts: RecordLayouts
    tick: int


@helper
def choose_due(view: View, stream: Stream, source: EntrySources, row: int, chosen: Array) -> bool:
    """Mark in `chosen` the slots whose state the client is not known to have. False if none."""
    seen, since, anything = view.seen[row], stream.baseline_tick[row], 0
    stamps = source.history.changed_tick
    table = source.common.table_of_age[baseline_age(source.tick, since)]
    if table:
        # It says the same, and reading it now brings it into the cache for `write_entries`.
        stamps, since = source.common.tables[table], 0
    for word, first in enumerate(range(0, view.used[row], WORD)):
        moved, count = 0, min(view.used[row] - first, WORD)
        for bit in range(count):
            last = np.uint32(first + count - 1 - bit)
            moved += moved + (stamps[np.uint32(seen[last] + 1)] > since)
        replaced = view.changed[row, word] & ~(-2 << (count - 1))
        if replaced:
            _prefetch_newcomers(source, seen[first:], replaced)
            forget_slots(stream, row, word, replaced)
            view.changed[row, word] = 0
        still_due = stream.due[row, word] & ~stream.in_baseline[row, word] & ~(-2 << (count - 1))
        chosen[word] = stream.due[row, word] = moved | replaced | still_due
        anything |= chosen[word]
    return anything != 0


@helper
def write_entries(
    data: Array,
    at: int,
    view: View,
    stream: Stream,
    source: EntrySources,
    row: int,
    in_run: bool,
    plan: DatagramPlan,
) -> tuple[int, int, int]:
    """Write the chosen slots. Returns the end, the entries, and how many of those are leaves."""
    seen, baseline = view.seen[row], baseline_age(source.tick, stream.baseline_tick[row])
    common = source.common.tables[source.common.table_of_age[baseline]]
    count = leaves = following = 0
    for word, first in enumerate(range(0, view.used[row], WORD)):
        slots, in_baseline = plan.chosen[word], stream.in_baseline[row, word]
        count += count_bits(slots)
        while slots:
            slot = first + trailing_zeros(slots)
            head = (
                write_skip(data, at, slot - following) if in_run else write_varint(data, at, slot)
            )
            other = seen[np.uint32(slot)]
            update = common[np.uint32(other + 1)]
            write_u64(data, head, update)
            size = size_of(update) * (in_baseline >> (slot - first) & 1)
            if not size:
                acked_tick = acked_tick_of(stream, row, slot)
                size = write_entry(data, head, source, other, acked_tick, baseline) - head
                leaves += other == NOBODY
            at, slots, bit = head + size, slots & (slots - 1), slot - first
            if in_run:
                at, slots, bit = _copy_common(
                    data, at, seen[first:], common, slots, in_baseline, bit
                )
            following = first + bit + 1
    return at, count, leaves


@helper
def _copy_common(
    data: Array, at: int, seen: Array, common: Array, slots: int, in_baseline: int, last_bit: int
) -> tuple[int, int, int]:
    """Go on with a run while its entries are in the common table. Nearly all pass through here."""
    while slots & -slots & in_baseline:
        bit = trailing_zeros(slots)
        update, skipped = common[np.uint32(seen[np.uint64(bit)] + 1)], bit - last_bit - 1
        if not size_of(update):
            break
        write_u8(data, at, compact.LEAVE | skipped << compact.KIND_BITS)
        at += skipped > 0
        write_u64(data, at, update)
        at, slots, last_bit = at + size_of(update), slots & (slots - 1), bit
    return at, slots, last_bit


@helper
def _prefetch_newcomers(source: EntrySources, seen: Array, slots: int) -> None:
    while slots:
        other, slots = max(seen[trailing_zeros(slots)], 0), slots & (slots - 1)
        prefetch(source.published.snapshot, other, 1)
        prefetch(source.label.data, other, 1)
        prefetch(source.history.states[source.tick & (WINDOW - 1)], other, 1)


@helper
def write_skip(data: Array, at: int, slots: int) -> int:
    """Pass over some slots of a run, or none."""
    while slots > MAX_SKIP:
        write_u8(data, at, compact.LEAVE | MAX_SKIP << compact.KIND_BITS)
        at, slots = at + 1, slots - MAX_SKIP
    write_u8(data, at, compact.LEAVE | slots << compact.KIND_BITS)
    return at + (slots > 0)


@helper
def write_entry(
    data: Array, head: int, source: EntrySources, other: int, acked_tick: int, baseline: int
) -> int:
    """Write a slot's entry, for a client that has it as of `acked_tick`. Returns the end."""
    if other == NOBODY:
        write_u8(data, head, compact.LEAVE)
        return head + 1
    age = baseline_age(source.tick, acked_tick)
    if acked_tick == NEVER:
        label_bytes = source.label.size[other]
        kind, at = compact.ENTER, head + 9 + label_bytes
        copy_bytes(data, head + 1, source.published.snapshot, other * SNAPSHOT_BYTES, 8)
        copy_bytes(data, head + 9, source.label.data, other * MAX_LABEL_BYTES, label_bytes)
    elif age == baseline:
        kind, at = compact.UPDATE, head + 1
    else:
        kind, at = compact.UPDATE_FROM, head + 2
        write_u8(data, head + 1, age)
    flags, at = write_difference(data, at, source.history, other, source.tick, age)
    write_u8(data, head, kind | flags)
    if flags & compact.HAS_RECORD:
        at = write_record(data, at, source.records.public, other, source.layouts.public)
    return int(at)
