"""Effects and attributes: timed modifiers that stack, tick, expire and can be saved.

docs/guides/effects.md describes these names.
"""

from . import ticking  # noqa: F401  (it declares the systems)
from .applying import Running, apply, remove, running_on, stacks
from .attributes import value
from .definition import (
    Attribute,
    Attributes,
    Effect,
    EffectCatalog,
    ExpiredEffects,
    NewEffects,
    game,
)

__all__ = [
    "Attribute",
    "Attributes",
    "Effect",
    "EffectCatalog",
    "ExpiredEffects",
    "NewEffects",
    "Running",
    "apply",
    "game",
    "remove",
    "running_on",
    "stacks",
    "value",
]
