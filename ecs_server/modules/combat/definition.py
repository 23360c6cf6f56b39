"""The module's settings, columns, packets and events."""

from dataclasses import dataclass

import numpy as np

from ecs_server import Character, Component, Game, Section, column, setting

game = Game()


@game.settings("combat")
class CombatSettings(Section):
    """Health, melee attacks, death and respawning."""

    enabled: bool = setting(True, "Run the combat module", restart=True)
    health: int = setting(100, "Full health of a player, set on entering", (1, 65_535))
    damage: int = setting(20, "Health that one hit takes", (0, 65_535))
    range: float = setting(250.0, "Farthest hit, from centre to centre", (0, 100_000), "UU")
    arc_degrees: float = setting(120.0, "Whole width of the swing", (0, 360), "degrees")
    cooldown_seconds: float = setting(0.5, "Time between a character's hits", (0, 3600), "s")
    respawn_seconds: float = setting(3.0, "Time spent dead", (0, 3600), "s")


@game.component
class Health(Component):
    """Assign to `points` freely: it is capped at `maximum`, and 0 kills."""

    points = column(np.uint16, replicate="viewers", persist=True)
    maximum = column(np.uint16, replicate="viewers")  # 0: cannot be hurt


@game.component
class Fighter(Component):
    """A character's cooldown, and whether it is waiting to respawn."""

    ready_at = column(np.float64)
    dead = column(np.bool_, persist=True)  # saved, so that logging out is no cure


@game.packet(110)
@dataclass(frozen=True)
class Attack:
    """A packet from a client: a melee attack. It is answered by an `AttackResult`."""

    request: int
    target: int
    seen_tick: int  # the tick that the client was showing others at


@game.packet(111)
@dataclass(frozen=True)
class AttackResult:
    """A packet to the attacker. If `ok` is false, `message` says why."""

    request: int
    ok: bool
    message: str
    damage: int
    killed: bool


@game.packet(112)
@dataclass(frozen=True)
class Hit:
    """A packet to the attacker, the target and its viewers: damage was dealt."""

    attacker: int  # 0 for nobody
    target: int
    damage: int
    killed: bool


@game.packet(113)
@dataclass(frozen=True)
class CombatRules:
    """A packet to each player, on entering and when they change: the settings that clients show."""

    range: float
    arc_degrees: float
    cooldown_seconds: float
    respawn_seconds: float


@dataclass(frozen=True)
class Killed:
    """An event: the character has died. Unless it is despawned, it will respawn."""

    by: Character | None  # who may have left since


@dataclass(frozen=True)
class Respawned:
    """An event: the character is alive again, at a spawn point in the space where it died."""


@dataclass(frozen=True)
class Blow:
    """A message for `world.ask`, which hurts a character on any node. Answers [damage, killed]."""

    attacker: int  # 0 for nobody
    damage: int
