"""The tick of this checkout against that of another, measured in turns.

Usage: python profiling/checkouts.py [OTHER_CHECKOUT [scenario] [players]]

Each runs what `profile` does, in a process of its own. The other is release 0.1.0 by default.
"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from release import HERE, environment_of, released_checkout

from ecs_server.app.loopback import LoopbackCrowd

ROUNDS = 60
# For each line that it reads, it prints the median of a few ticks' CPU seconds.
CROWD = """
import os, statistics, sys, time
if os.path.exists("ecs_server/loopback.py"):  # release 0.1.0
    from ecs_server.loopback import LoopbackCrowd, Rules as GameBundle
else:
    from ecs_server.app.loopback import LoopbackCrowd
    from ecs_server.runtime.bundle import GameBundle

crowd = LoopbackCrowd(sys.argv[1], int(sys.argv[2]), True, GameBundle())
crowd.run(90)
for _ in sys.stdin:
    crowd.run(3)
    ticks = []
    for _ in range(12):
        inputs = crowd.next_inputs()
        began = time.thread_time()
        crowd.tick(inputs)
        ticks.append(time.thread_time() - began)
    print(statistics.median(ticks), flush=True)
"""


def tick_ratios(other: Path, scenario: str = "field", players: str = "5000") -> list[float]:
    """The quartiles of this checkout's tick over the other's."""
    with (
        start_crowd(HERE, scenario, players) as ours,
        start_crowd(other, scenario, players) as theirs,
    ):
        return quantiles(tick_seconds(ours) / tick_seconds(theirs) for _ in range(ROUNDS))


def start_crowd(checkout: Path, scenario: str, players: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-c", CROWD, scenario, players],
        cwd=checkout,
        env=environment_of(checkout),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def tick_seconds(crowd: subprocess.Popen[str]) -> float:
    assert crowd.stdin and crowd.stdout
    print(file=crowd.stdin, flush=True)
    return float(crowd.stdout.readline())


def median_tick(crowd: LoopbackCrowd) -> float:
    """As `tick_seconds`, for a crowd in this process."""
    crowd.run(3)
    ticks = []
    for _ in range(12):
        inputs = crowd.next_inputs()
        began = time.thread_time()
        crowd.tick(inputs)
        ticks.append(time.thread_time() - began)
    return median(ticks)


def main(other: str = "", *workload: str) -> None:
    low, middle, high = tick_ratios(
        Path(other).resolve() if other else released_checkout(), *workload
    )
    print(f"this tick over the other: {middle:.3f}; half of the rounds, {low:.3f} to {high:.3f}")


if __name__ == "__main__":
    if len(sys.argv) > 4 or "--help" in sys.argv:
        sys.exit(__doc__)
    main(*sys.argv[1:])
