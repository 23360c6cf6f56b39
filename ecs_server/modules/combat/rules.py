"""Who may harm whom: teams and safe regions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_server import Identity, Visibility, World

from .definition import Fighter, health_columns
from .hits import Array

SAME_TEAM = "the target is on your team"
SOURCE_IS_SAFE = "you are in a safe place"
TARGET_IS_SAFE = "the target is in a safe place"
NO_TEAM, PLAYERS, NPCS = 0, -1, -2
PARTIES = 1 << 40  # added to a party's number, to keep it apart from those of `Team`


def can_be_hit(world: World) -> NDArray[np.bool_]:
    """By row, whether it holds a living character with health, on any node."""
    health, present = health_columns(world), np.zeros(len(world[Identity].id), np.bool_)
    present[world.query(Fighter, Visibility, remote=True).rows] = True
    is_dead = world[Fighter].dead & world.alive  # a mirror's flag means nothing
    return present & (health.points > 0) & (health.maximum > 0) & ~is_dead


def can_harm(world: World, sources: ArrayLike, targets: ArrayLike) -> NDArray[np.bool_]:
    """For pairs of ids, whether the target is another, living character that the rules leave open.

    Hooks are not asked, and may still refuse the hit.
    """
    ours, theirs = np.broadcast_arrays(world.rows_of(sources), world.rows_of(targets))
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
    if not rules.friendly_fire:
        refusals[SAME_TEAM] = on_team(world, targets, teams_of(world, sources)) & (
            sources != targets
        )
    if rules.safe_regions:
        refusals[SOURCE_IS_SAFE] = is_safe(world, sources)
        refusals[TARGET_IS_SAFE] = is_safe(world, targets)
    return refusals


def teams_of(world: World, rows: Array) -> NDArray[np.int64]:
    """A number for each row's team, which is the same on every node. A row of -1 has NO_TEAM."""
    teams, known = np.zeros(len(rows), np.int64), rows >= 0
    rows, side = rows[known], np.int64(PLAYERS)
    if world.settings.combat.default_teams == "parties":
        party = np.asarray(world[Visibility].party)[rows].astype(np.int64)
        side = np.where(party, PARTIES + party, NO_TEAM)  # type: ignore[assignment]
    found = np.where(world[Identity].is_player[rows], side, NPCS)
    if (team := world.provider("combat.teams")) is not None:
        numbers: Any = team(world)[rows]
        found = np.where(numbers, numbers, found)
    teams[known] = found
    return teams


def on_team(world: World, rows: Array, teams: Array) -> Array:
    """Whether each row is on its own one of `teams`."""
    is_member: Array = (teams_of(world, rows) == teams) & (teams != NO_TEAM)
    return is_member


def is_safe(world: World, rows: Array) -> Array:
    """Whether each is in one of the `safe_regions`. A row of -1 is not."""
    safe: Array = rows >= 0
    safe[safe.copy()] = world.in_region(rows[safe], world.settings.combat.safe_regions)
    return safe
