"""Who may harm whom: teams and safe regions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_server import Identity, Query, Visibility, World

from .definition import Fighter, health_columns
from .hits import Array

SAME_TEAM = "the target is on your team"
SOURCE_IS_SAFE = "you are in a safe place"
TARGET_IS_SAFE = "the target is in a safe place"
NO_TEAM, PLAYERS, NPCS = 0, -1, -2
PARTIES = 1 << 40  # added to a party's number, to keep it apart from those of `Team`


class Fighters:
    """A mask by row of the characters on any node, and the query that it was made from."""

    per_node = True
    query: Query | None = None
    mask: Array


def can_be_hit(world: World) -> NDArray[np.bool_]:
    """By row, whether it holds a living character with health, on any node."""
    health, fighters = health_columns(world), world.state(Fighters)
    found = world.query(Fighter, Visibility, remote=True)
    if found is not fighters.query or len(fighters.mask) != len(health.points):
        fighters.query, fighters.mask = found, np.zeros(len(health.points), np.bool_)
        fighters.mask[found.rows] = True
    is_dead = world[Fighter].dead & world.alive  # a mirror's flag means nothing
    can: Array = fighters.mask & (np.minimum(health.points, health.maximum) > 0) & ~is_dead
    return can


def can_harm(world: World, sources: ArrayLike, targets: ArrayLike) -> NDArray[np.bool_]:
    """For pairs of ids, whether the target is another, living character that the rules leave open.

    Hooks are not asked, and may still refuse the hit.
    """
    ours, theirs = world.rows_of(sources), world.rows_of(targets)
    if len(ours) != len(theirs):
        ours, theirs = np.broadcast_arrays(ours, theirs)
    may: Array = (theirs >= 0) & (theirs != ours)
    if may.any():
        may &= can_be_hit(world)[theirs]
        for refused in refusals_of(world, ours, theirs).values():
            may &= ~refused
    return may


def are_allies(world: World, these: ArrayLike, those: ArrayLike) -> NDArray[np.bool_]:
    """For pairs of ids, whether the two are on one team, whatever `friendly_fire` says."""
    ours, theirs = (teams_of(world, world.rows_of(each)) for each in (these, those))
    allied: Array = (ours == theirs) & (ours != NO_TEAM)
    return allied


def refusals_of(world: World, sources: Array, targets: Array) -> dict[str, Array]:
    """For pairs of rows, the mask that each rule in force refuses, by its text. -1 is unknown."""
    rules, refusals = world.settings.combat, {}
    both, count = np.concatenate([sources, targets]), len(sources)
    if not rules.friendly_fire:
        teams = teams_of(world, both)
        ours, theirs = teams[:count], teams[count:]
        refusals[SAME_TEAM] = (ours == theirs) & (ours != NO_TEAM) & (sources != targets)
    if rules.safe_regions:
        safe = is_safe(world, both)
        refusals[SOURCE_IS_SAFE], refusals[TARGET_IS_SAFE] = safe[:count], safe[count:]
    return refusals


def teams_of(world: World, rows: Array) -> NDArray[np.int64]:
    """A number for each row's team, which is the same on every node. A row of -1 has NO_TEAM."""
    identity, side = world[Identity], np.int64(PLAYERS)
    if not len(identity.id):
        return np.full(len(rows), NO_TEAM)
    if world.settings.combat.default_teams == "parties":
        party = np.asarray(world[Visibility].party)[rows].astype(np.int64)
        side = np.where(party, PARTIES + party, NO_TEAM)  # type: ignore[assignment]
    found = np.where(identity.is_player[rows], side, NPCS)
    if (team := world.provider("combat.teams")) is not None:
        numbers: Any = team(world)[rows]
        found = np.where(numbers, numbers, found)
    return np.where(rows >= 0, found, NO_TEAM).astype(np.int64, copy=False)


def on_team(world: World, rows: Array, teams: Array) -> Array:
    """Whether each row is on its own one of `teams`."""
    is_member: Array = (teams_of(world, rows) == teams) & (teams != NO_TEAM)
    return is_member


def is_safe(world: World, rows: Array) -> Array:
    """Whether each is in one of the `safe_regions`. A row of -1 is not."""
    safe: Array = rows >= 0
    safe[safe.copy()] = world.in_region(rows[safe], world.settings.combat.safe_regions)
    return safe
