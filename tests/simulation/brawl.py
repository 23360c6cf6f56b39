"""Monsters among players, while a game meddles with them and their level and prefabs change."""

import math
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ecs_server import Game, Identity, Motion, Visibility
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Door, LevelObject, Plan
from ecs_server.modules import combat, effects
from ecs_server.modules.inventory import Loot
from ecs_server.modules.monsters import Mode, Monster, MonsterState
from tests.simulation.arena import Arena
from tests.simulation.hunt import check_replay
from tests.simulation.violation import Violation
from tests.support.rig import Rig, record

STORM_SECONDS, PATIENCE_SECONDS = 10, 30
MONSTERS, PLAYERS, EXTENT = 18, 3, 1200
ATTACK_SECONDS, ATTACK_RANGE, WANDER_RADIUS = 0.5, 150, 200


def _prefabs(leash):
    rules = {"attack_seconds": ATTACK_SECONDS, "wander_radius": WANDER_RADIUS, "damage": 4}
    rules |= {"leash_range": leash, "loot": "coin", "corpse_seconds": 0.3, "respawn_seconds": 1}
    return {
        "wolf": {"character": True, "Health": {"maximum": 40}, "Monster": rules},
        "spider": {"extends": "wolf", "Monster": {"effect": "stun", "windup_seconds": 0}},
        "archer": {"extends": "wolf", "Monster": {"projectile": "arrow", "attack_range": 600}},
    }


SETTINGS = {
    "world": {"half_extent": EXTENT + 200.0, "spawn_half_extent": EXTENT},
    "combat": {"respawn_seconds": 0.5},
    "inventory": {"light_loot": True},
    "effects": {"stun": {"seconds": 0.3, "multiply": {"speed": 0}}},
    "projectiles": {"arrow": {"damage": 4}},
    "loot_tables": {"coin": {"items": {"coin": {}}}},
    "prefabs": _prefabs(900),
}

game = Game()


class Books:
    """What the game notes."""

    def __init__(self):
        self.seen, self.struck_at, self.violations = Counter(), {}, []


@game.hook(combat.Hits)
def judge_strikes(world, hits):
    books = world.state(Books)
    books.seen[hits.cause or "other hits"] += len(hits)
    for source, target in (
        zip(hits.sources, hits.targets, strict=True) if hits.cause == "melee" else ()
    ):
        monster, victim = world.find(int(source)), world.find(int(target))
        faults = {
            "while dead": monster[combat.Fighter].dead and source not in hits.targets,
            "while stunned": effects.value(world, [monster.row], "speed")[0] == 0,
            "from afar or through a wall": not monster.can_reach(
                victim.position, ATTACK_RANGE * 1.26
            ),
            "one that it cannot see": victim[Visibility].concealed or victim.space != monster.space,
            "too soon": world.now - books.struck_at.get(source, -9) < ATTACK_SECONDS - 0.05,
        }
        books.struck_at[source] = world.now
        books.violations += [f"{monster} struck {why}" for why, is_so in faults.items() if is_so]


@game.hook(combat.Deaths)
def count_deaths(world, deaths):
    world.state(Books).seen["deaths"] += int(np.sum(~world[Identity].is_player[deaths.rows]))


@game.system("before_movement")
def meddle(world):
    if world.now < STORM_SECONDS and world.players() and world.query(MonsterState):
        world.later(0, _meddle, world)


