"""Starts, ends and reads effects, on any node's characters."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_server import Character, Query, World
from ecs_server.modules.combat import Deaths, Fighter, can_harm
from ecs_server.modules.combat.pipeline import for_each, tell

from .attributes import row_numbers
from .definition import (
    MAX_SECONDS,
    MAX_STACKS,
    MAX_STRENGTH,
    ApplyEffect,
    Array,
    Attributes,
    NewEffects,
    RemoveEffect,
    game,
)
from .saving import save_now
from .state import EffectState, current


class Running(NamedTuple):
    """One source's effect on one character."""

    name: str
    source: int
    stacks: int
    strength: float
    seconds_left: float  # inf: until removed


def apply(
    world: World,
    targets: ArrayLike,
    name: str,
    *,
    sources: ArrayLike = 0,
    seconds: ArrayLike | None = None,
    strength: ArrayLike = 1.0,
    stacks: ArrayLike = 1,
) -> None:
    """Give `[effects.name]` to the characters with these ids, on any nodes. Ours have it at once.

    Each other argument is one for all, or one for each. `seconds` replaces the table's, and inf
    is until removed. `strength` counts as stacks do, but has no most and may be a fraction.
    """
    state = current(world)
    kind = state.catalog.kind_of(name)
    table, rows = state.catalog.tables[kind], world.rows_of(targets)
    ids = for_each(targets, len(rows), np.uint64, "a target")
    if not (isinstance(sources, np.ndarray) and sources.dtype == np.uint64):
        world.rows_of(sources)  # it refuses what is no id
    holders = for_each(sources, len(rows), np.uint64, "a source")
    seconds = (table.seconds or math.inf) if seconds is None else seconds
    times = for_each(seconds, len(rows), np.float64, "seconds")
    powers = for_each(strength, len(rows), np.float64, "strength")
    counts = for_each(stacks, len(rows), np.float64, "stacks")
    if not _all_within(np.where(times == np.inf, 0, times), 0, MAX_SECONDS):
        raise ValueError(f"seconds is from 0 to {MAX_SECONDS:,.0f} or inf, not {seconds!r}")
    if not _all_within(strength, 0, MAX_STRENGTH):
        raise ValueError(f"strength is from 0 to {MAX_STRENGTH:,.0f}, not {strength!r}")
    if not _all_within(stacks, 1, MAX_STACKS) or (type(stacks) is not int and (counts % 1).any()):
        raise ValueError(f"stacks is a whole number from 1 to {MAX_STACKS}, not {stacks!r}")

    if not len(rows) or Attributes not in world:  # a reload's first table awaits a restart
        return
    wanted = (ids != 0) & (times > 0)
    if table.harmful and Fighter in world:
        wanted &= (rows < 0) | (ids == holders) | can_harm(world, holders, ids)
    ours = _are_ours(state, rows)
    for far in np.flatnonzero(wanted & ~ours).tolist():
        time = float(times[far]) if times[far] < np.inf else 0.0
        message = ApplyEffect(name, int(holders[far]), time, float(powers[far]), int(counts[far]))
        world.start(tell, world, int(ids[far]), message)
    at = np.flatnonzero(wanted & ours)
    if table.ends_on_death and Fighter in world:
        at = at[~world[Fighter].dead[rows[at]]]
    if len(at):
        allowed = np.ones(len(at), np.bool_)
        new = NewEffects(name, ids[at], rows[at], holders[at], times[at], powers[at], allowed)
        _begin(world, state, new, counts[at].astype(np.int64))


