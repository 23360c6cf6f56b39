"""Monsters from prefabs: they wander, patrol, notice, chase, attack, return, drop and respawn.

docs/guides/monsters.md describes these names.
"""

from . import loot
from .definition import Mode, Monster, MonsterState, PatrolPoint, game
from .loot import drop_from_table
from .ticking import run_monsters

__all__ = [
    "Mode",
    "Monster",
    "MonsterState",
    "PatrolPoint",
    "drop_from_table",
    "game",
    "loot",
    "run_monsters",
]
