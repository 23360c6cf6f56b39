"""Puts new inputs in the queue, and holds back for a tick the one that a client marks as late.

A client that batches its inputs sends two ticks' worth at once. Applied together, they would make
its character move unevenly for everyone else.
"""

from typing import NamedTuple

import numpy as np

from ecs.abilities.components import AIM_RING
from ecs.components import INPUT, MAX_WAITING_INPUTS, InputQueue
from ecs.entities import Array, column
from ecs.kernels import helper, kernel
from ecs.memory import copy_bytes, read_u32, read_u64, write_u64
from net.protocol.wire import AIM_BYTES, INPUT_BYTES, U32_MASK

# What became of each new input. These index the counters in Traffic.
INPUT_OUTCOMES = ("accepted", "missed", "refused")
ACCEPTED, MISSED, REFUSED = range(len(INPUT_OUTCOMES))


class LateInput(NamedTuple):
    """An input that counts as arriving on the next tick."""

    is_held: Array = column(np.bool_)
    input: Array = column(INPUT, default=None)


class InputSink(NamedTuple):
    """Where inputs go, as one kernel argument."""

    queue: InputQueue
    late: LateInput
    aims: Array  # `AimQueue.aims`, or none in a game without abilities
    outcomes: Array
    now: float


@helper
def enqueue(sink: InputSink, row: int, data: Array, at: int) -> None:
    """Queue the input at this offset, if it is new."""
    queue, sequence = sink.queue, read_u32(data, at)
    queue.last_input_at[row] = sink.now
    ahead = (sequence - queue.accepted_sequence[row]) & U32_MASK
    if not 0 < ahead < 1 << 31:
        return
    if queue.waiting[row] == MAX_WAITING_INPUTS:
        sink.outcomes[REFUSED] += 1
        return
    place = row * MAX_WAITING_INPUTS + queue.waiting[row]
    copy_bytes(queue.inputs, place * INPUT_BYTES, data, at, INPUT_BYTES)
    queue.waiting[row] += 1
    queue.accepted_sequence[row] = sequence
    sink.outcomes[ACCEPTED] += 1
    # Capped, so that one client's jump in numbering cannot swamp the count.
    sink.outcomes[MISSED] += min(ahead - 1, MAX_WAITING_INPUTS)


@helper
def keep_aim(sink: InputSink, row: int, data: Array, input_at: int, aim_at: int) -> None:
    """Keep the aim of an input that is new. `aim_at` is 0 if the client sent none."""
    sequence = read_u32(data, input_at)
    if 0 < (sequence - sink.queue.accepted_sequence[row]) & U32_MASK < 1 << 31:
        place = (row * AIM_RING + sequence % AIM_RING) * AIM_BYTES
        write_u64(sink.aims, place, read_u64(data, aim_at) if aim_at else np.uint64(0))


@helper
def hold(sink: InputSink, row: int, data: Array, at: int) -> None:
    """Keep the input at this offset for the next tick. Call `release` first."""
    copy_bytes(sink.late.input, row * INPUT_BYTES, data, at, INPUT_BYTES)
    sink.late.is_held[row] = True


@helper
def release(sink: InputSink, row: int) -> None:
    """Queue a row's late input, if it has one."""
    if sink.late.is_held[row]:
        sink.late.is_held[row] = False
        enqueue(sink, row, sink.late.input, row * INPUT_BYTES)


@kernel
def release_all(sink: InputSink) -> None:
    """Queue the inputs that were held on the last tick."""
    for row in range(len(sink.late.is_held)):
        release(sink, row)
