"""Sends random walkers through mesh levels. None may pass through a surface, sink in or stick,
and every client must repeat their steps to the bit."""

import argparse
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from ecs.settings import Settings
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.loading import load_levels
from tests.clients.drivers import all_drivers
from tests.support.meshes import mesh_plan, rubble
from tests.walkers.clients import ClientJudge
from tests.walkers.judge import Judge
from tests.walkers.walk import Walk

MOST_SHOWN = 5  # faults of each kind


def level_of(name, seed):
    if name == "rubble":
        return Level.of(mesh_plan(rubble(seed)))
    return load_levels(Settings().changed(map={"file": name}), Path())[MAIN]


def check(name, options, drivers):
    """Prints what it finds in one level, and returns whether that is a fault."""
    level, settings = level_of(name, options.seed), Settings()
    walk, counts, steps = Walk(level.geometry, settings, options.seed), Counter(), 0
    judge = Judge(walk)
    clients = ClientJudge(drivers, level, settings, {"Python": options.python_every})
    for stretch in walk.roam(options.walkers, 60 * options.minutes):
        steps += stretch.buttons.size
        for what, at, who in judge.faults(stretch) + clients.faults(stretch):
            counts[what] += 1
            if counts[what] <= MOST_SHOWN:
                controls = stretch.sticks[at, who].tolist(), int(stretch.buttons[at, who])
                print(f"  {what}: from {stretch.states[at, who].tolist()} with {controls}")
    repeated = "".join(f"; {n:,} in {client}" for client, n in sorted(clients.repeated.items()))
    print(f"{name}: {dict(counts) or 'no fault'} in {steps:,} steps{repeated}", flush=True)
    return bool(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", nargs="+", help='mesh files, or "rubble" for a random one')
    parser.add_argument("--walkers", type=int, default=1000)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-clients", action="store_true", help="judge only the server's paths")
    parser.add_argument(
        "--python-every",
        type=int,
        default=1000,
        metavar="N",
        help="the Python client, which runs the server's step uncompiled, repeats one step in N",
    )
    options = parser.parse_args()
    with nullcontext({}) if options.no_clients else all_drivers(quick=True) as drivers:
        return sum(check(name, options, drivers) for name in options.levels) > 0


if __name__ == "__main__":
    sys.exit(main())
