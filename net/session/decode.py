"""Turns a batch of datagrams into writes to the input columns.

C_MoveReq      u16 size, u16 id, u64 udp_token, u16 count, u16 flags, `count` Inputs
C_MoveAckReq   the same, with a u32 acknowledged tick before the Inputs

With HAS_AIMS in its flags, either ends with an Aim for each Input.
"""

import math

import numpy as np

from ecs.components import NOBODY, InputQueue
from ecs.entities import Array
from ecs.kernels import helper, kernel
from ecs.memory import prefetch, read_f32, read_u16, read_u32, read_u64
from net.protocol import wire
from net.protocol.batch import ADDRESS_WORDS, Batch, key_id_of
from net.protocol.wire import AIM_BYTES, INPUT_BYTES, MAX_INPUTS_A_DATAGRAM, MOVE_REQ_BYTES
from net.session.acks import Stream, acknowledge
from net.session.inputs import InputSink, enqueue, hold, keep_aim, release
from net.session.state import SessionState, row_of, spot_of

# The largest datagram that can be valid.
MAX_DATAGRAM_BYTES = wire.MOVE_ACK_REQ_BYTES + MAX_INPUTS_A_DATAGRAM * (INPUT_BYTES + AIM_BYTES)
MAX_DATAGRAMS_A_TICK = 200  # from one session
MAX_CHALLENGES_A_TICK = 8  # for one session; each is handled in Python

# What became of each datagram. These index the counters in Traffic.
VERDICTS = (
    "ok",
    "bad_size",
    "unknown_id",
    "bad_count",
    "unknown_token",
    "not_finite",
    "unbound",
    "flood",
    "wrong_key",
)
OK, BAD_SIZE, UNKNOWN_ID, BAD_COUNT, UNKNOWN_TOKEN, NOT_FINITE, UNBOUND, FLOOD, WRONG_KEY = range(
    len(VERDICTS)
)


@kernel
def decode_datagrams(
    batch: Batch,
    tokens: Array,
    state: SessionState,
    sink: InputSink,
    stream: Stream,
    verdicts: Array,
    unbound: Array,
) -> int:
    """Check each datagram, and queue its new inputs.

    Returns how many came from an address that their session has not bound, and so need a challenge.
    `unbound` gets the index and row of each.
    """
    challenged = 0
    for index in range(len(batch.size)):
        _prefetch_ahead(batch, index, tokens, sink.queue)
        at = batch.start[index]
        verdict = _check(batch.data, at, batch.size[index])
        row = row_of(read_u64(batch.data, at + 4), tokens, state) if verdict == OK else NOBODY
        if verdict != OK:
            verdicts[verdict] += 1
        elif row == NOBODY:
            verdicts[UNKNOWN_TOKEN] += 1
        elif key_id_of(batch.peer, index) != state.key_id[row]:
            verdicts[WRONG_KEY] += 1
        elif _is_bound_to(state, row, batch.peer, index):
            if state.datagrams[row] == MAX_DATAGRAMS_A_TICK:
                verdicts[FLOOD] += 1
                continue
            verdicts[OK] += 1
            state.datagrams[row] += 1
            state.last_heard_at[row] = sink.now
            _take_inputs(sink, row, batch.data, at)
            if read_u16(batch.data, at + 2) == wire.C_MOVE_ACK_REQ:
                acknowledge(stream, row, read_u32(batch.data, at + MOVE_REQ_BYTES))
        elif state.challenges[row] < MAX_CHALLENGES_A_TICK:
            verdicts[OK] += 1
            state.challenges[row] += 1
            unbound[challenged, 0], unbound[challenged, 1] = index, row
            challenged += 1
        else:
            verdicts[UNBOUND] += 1
    return challenged


@helper
def _prefetch_ahead(batch: Batch, index: int, tokens: Array, queue: InputQueue) -> None:
    """A later datagram's place in the table of tokens, and a sooner one's queue."""
    prefetch(tokens, spot_of(_token_in(batch, index + 24), tokens), 1)
    prefetch(queue.inputs, tokens[spot_of(_token_in(batch, index + 8), tokens)], 1)


@helper
def _token_in(batch: Batch, index: int) -> np.uint64:
    if index < len(batch.size) and batch.size[index] >= MOVE_REQ_BYTES:
        return np.uint64(read_u64(batch.data, batch.start[index] + 4))
    return np.uint64(0)


@helper
def _check(data: Array, at: int, size: int) -> int:
    """A datagram may be cut short in `data`, so nothing is read before its size allows it."""
    if size < 4 or read_u16(data, at) != size:
        return BAD_SIZE
    if read_u16(data, at + 2) not in (wire.C_MOVE_REQ, wire.C_MOVE_ACK_REQ):
        return UNKNOWN_ID
    if size < MOVE_REQ_BYTES:
        return BAD_SIZE
    count = read_u16(data, at + 12)
    if count > MAX_INPUTS_A_DATAGRAM:
        return BAD_COUNT
    extra = size - _inputs_offset(data, at) - count * INPUT_BYTES
    if extra and not (read_u16(data, at + 14) & wire.HAS_AIMS and extra == count * AIM_BYTES):
        return BAD_SIZE
    for index in range(count):
        floats = at + _inputs_offset(data, at) + index * INPUT_BYTES + 8
        for field in range(3):
            if not math.isfinite(read_f32(data, floats + 4 * field)):
                return NOT_FINITE
    return OK


@helper
def _inputs_offset(data: Array, at: int) -> int:
    return MOVE_REQ_BYTES if read_u16(data, at + 2) == wire.C_MOVE_REQ else wire.MOVE_ACK_REQ_BYTES


@helper
def _is_bound_to(state: SessionState, row: int, addresses: Array, index: int) -> bool:
    same: bool = state.bound[row]
    for word in range(ADDRESS_WORDS):
        same &= state.address[row, word] == addresses[index, word]
    return same


@helper
def _take_inputs(sink: InputSink, row: int, data: Array, at: int) -> None:
    count, first = read_u16(data, at + 12), at + _inputs_offset(data, at)
    is_late = count > 0 and read_u16(data, at + 14) & wire.NEWEST_IS_LATE != 0
    release(sink, row)
    aims = first + count * INPUT_BYTES
    has_aims = aims < at + read_u16(data, at)
    for index in range(count if len(sink.aims) else 0):
        aim = aims + index * AIM_BYTES if has_aims else 0
        keep_aim(sink, row, data, first + index * INPUT_BYTES, aim)
    for index in range(count - is_late):
        enqueue(sink, row, data, first + index * INPUT_BYTES)
    if is_late:
        hold(sink, row, data, first + (count - 1) * INPUT_BYTES)
