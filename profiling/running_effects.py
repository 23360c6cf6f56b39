"""What 20,000 running effects add to the tick of 11,000 walking characters.

Usage: python profiling/running_effects.py

Effects last 3 to 10 s, and as many begin on each tick as end. Two kinds in five tick for damage or
healing each second. The three worlds take turns, and times are the thread's CPU time.
"""

import time

import numpy as np

from ecs_server import Game, World
from ecs_server.modules import combat, effects
from ecs_server.testing import Playtest

CHARACTERS, RUNNING, PLAYERS = 11_000, 20_000, 8
WARM_TICKS, ROUNDS, TICKS = 330, 10, 30
TABLES: dict[str, dict[str, object]] = {
    "slow": {"multiply": {"speed": 0.6}, "group": "slows"},
    "haste": {"multiply": {"speed": 1.3}},
    "fortify": {"add": {"armour": 20, "max_health": 50}, "saved": True},
    "poison": {"damage": 2, "max_stacks": 5},
    "mend": {"heal": 2},
}
MEAN_SECONDS = 6.5
HEALTH = {"points": 60_000, "maximum": 60_000}


def afflict(world: World) -> None:
    count = round(RUNNING / MEAN_SECONDS / len(TABLES) / 30)
    ids = world.query(combat.Fighter).ids
    for name in TABLES:
        targets, sources = world.random.choice(ids, (2, count))
        seconds = world.random.uniform(3, 10, count)
        effects.apply(world, targets, name, sources=sources, seconds=seconds)


def start(tables: dict[str, dict[str, object]], is_busy: bool) -> Playtest:
    game = Game()
    if is_busy:
        game.system("after_movement")(afflict)
    prefabs = {"wolf": {"character": True, "Health": HEALTH}}
    test = Playtest(game, {"effects": tables, "prefabs": prefabs, "combat": {"health": 60_000}})
    world = test.world
    places = world.random.uniform(-1, 1, (CHARACTERS - PLAYERS, 3)) * (30_000, 30_000, 0)
    rows = world.rows_of(world.create("wolf", places))
    world.steer(rows, world.random.uniform(-1, 1, (len(rows), 2)))
    for number in range(PLAYERS):
        test.join(f"player {number}")
    for _ in range(WARM_TICKS if is_busy else TICKS):
        test.tick()
    return test


def main() -> None:
    tests = {"off": start({}, False), "idle": start(TABLES, False), "busy": start(TABLES, True)}
    times: dict[str, list[float]] = {name: [] for name in tests}
    for _ in range(ROUNDS):
        for name, test in tests.items():
            for _ in range(TICKS):
                started = time.thread_time()
                test.tick()
                times[name].append(1000 * (time.thread_time() - started))
    world = tests["busy"].world
    running = sum(effects.stacks(world, world.alive, name).sum() for name in TABLES)
    print(f"{running:,} effects among {world.alive.sum():,} characters")
    for name, each in times.items():
        usual, worst = np.percentile(each, [50, 99])
        ratio = usual / np.median(times["off"])
        print(
            f"{name}: p50 {usual:.2f} ms, p99 {worst:.2f} ms, {ratio:.2f} of the tick with it off"
        )


if __name__ == "__main__":
    main()
