"""The compact stream's format, shared by its encoder and decoder.

See docs/reference/compact-stream.md.

S_Stream   header, u32 tick, u32 time_ms, u32 sequence, u8 baseline, u8 flags, u16 count,
           the owner's seven f32 and records if flagged, varint `numbered` if flagged,
           `count` entries, the part in abilities.py if flagged
entry      varint slot, u8 head, then the fields that the head's flags name. Those after the first
           `numbered` are a run: each is for the next slot, after any skips, and names none.
"""

from struct import Struct

from ecs.kernels import helper

STREAM = Struct("<IIIBBH")
OWNER = Struct("<7f")
STREAM_BYTES = 4 + STREAM.size
OWNER_BYTES = OWNER.size
HAS_OWNER, HAS_OWN_PUBLIC, HAS_OWN_PRIVATE, HAS_RUN = 1, 2, 4, 8
# Only for clients with FLAG_ABILITIES. With HAS_OWNER, the top bits count the owner's teleports.
HAS_ABILITIES, OWN_TELEPORTS_SHIFT = 16, 5

WINDOW = 64  # ticks; a baseline is always younger

# The head's low two bits, and the flags above them.
KIND_BITS, KIND_MASK = 2, 3
UPDATE, UPDATE_FROM, ENTER, LEAVE = range(4)
HAS_POSITION, HAS_VELOCITY, HAS_YAW, HAS_VERTICAL, HAS_STATUS, HAS_RECORD = 4, 8, 16, 32, 64, 128
MAX_SKIP = 63  # in a run, a LEAVE with a number in place of flags skips that many slots

# A quantized state is eight whole numbers, in steps of 1 UU, VELOCITY_STEP and YAW_STEP.
X, Y, Z, VELOCITY_X, VELOCITY_Y, VELOCITY_Z, YAW, STATUS = range(8)
TELEPORTS_MASK, FALLING = 15, 16  # of STATUS, whose other bits are reserved
VELOCITY_STEP = 4  # UU/s
YAW_STEP = 360 / 256  # degrees


@helper
def drift(velocity: int, elapsed_ms: int) -> int:
    """How far a quantized velocity moves in this time, in UU. Positions are sent relative to it."""
    return (velocity * min(elapsed_ms, 0xFFFF) + 125) // 250
