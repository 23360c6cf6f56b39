"""Sends random walkers through mesh levels. None may pass through a surface, sink in or stick."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from ecs.settings import Settings
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.loading import load_levels
from tests.support.meshes import mesh_plan, rubble
from tests.walkers.judge import Judge
from tests.walkers.walk import Walk

MOST_SHOWN = 5  # faults of each kind


def geometry_of(name, seed):
    if name == "rubble":
        return Level.of(mesh_plan(rubble(seed))).geometry
    return load_levels(Settings().changed(map={"file": name}), Path())[MAIN].geometry


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", nargs="+", help='mesh files, or "rubble" for a random one')
    parser.add_argument("--walkers", type=int, default=1000)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options, failed = parser.parse_args(), False
    for name in options.levels:
        walk = Walk(geometry_of(name, options.seed), Settings(), options.seed)
        judge, counts, steps = Judge(walk), Counter(), 0
        for stretch in walk.roam(options.walkers, 60 * options.minutes):
            steps += stretch.buttons.size
            for what, at, who in judge.faults(stretch):
                counts[what] += 1
                if counts[what] <= MOST_SHOWN:
                    controls = stretch.sticks[at, who].tolist(), int(stretch.buttons[at, who])
                    print(f"  {what}: from {stretch.states[at, who].tolist()} with {controls}")
        print(f"{name}: {steps:,} steps, {dict(counts) or 'no fault'}", flush=True)
        failed |= bool(counts)
    return failed


if __name__ == "__main__":
    sys.exit(main())
