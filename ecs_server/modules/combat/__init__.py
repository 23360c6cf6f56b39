"""Combat: health, one pipeline for all damage, melee attacks, death and respawning.

docs/guides/modules.md and docs/guides/damage.md describe these names.

Its files import each other relatively, so that a game can copy the folder.
"""

from . import attacks  # noqa: F401  (it declares the handlers)
from .definition import (
    Attack,
    AttackResult,
    Blow,
    CombatRules,
    Fighter,
    Health,
    Hit,
    Killed,
    Respawned,
    Team,
    game,
    health_columns,
    teams,
)
from .health import give_health, hurt, revive
from .hits import Deaths, Hits, LandedHits, OutgoingHits
from .log import last_deaths, last_hits
from .pipeline import damage, heal
from .rules import are_allies, can_be_hit, can_harm

__all__ = [
    "Attack",
    "AttackResult",
    "Blow",
    "CombatRules",
    "Deaths",
    "Fighter",
    "Health",
    "Hit",
    "Hits",
    "Killed",
    "LandedHits",
    "OutgoingHits",
    "Respawned",
    "Team",
    "are_allies",
    "can_be_hit",
    "can_harm",
    "damage",
    "game",
    "give_health",
    "heal",
    "health_columns",
    "hurt",
    "last_deaths",
    "last_hits",
    "revive",
    "teams",
]
