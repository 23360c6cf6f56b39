"""Attributes' values, and what the built-in ones do to speed, health and damage."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_server import Pace, Query, World
from ecs_server.modules.combat import Fighter, Hits, OutgoingHits, health_columns

from .definition import BUILT_IN, MAX_HEALTH, SPEED, Array, Attributes, game
from .state import EffectState, settled

MAX_SPEED = 100.0


def value(world: World, rows: Query | ArrayLike, attribute: str) -> NDArray[np.float64]:
    """An attribute of each of these characters, with its effects. A mirror has none of those."""
    if Attributes not in world:
        raise RuntimeError("the effects module is off; switch it on with game.needs(effects.game)")
    state = settled(world)
    index = state.catalog.index_of(attribute)
    if index == MAX_HEALTH:
        write_maximum(world, state)
    return value_at(world, state, row_numbers(world, rows), index)


def row_numbers(world: World, rows: Query | ArrayLike) -> Array:
    """From a query, a mask or numbers."""
    if isinstance(rows, Query):
        return rows.rows
    given = np.atleast_1d(rows)
    if given.dtype.kind == "b":
        return np.flatnonzero(given)
    if len(given) and (given.dtype.kind not in "iu" or given.min() < 0):
        raise IndexError(f"there is no row {given.min()}")
    return given.astype(np.intp)


def value_at(world: World, state: EffectState, rows: Any, index: int) -> Array:
    """(base + the character's own + all that is added) * all that multiplies, within its range."""
    table = state.catalog.ranges[index]
    total: Array = _own(world, state, rows, index) + (state.sums[index][rows] + table.base)
    total *= state.products[index][rows]
    lowest = max(table.lowest, 0) if index in (SPEED, MAX_HEALTH) else table.lowest
    highest = min(table.highest, MAX_SPEED) if index == SPEED else table.highest
    np.minimum(np.maximum(total, lowest, out=total), highest, out=total)
    return total


def _own(world: World, state: EffectState, rows: Any, index: int) -> Any:
    if index == SPEED:
        return 1.0
    if index == MAX_HEALTH:
        return state.own_maximum[rows]
    if index < len(BUILT_IN):
        return getattr(world[Attributes], BUILT_IN[index])[rows]
    component, _, name = state.catalog.ranges[index].column.partition(".")
    if not (kind := world.component_named(component)):
        return 0.0
    has = np.zeros(len(state.owners), np.bool_)
    has[world.query(kind, Pace, remote=True).rows] = True
    return np.where(has[rows], getattr(world[kind], name)[rows], 0.0)


@game.provides("combat.speed_of_the_dead")
@game.speed_factor
def speed(world: World) -> Array:
    """The speed attribute, and 0 for the dead. Combat then leaves `Pace.speed_scale` alone."""
    state = settled(world)
    if state.speeds is None:
        state.speeds = value_at(world, state, slice(None), SPEED).astype(np.float32)
    return state.speeds * ~world[Fighter].dead if Fighter in world else state.speeds


def write_maximum(world: World, state: EffectState) -> None:
    """Bring `Health.maximum` up to date. Whatever else has written there has given a new base."""
    if Fighter not in world:
        return
    maximum = health_columns(world).maximum
    is_new = maximum != state.written_maximum
    if not len(rows := np.flatnonzero(is_new | state.maximum_is_stale)):
        return
    state.maximum_is_stale[rows] = False
    new = rows[is_new[rows]]
    state.own_maximum[new] = maximum[new]
    ours = rows[(state.owners[rows] != 0) & (state.own_maximum[rows] > 0)]
    wanted = np.floor(value_at(world, state, ours, MAX_HEALTH) + 0.5)
    maximum[ours] = np.minimum(np.maximum(wanted, 1), np.iinfo(maximum.dtype).max)
    state.written_maximum[rows] = maximum[rows]


@game.hook(OutgoingHits)
def strengthen(world: World, hits: OutgoingHits) -> None:
    """The `damage` and `critical_chance` of those sources that are this node's."""
    state, rows = settled(world), hits.source_rows
    ours = (rows >= 0) & (state.owners[rows] != 0) if len(state.owners) else rows >= 0
    if ours.any():
        rows, index = rows[ours], state.catalog.attributes
        hits.amounts[ours] *= value_at(world, state, rows, index["damage"])
        hits.critical_chances[ours] += value_at(world, state, rows, index["critical_chance"])


@game.hook(Hits)
def soften(world: World, hits: Hits) -> None:
    """Armour never stops a whole hit, and below 0 it never more than doubles one."""
    state, halving = settled(world), world.settings.combat.armour_halving
    armour = value_at(world, state, hits.rows, state.catalog.attributes["armour"])
    if armour.any():
        share = halving / (halving + np.abs(armour))
        hits.amounts *= np.where(armour >= 0, share, 2 - share)
