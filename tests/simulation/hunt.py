"""NPCs that take random orders while doors move, and the level and the settings change."""

import math
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ecs_server import Arrived, Game, MoveStatus, NoWay
from ecs_server.app.assembly import build_offline
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Door, Plan
from ecs_server.recording.replayer import Replayer
from ecs_server.runtime.bundle import GameBundle
from tests.simulation.arena import Arena
from tests.simulation.violation import Violation
from tests.support.rig import Rig, record

STORM_SECONDS, PATIENCE_SECONDS = 8, 40
NPCS, SPACES, DOORS, EXTENT = 24, 2, 2, 1200
SAMPLE = 20  # UU between the points of the simulator's own map
SURE_GAP = 45  # UU that a way must clear walls by, beyond the radius, to be certain


class Orders:
    """What the game keeps. It draws from the world, so that a replay does the same."""

    def __init__(self):
        self.npcs, self.goals, self.news, self.seen = [], {}, {}, Counter()


def _place(world):
    return world.random.uniform(-EXTENT, EXTENT, 2).tolist()


def _meddle(world):
    orders, pick = world.state(Orders), world.random.integers
    while len(orders.npcs) < NPCS:
        orders.npcs.append(world.spawn("rat", *_place(world), space=pick(SPACES)))
    npc, other = (orders.npcs[each] for each in pick(NPCS, size=2))
    if world.now > STORM_SECONDS:
        if not orders.goals:
            for each in orders.npcs:
                orders.goals[each.id] = each.position, _place(world)
                world.move_to(each, orders.goals[each.id][1])
            orders.news.clear()
        return
    door = world.close_door if pick(2) else world.open_door
    actions = {
        "to a place": lambda: world.move_to(npc, _place(world)),
        "to one place": lambda: world.move_to(
            [each.row for each in orders.npcs[::3]], _place(world)
        ),
        "after another": lambda: world.move_to(npc, other),
        "after players": lambda: [world.move_to(npc, each) for each in world.players().ids],
        "stop": lambda: world.stop(npc),
        "teleport": lambda: npc.teleport(*_place(world), pick(SPACES)),
        "knock back": lambda: npc.knock_back(*_place(world)),
        "despawn": lambda: orders.npcs.remove(npc) or npc.despawn(),
        "door": lambda: door(f"door {pick(DOORS)}", pick(SPACES)),
    }
    orders.seen[name := [*actions][pick(len(actions))]] += 1
    actions[name]()


def _note(world, npc, event):
    world.state(Orders).news.setdefault(npc.id, []).append(event)
    world.state(Orders).seen[getattr(event, "reason", "arrived")] += 1


game = Game()
game.on(Arrived)(_note)
game.on(NoWay)(_note)


@game.system("before_movement")
def meddle(world):
    world.later(0, _meddle, world)


class Hunt(Rig):
    """In the calm, each gets a last order. It must end, and in `Arrived` if a way is certain."""

    def __init__(self, seed, database, trace):
        world = {"half_extent": EXTENT + 200.0}
        simulation = {"search_budget": (100, 8000)[seed % 2]}
        super().__init__(seed, start=False, game=game, world=world, simulation=simulation)
        self._orders, self._began = self.parts.world.state(Orders), self.now
        self.seen, self._errors = self._orders.seen, []
        self._folder = tempfile.TemporaryDirectory(prefix="ecs-hunt-")
        self._recording = Path(self._folder.name, "hunt.rec")
        self._recorder = record(self.parts, self._recording)
        self.parts.tasks.failed.connect(self._errors.append)
        self._load_level()
        self.start_game()

    @property
    def age(self):
        return self.now - self._began

    def storm(self):
        player, work = self.join(), self.host.work
        while self.age < STORM_SECONDS - 0.5:
            chance = self.random.random()
            self.host.work = work if self.random.random() < 0.2 else lambda: None  # slow bakes
            if chance < 0.005:
                self._load_level()
            elif chance < 0.01:
                self.configure(movement={"capsule_radius": self.random.choice([20.0, 34.0, 50.0])})
            elif chance < 0.06:
                player.play(self.random.uniform(-1, 1), self.random.uniform(-1, 1))
            self.tick()
        self.host.work = work

    def calm(self):
        world, orders = self.parts.world, self._orders
        self.run_until(lambda: orders.goals)
        deadline = self.now + PATIENCE_SECONDS
        while (world.move_status([each.row for each in orders.npcs]) == MoveStatus.MOVING).any():
            if self.now > deadline:
                raise Violation("orders", "an NPC has neither arrived nor given up")
            self.tick()
        rooms = [self._rooms(space) for space in range(SPACES)]
        for npc in orders.npcs:
            (start, goal), news = orders.goals[npc.id], orders.news.get(npc.id, [])
            if len(news) != 1:
                raise Violation("orders", f"{npc} was told {news} of one order")
            if news == [Arrived()] and math.dist(npc.position[:2], goal) > 500:
                raise Violation("orders", f"{npc} at {npc.position} has arrived at {goal}")
            first, last = (rooms[npc.space].get(_sample(each)) for each in (start, goal))
            self.seen["certain"] += first is not None and first == last
            if first is not None and first == last and news != [Arrived()]:
                raise Violation("ways", f"{npc} was told {news} from {start} to {goal}")

    def empty(self):
        self._recorder.close()
        check_replay(self._recording, game)

    def close(self):
        self._recorder.close()
        self.parts.simulation.close()
        self._folder.cleanup()

    def digest(self):
        return f"{hash(tuple(each.position for each in self._orders.npcs)):x}"

    def tick(self):
        super().tick()
        if self._errors:
            raise self._errors[0]

    def _load_level(self):
        """The arena's first blocks are doors."""
        self._blocks = Arena(self.random).blocks
        walls = [each.wall() for each in self._blocks]
        walls[:DOORS] = [replace(walls[number], door=number + 1) for number in range(DOORS)]
        doors = [Door(f"door {number}") for number in range(DOORS)]
        self.set_levels({MAIN: Level.of(Plan(walls, doors=doors))})

    def _rooms(self, space):
        """Points that are well clear of every block, each with a name for all that it joins."""
        is_open = [*self.parts.world.doors(space).values()]
        blocks = [each for n, each in enumerate(self._blocks) if n >= DOORS or not is_open[n]]
        gap, most = self.world.settings.movement.capsule_radius + SURE_GAP, EXTENT // SAMPLE
        free = {
            (i - most, j - most)
            for i, j in np.ndindex(2 * most + 1, 2 * most + 1)
            if all(each.distance((i - most) * SAMPLE, (j - most) * SAMPLE) > gap for each in blocks)
        }
        rooms = {}
        for first in sorted(free):
            waiting = [first]
            while waiting:
                if (point := waiting.pop()) in free and point not in rooms:
                    (i, j), rooms[point] = point, first
                    waiting += (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)
        return rooms


def check_replay(recording, game):
    replayer = Replayer(recording, GameBundle(game), build_offline)
    while replayer.step():
        pass
    replayer.close()
    if replayer.first_difference is not None:
        raise Violation("replay", f"it differs at tick {replayer.first_difference}")


def _sample(point):
    return round(point[0] / SAMPLE), round(point[1] / SAMPLE)
