"""Lasting areas: light entities that hurt those inside them, or apply effects."""

import numpy as np
from numpy.typing import ArrayLike

from ecs_server import Character, Identity, Motion, Prefab, World

from .definition import Area, Array, number_of
from .harm import afflict, harm, touches
from .kinds import by_kind, table_of

LIFT = 1.0  # UU; so that an area on a floor does not look out from inside it
ROUNDING = 1e-6  # s


def place_area(
    world: World, name: str, positions: ArrayLike, *, sources: ArrayLike = 0, space: ArrayLike = 0
) -> None:
    """The area of `[projectiles.<name>]` at each (x, y, z), with no flight before it."""
    table = table_of(world, name)
    if not table.area_seconds:
        raise ValueError(f"[projectiles.{name}] has no area_seconds")
    values = {"kind": number_of(name), "radius": table.area_radius}
    prefab = Prefab("area", {Area: values | {"seconds_left": table.area_seconds}}, name)
    places = np.atleast_2d(positions)
    makers, spaces = (np.broadcast_to(each, len(places)) for each in (sources, space))

    def create(chosen: Array, _for: Character | None = None) -> None:
        if chosen.any():
            at, by = spaces[chosen], makers[chosen]
            world.create(prefab, places[chosen], space=at, components={Area: {"source": by}})

    # A system creates only in the spaces that its node owns, unless it acts for a character.
    foreign = np.isin(spaces, [each for each in set(spaces.tolist()) if not world.owns(each)])
    waiting = np.ones(len(places), np.bool_)
    for maker in np.unique(makers[foreign]).tolist():
        if character := world.find(maker):
            waiting &= ~(theirs := foreign & (makers == maker))
            world.later(0, create, theirs, character)
    create(waiting)


def pulse_areas(world: World) -> None:
    """An area pulses on its first tick, and then at its table's interval while it lasts."""
    if not (found := world.query(Area)):
        return
    areas = found[Area]
    if len(due := np.flatnonzero(areas.seconds_to_pulse <= ROUNDING)):
        pulsing = found.where(due)
        centres = pulsing[Motion].position + np.array([0, 0, LIFT])
        columns = areas.kind[due], areas.source[due], areas.radius[due], pulsing[Identity].space
        kinds, makers, radii, spaces = (each.copy() for each in columns)
        for _, table, at in by_kind(world, kinds):
            areas.seconds_to_pulse[due[at]] += table.area_every_seconds
    areas.seconds_to_pulse -= world.elapsed
    areas.seconds_left -= world.elapsed
    if (is_over := areas.seconds_left <= ROUNDING).any():
        found.where(is_over).destroy()
    for name, table, at in by_kind(world, kinds) if len(due) else ():
        spheres, targets, _ = world.flights.within(centres[at], radii[at], spaces[at])
        sources = makers[at][spheres]
        inside = touches(world, table, sources, targets)
        harm(world, name, targets[inside], sources[inside], table.area_damage, quiet=True)
        afflict(world, table.area_effects, targets[inside], sources[inside])