def _begin(world: World, state: EffectState, new: NewEffects, stacks: Array) -> None:
    at: slice | Array = slice(None)
    if world.has_hooks(NewEffects):
        world.run_hooks(new)
        state = current(world)
        new.seconds = for_each(new.seconds, len(new), np.float64, "seconds")
        new.strength = np.minimum(
            for_each(new.strength, len(new), np.float64, "strength"), MAX_STRENGTH
        )
        is_there = state.owners[new.rows] == new.targets
        at = np.flatnonzero(new.allowed & is_there & (new.seconds > 0) & (new.strength >= 0))
        if not len(at):
            return
    state.running.apply(
        state.catalog,
        state.catalog.kinds[new.name],
        world.now,
        len(state.owners),
        rows=new.rows[at],
        sources=new.sources[at],
        seconds=new.seconds[at],
        strength=new.strength[at],
        stacks=stacks[at],
    )
    if state.catalog.saved[state.catalog.kinds[new.name]]:
        save_now(world, state, new.rows[at])


def _end(world: World, state: EffectState, slots: Array) -> None:
    running = state.running
    with_saved = running.row[slots[state.catalog.saved[running.kind[slots]]]]
    running.end(slots)
    save_now(world, state, with_saved)


def remove(
    world: World, targets: ArrayLike, name: str | None = None, *, source: int | None = None
) -> None:
    """End an effect, or all, on the characters with these ids. With `source`, only that one's."""
    state, rows = current(world), world.rows_of(targets)
    ours, running = _are_ours(state, rows), state.running
    slots = state.slots_of(rows[ours])
    if name is not None:
        slots = slots[running.kind[slots] == state.catalog.kind_of(name)]
    if source is not None:
        slots = slots[running.source[slots] == np.uint64(source)]
    _end(world, state, slots)
    for target in for_each(targets, len(rows), np.uint64, "a target")[~ours].tolist():
        if target:
            message = RemoveEffect(name, None if source is None else int(source))
            world.start(tell, world, target, message)


def stacks(world: World, rows: Query | ArrayLike, name: str) -> NDArray[np.int64]:
    """How many stacks of the effect each of these characters has, from all sources."""
    state, numbers = current(world), row_numbers(world, rows)
    running, slots = state.running, state.slots_of(numbers)
    slots = slots[running.kind[slots] == state.catalog.kind_of(name)]
    by_row = np.bincount(running.row[slots], running.stacks[slots], len(state.owners))
    return by_row[numbers].astype(np.int64)


def running_on(world: World, character: Character) -> list[Running]:
    """The effects on one of this node's characters, by name and source."""
    state = current(world)
    running, slots = state.running, state.slots_of(np.array([character.row]))
    columns = (
        state.catalog.names[running.kind[slots]],
        running.source[slots],
        running.stacks[slots],
        running.strength[slots],
        running.ends_at[slots] - world.now,
    )
    return sorted(map(Running, *(each.tolist() for each in columns))) if character.present else []


@game.answers(ApplyEffect)
def take_effect(world: World, target: Character, message: ApplyEffect) -> None:
    """Nodes reload at different moments, so this one may not have the table."""
    if isinstance(target, Character) and message.name in world.settings.effects:
        given = {"strength": message.strength, "stacks": message.stacks}
        seconds = message.seconds or math.inf
        apply(world, target.id, message.name, sources=message.source, seconds=seconds, **given)


@game.answers(RemoveEffect)
def lose_effect(world: World, target: Character, message: RemoveEffect) -> None:
    """As `take_effect`."""
    if isinstance(target, Character) and message.name in (None, *world.settings.effects):
        remove(world, target.id, message.name, source=message.source)


@game.hook(Deaths)
def end_with_life(world: World, deaths: Deaths) -> None:
    """End those that do not outlast death."""
    state = current(world)
    slots = state.slots_of(deaths.rows)
    _end(world, state, slots[state.catalog.ends_on_death[state.running.kind[slots]]])


def _are_ours(state: EffectState, rows: Array) -> Array:
    ours: Array = rows >= 0
    return ours & (state.owners[rows] != 0) if ours.any() else ours


def _all_within(values: ArrayLike, low: float, high: float) -> bool:
    if isinstance(values, int | float):
        return low <= values <= high
    given: Array = np.asarray(values, np.float64)
    return not given.size or bool(low <= given.min() and given.max() <= high)
