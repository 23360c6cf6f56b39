"""A run with the effects module, beside a slow and obvious twin of its rules."""

import math
from typing import ClassVar

from ecs_server import Entered, Game, Pace
from ecs_server.modules import combat, effects
from tests.simulation.run import Run
from tests.simulation.violation import Violation

SLOW = {"slow": 0.5, "chill": 0.9, "freeze": 0.4}
TABLES = {
    "slow": {"seconds": 0.7, "multiply": {"speed": 0.5}, "max_stacks": 2},
    "chill": {"seconds": 2, "multiply": {"speed": 0.9}, "group": "cold", "max_stacks": 3},
    "freeze": {"seconds": 0.4, "multiply": {"speed": 0.4}, "group": "cold", "refresh": "keep"},
    "poison": {"seconds": 1, "damage": 9, "every_seconds": 0.2, "refresh": "extend"},
    "ward": {"seconds": 30, "add": {"armour": 7}, "saved": True, "ends_on_death": False},
    "giant": {"seconds": 1.5, "add": {"max_health": 20}, "max_stacks": 4, "saved": True},
}

game = Game()
for name, keys in TABLES.items():
    game.define("effects", name, **keys)


class Twin(dict):
    """By character id: {(name, source): (stacks, end)}, and when it was last in the world."""

    def __init__(self):
        self.seen_at = {}

    def keep(self, character_id, is_kept):
        held = self.get(character_id, {})
        self[character_id] = {key: each for key, each in held.items() if is_kept(key[0], each[1])}


@game.hook(combat.Deaths)
def die(world, deaths):
    for victim in deaths.targets.tolist():
        world.state(Twin).keep(victim, lambda name, end: name == "ward")


@game.on(Entered)
def come_back(world, player, entered):
    twin = world.state(Twin)
    if not entered.resumed:
        away = world.now - twin.seen_at.get(player.id, 0)
        twin.keep(player.id, lambda name, end: TABLES[name].get("saved"))
        twin[player.id] = {key: (n, end + away) for key, (n, end) in twin[player.id].items()}
        twin.seen_at[player.id] = world.now


@game.system("after_movement", last=True)
def compare(world):
    twin = world.state(Twin)
    for player in world.characters(world.players()):
        twin.seen_at[player.id] = world.now
        twin.keep(player.id, lambda name, end: end > world.now + 1e-6)
        held = twin[player.id]
        found = {(e.name, e.source): e for e in effects.running_on(world, player)}
        if found.keys() != held.keys() or any(
            found[key].stacks != n or abs(found[key].seconds_left + world.now - end) > 1e-6
            for key, (n, end) in held.items()
        ):
            raise Violation("modifiers", f"at {world.now}, {player} has {found}, not {held}")
        stacks = [(name, n) for (name, _), (n, _) in held.items()]
        speed = math.prod(0.5**n for name, n in stacks if name == "slow")
        speed *= min([1, *(SLOW[name] ** n for name, n in stacks if name in ("chill", "freeze"))])
        wanted = (
            speed,
            sum(7 for name, _ in stacks if name == "ward"),
            100 + sum(20 * n for name, n in stacks if name == "giant"),
            1,
        )
        values = (
            *(effects.value(world, player.row, each).item() for each in ("speed", "armour")),
            player[combat.Health].maximum,
            player[Pace].speed_scale,
        )
        if not all(map(math.isclose, values, wanted)):
            raise Violation("modifiers", f"{player} has the attributes {values}, not {wanted}")


def afflict(run):
    world, random = run.parts.world, run.random
    players = [each for each in world.characters(world.players()) if not each[combat.Fighter].dead]
    if not players:
        return
    name, targets = random.choice([*TABLES]), random.choices([each.id for each in players], k=3)
    sources, table = random.choices(range(3), k=3), world.settings.effects[name]
    effects.apply(world, targets, name, sources=sources)
    for target, source in zip(targets, sources, strict=True):
        held, fresh = world.state(Twin).setdefault(target, {}), world.now + table.seconds
        stacks, end = held.get((name, source), (0, None))
        ends = {"restart": fresh, "extend": (end or 0) + table.seconds, "keep": end}
        held[name, source] = (
            min(stacks + 1, table.max_stacks),
            ends[table.refresh] if end else fresh,
        )


def dispel(run):
    world, gone = run.parts.world, run.random.choice([*TABLES])
    for target in world.players().ids.tolist()[::2]:
        effects.remove(world, target, gone)
        world.state(Twin).keep(target, lambda name, end: name != gone)


class EffectsRun(Run):
    MORE_GAMES: ClassVar = (game,)
    MORE_MISHAPS: ClassVar = {afflict: 12, dispel: 1}

    def differences(self):
        yield from super().differences()
        world = self.parts.world
        for client in self.playing:
            for shown in [*client.session.characters] if client.session.schema else ():
                if character := world.find(shown):
                    seen = {each.name for each in client.session.effects(self.now, shown)}
                    true = {each.name for each in effects.running_on(world, character)}
                    self.seen["effect shown"] += len(seen)
                    if seen != true and client.compact:
                        yield f"{client.name} sees {seen} on {character}, which has {true}"
