"""What a cluster costs: CPU a player, the age of remote characters, and a growing world.

Linux; needs nats-server and the cluster extra. Run nothing else meanwhile.
"""

import argparse
import json
import os
import platform
import signal
import sys
from dataclasses import asdict
from pathlib import Path

import cluster_age
import cluster_cpu
import cluster_scale
from cluster_scale import PLACEMENTS

PARTS = ("cpu", "age", "scale")
REMOTE = (0, 10_000, 30_000, 100_000)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    add("--seconds", type=positive, default=5, help="measured in each trial of cpu and scale")
    add("--players", type=positive, default=4000, help="cpu: on both nodes together")
    add("--pairs", type=positive, default=3, help="cpu: turns that each side takes")
    add("--age-players", type=positive, default=2000, help="age: the crowd on both nodes")
    add("--age-seconds", type=positive, default=15, help="age: how long the probes turn")
    add("--own", type=positive, default=2000, help="scale: the real node's players")
    add("--remote", type=int, nargs="+", default=REMOTE, help="scale: others' characters")
    add("--placement", nargs="+", choices=PLACEMENTS, default=PLACEMENTS, help="scale: of its own")
    add("--output", type=Path, default=Path(__file__).with_name("output"), help="a folder")
    arguments = parser.parse_args()
    if min(arguments.players, arguments.age_players) < 2:
        parser.error("two nodes need at least 2 players")
    if min(arguments.remote) < 0:
        parser.error("--remote takes counts of 0 or more")
    return arguments


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the children are ended too
    folder: Path = arguments.output
    folder.mkdir(parents=True, exist_ok=True)
    machine = f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"

    def publish(part: str, results: object, tables: str) -> None:
        path = folder / f"cluster_{part}.json"
        path.write_text(json.dumps({"machine": machine, part: results}, indent=2))
        path.with_suffix(".md").write_text(tables)
        print(f"\n{tables}\nwrote {path} and .md\n", flush=True)

    if "cpu" in arguments.only:
        pairs = cluster_cpu.run(arguments.players, arguments.pairs, arguments.seconds)
        publish("cpu", [asdict(each) for each in pairs], cluster_cpu.tables(pairs))
    if "age" in arguments.only:
        ages = cluster_age.run(arguments.age_players, arguments.age_seconds)
        publish("age", asdict(ages), cluster_age.tables(ages))
    if "scale" in arguments.only:
        sizes = arguments.own, arguments.remote, arguments.placement
        steps = cluster_scale.run(*sizes, arguments.seconds)
        publish("scale", [asdict(each) for each in steps], cluster_scale.tables(steps))


if __name__ == "__main__":
    main()
