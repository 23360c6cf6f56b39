"""What navigation costs: a chase against random walks, many monsters, and baking.

Usage: python profiling/navigation.py chase LEVEL | monsters | bake [LEVEL...]
"""

import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median

import numpy as np

from ecs.entities import Array
from ecs.settings import Settings
from ecs_server import Game, Identity, Motion, MoveStatus, Pace, Query, World
from ecs_server.app.loopback import LoopbackCrowd
from ecs_server.app.profiler import PhaseTimes
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.loading import load_levels
from ecs_server.levels.plan import Ground, Plan, Wall
from ecs_server.runtime.bundle import GameBundle
from systems.movement import body_of
from systems.navigation.baking import bake
from systems.navigation.graph import BakeRules

ROUNDS, TICKS_A_ROUND = 30, 20
RETARGET_SECONDS = 5  # on average, after which a chaser picks another player, wherever that is

Behaviour = Callable[[World, Query], None]


class CpuTimes(PhaseTimes):
    """Counts this thread's CPU time, which a busy machine disturbs less."""

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        started = time.thread_time()
        yield
        self.seconds[phase].append(time.thread_time() - started)


def walk_at_random(world: World, npcs: Query) -> None:
    """With no navigation: each turns every 2 s on average."""
    turning = npcs.where(world.random.random(len(npcs)) < world.elapsed / 2)
    headings = world.random.uniform(-np.pi, np.pi, len(turning))
    world.steer(turning, np.column_stack([np.cos(headings), np.sin(headings)]))


def chase(world: World, npcs: Query) -> None:
    statuses = world.move_status(npcs)
    is_free = (statuses == MoveStatus.IDLE) | (statuses == MoveStatus.NO_WAY)
    is_bored = world.random.random(len(npcs)) < world.elapsed / RETARGET_SECONDS
    choosing = npcs.where(is_free | is_bored)
    world.move_to(choosing, world.random.choice(world.players().ids, len(choosing)))


def hunt_or_wander(world: World, npcs: Query) -> None:
    """Each chases a player within 1,500 UU, and otherwise strolls from place to place."""
    players, prey = np.flatnonzero(world[Identity].is_player), np.zeros(len(world.alive), np.uint64)
    seen, seers = world.neighbours(players, 1500)
    prey[seers] = world[Identity].id[seen]
    prey = prey[npcs.rows]
    world.move_to(npcs.where(prey > 0), prey[prey > 0])
    idle = npcs.where((prey == 0) & (world.move_status(npcs) != MoveStatus.MOVING))
    world.move_to(idle, world.random_walkable(idle[Motion].position, 1000), speed=0.5)


def crowd_of(
    level: Level, players: int, npcs: int, behave: Behaviour, reach: float
) -> LoopbackCrowd:
    """Everyone starts at a random place that can be reached from the first spawn point."""
    game = Game()

    @game.system("before_movement", every=0.2)
    def think(world: World) -> None:
        everyone = world.query(Pace)
        if len(everyone) > players:
            behave(world, everyone.where(~everyone[Identity].is_player))

    crowd = LoopbackCrowd("field", players, True, GameBundle(game), levels={MAIN: level})
    world = crowd.parts.world
    crowd.core.configure(world.settings.changed(world={"spawn_half_extent": reach}))
    while not world.is_navigation_ready():
        crowd.run(1)
    start = (*level.spawns[0], *level.spawn_heights[:1])
    places: list[Array] = []

    def has_way_there_and_back(place: Array) -> bool:
        return all(world.find_path(*ends) is not None for ends in ((start, place), (place, start)))

    while len(places) < players + npcs:
        around = world.random.uniform((-reach, -reach, -3000), (reach, reach, 3000), (2000, 3))
        found = world.nearest_walkable(around if level.spawn_heights else around[:, :2], within=100)
        found = found[~np.isnan(found[:, 0])]
        if level.spawn_heights:  # a mesh has roofs and pits; the town is all in one piece
            found = np.array([each for each in found if has_way_there_and_back(each)])
        places += [*found]
    for player, (x, y, z) in zip(world.characters(world.players()), places, strict=False):
        player.teleport(x, y, z=z)
    for x, y, z in places[players : players + npcs]:
        world.spawn("monster", x, y, z=z)
    crowd.run(90)
    return crowd


