"""The module's tables, component, packet and hook."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ecs_server import Component, Game, NameIn, Section, column, reference, setting

Array = NDArray[Any]
MAX_RANGE = 1e6  # UU
MAX_NAME_BYTES = 53  # so that a cause of damage has room for it

game = Game()


@game.tables("projectiles")
class Projectile(Section):
    """One kind of projectile: how it flies, and what it does where it ends."""

    speed: float = setting(2000.0, "Speed at launch", (0, 1e6), "UU/s")
    seconds: float = setting(1.5, "Longest flight", (0, 60), "s")
    hitscan_range: float = setting(
        0.0, "If not 0, it goes this far at once, in a straight line", (0, MAX_RANGE), "UU"
    )
    gravity: float = setting(0.0, "Downward acceleration", (-1e5, 1e5), "UU/s^2")
    radius: float = setting(10.0, "Its size, against characters", (0, 1000), "UU")
    height: float = setting(
        110.0, "An ability launches it this far above the feet", (0, 4000), "UU"
    )
    pierce: int = setting(0, "Characters that it hits and flies on through", (0, 15))
    homing_degrees: float = setting(0.0, "How fast it turns to its target", (0, 3600), "degrees/s")
    lock_degrees: float = setting(
        60.0, "Whole width of the cone in which a homing one picks a target", (0, 360), "degrees"
    )
    rewind_seconds: float = setting(0.4, "Most lag that is made up for", (0, 1), "s")
    affects: Literal["enemies", "allies", "anyone"] = setting(
        "enemies", "Whom it touches; it passes through the rest"
    )
    damage: float = setting(0.0, "Health that a direct hit takes", (0, 4e9))
    effects: Annotated[list[str], NameIn("effects")] = setting(
        [], "Applied to those whom it or its blast hits"
    )
    blast_radius: float = setting(0.0, "Reach of the blast where it ends", (0, 10_000), "UU")
    blast_damage: float = setting(0.0, "Health that the blast takes at its centre", (0, 4e9))
    blast_edge: float = setting(1.0, "Share of that damage left at the blast's edge", (0, 1))
    area_seconds: float = setting(0.0, "How long an area lasts where it ends", (0, 86_400), "s")
    area_radius: float = setting(200.0, "Reach of that area", (0, 10_000), "UU")
    area_every_seconds: float = setting(0.5, "Time between the area's pulses", (0.03, 3600), "s")
    area_damage: float = setting(0.0, "Health that each pulse takes", (0, 4e9))
    area_effects: Annotated[list[str], NameIn("effects")] = setting([], "Applied by each pulse")

    def problems(self, settings: Any) -> Iterator[str]:
        """Keys that contradict each other."""
        if self.speed * self.seconds > MAX_RANGE:
            yield f"speed: speed times seconds is at most {MAX_RANGE:,.0f} UU"
        for key in "gravity", "homing_degrees":
            if self.hitscan_range and getattr(self, key):
                yield f"{key}: with a hitscan_range it flies straight, so remove one of the two"
        if self.blast_damage and not self.blast_radius:
            yield "blast_damage: a blast needs a blast_radius"
        if (self.area_damage or self.area_effects) and not self.area_seconds:
            key = "area_damage" if self.area_damage else "area_effects"
            yield f"{key}: an area needs area_seconds"

    @classmethod
    def problems_of_all(cls, settings: Any) -> Iterator[str]:
        """Names that clients could not be told, or could not tell apart."""
        names: dict[int, str] = {}
        for name in settings.projectiles:
            if len(name.encode()) > MAX_NAME_BYTES:
                yield f"projectiles.{name}: a name is at most {MAX_NAME_BYTES} bytes"
            if (other := names.setdefault(number_of(name), name)) != name:
                yield f"projectiles.{name}: its number on the wire is that of {other}; rename one"


def number_of(name: str) -> int:
    """A kind's number, which is the same on every node and after every reload."""
    return zlib.crc32(name.encode()) & 0xFFFF


@game.component(optional=True)
class Area(Component):
    """On a light entity that pulses. Its name is that of its table."""

    kind = column(np.uint16)
    radius = column(np.float32, replicate="viewers")
    source = reference()
    seconds_left = column(np.float64)
    seconds_to_pulse = column(np.float64)


@game.packet(180)
@dataclass(frozen=True)
class ProjectileKind:
    """A packet to each player, on entering and after a change: what clients draw and predict."""

    number: int
    speed: float
    seconds: float
    hitscan_range: float
    gravity: float
    radius: float
    height: float
    blast_radius: float
    name: str


@dataclass(frozen=True)
class Impacts:
    """For `@game.hook`: one tick's hits and ends of one kind of projectile, as aligned arrays."""

    name: str
    ids: Array  # as `launch` returned them
    sources: Array
    targets: Array  # the id of the character that was hit, or 0
    positions: Array  # (n, 3) UU
    spaces: Array
    ended: Array  # false where it pierced the target and flies on
    on_level: Array  # it met a wall, a door or the ground

    def __len__(self) -> int:
        return len(self.ids)
