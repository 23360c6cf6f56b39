"""Tells clients of effects and attributes, through replicated columns and a catalog of names."""

from typing import Any

import numpy as np

from ecs_server import Character, Entered, Identity, Pace, Query, World

from .attributes import value_at
from .definition import (
    FEW_SHOWN,
    MAX_SECONDS,
    MAX_SHOWN,
    MAX_STACKS,
    Array,
    EffectCatalog,
    MoreEffects,
    ShownAttributes,
    ShownEffects,
    game,
)
from .running import ranks_of, starts_of
from .state import EffectState, current


class AnnouncedCatalog:
    """The catalog that players have been sent."""

    catalog: EffectCatalog | None = None


@game.on(Entered)
def send_catalog(world: World, player: Character, entered: Entered) -> None:
    """The names that the player's client needs, to read the columns."""
    player.add(ShownAttributes)
    world.state(AnnouncedCatalog).catalog = catalog = current(world).catalog.packet
    player.send(catalog)


@game.on_reload
def announce_catalog(world: World) -> None:
    """Only if it has changed."""
    announced, catalog = world.state(AnnouncedCatalog), current(world).catalog.packet
    if catalog != announced.catalog:
        announced.catalog = catalog
        world.broadcast(catalog)


def show_effects(world: World, state: EffectState, rows: Array, slots: Array) -> None:
    """One entry for each kind on these rows: all sources' stacks, and the latest end."""
    running, shown = state.running, np.zeros((len(rows), MAX_SHOWN, 2), np.uint32)
    if len(slots := slots[state.catalog.shown[running.kind[slots]]]):
        slots = slots[np.argsort(running.row[slots] << 16 | running.kind[slots])]
        starts = starts_of(running.row[slots], running.kind[slots])
        stacks = np.minimum(np.add.reduceat(running.stacks[slots], starts), MAX_STACKS)
        ends_at = np.maximum.reduceat(running.ends_at[slots], starts)
        # An end, and not the time left, so that nothing is sent while it runs.
        unix_time = np.minimum(ends_at, world.now + 2 * MAX_SECONDS) + (state.unix_offset or 0)
        ends = np.maximum(np.rint(unix_time * 100).astype(np.int64) % 2**32, 1)
        ends *= (ends_at < np.inf) & (state.unix_offset is not None)
        holders, kinds = running.row[slots[starts]], running.kind[slots[starts]]
        ranks = ranks_of(holders)
        entries = np.column_stack([state.catalog.ids[kinds] << 8 | stacks, ends])
        fits = ranks < MAX_SHOWN
        shown[np.searchsorted(rows, holders[fits]), ranks[fits]] = entries[fits]
    values = shown.reshape(len(rows), -1)
    everyone = world.query(Pace)
    changed = everyone.where(np.searchsorted(everyone.rows, rows))
    _write(world, ShownEffects, changed, rows, values[:, : 2 * FEW_SHOWN])
    _write(world, MoreEffects, changed, rows, values[:, 2 * FEW_SHOWN :])


def _write(world: World, component: Any, changed: Query, rows: Array, values: Array) -> None:
    """Only those with something to show have the component. `rows` are sorted."""
    world[component].slots[rows] = values
    has, needs = changed.has(component), values[:, 0] != 0
    if (gains := needs & ~has).any():
        changed.where(gains).add(component, slots=values[gains])
    if (loses := has & ~needs).any():
        changed.where(loses).remove(component)


def show_attributes(world: World, state: EffectState) -> None:
    """On every tick, since the game may have written to a column that an attribute reads."""
    if len(rows := np.flatnonzero(world[Identity].is_player & (state.owners != 0))):
        shown = world[ShownAttributes].values
        values = np.zeros((len(rows), shown.shape[1]), np.float32)
        for place, name in enumerate(state.catalog.packet.attributes):
            values[:, place] = value_at(world, state, rows, state.catalog.attributes[name])
        shown[rows] = values
