"""Codes a character's state as the fields of a compact entry: its difference from an older state.

Most viewers share a few baselines. So each tick, the updates from those are coded once for all,
into tables that are small enough to stay in the CPU's cache.
"""

from typing import NamedTuple

import numpy as np

from ecs.components import NEVER, View
from ecs.entities import Array
from ecs.kernels import helper
from ecs.memory import write_u8
from net.protocol import compact
from net.protocol.compact import STATUS, VELOCITY_X, VELOCITY_Y, VELOCITY_Z, WINDOW, YAW, X, Y, Z
from net.protocol.wire import U32_MASK
from net.replication.quantize import StateHistory, write_pair
from net.session.acks import Stream, baseline_age

MAX_TABLES = 8
SIZE_BYTE = 7  # of a table's word; those below it are the entry
UNCODED = 1  # a table's word with a size of 0
SPARE_WORDS = 4  # a long entry spills over the next ones, before it is given up


class CommonUpdates(NamedTuple):
    """This tick's updates from the baselines that many viewers have."""

    # (1 + MAX_TABLES, 1 + rows + SPARE_WORDS) at row + 1, a head and its fields. A size of 0 means
    # that it must be coded for each viewer, as must all in table 0. In the other tables, the word
    # is above 0 exactly for those that have changed since that baseline.
    tables: Array
    table_of_age: Array  # (WINDOW,)

    @classmethod
    def allocate(cls, rows: int) -> "CommonUpdates":
        """With room for this many rows."""
        tables = np.zeros((1 + MAX_TABLES, 1 + rows + SPARE_WORDS), np.int64)
        return cls(tables, np.zeros(WINDOW, np.int64))


@helper
def size_of(update: int) -> int:
    """The bytes of the entry in a table's word."""
    return update >> 8 * SIZE_BYTE


@helper
def code_common_updates(
    viewers: Array,
    view: View,
    stream: Stream,
    history: StateHistory,
    tick: int,
    common: CommonUpdates,
) -> None:
    """Fill a table for each baseline whose viewers hold enough slots to repay it."""
    rows, slots_by_age = len(view.used), common.table_of_age
    slots_by_age[:] = 0
    for viewer in viewers:
        slots_by_age[baseline_age(tick, stream.acked_tick[viewer])] += view.used[viewer]
    filled = 0
    for age in range(WINDOW):
        is_common = age > 0 and slots_by_age[age] > rows and filled < MAX_TABLES
        filled += is_common
        common.table_of_age[age] = filled * is_common
        for row in range(rows * is_common):
            table, at = common.tables[filled], 8 * (row + 1)
            table[np.uint32(row + 1)] = 0
            if history.changed_tick[np.uint32(row + 1)] > tick - age:
                flags, end = write_difference(table, at + 1, history, row, tick, age)
                write_u8(table, at, compact.UPDATE | flags)
                write_u8(table, at + SIZE_BYTE, end - at)
                if end - at > SIZE_BYTE or flags & compact.HAS_RECORD:
                    table[np.uint32(row + 1)] = UNCODED


@helper
def write_difference(
    data: Array, at: int, history: StateHistory, row: int, tick: int, age: int
) -> tuple[int, int]:
    """Against the state of `age` ticks ago, or with 0 against zeros. Returns the flags and the end.

    If the flags name a record, the caller adds it.
    """
    now, then, index = tick & (WINDOW - 1), (tick - age) & (WINDOW - 1), np.uint32(row)
    new, old, known = history.states[now, index], history.states[then, index], age > 0
    elapsed_ms, flags = (history.time_ms[now] - history.time_ms[then]) & U32_MASK, 0

    x = new[X] - known * (old[X] + compact.drift(old[VELOCITY_X], elapsed_ms))
    y = new[Y] - known * (old[Y] + compact.drift(old[VELOCITY_Y], elapsed_ms))
    if x | y:
        flags, at = flags | compact.HAS_POSITION, write_pair(data, at, x, y)
    x, y = new[VELOCITY_X] - known * old[VELOCITY_X], new[VELOCITY_Y] - known * old[VELOCITY_Y]
    if x | y:
        flags, at = flags | compact.HAS_VELOCITY, write_pair(data, at, x, y)
    if new[YAW] != known * old[YAW]:
        write_u8(data, at, new[YAW])
        flags, at = flags | compact.HAS_YAW, at + 1
    z = new[Z] - known * (old[Z] + compact.drift(old[VELOCITY_Z], elapsed_ms))
    climb = new[VELOCITY_Z] - known * old[VELOCITY_Z]
    if z | climb:
        flags, at = flags | compact.HAS_VERTICAL, write_pair(data, at, z, climb)
    if new[STATUS] != known * old[STATUS]:
        write_u8(data, at, new[STATUS])
        flags, at = flags | compact.HAS_STATUS, at + 1
    if history.record_tick[index] > (tick - age if known else NEVER):
        flags |= compact.HAS_RECORD
    return flags, at