def _meddle(world):
    """It draws from the world, so that a replay does the same."""
    pick, place = world.random.integers, world.random.uniform(-EXTENT, EXTENT, 2).tolist()
    monsters, players = map(world.characters, (world.query(MonsterState), world.players()))
    monster, player = monsters[pick(len(monsters))], players[pick(len(players))]
    actions = {
        "hit": lambda: combat.damage(world, monster.id, 25, sources=player.id),
        "slay": lambda: setattr(monster[combat.Health], "points", 0),
        "revive": lambda: combat.revive(world, monster.id),
        "stun": lambda: effects.apply(world, monster.id, "stun"),
        "set a mode": lambda: setattr(monster[MonsterState], "mode", int(pick(Mode.SCRIPTED))),
        "set a target": lambda: setattr(monster[MonsterState], "target", player.id * int(pick(2))),
        "teleport": lambda: monster.teleport(*place),
        "conceal": lambda: setattr(player[Visibility], "concealed", int(pick(4) == 0)),
        "change space": lambda: pick(6) or player.teleport(*place, int(pick(4) == 0)),
        "door": lambda: (world.close_door if pick(2) else world.open_door)("door"),
    }
    if pick(2):
        world.state(Books).seen[name := [*actions][pick(len(actions))]] += 1
        actions[name]()


class Brawl(Rig):
    """Each strike must be fair, and each death drop once. In the calm, all must be well at home."""

    def __init__(self, seed, database, trace):
        super().__init__(seed, start=False, game=game, compact=True, **SETTINGS)
        self._books, self._began, self._errors = self.parts.world.state(Books), self.now, []
        self.seen, self._folder = self._books.seen, tempfile.TemporaryDirectory(prefix="ecs-brawl-")
        self._recording = Path(self._folder.name, "brawl.rec")
        self._recorder = record(self.parts, self._recording)
        self.parts.tasks.failed.connect(self._errors.append)
        self._load_level()
        self.start_game()

    @property
    def age(self):
        return self.now - self._began

    def storm(self):
        players = [self.join() for _ in range(PLAYERS)]
        while self.age < STORM_SECONDS:
            chance = self.random.random()
            if chance < 0.004:
                self._load_level()
            elif chance < 0.01:
                self.configure(prefabs=_prefabs(self.random.choice([0, 400, 900])))
            elif chance < 0.08:
                stick = (self.random.choice([-1, 0, 0, 1]) for _ in "xy")
                self.random.choice(players).play(*stick)
            self.tick()

    def calm(self):
        for player in self.players:
            player.session.leave()
        self.run(0.5)
        deadline = self.now + PATIENCE_SECONDS
        while complaint := next(self._complaints(), None):
            if self.now > deadline:
                raise Violation("homes", complaint)
            self.run(0.2)
        if (coins := self.parts.world.query(Loot)[Loot].count.sum()) != self.seen["deaths"]:
            raise Violation("loot", f"{self.seen['deaths']} deaths have dropped {coins} coins")

    def empty(self):
        self._recorder.close()
        check_replay(self._recording, game)

    def close(self):
        self._recorder.close()
        self.parts.simulation.close()
        self._folder.cleanup()

    def digest(self):
        return f"{hash(tuple(self.world[Motion].position.ravel().tolist())):x}"

    def tick(self):
        super().tick()
        if self._errors:
            raise self._errors[0]
        if self._books.violations:
            raise Violation("strikes", self._books.violations[0])

    def _complaints(self):
        world = self.parts.world
        if len(found := world.query(Monster)) != MONSTERS:
            yield f"there are {len(found)} monsters"
        for monster in world.characters(found):
            state = monster[MonsterState]
            if state.mode > Mode.WANDERING or state.target or monster[Visibility].concealed:
                yield f"{monster} is {Mode(state.mode).name}, after {state.target}, or hidden"
            if math.dist(monster.position[:2], state.spawn_position[:2]) > 2 * WANDER_RADIUS:
                yield f"{monster} stays at {monster.position}, far from {state.spawn_position}"

    def _load_level(self):
        """New walls, of which the first is a door, and new places for the same objects."""
        walls = [each.wall() for each in Arena(self.random).blocks]
        walls[0] = replace(walls[0], door=1)
        kinds, draw = [*SETTINGS["prefabs"]], lambda: self.random.uniform(-EXTENT, EXTENT)
        objects = [
            LevelObject(key=str(n + 1), kind=kinds[n % 3], point=(draw(), draw()))
            for n in range(MONSTERS)
        ]
        self.set_levels({MAIN: Level.of(Plan(walls, doors=[Door("door")], objects=objects))})
