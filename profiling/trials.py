"""Puts real clients on a contender, from this process, and measures it."""

import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from contenders import Compact, CompactFloor, Contender, Load, Swamped

from ecs.entities import Array
from ecs_server.process.descriptors import raise_descriptor_limit

SETTLING_SECONDS = 3
JOINING_SECONDS = 60
MOST_PLAYERS = 16_000
SPARE_DESCRIPTORS = 100
SHORTFALL = 0.99  # of a rate, for the edges of the measuring window

Ladder = tuple[type[Contender], int, int]  # then a number of players, and a step


@dataclass
class Trial:
    """Rates are a second, and those of clients are for each one."""

    players: int
    limit: str  # what fell short: "server" or "generator"; empty if the load was held
    cpu_us: float  # a player-second, all threads and child processes, user and system
    own_cpu_us: float  # the same, without the child processes
    thread_us: dict[str, float]  # the same, by the thread's role, where the server tells it
    generator_cores: float
    memory_mb: float
    ticks: float
    cycles: float
    frames: float  # that the generator played
    inputs: float
    inputs_lost: float  # share
    tick_ms: tuple[float, float]  # p50, p99
    tick_cpu_ms: tuple[float, float] | None
    ack_ms: tuple[int | None, int | None]  # p50, p99
    payload_bytes: float
    bytes_an_update: float
    actions: float  # in all


def trial(kind: type[Contender], count: int, seconds: float, scenario: str = "field") -> Trial:
    with closing(kind(scenario, count)) as server, closing(server.new_load(count)) as load:
        join(server, load)
        result = _measure(server, load, seconds)
    verdict = f"limited by the {result.limit}" if result.limit else "held"
    print(
        f"  {kind.__name__:<15}{scenario:<6}{count:>6}: {result.cpu_us:6.0f} us a player-second,"
        f" {result.ticks:4.1f} ticks, {result.cycles:4.1f} cycles, {result.inputs:4.1f} inputs,"
        f" {result.inputs_lost:.2%} lost, tick p99 {result.tick_ms[1]:.1f} ms; {verdict}",
        flush=True,
    )
    return result


def climb(kind: type[Contender], count: int, step: int, seconds: float) -> list[Trial]:
    """Trials from `count` up or down, to where the load is no longer held in two tries.

    A load that swamps the server is not held, and has no trial.
    """
    trials: list[Trial] = []
    outcomes: set[bool] = set()
    sockets = 1 if getattr(kind, "shared_socket", False) else 2
    most = int(min(MOST_PLAYERS, (raise_descriptor_limit() - SPARE_DESCRIPTORS) / sockets))
    count = min(count, most)
    while 0 < count <= most and len(outcomes) < 2:
        result = _unless_swamped(kind, count, seconds)
        if not result or result.limit:
            result = _unless_swamped(kind, count, seconds) or result
        trials += [result] if result else []
        outcomes.add(is_held := bool(result and not result.limit))
        count += step if is_held else -step
    return sorted(trials, key=lambda each: each.players)


def pairs_held(rival: Ladder, ours: Ladder, seconds: float) -> list[tuple[Trial, Trial]]:
    """Three pairs of trials in turns. A server that falls behind does less, and so seems cheaper.

    So each steps down from the most that it held, until it holds in the machine's present state.
    """
    pairs = []
    for _ in range(3):
        pairs.append(pair := (_held(*rival, seconds), _held(*ours, seconds)))
        rival, ours = (rival[0], pair[0].players, rival[2]), (ours[0], pair[1].players, ours[2])
    return pairs


def _held(kind: type[Contender], count: int, step: int, seconds: float) -> Trial:
    for players in range(count, 0, -step):
        if (result := _unless_swamped(kind, players, seconds)) and not result.limit:
            return result
    raise SystemExit(f"{kind.__name__} holds no load at all; is the machine busy?")


