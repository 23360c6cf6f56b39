"""Writes what each compact datagram ends with in a game that has abilities.

That is the owner's state until it is acknowledged, and the uses in view for as long as they last.
net/protocol/abilities.py has the layout.
"""

from typing import NamedTuple

import numpy as np

from ecs.abilities.components import AbilityUser, ShownUse
from ecs.abilities.rules import MAX_ABILITIES
from ecs.components import Identity, View
from ecs.entities import Array, EntityStore
from ecs.kernels import helper, kernel
from ecs.memory import write_f32, write_u8, write_u16, write_u32
from net.protocol.abilities import (
    HAS_OWN_STATE,
    MAX_SHOWN_USES,
    PHASE_SHIFT,
    SHOWN_USE_BYTES,
    USER_BYTES,
)
from net.session.acks import Stream
from net.session.state import SessionState

MAX_PART_BYTES = 1 + USER_BYTES + 4 * MAX_ABILITIES + MAX_SHOWN_USES * SHOWN_USE_BYTES
BUDGET_SHARE = 4  # others' uses take at most one in so many of a datagram's bytes


class AbilityParts(NamedTuple):
    """One part for each of a tick's datagrams, end to end."""

    data: Array
    start: Array  # (datagrams + 1,) in `data`
    longest: int  # bytes; with 0, the other two mean nothing


class AbilityEncoder:
    """Writes the parts first, for `pack_compact` to put after the entries."""

    def __init__(self) -> None:
        self._none = AbilityParts(np.zeros(0, np.uint8), np.zeros(0, np.int64), 0)
        self._data = self._none.data

    def encode(self, entities: EntityStore, rows: Array, budget: int) -> AbilityParts:
        """For the sessions in `rows`, whose datagrams may have `budget` bytes."""
        if not entities.has(AbilityUser):
            return self._none
        if len(self._data) < len(rows) * MAX_PART_BYTES:
            self._data = np.empty(2 * len(rows) * MAX_PART_BYTES, np.uint8)
        shown, start = entities[ShownUse], np.zeros(len(rows) + 1, np.int64)
        is_shown = np.zeros(1 + entities.rows, np.bool_)  # at row + 1, so NOBODY needs no test
        np.greater_equal(shown.until_tick, entities.tick, out=is_shown[1:])
        most = min(budget // BUDGET_SHARE // SHOWN_USE_BYTES, MAX_SHOWN_USES)
        sessions = entities[SessionState].abilities, entities[Stream].acked_tick, entities[View]
        user, ids = entities[AbilityUser], entities[Identity].id
        most = most if is_shown.any() else 0
        longest = pack_ability_parts(
            rows, *sessions, user, shown, is_shown, ids, most, self._data, start
        )
        return AbilityParts(self._data, start, longest)


@kernel
def pack_ability_parts(
    rows: Array,
    predicts: Array,
    acked_tick: Array,
    view: View,
    user: AbilityUser,
    shown: ShownUse,
    is_shown: Array,
    ids: Array,
    most_shown: int,
    data: Array,
    start: Array,
) -> int:
    """Fill `data` and `start`. Returns the size of the longest part."""
    longest = 0
    for turn, row in enumerate(rows):
        first = start[turn + 1] = start[turn]
        if not predicts[row]:
            continue
        at, head, count = first + 1, 0, 0
        if user.changed_tick[row] > acked_tick[row]:
            at, head = _write_user(data, at, user.state[row]), HAS_OWN_STATE
        for slot, other in enumerate(view.seen[row, : view.used[row] if most_shown else 0]):
            if is_shown[np.uint32(other + 1)] and count < most_shown:
                write_u16(data, at, slot)
                write_u8(data, at + 2, ids[other])
                write_u8(data, at + 3, shown.ability[other] | shown.phase[other] << PHASE_SHIFT)
                write_u8(data, at + 4, shown.number[other])
                at, count = at + SHOWN_USE_BYTES, count + 1
        if head or count:
            write_u8(data, first, head | count)
            start[turn + 1], longest = at, max(longest, at - first)
    return longest


@helper
def _write_user(data: Array, at: int, user: np.void) -> int:
    write_u8(data, at, user["ability"])
    write_u8(data, at + 1, user["phase"])
    write_u32(data, at + 2, user["use"])
    write_u32(data, at + 6, user["left_us"])
    write_f32(data, at + 10, user["velocity_x"])
    write_f32(data, at + 14, user["velocity_y"])
    write_f32(data, at + 18, user["spent"])
    write_u32(data, at + 22, user["given"])
    write_u32(data, at + 26, user["revoked"])
    write_u32(data, at + 30, user["used_in_air"])
    write_u32(data, at + 34, user["recharging"])
    at += USER_BYTES
    for slot in range(MAX_ABILITIES):
        if user["recharging"] >> slot & 1:
            write_u32(data, at, user["recharge_us"][slot])
            at += 4
    return at
