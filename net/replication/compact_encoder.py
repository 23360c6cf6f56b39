"""Packs a tick's output for compact clients: one datagram each, within the byte budget.

S_Stream   header, u32 tick, u32 time_ms, u32 sequence, u8 baseline, u8 flags, u16 count, ...

net/protocol/compact.py has the rest of the layout.
"""

from ecs.components import WORD, Label, Published, Records, View, Viewer
from ecs.entities import Array, EntityStore
from ecs.kernels import helper, kernel
from ecs.memory import copy_bytes, prefetch, write_u8, write_u16, write_u32
from net.protocol import compact, wire
from net.protocol.batch import ADDRESS_WORDS, Appender, Outbox, finish_datagram, tail
from net.protocol.compact import MAX_SKIP, OWNER_BYTES, STATUS, STREAM_BYTES, WINDOW
from net.protocol.records import RecordLayouts
from net.protocol.wire import SNAPSHOT_BYTES
from net.replication.ability_parts import AbilityEncoder, AbilityParts
from net.replication.budget import DatagramPlan, keep_most_urgent, prioritise
from net.replication.compact_lights import LightEncoder, LightEntries
from net.replication.crowded import (
    CodedEntries,
    forget_coded,
    plan_crowded,
    prefetch_crowded,
    write_crowded,
)
from net.replication.differences import CommonUpdates, code_common_updates
from net.replication.entries import (
    MAX_ENTRY_BYTES,
    EntrySources,
    choose_due,
    write_entries,
)
from net.replication.quantize import HistoryWriter, write_record, write_varint
from net.session.acks import Stream, advance_baseline, baseline_age, note_sent
from net.session.state import SessionState
from net.session.traffic import Traffic


class CompactEncoder:
    """Writes S_Stream datagrams, coded against what each client has acknowledged."""

    def __init__(self, layouts: RecordLayouts, lights: LightEncoder) -> None:
        self._layouts, self._lights = layouts, lights
        self._history_writer, self._abilities = HistoryWriter(), AbilityEncoder()
        self._common, self._plan = CommonUpdates.allocate(0), DatagramPlan.allocate(0)
        self._coded = CodedEntries.allocate(0, 0, 0)
        self._room = 0, 0  # rows and slots, of those three

    def change_layouts(self, layouts: RecordLayouts) -> None:
        """Use these from the next tick on."""
        if layouts.public.max_bytes != self._layouts.public.max_bytes:
            self._room = 0, 0
        self._layouts, self._lights.layout = layouts, layouts.public

    def encode(
        self,
        entities: EntityStore,
        sessions: Array,
        datagrams: Outbox,
        traffic: Traffic,
        reserved: int = 0,
    ) -> None:
        """Append what is due to the rows marked in `sessions`, leaving `reserved` bytes each."""
        state, replication = entities[SessionState], entities.settings.replication
        (rows,) = (sessions & state.bound & entities[Viewer].cycle_due).nonzero()
        if not len(rows):
            return
        layouts, history = self._layouts, self._history_writer.record(entities)
        entry_bytes = MAX_ENTRY_BYTES + layouts.public.max_bytes
        if self._room != (room := (entities.capacity, entities.slots)):
            self._common = CommonUpdates.allocate(entities.capacity)
            self._plan = DatagramPlan.allocate(entities.slots)
            self._coded = CodedEntries.allocate(*room, entry_bytes)
            self._room = room
        columns = entities[Published], entities[Records], entities[Label]
        source = EntrySources(*columns, history, self._common, layouts, entities.tick)
        budget = min(replication.cycle_budget_bytes, replication.datagram_bytes) - reserved
        least = STREAM_BYTES + OWNER_BYTES + 2 * entry_bytes + layouts.private.max_bytes
        parts = self._abilities.encode(entities, rows, budget)
        least += parts.longest
        lights = self._lights.encode(entities, rows, budget, least, entry_bytes, traffic)
        # A datagram is written in full before it is cut to the budget.
        most = len(rows) * max(budget, least) + int(lights.start[-1]) + entities.slots * entry_bytes
        out, view, stream = datagrams.reserve(len(rows), most), entities[View], entities[Stream]
        traffic.updates += pack_compact(
            rows, budget, view, stream, state, source, lights, parts, self._coded, self._plan, out
        )


