"""Projectiles, hitscan, blasts and lasting areas, from `[projectiles.NAME]` tables.

docs/guides/projectiles.md describes these names.

Its files import each other relatively, so that a game can copy the folder.
"""

from . import flying  # noqa: F401  (it declares the system)
from .areas import place_area
from .definition import Area, Impacts, ProjectileKind, game
from .launching import launch

__all__ = ["Area", "Impacts", "ProjectileKind", "game", "launch", "place_area"]
