"""Whom a projectile touches, and what it does to them."""

import numpy as np

from ecs_server import World
from ecs_server.modules import combat, effects

from .definition import Array, Projectile


def touches(world: World, table: Projectile, sources: Array, targets: Array) -> Array:
    """For pairs of ids, whether the target is one that the kind `affects`."""
    rows = world.rows_of(targets)
    if not world.settings.combat.enabled:
        return (rows >= 0) & ((sources != targets) | (table.affects != "enemies"))  # type: ignore[no-any-return]
    if table.affects == "enemies":
        return combat.can_harm(world, sources, targets)
    is_open: Array = (rows >= 0) & combat.can_be_hit(world)[rows]
    if table.affects == "allies":
        is_open &= (sources == targets) | combat.are_allies(world, sources, targets)
    return is_open


def harm(
    world: World, name: str, targets: Array, sources: Array, amounts: Array | float, quiet: bool
) -> None:
    """Deal damage, with the kind's name as its cause."""
    if len(targets) and np.any(amounts):
        combat.damage(world, targets, amounts, sources=sources, cause=name, quiet=quiet)


def afflict(world: World, names: list[str], targets: Array, sources: Array) -> None:
    """Apply those of these effects that the settings still have."""
    for name in names if len(targets) else ():
        if name in world.settings.effects:
            effects.apply(world, targets, name, sources=sources)
