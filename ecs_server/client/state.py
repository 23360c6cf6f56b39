"""A character as a client knows it."""

from collections.abc import Iterable
from typing import NamedTuple

from net.protocol import wire

MAX_MAGNITUDE = 2**31  # of any figure that prediction starts from, so that it cannot overflow
MAX_CHARACTER_ID = 2**53 - 1
MOST_IN_VIEW = 4096


class CharacterState(NamedTuple):
    """Where a character is, how fast it moves, and which way it faces.

    The units are Unreal's: 1 is 1 cm, z is up, and yaw is in degrees.
    """

    id: int
    x: float
    y: float
    z: float
    velocity_x: float
    velocity_y: float
    velocity_z: float
    yaw: float


def check_figures(figures: Iterable[float]) -> None:
    """Raise ProtocolError unless every number is finite and within MAX_MAGNITUDE."""
    if not all(abs(each) <= MAX_MAGNITUDE for each in figures):
        raise wire.ProtocolError("bad_value", "a number is not finite, or is beyond 2^31")


def check_id(character_id: int) -> None:
    """Raise ProtocolError unless this can be a character's id."""
    if not 1 <= character_id <= MAX_CHARACTER_ID:
        raise wire.ProtocolError("bad_value", f"{character_id} is not a character's id")


def read_snapshot(body: wire.Reader) -> tuple[CharacterState, int]:
    """A state, and the sequence of the last input that went into it."""
    character_id, sequence, *motion = body.unpack(wire.SNAPSHOT)
    check_id(character_id)
    check_figures(motion)
    return CharacterState(character_id, *motion), sequence


def read_settings(body: wire.Reader) -> wire.SharedSettings:
    """The body of S_Settings. Raises ProtocolError if a value is out of range."""
    _revision, *first = body.unpack(wire.SETTINGS)
    more = body.unpack(wire.MORE_SETTINGS)
    if body.remaining >= wire.MESH_SETTINGS.size:  # a 0.1.0 server does not send them
        more += body.unpack(wire.MESH_SETTINGS)
    settings = wire.SharedSettings(*first, *more)
    check_figures(settings)
    signs_are_right = min(settings._replace(gravity_z=-settings.gravity_z)) >= 0
    can_step = settings.max_delta_seconds >= 0.001 and settings.capsule_radius >= 1
    if not (signs_are_right and settings.tick_rate and can_step):
        raise wire.ProtocolError("bad_value", "a setting is out of range")
    return settings


def read_label(body: wire.Reader) -> tuple[str, str]:
    """A character's kind and name."""
    kind, name = (body.take(body.take(1)[0]).decode(errors="replace") for _ in range(2))
    return kind, name
