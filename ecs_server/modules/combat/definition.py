"""The module's settings, columns, packets and events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ecs_server import Character, Component, Game, Section, World, column, columns_of, setting

game = Game()
teams = Game()  # apart, since its column changes the schema

MOST_HEALTH = 2**32 - 1  # with a game's own, wider `Health`


@game.settings("combat")
class CombatSettings(Section):
    """Health, melee attacks, death and respawning."""

    enabled: bool = setting(True, "Run the combat module", restart=True)
    health: int = setting(100, "Full health of a player, set on entering", (1, MOST_HEALTH))
    damage: int = setting(20, "Health that one hit takes", (0, MOST_HEALTH))
    range: float = setting(250.0, "Farthest hit, from centre to centre", (0, 100_000), "UU")
    arc_degrees: float = setting(120.0, "Whole width of the swing", (0, 360), "degrees")
    cooldown_seconds: float = setting(0.5, "Time between a character's hits", (0, 3600), "s")
    respawn_seconds: float = setting(3.0, "Time spent dead", (0, 3600), "s")
    friendly_fire: bool = setting(True, "Whether a character can harm others of its team")
    default_teams: Literal["sides", "parties"] = setting(
        "sides", "Teams where `Team` sets none: players against NPCs, or each party of players"
    )
    safe_regions: str = setting("", "Name or kind of the regions where nobody hits or is hit")
    critical_chance: float = setting(0.0, "Share of hits that are critical", (0, 1))
    critical_multiplier: float = setting(2.0, "Multiplies a critical hit's damage", (0, 1000))
    armour_halving: float = setting(100.0, "The armour that halves damage", (0.001, 1e9))

    def problems(self, settings: Any) -> Iterator[str]:
        """Full health must fit in `Health`."""
        most = np.iinfo(columns_of(settings, "Health").get("maximum", np.uint32)).max
        if self.health > most:
            yield f"combat.health: is over {most:,}, so the game must declare a wider Health"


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


@teams.component
class Team(Component):
    """Which team a character is on. With 0, `combat.default_teams` decides."""

    number = column(np.uint16, replicate="viewers", persist=True)


@teams.provides("combat.teams")
def team_numbers(world: World) -> Any:
    """A provider, because a game's own component may be named Team too."""
    return world[Team].number


def health_columns(world: World) -> Health:
    """As `world[Health]`, also if the game has declared a wider `Health` of its own."""
    kind: Any = world.component_named("Health")
    columns: Health = world[kind]
    return columns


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


@dataclass(frozen=True)
class DealtHits:
    """A message that carries hits to their target's node. Answers [taken, killed, refusal]."""

    sources: list[int]
    source_teams: list[int]
    amounts: list[float]
    critical: list[bool]
    cause: str
    quiet: bool


@dataclass(frozen=True)
class Healing:
    """A message that carries `heal` to its target's node."""

    amount: int
