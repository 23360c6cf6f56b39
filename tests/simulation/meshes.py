"""The usual run, on levels with doors. Most are meshes, with a deck to walk under and on."""

import math
from typing import ClassVar

from ecs_server import Pace
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Door, Plan
from tests.simulation.arena import Arena
from tests.simulation.run import Run
from tests.simulation.violation import Violation
from tests.support.meshes import block, flat, mesh_plan

DOORS = "east", "west"
FLOOR_REACH = 1300  # UU; some walk off it
DECK = 200.0, 220.0  # the z of its underside and its top
WALL_HEIGHT = 500.0
SUNK = 0.14  # UU that the step allows


class DoorArena(Arena):
    """The first blocks are doors. `blocks` leaves out those that are open."""

    def __init__(self, random):
        super().__init__(random)
        self.is_mesh, self.all = random.random() < 0.75, self.blocks
        self.bottoms = dict.fromkeys(self.all, -10.0)
        if not self.is_mesh:
            walls = [each.wall(number * (number <= 2)) for number, each in enumerate(self.all, 1)]
            self.level = Level.of(Plan(walls, doors=[*map(Door, DOORS)]))
            return
        self.all = [each._replace(height=min(each.height, WALL_HEIGHT)) for each in self.all]
        self.all.append(deck := self.all[0]._replace(half_depth=400, height=DECK[1]))
        self.bottoms = {each: DECK[0] if each is deck else -10.0 for each in self.all}
        shapes = [*map(self._triangles, self.all)]
        fixed = flat(reach=FLOOR_REACH) + [each for shape in shapes[2:] for each in shape]
        spawns = (0, 0, 0), (deck.x / 2, deck.y / 2, DECK[1])
        self.level = Level.of(mesh_plan(fixed, spawns, dict(zip(DOORS, shapes, strict=False))))
        self.blocks = []

    def follow(self, doors):
        self.closed = [each for each in self.all if not doors.get(self._door_of(each))]
        self.blocks = [] if self.is_mesh else self.closed

    def _door_of(self, block):
        return dict(zip(self.all, DOORS, strict=False)).get(block)

    def _triangles(self, each):
        xs, ys = (-each.half_width, each.half_width), (-each.half_depth, each.half_depth)
        return [
            [
                (each.x + u * each.cos - v * each.sin, each.y + u * each.sin + v * each.cos, z)
                for u, v, z in triangle
            ]
            for triangle in block(xs, ys, (self.bottoms[each], each.height))
        ]


def move_door(run):
    world, name = run.parts.world, run.random.choice(DOORS)
    run.doors[name] = not run.doors[name]
    (world.open_door if run.doors[name] else world.close_door)(name)


class MeshRun(Run):
    MORE_MISHAPS: ClassVar = {move_door: 3}

    def before_starting(self):
        self.doors = dict.fromkeys(DOORS, False)

    def load_level(self):
        self.arena = DoorArena(self.random)
        self.set_levels({MAIN: self.arena.level})
        self.seen["mesh" if self.arena.is_mesh else "walls"] += 1

    def distance(self, a, b):
        return math.dist(a[1:4], b[1:4]) if self.arena.is_mesh else super().distance(a, b)

    def check_places(self):
        self.arena.follow(self.doors)
        super().check_places()
        world, gait = self.parts.world, self.world.settings.movement
        for character in world.characters(world.query(Pace)):
            x, y, z = character.position
            low, high = z + gait.capsule_radius, z + gait.capsule_height - gait.capsule_radius
            for each in self.arena.closed if self.arena.is_mesh else ():
                apart = max(self.arena.bottoms[each] - high, low - each.height, 0)
                gap = math.hypot(each.distance(x, y), apart)
                # Triangles have no inside, so a game may put one in a fixed box where it fits.
                is_door = each in self.arena.all[:2]
                if gap < gait.capsule_radius - SUNK and (gap > 0 or is_door):
                    raise Violation("walls", f"{character} at {x, y, z} is in {each}")

    def differences(self):
        yield from super().differences()
        for client in self.playing:
            if client.session.level.doors != self.doors:
                yield f"{client.name} has the doors as {client.session.level.doors}"
