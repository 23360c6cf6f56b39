"""The module's system: it flies the projectiles, and deals with their hits and blasts."""

from functools import partial

import numpy as np

from ecs_server import World

from .areas import place_area, pulse_areas
from .definition import Array, Impacts, Projectile, game
from .harm import afflict, harm, touches
from .kinds import by_kind
from .launching import launch_for_abilities


@game.system("after_movement")
def fly_projectiles(world: World) -> None:
    """Launch for abilities, fly one tick, and pulse the areas that are due."""
    launch_for_abilities(world)
    impacts = world.flights.advance(partial(_accepts, world))
    for name, table, at in by_kind(world, impacts["kind"]):
        _land(world, name, table, impacts.take(at))
    pulse_areas(world)


def _accepts(world: World, kinds: Array, sources: Array, targets: Array) -> Array:
    accepted = np.zeros(len(kinds), np.bool_)
    for _, table, at in by_kind(world, kinds):
        accepted[at] = touches(world, table, sources[at], targets[at])
    return accepted


def _land(world: World, name: str, table: Projectile, impacts: Array) -> None:
    is_hit = impacts["target"] != 0
    targets, sources = impacts["target"][is_hit], impacts["source"][is_hit]
    harm(world, name, targets, sources, table.damage, quiet=False)
    afflict(world, table.effects, targets, sources)
    if table.blast_radius:
        _blast(world, name, table, impacts.compress(impacts["ended"]))
    if table.area_seconds and name in world.settings.projectiles:
        ends = impacts.compress(impacts["ended"])
        place_area(world, name, ends["position"], sources=ends["source"], space=ends["space"])
    if world.has_hooks(Impacts):
        fields = "id", "source", "target", "position", "space", "ended", "on_level"
        world.run_hooks(Impacts(name, *(impacts[each].copy() for each in fields)))


def _blast(world: World, name: str, table: Projectile, ends: Array) -> None:
    spheres = ends["position"], table.blast_radius, ends["space"], np.ceil(ends["tick"])
    blasts, targets, distances = world.flights.within(*spheres)
    if not len(blasts):
        return
    sources = ends["source"][blasts]
    caught = touches(world, table, sources, targets)
    amounts = table.blast_damage * (1 - (1 - table.blast_edge) * distances / table.blast_radius)
    harm(world, name, targets[caught], sources[caught], amounts[caught].clip(0), quiet=False)
    caught &= targets != ends["target"][blasts]  # who has had the effects already
    afflict(world, table.effects, targets[caught], sources[caught])