def compare(level: Level, players: int, npcs: int, behave: Behaviour, reach: float) -> None:
    """The two crowds take turns, so that both meet the same machine."""
    crowds = [crowd_of(level, players, npcs, each, reach) for each in (walk_at_random, behave)]
    times = [defaultdict[str, list[float]](list) for _ in crowds]
    counts = crowds[1].parts.navigator.counts
    before, waiting, speeds = (counts.searches, counts.work), [], []
    for _ in range(ROUNDS):
        for crowd, phases in zip(crowds, times, strict=True):
            crowd.run(2)
            (readings := CpuTimes()).measure(crowd, TICKS_A_ROUND)
            for phase, seconds in readings.seconds.items():
                phases[phase].append(1000 * mean(seconds))
        waiting.append(counts.waiting)
        speeds.append(
            [np.hypot(*each.entities[Motion].velocity[players:, :2].T).mean() for each in crowds]
        )
    print(f"{'ms a tick':<14}{'at random':>10}{'navigating':>12}")
    for phase in times[0]:
        control, ours = (median(each[phase]) for each in times)
        if ours > 0.05:
            print(f"{phase:<14}{control:>10.2f}{ours:>12.2f}")
    print(
        f"{'mean UU/s':<14}{np.mean(speeds, axis=0)[0]:>10.0f}{np.mean(speeds, axis=0)[1]:>12.0f}"
    )
    ticks = ROUNDS * (TICKS_A_ROUND + 2)
    searches, work = (counts.searches - before[0]) / ticks, (counts.work - before[1]) / ticks
    ratio = median(np.divide(times[1]["whole tick"], times[0]["whole tick"]))
    print(
        f"{ratio:.2f} times the tick, with {searches:.0f} searches and "
        f"{work:.0f} of the budget a tick, for {mean(waiting):.0f} NPCs"
    )


def hills(samples: int, spacing: float, steepness: float) -> Array:
    """Heights in UU: waves of many lengths, whose slope is `steepness` on average."""
    random, line = np.random.default_rng(0), np.arange(samples, dtype=np.float32) * spacing
    heights = np.zeros((samples, samples), np.float32)
    for wave in np.geomspace(800, 20_000, 12):
        angle, phase = random.uniform(0, 2 * np.pi, 2)
        along = (line * np.cos(angle) + line[:, None] * np.sin(angle)) / wave * 2 * np.pi
        heights += np.sin(along + phase) * wave / (2 * np.pi) * steepness / 2.2
    return heights


def town(across: float) -> Level:
    return Level.of(Plan(houses(across), spawns=[(0, 0)]))


def houses(across: float) -> list[Wall]:
    """A house with a doorway for every 1,000 UU square, each turned its own way."""
    random, walls = np.random.default_rng(0), []
    outline = np.array(
        [(60, -250), (250, -250), (250, 250), (-250, 250), (-250, -250), (-60, -250)]
    )
    for centre in np.mgrid[500:across:1000, 500:across:1000].reshape(2, -1).T - across / 2:
        cos, sin = np.cos(angle := random.uniform(0, 2 * np.pi)), np.sin(angle)
        points = outline @ [[cos, sin], [-sin, cos]] + centre
        walls.append(Wall([(x, y) for x, y in points.tolist()], closed=False))
    return walls


def terrain_mesh(samples: int) -> Level:
    """Hills as triangles, 80 UU apart, with a raised slab for every 2,000 UU square."""
    heights, line = hills(samples, 80, 0.4), (np.arange(samples) - samples / 2) * 80
    points = np.dstack([*np.meshgrid(line, line), heights])
    a, b, c, d = points[:-1, :-1], points[:-1, 1:], points[1:, 1:], points[1:, :-1]
    ground = np.concatenate(
        [np.stack(each, axis=2).reshape(-1, 3, 3) for each in ((a, b, c), (a, c, d))]
    )
    slab = np.array([[(0, 0), (700, 0), (700, 700)], [(0, 0), (700, 700), (0, 700)]])
    slab = np.dstack([slab, np.full((2, 3), 300)])
    slabs = (points[::25, ::25].reshape(-1, 1, 1, 3) + slab).reshape(-1, 3, 3)
    return Level.of(Plan(triangles=np.concatenate([ground, slabs])))


def terrain_heightmap(samples: int) -> Level:
    heights = np.round(hills(samples, 100, 0.4) * 4 + 32768).astype(np.uint16)
    return Level.of(Plan(ground=Ground(heights, 100.0, -8192.0, 0.25)))


def loaded(file: str) -> Level:
    return load_levels(Settings().changed(map={"file": file}), Path())[MAIN]


def time_bakes(files: list[str]) -> None:
    levels: dict[str, Callable[[], Level]] = {
        "125,000 triangles, 20,000 UU across": lambda: terrain_mesh(251),
        "500,000 triangles, 40,000 UU across": lambda: terrain_mesh(501),
        "1,600 houses, 40,000 UU across": lambda: town(40_000),
        "a heightmap of 1,009 squared": lambda: terrain_heightmap(1009),
        "a heightmap of 2,017 squared": lambda: terrain_heightmap(2017),
    }
    rules = BakeRules(body_of(Settings()), 17.0, 300.0)
    bake(town(1000).geometry, rules)  # loads the kernels
    for name in files or levels:
        geometry = (loaded(name) if files else levels[name]()).geometry
        started = time.thread_time()
        graph = bake(geometry, rules)
        seconds, size = time.thread_time() - started, sum(each.nbytes for each in graph[1:])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{name}: {seconds:.2f} s of CPU, {len(graph.areas):,} areas, {size / 1e6:.1f} MB; "
            f"the process has peaked at {peak:.0f} MB"
        )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["chase", file]:
            compare(loaded(file), 200, 2000, chase, 10_000)
        case ["monsters"]:
            compare(town(80_000), 1000, 10_000, hunt_or_wander, 40_000)
        case ["bake", *files]:
            time_bakes(files)
        case _:
            sys.exit(__doc__)
