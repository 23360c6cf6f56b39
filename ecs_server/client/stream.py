"""Decodes the compact stream. net/protocol/compact.py has its constants.

S_Stream: header, u32 tick, u32 time_ms, u32 sequence, u8 baseline, u8 flags, u16 count, the owner's
state and records if flagged, then `count` entries of a slot, u8 head and fields, then the
abilities' part if flagged.
"""

from collections.abc import Iterator, Sequence
from struct import Struct
from typing import NamedTuple

import numpy as np

from ecs_server.client.ability_wire import UseInView, read_ability_part
from ecs_server.client.state import (
    MOST_IN_VIEW,
    CharacterState,
    check_figures,
    check_id,
    read_label,
)
from net.protocol import compact, wire
from net.protocol.compact import STATUS, VELOCITY_X, VELOCITY_Y, VELOCITY_Z, WINDOW, YAW, X, Y, Z
from net.protocol.wire import ProtocolError, Reader

MAX_PUBLIC_BYTES, MAX_PRIVATE_BYTES = 128, 512
_SPEED_SCALE = Struct("<f")

Quantized = list[int]


class StreamUpdate(NamedTuple):
    """What one datagram said. Apply `left` first."""

    tick: int
    sequence: int
    owner: tuple[float, ...] | None  # None if it is as it was
    own_public: bytes | None
    own_private: bytes | None  # its columns
    speed_scale: float | None
    left: list[int]
    entered: list[CharacterState]
    updated: list[CharacterState]
    teleported: set[int]
    labels: dict[int, tuple[str, str]]  # kind and name, of those who are new to their slots
    records: dict[int, bytes]
    user: np.void | None  # the state of the owner's abilities
    uses: dict[int, UseInView]  # by character
    own_teleports: int | None


class _Entry(NamedTuple):
    """One entry of a datagram, held back until the whole datagram has parsed."""

    slot: int
    character: int  # 0 for a leave
    state: Quantized
    label: tuple[str, str] | None = None
    record: bytes | None = None


class _Slot(NamedTuple):
    """The character in one slot of the view, and its recent states."""

    character: int
    states: dict[int, tuple[int, Quantized]]  # by tick, oldest first: time_ms and state


class StreamDecoder:
    """Turns S_Stream datagrams into changes to the view, keeping the baselines that they use."""

    def __init__(self) -> None:
        self.newest_tick: int | None = None  # what to acknowledge
        self._slots: dict[int, _Slot] = {}

    def decode(self, body: Reader, own_id: int | None = None) -> StreamUpdate | None:
        """None for a datagram that came late. A malformed one raises, and changes nothing."""
        tick, time_ms, sequence, baseline, flags, count = body.unpack(compact.STREAM)
        if self.newest_tick is not None and not wire.is_newer(tick, self.newest_tick):
            return None
        owner = body.unpack(compact.OWNER) if flags & compact.HAS_OWNER else None
        public = _record(body) if flags & compact.HAS_OWN_PUBLIC else None
        scale, private = _private_record(body) if flags & compact.HAS_OWN_PRIVATE else (None, None)
        check_figures(owner or ())
        heads = _heads(body, count, _varint(body) if flags & compact.HAS_RUN else count)
        entries = [self._read_entry(body, *head, tick, time_ms, baseline) for head in heads]
        _check_distinct([entry.slot for entry in entries])
        _check_distinct([own_id, *(entry.character for entry in entries if entry.character)])
        user, uses = read_ability_part(body) if flags & compact.HAS_ABILITIES else (None, [])
        self.newest_tick = tick

        before = {slot.character: _teleports(slot) for slot in self._slots.values()}
        held = {number: slot.character for number, slot in self._slots.items()}
        new_in_slot = [entry for entry in entries if held.get(entry.slot) != entry.character]
        for entry in entries:
            self._apply(entry.slot, entry.character, tick, time_ms, entry.state)
        after = {slot.character: _teleports(slot) for slot in self._slots.values()}
        entries = [entry for entry in entries if entry.character in after]
        states = [_expand(entry.character, entry.state) for entry in entries]
        return StreamUpdate(
            tick,
            sequence,
            owner,
            public,
            private,
            scale,
            left=list(before.keys() - after),
            entered=[state for state in states if state.id not in before],
            updated=[state for state in states if state.id in before],
            teleported={each for each in before.keys() & after if before[each] != after[each]},
            labels={entry.character: entry.label for entry in new_in_slot if entry.label},
            records={
                entry.character: entry.record for entry in entries if entry.record is not None
            },
            user=user,
            uses=dict(self._by_character(uses)),
            own_teleports=flags >> compact.OWN_TELEPORTS_SHIFT if owner else None,
        )

    def _by_character(self, uses: list[UseInView]) -> Iterator[tuple[int, UseInView]]:
        """The entry that gives a slot to the character may not have come yet."""
        for use in uses:
            if (slot := self._slots.get(use.slot)) and slot.character & 0xFF == use.id_byte:
                yield slot.character, use

    def _read_entry(
        self, body: Reader, number: int, head: int, tick: int, time_ms: int, baseline: int
    ) -> _Entry:
        kind, label = head & compact.KIND_MASK, None
        if number >= MOST_IN_VIEW:
            raise ProtocolError("bad_slot", f"slot {number} is beyond the largest view")
        if kind == compact.LEAVE:
            return _Entry(number, 0, [])
        if kind == compact.ENTER:
            character, label, state = body.number(wire.U64), read_label(body), [0] * 8
            check_id(character)
        else:
            age = baseline if kind == compact.UPDATE else body.take(1)[0]
            character, state = self._guess(number, tick, time_ms, age)
        _read_fields(body, head, state)
        _check_range(state)
        record = _record(body) if head & compact.HAS_RECORD else None
        return _Entry(number, character, state, label, record)

    def _guess(self, number: int, tick: int, time_ms: int, age: int) -> tuple[int, Quantized]:
        """Who is in a slot, and the state that an update's fields are added to."""
        if age >= WINDOW:
            raise ProtocolError("bad_baseline", "an update's baseline is too old")
        try:
            slot = self._slots[number]
            then_ms, old = slot.states[(tick - age) & wire.U32_MASK] if age else (time_ms, [0] * 8)
        except KeyError:
            raise ProtocolError("bad_baseline", "an update has no baseline") from None
        state = old.copy()
        for axis in (X, Y, Z):
            state[axis] += compact.drift(
                old[VELOCITY_X + axis], (time_ms - then_ms) & wire.U32_MASK
            )
        _check_range(state)
        return slot.character, state

    def _apply(
        self, number: int, character: int, tick: int, time_ms: int, state: Quantized
    ) -> None:
        slots = self._slots
        if not character:
            slots.pop(number, None)
            return
        if number not in slots or slots[number].character != character:
            slots[number] = _Slot(character, {})
            # It may still be in another slot, whose leave has not come yet.
            for stale in [each for each in slots if slots[each].character == character]:
                if stale != number:
                    del slots[stale]
        states = slots[number].states
        states[tick] = time_ms, state
        while (tick - (oldest := next(iter(states)))) & wire.U32_MASK >= WINDOW:
            del states[oldest]


