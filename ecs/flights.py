"""Projectiles in flight, and the log of what viewers must be told of them.

A flight is one or more legs. A leg is a curve that every client can draw from its first figures:

    origin + velocity * t + gravity * t^2 / 2 + turn * (t^2 / 2T if t < T else t - T / 2)

Here t is the ticks since its start, and T is `turn_ticks`. docs/reference/projectile-stream.md has
the wire format, which is the first `size` bytes of a NOTE.
"""

from typing import NamedTuple

import numpy as np

from ecs.arrays import Array
from ecs.kernels import helper

MAX_FLIGHTS = 50_000
LOG_SIZE = 1 << 17  # notes
TIME_STEPS = 64  # to a tick, in a note's `time`

LAUNCH, TURN, PIERCE, STRIKE, FORGET, CLAIM = range(6)  # what a note says
WHAT_MASK, ENDS_AT_WALL = 7, 8
FORGET_BYTES, CLAIM_BYTES, HIT_BYTES = 8, 12, 28
STRAIGHT_BYTES, FALLING_BYTES, TURNING_BYTES = 40, 44, 60

NOTE = np.dtype(
    [
        ("size", "u1"),
        ("what", "u1"),
        ("kind", "<u2"),
        ("id", "<u4"),
        ("time", "<u4"),  # `start` in TIME_STEPS, wrapped; in a CLAIM, the use of an ability
        ("duration", "<f4"),  # ticks, unless it strikes somebody or turns first
        ("origin", "<f4", 3),  # UU; in a PIERCE or a STRIKE, where that happened
        ("velocity", "<f4", 3),  # UU a tick
        ("gravity", "<f4"),  # UU a tick^2, upwards
        ("turn", "<f4", 3),  # UU a tick; added to the velocity evenly, over `turn_ticks`
        ("turn_ticks", "<f4"),
        # Clients get none of the rest.
        ("space", "<i4"),
        ("start", "<f8"),  # tick
        ("line", "<f4", 4),  # UU: x and y of the leg's ends. Those near it are told.
        ("old_line", "<f4", 4),  # in a TURN, of the leg before. They are told too.
        ("shooter", "<i4"),  # the row of the player who has predicted it, or NOBODY
        ("is_copy", "<i4"),  # of another node's
    ]
)


class FlightTable(NamedTuple):
    """The live flights, side by side in no order, and a ring of notes numbered from 0."""

    legs: Array  # (MAX_FLIGHTS,) NOTE: the leg that each is on
    logged: Array  # (MAX_FLIGHTS,) the number of that leg's note
    circles: Array  # (3, MAX_FLIGHTS) UU: x, y and radius of a circle around the leg's `line`
    lines: Array  # (MAX_FLIGHTS, 4) that `line` again, to be searched without reading the legs
    log: Array  # (LOG_SIZE,) NOTE
    counts: Array  # (2,) live flights, and notes ever logged


class PublishedFlights:
    """Holds the `FlightTable`, which does not exist until a game uses projectiles."""

    def __init__(self) -> None:
        self.table: FlightTable | None = None
        self.launched = self.refused = 0  # by this node; those refused were past MAX_FLIGHTS

    def __len__(self) -> int:
        return int(self.table.counts[0]) if self.table else 0

    def open(self) -> FlightTable:
        """The table, made if need be."""
        if not self.table:
            self.table = FlightTable(
                np.zeros(MAX_FLIGHTS, NOTE),
                np.zeros(MAX_FLIGHTS, np.int64),
                np.zeros((3, MAX_FLIGHTS), np.float32),
                np.zeros((MAX_FLIGHTS, 4), np.float32),
                np.zeros(LOG_SIZE, NOTE),
                np.zeros(2, np.int64),
            )
            # Take the ring's 15 MB now. Its first lap would look like a leak, for minutes or days.
            self.table.log.view(np.uint8).fill(0)
        return self.table


@helper
def log_leg(table: FlightTable, index: int) -> int:
    """Add a copy of a flight's leg to the log, and return its number."""
    number = int(table.counts[1])
    table.log[number % LOG_SIZE] = table.legs[index]
    table.counts[1] += 1
    return number


@helper
def wire_time(tick: float) -> int:
    """A note's `time`."""
    return round(tick * TIME_STEPS) & 0xFFFFFFFF
