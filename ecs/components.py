"""The built-in components. Units are Unreal's: 1 UU is 1 cm, z is up, yaw is in degrees."""

from typing import NamedTuple

import numpy as np

from ecs.entities import Array, column

INPUT = np.dtype(
    [
        ("sequence", "<u4"),
        ("duration_us", "<u2"),  # 0 for a held input
        ("buttons", "<u2"),
        ("move_x", "<f4"),
        ("move_y", "<f4"),
        ("yaw", "<f4"),
    ]
)
SNAPSHOT = np.dtype(
    [
        ("character_id", "<u8"),
        ("sequence", "<u4"),
        ("position", "<f4", 3),
        ("velocity", "<f4", 3),
        ("yaw", "<f4"),
    ]
)
MAX_WAITING_INPUTS = 64
MAX_KIND_BYTES, MAX_NAME_BYTES = 16, 64
MAX_LABEL_BYTES = 2 + MAX_KIND_BYTES + MAX_NAME_BYTES
JUMP, SPRINT = 1, 2  # in `buttons`
NOBODY = -1  # in place of a row
HAS = "_has"  # an optional component's own column, which marks the characters that have it
NEVER = -1  # in place of a tick


class Identity(NamedTuple):
    """Who a character is, and which space it is in."""

    id: Array = column(np.uint64)
    is_player: Array = column(np.bool_)
    space: Array = column(np.int32)  # characters see each other only within one space


class Ownership(NamedTuple):
    """Which server may change a character. On a single server, none is remote."""

    remote: Array = column(np.bool_)  # a read-only mirror of another node's character
    kept: Array = column(np.bool_)  # an NPC of the world, which only the keeper node runs
    epoch: Array = column(np.uint32)  # of an account's lease; of two copies, the higher is real


class Label(NamedTuple):
    """What viewers are told when a character comes into view: u8 size, kind, u8 size, name."""

    data: Array = column(np.uint8, MAX_LABEL_BYTES)
    size: Array = column(np.uint8, default=2)


class Motion(NamedTuple):
    """Where a character is, how fast it moves, and which way it faces."""

    position: Array = column(np.float32, 3)  # UU
    velocity: Array = column(np.float32, 3)  # UU/s
    yaw: Array = column(np.float32)  # degrees, in [-180, 180)


class Pace(NamedTuple):
    """The game's changes to how a character walks: slowing it, and teleporting it."""

    speed_scale: Array = column(np.float32, default=1)  # on the speed limit: 0 roots, 0.5 slows
    teleports: Array = column(np.uint8)  # counts them, so that viewers snap and do not glide


class Visibility(NamedTuple):
    """Exceptions to seeing by distance: stealth, and parties."""

    concealed: Array = column(np.uint32)  # bits; only those who detect all of them see this one
    detects: Array = column(np.uint32)  # bits
    party: Array = column(np.int32)  # if not 0, members see each other at any distance, always


class InputQueue(NamedTuple):
    """Inputs accepted and not yet applied."""

    inputs: Array = column(INPUT, MAX_WAITING_INPUTS, default=None)  # oldest first
    waiting: Array = column(np.int32)
    accepted_sequence: Array = column(np.uint32)
    last_input_at: Array = column(np.float64)  # s


class Control(NamedTuple):
    """The last input applied."""

    sequence: Array = column(np.uint32)
    buttons: Array = column(np.uint16)
    move: Array = column(np.float32, 2)  # the stick, in world axes
    held: Array = column(np.bool_)  # step with `move` every tick, until the next input
    credit: Array = column(np.float64, default=np.inf)  # s of simulated time left to spend


class Published(NamedTuple):
    """What Replication offers to the network."""

    snapshot: Array = column(SNAPSHOT)
    viewers_tick: Array = column(np.int64, default=NEVER)  # last time it was news to viewers
    owner_tick: Array = column(np.int64, default=NEVER)  # last change, sequence included
    withheld: Array = column(np.bool_)  # changed, but waiting for room among the pending


class Records(NamedTuple):
    """The replicated columns, packed end to end. Their widths depend on the game."""

    public: Array = column(np.uint8, 0)  # for the owner and all viewers
    private: Array = column(np.uint8, 0)  # for the owner alone; speed_scale comes first
    public_tick: Array = column(np.int64, default=NEVER)  # of the last change
    private_tick: Array = column(np.int64, default=NEVER)


class Viewer(NamedTuple):
    """An entity that is sent its surroundings, once a cycle."""

    watching: Array = column(np.bool_)
    cycle_due: Array = column(np.bool_)  # on this tick
    correction_due: Array = column(np.bool_)  # on this tick


WORD = 64  # slots in a slot mask, which has a bit for each


class View(NamedTuple):
    """Whom a viewer sees. A character keeps its slot for as long as it stays in view."""

    seen: Array = column(np.int32, default=None, per_slot=True)  # a row, or NOBODY
    # Slot masks. AoI sets a bit when its slot changes hands; the network clears it once it has
    # taken note.
    changed: Array = column(np.int64, default=None, per_slot=WORD)
    used: Array = column(np.int32)  # slots from here on have never been filled
    updated_tick: Array = column(np.int64, default=NEVER)


BUILT_IN = (
    *(Identity, Ownership, Label, Motion, Pace, Visibility),
    *(InputQueue, Control, Published, Viewer, View),
)