def _heads(body: Reader, count: int, numbered: int) -> Iterator[tuple[int, int]]:
    """Each entry's slot and head. After the first `numbered`, slots follow on from 0."""
    for _ in range(min(numbered, count)):
        yield _varint(body), body.take(1)[0]
    slot = 0
    for _ in range(count - numbered):
        while _is_skip(head := body.take(1)[0]):
            slot += head >> compact.KIND_BITS
        yield slot, head
        slot += 1


def _is_skip(head: int) -> bool:
    return head & compact.KIND_MASK == compact.LEAVE and head != compact.LEAVE


def _read_fields(body: Reader, head: int, state: Quantized) -> None:
    if head & compact.HAS_POSITION:
        state[X] += _signed(body)
        state[Y] += _signed(body)
    if head & compact.HAS_VELOCITY:
        state[VELOCITY_X] += _signed(body)
        state[VELOCITY_Y] += _signed(body)
    if head & compact.HAS_YAW:
        state[YAW] = body.take(1)[0]
    if head & compact.HAS_VERTICAL:
        state[Z] += _signed(body)
        state[VELOCITY_Z] += _signed(body)
    if head & compact.HAS_STATUS:
        state[STATUS] = body.take(1)[0]


def _teleports(slot: _Slot) -> int:
    return next(reversed(slot.states.values()))[1][STATUS] & compact.TELEPORTS_MASK


def _check_distinct(numbers: Sequence[int | None]) -> None:
    if len(set(numbers)) < len(numbers):
        raise ProtocolError("bad_entry", "a datagram names a slot or a character twice")


def _check_range(state: Quantized) -> None:
    if min(state) < -(2**31) or max(state) >= 2**31:
        raise ProtocolError("bad_value", "a state does not fit 32 bits")


def _record(body: Reader, most: int = MAX_PUBLIC_BYTES) -> bytes:
    if (size := _varint(body)) > most:
        raise ProtocolError("bad_record", f"a record of {size} bytes is too large")
    return body.take(size)


def _private_record(body: Reader) -> tuple[float, bytes]:
    record = Reader(_record(body, _SPEED_SCALE.size + MAX_PRIVATE_BYTES))
    (speed_scale,) = record.unpack(_SPEED_SCALE)
    check_figures([speed_scale])
    return speed_scale, record.rest()


def _expand(character: int, state: Quantized) -> CharacterState:
    velocity = (float(each * compact.VELOCITY_STEP) for each in state[VELOCITY_X:YAW])
    yaw = ((state[YAW] + 128) % 256 - 128) * compact.YAW_STEP
    return CharacterState._make((character, *map(float, state[:VELOCITY_X]), *velocity, yaw))


def _varint(body: Reader) -> int:
    value = 0
    for shift in range(0, 28, 7):
        byte = body.take(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ProtocolError("bad_varint", "a varint is longer than four bytes")


def _signed(body: Reader) -> int:
    zigzag = _varint(body)
    return (zigzag >> 1) ^ -(zigzag & 1)
