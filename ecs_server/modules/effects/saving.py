"""Copies `saved` effects into columns that are saved, and back when a character returns."""

import numpy as np

from ecs_server import Character, Entered, Spawned, World

from .attributes import write_maximum
from .definition import MAX_SAVED, Array, SavedEffects, game
from .running import ranks_of
from .state import EffectState, current, next_ticks, settled

NEVER = -1.0  # saves cannot hold inf


def write_saved(world: World, state: EffectState, rows: Array, slots: Array) -> None:
    """Of each of these rows' saved effects, those that end last."""
    saved, running = world[SavedEffects], state.running
    rows = rows[saved.id[rows, 0] != 0]
    saved.id[rows] = saved.source[rows] = 0
    if not len(slots := slots[state.catalog.saved[running.kind[slots]]]):
        return
    slots = slots[np.lexsort((-running.ends_at[slots], running.row[slots]))]
    ranks = ranks_of(running.row[slots])
    slots, ranks = slots[ranks < MAX_SAVED], ranks[ranks < MAX_SAVED]
    at = running.row[slots], ranks
    saved.id[at], saved.source[at] = state.catalog.ids[running.kind[slots]], running.source[slots]
    saved.stacks[at], saved.strength[at] = running.stacks[slots], running.strength[slots]
    for column, times in (saved.ends_at, running.ends_at), (saved.ticks_at, running.ticks_at):
        column[at] = np.where(times[slots] < np.inf, times[slots], NEVER)


def save_now(world: World, state: EffectState, rows: Array) -> None:
    """For a change between ticks: its player may be saved, and gone, before the next."""
    if len(rows):
        write_saved(world, state, rows, state.slots_of(rows))
        stamp_saved(world, state, rows)


def stamp_saved(world: World, state: EffectState, rows: Array | None = None) -> None:
    """Note the time, since a save may come at any moment. Others' columns stay as they are."""
    saved = world[SavedEffects]
    rows = np.flatnonzero(saved.id[:, 0]) if rows is None else rows
    saved.now[rows] = world.now
    saved.unix_time[rows] = 0 if state.unix_offset is None else world.now + state.unix_offset


@game.on(Entered)
def restore_player(world: World, player: Character, entered: Entered) -> None:
    """One who has only reconnected still has its effects."""
    if not entered.resumed:
        _restore(world, player)


@game.on(Spawned)
def restore_npc(world: World, character: Character, spawned: Spawned) -> None:
    """A lasting NPC comes back with its effects."""
    _restore(world, character)


def _restore(world: World, character: Character) -> None:
    saved, row = world[SavedEffects], character.row
    if not saved.id[row, 0]:
        return
    state = current(world)
    catalog = state.catalog
    kinds = np.array([catalog.kinds_by_id.get(each, -1) for each in saved.id[row].tolist()])
    at = np.flatnonzero(kinds >= 0)
    at = at[catalog.saved[kinds[at]]]
    kinds = kinds[at]
    ends_at, ticks_at = (
        np.where(each[row, at] == NEVER, np.inf, each[row, at] - saved.now[row] + world.now)
        for each in (saved.ends_at, saved.ticks_at)
    )
    state.running.begin(
        row=np.full(len(at), row),
        kind=kinds,
        source=saved.source[row, at],
        stacks=np.minimum(saved.stacks[row, at], catalog.max_stacks[kinds]),
        strength=saved.strength[row, at],
        ends_at=ends_at,
        ticks_at=next_ticks(catalog, kinds, ticks_at, world.now),
    )
    state.running.changed.append(np.array([row]))
    if saved.unix_time[row]:
        state.returned.append((character.id, world.now, float(saved.unix_time[row])))
        take_off_absences(world, state)
    save_now(world, state, np.array([row]))
    write_maximum(world, settled(world))


def take_off_absences(world: World, state: EffectState) -> None:
    """Shorten the effects that run offline. Just after a start, that waits for the Unix time."""
    if state.unix_offset is None:
        return
    returned, state.returned, running = state.returned, [], state.running
    for character_id, returned_at, saved_at in returned:
        if character := world.find(character_id):
            slots = state.slots_of(np.array([character.row]))
            slots = slots[state.catalog.runs_offline[running.kind[slots]]]
            running.ends_at[slots] -= max(returned_at + state.unix_offset - saved_at, 0)
            running.changed.append(running.row[slots])
            running.end(slots[running.ends_at[slots] <= world.now])