@kernel
def pack_compact(
    rows: Array,
    budget: int,
    view: View,
    stream: Stream,
    state: SessionState,
    source: EntrySources,
    lights: LightEntries,
    parts: AbilityParts,
    coded: CodedEntries,
    plan: DatagramPlan,
    out: Appender,
) -> int:
    """Write one datagram for each of `rows`. Returns how many character states were packed."""
    updates, history, tick = 0, source.history, source.tick
    code_common_updates(rows, view, stream, history, tick, source.common)
    forget_coded(coded)
    for turn, row in enumerate(rows):
        soon = rows[min(turn + 2, len(rows) - 1)]
        _prefetch_session(view, stream, state, source, soon)
        words = (view.used[row] + WORD - 1) // WORD
        advance_baseline(stream, row, words)
        in_run = choose_due(view, stream, source, row, plan.chosen) and state.slot_runs[row]

        data, start = out.batch.data, tail(out)
        flags, at = _write_owner(data, start + STREAM_BYTES, source, row, stream.acked_tick[row])
        if state.abilities[row] and flags & compact.HAS_OWNER:
            flags |= history.states[tick % WINDOW, row, STATUS] << compact.OWN_TELEPORTS_SHIFT
        if in_run:
            flags, at = flags | compact.HAS_RUN, write_varint(data, at, lights.counts[turn])
        if lights.counts[turn]:
            size = lights.start[turn + 1] - lights.start[turn]
            copy_bytes(data, at, lights.data, lights.start[turn], size)
            at += size

        part_bytes = parts.start[turn + 1] - parts.start[turn] if parts.longest else 0
        room, end, count, leaves = start + budget - at - part_bytes, 0, 0, 0
        if lights.character_bytes[row] <= room:  # as it was last time
            end, count, leaves = write_entries(data, at, view, stream, source, row, in_run, plan)
            lights.character_bytes[row] = end - at
        if lights.character_bytes[row] > room:
            prefetch_crowded(view, stream, soon)
            count, needed = plan_crowded(view, stream, source, row, in_run, coded, plan)
            lights.character_bytes[row] = needed
            if needed > room:
                long_skips = in_run * view.used[row] // MAX_SKIP
                prioritise(view, stream, history, row, tick, plan, count)
                count = keep_most_urgent(stream, row, plan, count, room - long_skips)
            end, leaves = write_crowded(data, at, view.seen[row], in_run, coded, plan, count)
        note_sent(stream, row, tick, plan.chosen, words)
        if part_bytes:
            copy_bytes(data, end, parts.data, parts.start[turn], part_bytes)
            flags, end = flags | compact.HAS_ABILITIES, end + part_bytes

        write_u16(data, start, end - start)
        write_u16(data, start + 2, wire.S_STREAM)
        write_u32(data, start + 4, tick)
        write_u32(data, start + 8, history.time_ms[tick % WINDOW])
        copy_bytes(data, start + 12, source.published.snapshot, row * SNAPSHOT_BYTES + 8, 4)
        write_u8(data, start + 16, baseline_age(tick, stream.baseline_tick[row]))
        write_u8(data, start + 17, flags)
        write_u16(data, start + 18, count + lights.counts[turn])
        updates += count - leaves + (flags & compact.HAS_OWNER)
        finish_datagram(out, end - start, state.address, row)
    return updates


@helper
def _prefetch_session(
    view: View, stream: Stream, state: SessionState, source: EntrySources, row: int
) -> None:
    """Waiting for memory is otherwise most of a datagram's cost."""
    prefetch(view.seen, row, view.used[row])
    prefetch(view.changed, row, 1)
    prefetch(state.address, row, 1)
    prefetch(state.address[row], ADDRESS_WORDS - 1, 1)
    prefetch(source.published.snapshot, row, 2)
    prefetch(stream.in_baseline, row, 1)
    prefetch(stream.due, row, 1)
    for word in range((view.used[row] + WORD - 1) // WORD):
        prefetch(stream.sent[row, word], stream.tick[row] & (WINDOW - 1), 1)
        prefetch(stream.sent[row, word], source.tick & (WINDOW - 1), 1)


@helper
def _write_owner(
    data: Array, at: int, source: EntrySources, row: int, since: int
) -> tuple[int, int]:
    """Write what changed after the tick `since`. Returns the header's flags, and the end."""
    flags, published, records = 0, source.published, source.records
    if published.viewers_tick[row] > since:
        copy_bytes(data, at, published.snapshot, row * SNAPSHOT_BYTES + 12, OWNER_BYTES)
        flags, at = compact.HAS_OWNER, at + OWNER_BYTES
    if records.public_tick[row] > since:
        flags |= compact.HAS_OWN_PUBLIC
        at = write_record(data, at, records.public, row, source.layouts.public)
    if records.private_tick[row] > since:
        flags |= compact.HAS_OWN_PRIVATE
        at = write_record(data, at, records.private, row, source.layouts.private)
    return flags, at
