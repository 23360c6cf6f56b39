"""The columns that make an entity a session, and the table that finds one by its UDP token."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ecs.components import NEVER, NOBODY
from ecs.entities import Array, column
from ecs.kernels import helper
from net.protocol.batch import ADDRESS_WORDS


class SessionState(NamedTuple):
    """The network state of each entity that a client plays."""

    token: Array = column(np.uint64)  # 0 without a connection
    key_id: Array = column(np.uint32)  # 0 unless its datagrams are sealed
    compact: Array = column(np.bool_)  # gets the compact stream, not version 1's packets
    slot_runs: Array = column(np.bool_)  # and can read its entries as a run
    abilities: Array = column(np.bool_)  # and predicts abilities
    plays_game: Array = column(np.bool_)  # is sent the game's own packets
    rich: Array = column(np.bool_)  # and can take the unreliable ones as datagrams
    bound: Array = column(np.bool_)
    address: Array = column(np.uint64, ADDRESS_WORDS)
    last_heard_at: Array = column(np.float64)  # s
    challenges: Array = column(np.uint8)  # earned since the last tick
    datagrams: Array = column(np.uint8)  # taken since the last tick
    cycle_tick: Array = column(np.int64, default=NEVER)  # of the last datagrams sent
    correction_tick: Array = column(np.int64, default=NEVER)  # of the last S_MoveNotify


class TokenTable:
    """Maps a token's low bits straight to a row. Tokens are drawn until they land on a free spot.

    Doubling the table never makes two of them collide, so there is no probing.
    """

    def __init__(self, random_u64: Callable[[], int]) -> None:
        self.rows = np.full(64, NOBODY, np.int32)
        self._random_u64 = random_u64
        self._issued: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._issued)

    def issue(self, row: int) -> int:
        """A new random, non-zero token for the session in this row."""
        if 2 * len(self._issued) >= len(self.rows):
            self.rows = np.full(2 * len(self.rows), NOBODY, np.int32)
            for token, owner in self._issued.items():
                self.rows[token % len(self.rows)] = owner
        token = 0
        while token == 0 or self.rows[token % len(self.rows)] != NOBODY:
            token = self._random_u64()
        self.rows[token % len(self.rows)] = self._issued[token] = row
        return token

    def revoke(self, token: int) -> None:
        """Free a token whose session has ended."""
        del self._issued[token]
        self.rows[token % len(self.rows)] = NOBODY


@helper
def spot_of(token: np.uint64, table: Array) -> int:
    """The place in `TokenTable.rows` that a token's low bits point to."""
    return int(np.int64(token & np.uint64(len(table) - 1)))


@helper
def row_of(token: np.uint64, table: Array, state: SessionState) -> int:
    """The row of the session that holds this token, or NOBODY."""
    row = int(table[spot_of(token, table)])
    return row if row != NOBODY and state.token[row] == token else NOBODY