def _unless_swamped(kind: type[Contender], count: int, seconds: float) -> Trial | None:
    try:
        return trial(kind, count, seconds)
    except Swamped as error:
        print(f"  {kind.__name__:<21}{count:>6}: swamped; {error}", flush=True)
        return None


@dataclass
class Storm:
    joined: int
    seconds: float | None  # until all were in, to the second; None if they never were
    bystanders: Trial


def join_storm(playing: int, joining: int) -> Storm:
    """`joining` clients arrive from a third process, while `playing` others are watched."""
    with closing(Compact("field", playing + joining)) as server:
        command = [sys.executable, "-u", "-m", "ecs_server", "bots", str(joining), "--seconds=10"]
        command += ["--shared-socket", f"--port={server.address[1]}"]
        with closing(server.new_load(playing)) as load:
            join(server, load)
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as newcomers:
                bystanders = _measure(server, load, 8)
                report = newcomers.communicate()[0]
    all_in = re.search(rf"(\d+) s +{joining} playing", report)
    joined = int(re.findall(r"joined +(\d+)", report)[0])
    return Storm(joined, float(all_in[1]) if all_in else None, bystanders)


def join(server: Contender, load: Load) -> None:
    while not load.playing.all() and not load.failures and load.totals.seconds < JOINING_SECONDS:
        load.run(0.5)
    load.run(SETTLING_SECONDS)
    server.settle()
    load.run(1)


def read_counts(server: Contender, load: Load) -> tuple[Counter[str], float]:
    """The server's totals and when they were taken. The load carries on meanwhile."""
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(lambda: (server.counts(), time.monotonic()))
        while not reading.done():
            load.run(0.1)
    return reading.result()


def _cpu_clocks(server: Contender) -> Array:
    return np.array([server.cpu_seconds(), server.own_cpu_seconds(), time.process_time()])


def _measure(server: Contender, load: Load, seconds: float) -> Trial:
    before, counted_from = read_counts(server, load)
    load.run(0.3)
    totals, clocks = deepcopy(load.totals), _cpu_clocks(server)
    load.run(seconds)
    totals = load.totals - totals
    cpu, own_cpu, generator_cpu = (_cpu_clocks(server) - clocks).tolist()
    after, counted_until = read_counts(server, load)

    rates = {name: (after[name] - before[name]) / (counted_until - counted_from) for name in after}
    accepted, missed = rates["inputs_accepted"], rates["inputs_missed"]
    per_client = totals.per_bot_second
    result = Trial(
        players=load.count,
        limit="",
        cpu_us=per_client(cpu * 1e6),
        own_cpu_us=per_client(own_cpu * 1e6),
        thread_us={
            name.removesuffix("_ns"): rate / 1000 / load.count
            for name, rate in rates.items()
            if name.endswith("_ns")
        },
        generator_cores=generator_cpu / totals.seconds,
        memory_mb=server.process.memory_info().rss / 1e6,
        ticks=rates["ticks"],
        cycles=per_client(totals.cycles),
        frames=per_client(totals.frames),
        inputs=per_client(totals.inputs),
        inputs_lost=missed / max(accepted + missed, 1),
        tick_ms=server.tick_ms(),
        tick_cpu_ms=server.tick_cpu_ms(),
        ack_ms=(totals.latency_ms(50), totals.latency_ms(99)),
        payload_bytes=per_client(totals.bytes_received),
        bytes_an_update=totals.bytes_received / totals.seconds / max(rates["updates"], 1),
        actions=rates.get("actions", 0),
    )
    on_time = result.ticks >= 30 * SHORTFALL and result.cycles >= 10 * SHORTFALL
    kept_up = result.inputs_lost < 0.001 and accepted >= SHORTFALL * result.inputs * load.count
    if result.frames < 30 * SHORTFALL:
        result.limit = "generator"
    elif not (load.playing.all() and (isinstance(server, CompactFloor) or (on_time and kept_up))):
        result.limit = "server"
    return result
