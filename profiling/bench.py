"""This server, Colyseus and the kernel's floor, side by side in one run. Linux; needs npm.

Run nothing else meanwhile. docs/internals/performance.md gives the method.
"""

import argparse
import json
import os
import platform
from dataclasses import asdict
from pathlib import Path

import simulated
from chart import draw_chart
from checkouts import tick_ratios
from contenders import (
    Accounts,
    Batching,
    Colyseus,
    Compact,
    Released,
    ReleasedFloor,
    Shared,
    SharedBatching,
    SmallBuffer,
    Version1,
    Version1Floor,
)
from release import released_checkout
from results import Results, Round, most_held
from tables import tables
from trials import climb, join_storm, pairs_held, trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=8, help="measured in each trial")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("output"))
    arguments = parser.parse_args()
    seconds, folder = arguments.seconds, arguments.output
    folder.mkdir(parents=True, exist_ok=True)
    Colyseus.install()

    colyseus, compact = climb(Colyseus, 1000, 100, seconds), climb(Compact, 5000, 1000, seconds)
    rival_count, own_count = most_held(colyseus).players, most_held(compact).players
    results = Results(
        machine=f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}",
        colyseus=colyseus,
        compact=compact,
        # Ratios come from trials that take turns, since the machine's speed drifts.
        colyseus_and_compact=pairs_held(
            (Colyseus, rival_count, 200), (Compact, own_count, 1000), seconds
        ),
        batching=climb(Batching, 8000, 1000, seconds),
        shared_batching=climb(SharedBatching, 10_000, 1000, seconds),
        version_1=climb(Version1, 4000, 1000, seconds),
        version_1_and_floor=[
            (trial(Version1, 3000, seconds), trial(Version1Floor, 3000, seconds)) for _ in range(3)
        ],
        rounds=[_round(seconds) for _ in range(3)],
        released=trial(Released, 5000, seconds),
        small_buffer=trial(SmallBuffer, 5000, seconds),
        tick_over_released=tick_ratios(released_checkout())[1],
        storm=join_storm(playing=500, joining=5000),
        simulated=simulated.measure(),
    )
    (folder / "results.json").write_text(json.dumps(asdict(results), indent=2))
    (folder / "results.md").write_text(tables(results))
    draw_chart(results, folder / "chart.svg")
    print(f"\n{tables(results)}\nwrote results.json, results.md and chart.svg in {folder}")


def _round(seconds: float) -> Round:
    return Round(
        floor=trial(ReleasedFloor, 5000, seconds),
        field=trial(Shared, 5000, seconds),
        batching=trial(SharedBatching, 5000, seconds),
        town=trial(Shared, 5000, seconds, "town"),
        accounts=trial(Accounts, 5000, seconds),
    )


if __name__ == "__main__":
    main()
