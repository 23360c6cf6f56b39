"""Once the links are quiet and everyone rests, each client knows the truth."""

import numpy as np

from ecs.components import Motion
from ecs.entities import Life
from ecs_server.modules.combat import Health
from ecs_server.modules.inventory import Bag, Loot
from net.protocol.compact import YAW_STEP
from tests.simulation import lights

PUBLIC = (Health, "points"), (Health, "maximum"), (Loot, "item"), (Loot, "count")
PRIVATE = (Bag, "item"), (Bag, "count")
ROUNDING = 0.01  # UU


def differences(run):
    """Yields each way in which that is not so yet."""
    world = run.world
    rows = np.flatnonzero(world[Life].alive)
    if world[Motion].velocity[rows].any():
        yield f"not all are at rest: {world[Motion].velocity[rows].tolist()}"
    truths = [(row, run.truth(world.entity_at(row))) for row in rows.tolist()]
    known = lights.all_known(run)
    for client in run.players:
        if not (client.playing and client.session.bound):
            yield f"{client.name} is neither playing nor sent away"
            continue
        for difference in (*_of_itself(run, client), *_of_others(run, client, truths, known)):
            yield f"{client.name} ({'compact' if client.compact else 'version 1'}) {difference}"


def _of_itself(run, client):
    session = client.session
    if session.predictor.state != client.truth:
        yield f"is at {client.truth}, and predicts {session.predictor.state}"
    if session.predictor.unacknowledged():
        yield "has inputs that were never acknowledged"
    if not np.array_equal(session.predictor.level.segments, run.arena.level.geometry.segments):
        yield "is on another level"
    gait = run.world.settings.movement
    for key in "max_walk_speed", "max_acceleration", "capsule_radius":
        if getattr(session.predictor.settings, key) != getattr(gait, key):
            yield f"has an old {key}"
    if client.compact:
        yield from _of_columns(run, client, client.entity.row, PUBLIC + PRIVATE)


def _of_others(run, client, truths, known):
    known = known if client.compact else {}
    aoi, me, seen = run.world.settings.aoi, client.truth, client.sees
    if len(seen) > aoi.max_visible:
        yield f"sees {len(seen)}, more than max_visible"
    if (
        ghosts := seen.keys()
        - known.keys()
        - {truth.id for _, truth in truths if truth.id != me.id}
    ):
        yield f"sees {sorted(ghosts)}, who are not there"
    if client.compact and client.session.characters.keys() != {*seen, me.id}:
        yield "keeps descriptions of others than it sees"
    # A player makes way only for players, and a pile that is a character only for characters.
    characters = seen.keys() - known.keys()
    players = {each.id for each in run.players if each.entity}
    for row, truth in truths:
        distance = run.distance(me, truth)
        if truth.id not in seen:
            rivals = characters & players if truth.id in players else characters
            has_room = len(rivals) < aoi.max_visible
            if truth.id != me.id and has_room and distance < aoi.enter_radius - ROUNDING:
                yield f"does not see {truth}, {distance:.0f} UU away"
        elif distance > aoi.leave_radius + ROUNDING:
            yield f"still sees {truth}, {distance:.0f} UU away"
        elif not (_quantizes(truth, seen[truth.id]) if client.compact else truth == seen[truth.id]):
            yield f"sees {truth} as {seen[truth.id]}"
        elif client.compact:
            yield from _of_columns(run, client, row, PUBLIC)
    yield from _of_lights(run, client, known)


def _of_lights(run, client, known):
    aoi, me, seen = run.world.settings.aoi, client.truth, client.sees
    for truth, kind, name, columns in known.values():
        distance = run.distance(me, truth)
        if truth.id not in seen:
            if len(seen) < aoi.max_visible and distance < aoi.enter_radius - ROUNDING:
                yield f"does not see the {kind} {truth}, {distance:.0f} UU away"
            continue
        has = client.session.characters[truth.id]
        if distance > aoi.leave_radius + ROUNDING:
            yield f"still sees the {kind} {truth}, {distance:.0f} UU away"
        elif not _quantizes(truth, seen[truth.id]):
            yield f"sees the {kind} {truth} as {seen[truth.id]}"
        elif (has.kind, has.name, *map(has.columns.get, columns)) != (
            kind,
            name,
            *columns.values(),
        ):
            yield f"takes the {kind} {name!r} with {columns} for {has}"


def _of_columns(run, client, row, columns):
    character = run.parts.world.character(row)
    known = client.session.characters[character.id]
    if (known.kind, known.name) != (character.kind, character.name):
        yield f"takes {character} for {known}"
    for component, name in columns:
        key = f"{component.__name__}.{name}"
        truth = getattr(run.parts.world[component], name)[row].tolist()
        if known.columns.get(key) != truth:
            yield f"has {known.columns.get(key)} for the {key} of {character}, which is {truth}"


def _quantizes(truth, seen):
    turn = (truth.yaw - seen.yaw + 180) % 360 - 180
    near = all(abs(a - b) <= 0.5 for a, b in zip(truth[1:7], seen[1:7], strict=True))
    return near and abs(turn) <= YAW_STEP / 2 + 1e-4
