"""Health, death and respawning."""

import numpy as np

from ecs_server import Character, Entered, Pace, Refused, Spawned, World, whole_number

from .definition import Blow, CombatRules, Fighter, Health, Hit, Killed, Respawned, game


class Announced:
    """The rules that players have been sent."""

    rules: CombatRules | None = None


def give_health(character: Character, points: int) -> None:
    """Make a character one that can be attacked, at full health."""
    health = character[Health]
    health.points = health.maximum = whole_number(points, "health", 0, 65_535)


def hurt(world: World, target: Character, damage: int, by: Character | None = None) -> int:
    """Take health, with no check of range or cooldown. Returns how much was taken."""
    damage = whole_number(min(damage, 65_535), "damage", 0, 65_535)
    if not (by is None or isinstance(by, Character)):
        raise TypeError(f"`by` is a Character or None, not {by!r}")
    health = target[Health]
    if not (points := health.points) or target[Fighter].dead:
        return 0
    damage, killed = min(damage, points), damage >= points
    health.points = points - damage
    target.send_to_viewers(Hit(by.id if by else 0, target.id, damage, killed), also=by)
    if killed:
        _kill(world, target, by)
    return damage


def land_blow(
    world: World, target: Character, damage: int, by: Character | None
) -> tuple[int, bool]:
    """Hurt one of our characters, unless it is dead. Returns the damage, and whether it killed."""
    damage = hurt(world, target, damage, by)
    if not damage and is_dead(target):
        raise Refused("the target is already dead")
    return damage, target[Fighter].dead


@game.answers(Blow)
def take_blow(world: World, target: Character, blow: Blow) -> list[int]:
    """Deal a `Blow` on the target's own node."""
    return [*land_blow(world, target, blow.damage, world.find(blow.attacker, remote=True))]


@game.on(Entered)
def welcome(world: World, player: Character, entered: Entered) -> None:
    """Give an entering player its health, or keep it dead if it left dead."""
    if not entered.resumed:
        health = player[Health]
        health.maximum = world.settings.combat.health
        if player[Fighter].dead:
            _lie_dead(world, player)
        elif not health.points:
            health.points = health.maximum
    player.send(_rules(world))


@game.on(Spawned)
def equip_walker(world: World, character: Character, spawned: Spawned) -> None:
    """Let the walkers of `--simulate` be attacked."""
    if character.kind == "walker":
        give_health(character, world.settings.combat.health)


@game.on_start
def note_rules(world: World) -> None:
    """So that a reload can tell whether they have changed."""
    world.state(Announced).rules = _rules(world)


@game.on_reload
def announce_rules(world: World) -> None:
    """Send everyone the `CombatRules`, if they have changed. Old clients expect them anyway."""
    announced, rules = world.state(Announced), _rules(world)
    world.broadcast(rules, world.old_clients() if rules == announced.rules else None)
    announced.rules = rules


@game.system("after_movement")
def settle_health(world: World) -> None:
    """So that a game may simply assign to Health.points, for lava or for regeneration."""
    health, dead = _capped_health(world), world[Fighter].dead
    if np.count_nonzero(dead):
        health.points[dead] = 0
    # In most ticks, all who have a maximum have points, and two counts are enough to show it.
    if np.count_nonzero(health.points) < np.count_nonzero(health.maximum):
        fallen = (health.points == 0) & (health.maximum > 0) & ~dead & world.alive
        for row in np.flatnonzero(fallen).tolist():
            _kill(world, world.character(row), None)


@game.system("before_movement", last=True)
@game.system("after_movement", last=True)
def enforce_health(world: World) -> None:
    """The dead stay dead and rooted, whatever the game's own systems have assigned."""
    health, dead = _capped_health(world), world[Fighter].dead
    if np.count_nonzero(dead):
        health.points[dead] = world[Pace].speed_scale[dead] = 0


def is_dead(character: Character) -> bool:
    """Also if its health is gone, and `settle_health` has yet to notice."""
    return bool(character[Fighter].dead or not character[Health].points)


def _capped_health(world: World) -> Health:
    """Every game pays for this each tick, so it works in place, where a query may copy."""
    health = world[Health]
    np.minimum(health.points, health.maximum, out=health.points)
    return health


def _rules(world: World) -> CombatRules:
    rules = world.settings.combat
    return CombatRules(
        rules.range, rules.arc_degrees, rules.cooldown_seconds, rules.respawn_seconds
    )


def _kill(world: World, victim: Character, by: Character | None) -> None:
    world.later(0, world.emit, victim, Killed(by))  # outside any system, so handlers may spawn
    _lie_dead(world, victim)


def _lie_dead(world: World, victim: Character) -> None:
    victim[Fighter].dead = True
    victim[Pace].speed_scale = 0
    victim.knock_back(0, 0)
    world.later(world.settings.combat.respawn_seconds, _respawn, world, victim)


def _respawn(world: World, character: Character) -> None:
    character[Fighter].dead = False
    character[Health].points = character[Health].maximum
    character[Pace].speed_scale = 1
    character.teleport(*world.spawn_point(character.space))
    world.emit(character, Respawned())
