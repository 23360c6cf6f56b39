"""Judges melee attacks, a batch at a time, and answers them."""

import numpy as np

from ecs_server import (
    CallFailed,
    Character,
    CharacterGone,
    Motion,
    PacketBatch,
    Refused,
    World,
)

from .definition import (
    Attack,
    AttackResult,
    DealtHits,
    Fighter,
    game,
    health_columns,
)
from .health import land_blow
from .history import where_seen
from .pipeline import MELEE, is_plain, strike
from .rules import refusals_of

EARLY_SECONDS = 0.05  # jitter may bring an attack in this early; the next one waits the longer
FAILED = "the server could not do that"
DEAD = "you are dead"
NO_TARGET = "there is no such target"


@game.on_batch(Attack)
def attack(world: World, attacks: PacketBatch[Attack]) -> None:
    """Judge the attacks together, and strike with those that land."""
    try:
        targets = [world.find(order.target, remote=True) for order in attacks.packets]
        refusals = _judge(world, attacks, targets)
    except Exception:
        for attacker, order in attacks:
            _refuse(attacker, order, FAILED)
        raise
    ready_at, landing = world[Fighter].ready_at, attacks.rows[[not each for each in refusals]]
    cooldown = world.settings.combat.cooldown_seconds
    ready_at[landing] = np.maximum(ready_at[landing], world.now) + cooldown
    if not is_plain(world):
        for (attacker, order), refusal in zip(attacks, refusals, strict=True):
            if refusal:
                _refuse(attacker, order, refusal)
        if len(landing):
            _strike_together(world, attacks.where([not each for each in refusals]))
        return
    for (attacker, order), target, refusal in zip(attacks, targets, refusals, strict=True):
        if refusal or target is None:
            _refuse(attacker, order, refusal)
        elif not target.remote:
            _strike(world, attacker, order, target)
        elif attacker[Fighter].dead:
            _refuse(attacker, order, DEAD)
        else:
            _strike_together(world, PacketBatch(Attack, [attacker], [order]))


@game.on_vetoed(Attack)
def refuse_attack(world: World, attacker: Character, order: Attack, text: str) -> None:
    """It starts no cooldown."""
    _refuse(attacker, order, text)


def _judge(
    world: World, attacks: PacketBatch[Attack], targets: list[Character | None]
) -> list[str]:
    """For each attack, why it is refused, or "" if it lands."""
    rules, health, fighter = world.settings.combat, health_columns(world), world[Fighter]
    ours = attacks.rows
    exists = np.array([each is not None for each in targets])
    theirs = np.array([each.row if each else 0 for each in targets])
    places, is_seen = where_seen(world, ours, theirs, attacks.column("seen_tick"))
    gaps = places - world[Motion].position[ours]
    east, north = gaps[:, 0], gaps[:, 1]
    turn = (np.degrees(np.arctan2(north, east)) - world[Motion].yaw[ours] + 180) % 360 - 180
    is_dead = fighter.dead | (health.points == 0)

    causes = {  # the first that holds is the answer
        DEAD: is_dead[ours],
        "you are not ready yet": world.now < fighter.ready_at[ours] - EARLY_SECONDS,
        "you cannot attack yourself": exists & (theirs == ours),
        # One answer for the absent and the hidden, or attacks would find the hidden.
        NO_TARGET: ~(exists & is_seen),
        "that cannot be attacked": health.maximum[theirs] == 0,
        "the target is already dead": is_dead[theirs],
        "the target is out of range": np.sqrt((gaps * gaps).sum(axis=1)) > rules.range,
        "you are not facing the target": (
            ((east != 0) | (north != 0)) & (np.abs(turn) > rules.arc_degrees / 2)
        ),
        "something is in the way": ~world.can_reach(ours, places, rules.range),
    }
    if not is_plain(world):  # before the cooldown, which only a hit starts
        causes |= refusals_of(world, ours, theirs)
    causes[""] = np.ones(len(ours), np.bool_)
    answers = [*causes]
    return [answers[first] for first in np.array([*causes.values()]).argmax(axis=0).tolist()]


def _strike(world: World, attacker: Character, order: Attack, target: Character) -> None:
    """Deal the damage with no arrays, which is quicker if there are no hooks, and answer."""
    try:
        if attacker[Fighter].dead:  # from an earlier attack of the batch
            raise Refused(DEAD)
        damage, killed = land_blow(world, target, world.settings.combat.damage, attacker, MELEE)
    except Refused as refusal:
        _refuse(attacker, order, str(refusal))
    except CharacterGone:
        _refuse(attacker, order, NO_TARGET)
    except Exception as error:
        world.start(_fail, world, attacker, order, error)
    else:
        attacker.send(AttackResult(order.request, True, "", damage, killed))


def _fail(world: World, attacker: Character, order: Attack, error: Exception) -> None:
    """In a handler of its own, so that it is logged and the rest of the batch goes on."""
    _refuse(attacker, order, FAILED)
    raise error


def _strike_together(world: World, attacks: PacketBatch[Attack]) -> None:
    """Through the pipeline, as one batch of hits."""
    try:
        sources = [each.id for each in attacks.players]
        outcomes = strike(world, attacks.column("target"), sources, world.settings.combat.damage)
    except Exception:
        for attacker, order in attacks:
            _refuse(attacker, order, FAILED)
        raise
    for (attacker, order), outcome in zip(attacks, outcomes, strict=True):
        if isinstance(outcome, DealtHits):
            world.start(_strike_on_its_node, world, attacker, order, outcome)
        else:
            _answer(attacker, order, *outcome)


async def _strike_on_its_node(
    world: World, attacker: Character, order: Attack, hit: DealtHits
) -> None:
    try:
        target = world.find(order.target, remote=True)
        _answer(attacker, order, *await world.ask(target or order.target, hit))
    except (CharacterGone, CallFailed):
        _refuse(attacker, order, NO_TARGET)
    except Exception:
        _refuse(attacker, order, FAILED)
        raise


def _answer(attacker: Character, order: Attack, damage: int, killed: bool, refusal: str) -> None:
    attacker.send(AttackResult(order.request, not refusal, refusal, damage, killed))


def _refuse(attacker: Character, order: Attack, why: str) -> None:
    attacker.send(AttackResult(order.request, False, why, 0, False))
