"""The columns that characters have once the settings have had an ability."""

from typing import NamedTuple

import numpy as np

from ecs.abilities.rules import CASTING, IDLE, MOVING, USER
from ecs.components import MAX_WAITING_INPUTS, NEVER
from ecs.entities import Array, EntityStore, column

# What a client with abilities sends beside each input. All zeros stands for a client that does not.
AIM = np.dtype(
    [
        ("seen_tick", "<u4"),  # that it was showing others at
        ("pitch", "<i2"),  # hundredths of a degree, upward
        ("revision", "u1"),  # of the rules that it predicted the input by
        ("reserved", "u1"),
    ]
)
AIM_RING = 2 * MAX_WAITING_INPUTS


class AimQueue(NamedTuple):
    """The aims of the inputs in `InputQueue`."""

    aims: Array = column(AIM, AIM_RING, default=None)  # by sequence, modulo the length


class AbilityUser(NamedTuple):
    """A character's timers, stamina and grants, which its client predicts."""

    state: Array = column(USER)
    changed_tick: Array = column(np.int64)


class Intent(NamedTuple):
    """What the latest input, or the game, has asked of a character's abilities."""

    buttons: Array = column(np.uint16)  # unlike Control's, a time-out does not release them
    wanted: Array = column(np.int64)  # a mask of the slots to try on the next step
    use: Array = column(np.uint32)  # the sequence of the input that asked; 0 for the game
    revision: Array = column(np.uint8)
    seen_tick: Array = column(np.uint32)
    pitch: Array = column(np.float32)  # degrees
    yaw: Array = column(np.float32, default=np.nan)  # that the game has it face until the effect
    target: Array = column(np.uint64)  # an id that the game gave


class ShownUse(NamedTuple):
    """A character's latest use, as its viewers are told of it."""

    until_tick: Array = column(np.int64, default=NEVER)  # when they no longer are
    ability: Array = column(np.uint8)
    phase: Array = column(np.uint8)  # IDLE once it is over
    number: Array = column(np.uint8)  # counts the uses


ABILITY_COMPONENTS = AimQueue, AbilityUser, Intent, ShownUse


def note_change(entities: EntityStore, rows: Array | int | slice) -> None:
    """Have these characters' states sent to their clients."""
    entities[AbilityUser].changed_tick[rows] = entities.finished_tick + 1


def cut_short(entities: EntityStore, row: int, casts_too: bool) -> None:
    """End a dash where it is, with the velocity that it has, and perhaps a cast."""
    if entities.has(AbilityUser):
        user = entities[AbilityUser].state[row]
        if user["phase"] == MOVING or (casts_too and user["phase"] == CASTING):
            user["phase"], user["left_us"] = IDLE, 0
            entities[ShownUse].until_tick[row] = NEVER
            note_change(entities, row)
