"""What a recording keeps of one tick: the inputs that it was given, and a checksum of its result.

TICK   f64 now, u32 checksum, u32 n, n u32 rows, n u8 counts, then all their Inputs
AIMS   an Aim for each Input of the next TICK; only in a game that has abilities
"""

import zlib
from struct import Struct
from typing import NamedTuple

import numpy as np

from ecs.abilities.components import AIM, AIM_RING, AimQueue
from ecs.components import INPUT, MAX_WAITING_INPUTS, Control, Identity, InputQueue, Motion
from ecs.entities import Array, EntityStore, Life, specs_of
from ecs_server.game.components import HAS
from ecs_server.game.definition import Game
from ecs_server.game.storage.tables import LightTable

HEAD = Struct("<dII")
CHECKED_LIGHTS = 2048  # in one tick's checksum
MAX_SECONDS = 1e12  # on the clock
_HEARD = 0x80  # in a count: an input came on this tick, if only a repeat


class TickInputs(NamedTuple):
    """The movement inputs that waited when a tick began."""

    now: float
    rows: Array
    counts: Array
    inputs: Array

    @classmethod
    def take(cls, entities: EntityStore, now: float) -> "TickInputs":
        """Copy them from the input queues."""
        queue = entities[InputQueue]
        heard = queue.last_input_at == now
        rows = np.flatnonzero(entities[Life].alive & (heard | (queue.waiting > 0)))
        waiting = queue.waiting[rows]
        inputs = queue.inputs.reshape(-1).take(_places(rows, waiting))
        return cls(now, rows.astype("<u4"), (waiting | heard[rows] * _HEARD).astype("u1"), inputs)

    def restore(self, entities: EntityStore) -> None:
        """Put them into a replay's input queues."""
        queue, waiting = entities[InputQueue], (self.counts & (_HEARD - 1)).astype(np.int64)
        if len(waiting) and waiting.max() > MAX_WAITING_INPUTS:
            raise ValueError("too many inputs for one character")
        queue.inputs.reshape(-1)[_places(self.rows.astype(np.int64), waiting)] = self.inputs
        queue.waiting[self.rows] = waiting
        queue.last_input_at[self.rows[self.counts >= _HEARD]] = self.now

    def take_aims(self, entities: EntityStore) -> bytes:
        """The content of an AIMS block, or nothing. Call it with `take`."""
        return entities[AimQueue].aims[self._in_ring()].tobytes() if entities.has(AimQueue) else b""

    def restore_aims(self, entities: EntityStore, content: bytes) -> None:
        """Put an AIMS block into a replay, unless that runs on settings without abilities."""
        if content and entities.has(AimQueue):
            entities[AimQueue].aims[self._in_ring()] = np.frombuffer(content, AIM)

    def _in_ring(self) -> tuple[Array, Array]:
        return np.repeat(self.rows, self.counts & (_HEARD - 1)), self.inputs["sequence"] % AIM_RING

    def pack(self, checksum: int) -> bytes:
        """The content of a TICK block."""
        head = HEAD.pack(self.now, checksum, len(self.rows))
        return b"".join((head, self.rows.tobytes(), self.counts.tobytes(), self.inputs.tobytes()))

    @classmethod
    def unpack(cls, content: bytes) -> tuple["TickInputs", int]:
        """The inputs and the checksum in a TICK block. Raises ValueError for bad values."""
        now, checksum, count = HEAD.unpack_from(content)
        rows = np.frombuffer(content, "<u4", count, HEAD.size)
        counts = np.frombuffer(content, "u1", count, HEAD.size + 4 * count)
        inputs = np.frombuffer(content[HEAD.size + 5 * count :], INPUT)
        fields = (inputs[name] for name in inputs.dtype.names or ())
        if not (abs(now) <= MAX_SECONDS and all(np.isfinite(each).all() for each in fields)):
            raise ValueError("a tick's time or input is out of range")
        return cls(now, rows, counts, inputs), checksum


def checksum(entities: EntityStore, lights: LightTable, game: Game) -> int:
    """A CRC-32 of every character's id, motion and game columns, to compare a replay by."""
    total = 0
    rows = np.flatnonzero(entities[Life].alive)
    games = (getattr(entities[component], name) for component, name, _ in game.columns())
    for column in (entities[Identity].id, entities[Control].sequence, *entities[Motion], *games):
        total = zlib.crc32(column.take(rows, axis=0).tobytes(), total)
    if len(lights):
        # Light entities take turns, or checking them would cost more than all the rest of the tick.
        rows = np.flatnonzero(lights.entities[Life].alive)
        share = entities.tick % (len(rows) // CHECKED_LIGHTS + 1) * CHECKED_LIGHTS
        rows = rows[share : share + CHECKED_LIGHTS]
        components: list[type] = [Identity, Motion, *game.components.values()]
        for component in components:
            places = lights.places(component, rows[lights.has(component, rows)])
            for name in specs_of(component):
                if name != HAS and len(places):
                    values = lights.column(component, name).take(places, axis=0)
                    total = zlib.crc32(values.tobytes(), total)
    return total


def _places(rows: Array, waiting: Array) -> Array:
    """Where in the flattened queues each row's waiting inputs are."""
    firsts = rows * MAX_WAITING_INPUTS - (np.cumsum(waiting) - waiting)
    places: Array = np.repeat(firsts, waiting) + np.arange(waiting.sum())
    return places
