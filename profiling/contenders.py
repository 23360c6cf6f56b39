"""The servers under test, each in its own process, behind one interface."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from busy_swarm import BusySwarm
from colyseus_swarm import ColyseusSwarm
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample
from release import environment_of, released_checkout

from ecs_server.bots.swarm import BotOptions, Swarm
from ecs_server.bots.workloads import scenario_settings

HERE = Path(__file__).parent
PATIENCE_SECONDS = 20
Load = Swarm | ColyseusSwarm


class Swamped(Exception):
    """The server is too far behind to say how it is doing."""


class Contender:
    """A running server, sized for `count` players of a scenario."""

    def __init__(self, scenario: str, count: int) -> None:
        self.scenario, self.count = scenario, count
        self.spawn_half_extent = scenario_settings(scenario, count).world.spawn_half_extent
        self._folder = tempfile.TemporaryDirectory()  # away from any config.toml
        log = Path(self._folder.name, "log")
        with log.open("w") as output:
            self.process = psutil.Popen(
                self.command(),
                cwd=self._folder.name,
                env=environment_of(self.checkout()),
                stdout=output,
                stderr=output,
            )
        while not (listening := re.search(r"listening on \S+:(\d+)", log.read_text())):
            if self.process.poll() is not None:
                raise SystemExit(f"the server did not start:\n{log.read_text()}")
            time.sleep(0.05)
        self.address, self.log = ("127.0.0.1", int(listening[1])), log.read_text()

    def checkout(self) -> Path:
        return HERE.parent

    def command(self) -> list[str]:
        raise NotImplementedError

    def new_load(self, count: int) -> Load:
        raise NotImplementedError

    def settle(self) -> None:
        """Called once all players are in and walking."""

    def counts(self) -> Counter[str]:
        """Running totals: ticks, inputs_accepted, inputs_missed, updates, and each thread's ns."""
        raise NotImplementedError

    def tick_ms(self) -> tuple[float, float]:
        """The median and the 99th percentile, between the last two calls of `counts`."""
        raise NotImplementedError

    def tick_cpu_ms(self) -> tuple[float, float] | None:
        """As `tick_ms`, in CPU time, if the server tells it."""
        return None

    def cpu_seconds(self) -> float:
        """Of the server's own process and its children."""
        return sum(map(_cpu_seconds, (self.process, *self.process.children())))

    def own_cpu_seconds(self) -> float:
        return _cpu_seconds(self.process)

    def close(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(5)
        except psutil.TimeoutExpired:
            self.process.kill()
        self._folder.cleanup()


class Compact(Contender):
    program: tuple[str, ...] = (str(HERE / "timed_server.py"),)
    compact = True
    shared_socket = batch_inputs = False
    _buckets = _earlier_buckets = np.zeros((0, 2))  # upper bound in s, ticks up to it

    def command(self) -> list[str]:
        keys = ("network.port=0", "metrics.port=0")
        spawn = f"world.spawn_half_extent={self.spawn_half_extent}"
        return [sys.executable, *self.program, *(f"--set={each}" for each in (*keys, spawn))]

    def new_load(self, count: int) -> Load:
        options = BotOptions(
            self.scenario, self.compact, self.shared_socket, batch_inputs=self.batch_inputs
        )
        return Swarm(self.address, count, options)

    def samples(self) -> list[Sample]:
        text = _fetch(re.findall(r"metrics at (\S+)", self.log)[0])
        return [each for family in text_string_to_metric_families(text) for each in family.samples]

    def counts(self) -> Counter[str]:
        samples = self.samples()
        buckets = [
            (float(each.labels["le"]), each.value)
            for each in samples
            if each.name == "ecs_tick_seconds_bucket"
        ]
        self._earlier_buckets, self._buckets = self._buckets, np.array(buckets)
        values = {(each.name, *each.labels.values()): int(each.value) for each in samples}
        self._tick_cpu_ms = [1000 * s.value for s in samples if s.name == "tick_cpu_seconds"]
        threads = (each for each in samples if each.name == "thread_cpu_seconds")
        nanoseconds = {f"{each.labels['role']}_ns": int(each.value * 1e9) for each in threads}
        return Counter(
            **nanoseconds,
            ticks=values["ecs_ticks_total",],
            inputs_accepted=values["ecs_inputs_total", "accepted"],
            inputs_missed=values["ecs_inputs_total", "missed"],
            updates=values["ecs_updates_sent_total",],
        )

    def tick_ms(self) -> tuple[float, float]:
        """Interpolated within the histogram's buckets, as Prometheus does."""
        ticks = self._buckets[:, 1] - self._earlier_buckets[:, 1]
        p50, p99 = np.interp(ticks[-1] * np.array([0.5, 0.99]), ticks[:-1], self._buckets[:-1, 0])
        return 1000 * p50, 1000 * p99

    def tick_cpu_ms(self) -> tuple[float, float] | None:
        return (self._tick_cpu_ms[0], self._tick_cpu_ms[1]) if self._tick_cpu_ms else None


class Batching(Compact):
    batch_inputs = True


class Version1(Compact):
    compact = False


class CompactFloor(Compact):
    program = (str(HERE / "floor.py"),)

    def settle(self) -> None:
        self.process.send_signal(signal.SIGUSR1)


class Version1Floor(CompactFloor):
    compact = False


class Shared(Compact):
    shared_socket = True


class SharedBatching(Shared):
    batch_inputs = True


class Released(Shared):
    """Release 0.1.0, whose stream has no runs."""

    program = ("-m", "ecs_server")

    def checkout(self) -> Path:
        return released_checkout()


class ReleasedFloor(CompactFloor):
    """The floor of that release's traffic."""

    shared_socket = True

    def checkout(self) -> Path:
        return released_checkout()

    def command(self) -> list[str]:
        self.program = (str(self.checkout() / "profiling" / "floor.py"),)
        return super().command()


class SmallBuffer(Shared):
    program = (str(HERE / "small_buffer.py"),)


class Accounts(Shared):
    """On SQLite. Its `actions` are those that the clients saw acknowledged."""

    secret = "the secret that signs the benchmark's tickets"

    def command(self) -> list[str]:
        return [*super().command(), f"--set=auth.secret={self.secret}"]

    def new_load(self, count: int) -> Load:
        options = BotOptions(shared_socket=True, secret=self.secret)
        self._load = BusySwarm(self.address, count, options)
        return self._load

    def counts(self) -> Counter[str]:
        counts = super().counts()
        counts["actions"] = self._load.acknowledged
        return counts


class Colyseus(Contender):
    folder = HERE / "colyseus"

    @classmethod
    def install(cls) -> None:
        if not (cls.folder / "node_modules").exists():
            subprocess.run(["npm", "ci", "--silent"], cwd=cls.folder, check=True)

    def command(self) -> list[str]:
        server = str(self.folder / "server.mjs")
        return ["node", server, "--spawn-half-extent", str(self.spawn_half_extent)]

    def new_load(self, count: int) -> Load:
        return ColyseusSwarm(self.address, count, self.spawn_half_extent)

    def counts(self) -> Counter[str]:
        stats = json.loads(_fetch(f"http://127.0.0.1:{self.address[1]}/stats"))
        self._tick_ms = stats.pop("tick_ms")
        return Counter(stats)

    def tick_ms(self) -> tuple[float, float]:
        p50, p99 = np.percentile(self._tick_ms or [np.nan], [50, 99])
        return p50, p99


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


def _fetch(url: str) -> str:
    try:
        with urllib.request.urlopen(url, timeout=PATIENCE_SECONDS) as response:
            return str(response.read().decode())
    except TimeoutError:
        raise Swamped(f"it did not answer {url} in {PATIENCE_SECONDS} s") from None
