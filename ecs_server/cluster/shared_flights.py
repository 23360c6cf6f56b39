"""Copies projectiles between nodes, for their viewers. Only the node that launched one flies it."""

import numpy as np

from ecs.components import NOBODY
from ecs.entities import Array, EntityStore
from ecs.flights import (
    CLAIM,
    FALLING_BYTES,
    HIT_BYTES,
    LOG_SIZE,
    MAX_FLIGHTS,
    NOTE,
    STRAIGHT_BYTES,
    STRIKE,
    TIME_STEPS,
    TURN,
    TURNING_BYTES,
    WHAT_MASK,
    FlightTable,
    PublishedFlights,
)
from ecs.level.sections import MAX_MAGNITUDE
from ecs_server.cluster.messages import FlightNotes
from ecs_server.cluster.messenger import NodeMessenger

NOTES_A_MESSAGE = 1000
JITTER_TICKS = 2  # within this, a node's clock is taken not to have moved against ours
_SIZES = HIT_BYTES, STRAIGHT_BYTES, FALLING_BYTES, TURNING_BYTES


class SharedFlights:
    """Sends our notes to every node on each tick, and logs theirs as if they were ours."""

    def __init__(
        self, entities: EntityStore, flights: PublishedFlights, messenger: NodeMessenger
    ) -> None:
        self._entities, self._flights, self._messenger = entities, flights, messenger
        self._sent = 0  # notes
        self._offsets: dict[int, int] = {}  # by node: our tick less its tick

    def send(self) -> None:
        """Call it after each tick."""
        if (table := self._flights.table) and self._sent < (end := int(table.counts[1])):
            notes = table.log.take(np.arange(max(self._sent, end - LOG_SIZE), end), mode="wrap")
            notes, self._sent = notes[(notes["is_copy"] == 0) & (notes["what"] != CLAIM)], end
            for first in range(0, len(notes), NOTES_A_MESSAGE):
                data = notes[first : first + NOTES_A_MESSAGE].tobytes().hex()
                self._messenger.tell(None, FlightNotes(self._entities.tick, data))

    def take(self, received: tuple[int, FlightNotes]) -> None:
        """A node and its message. Raises ValueError if that is malformed."""
        if not (table := self._flights.table):
            return
        node, message = received
        notes = np.frombuffer(bytearray.fromhex(message.notes), NOTE)
        lines = np.abs([notes["line"], notes["old_line"]])
        is_sound = np.isin(notes["size"], _SIZES) & (notes["what"] & WHAT_MASK <= STRIKE)
        is_sound &= np.abs(notes["start"] + notes["duration"] - message.tick) < 1e5
        if not (
            is_sound.all() and (lines <= MAX_MAGNITUDE).all() and len(notes) <= NOTES_A_MESSAGE
        ):
            raise ValueError("a note about a projectile is out of range")
        offset = self._entities.tick - message.tick
        if abs(offset - self._offsets.setdefault(node, offset)) > JITTER_TICKS:
            self._offsets[node] = offset
        notes["start"] += self._offsets[node]
        notes["time"] += np.uint32(self._offsets[node] * TIME_STEPS % 2**32)
        notes["shooter"], notes["is_copy"] = NOBODY, 1
        numbers = table.counts[1] + np.arange(len(notes))
        table.log[numbers % LOG_SIZE] = notes
        table.counts[1] += len(notes)
        _keep_legs(table, notes, numbers)


def _keep_legs(table: FlightTable, notes: Array, numbers: Array) -> None:
    """Hold each copy's newest leg, for the viewers who come near it later."""
    what, live = notes["what"] & WHAT_MASK, int(table.counts[0])
    legs, outdated = table.legs[:live], notes["id"][(what == TURN) | (what == STRIKE)]
    over = np.flatnonzero(np.isin(legs["id"], outdated) & (legs["is_copy"] != 0))
    legs["duration"][over], table.circles[0, over] = -np.inf, np.inf

    order = np.flatnonzero((what <= TURN) | (what == STRIKE))[::-1]
    newest = order[np.unique(notes["id"][order], return_index=True)[1]]
    newest = newest[what[newest] <= TURN][: MAX_FLIGHTS - live]
    added, (ax, ay, bx, by) = slice(live, live + len(newest)), notes["line"][newest].T
    table.legs[added], table.logged[added] = notes[newest], numbers[newest]
    table.circles[:, added] = (ax + bx) / 2, (ay + by) / 2, np.hypot(bx - ax, by - ay) / 2
    table.lines[added] = notes["line"][newest]
    table.counts[0] += len(newest)
