"""Has scripted bots play examples/rpg for a long time, sealed and with accounts.

The game's code is edited and reloaded after a sixth of the time, and the server restarts after a
third. At the end the store is audited. The bars are in rpg_soak_report.py. First, for comparison,
the same number of sealed bots walk the `field` workload. Linux; needs the openssl program.

In both, bots send their 30 inputs a second two to a datagram, as a client may. With --no-batch,
2,000 of them and the server need more than two cores.

The output is rewritten after each window. Ctrl-C ends the run early, and it is still audited.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from rpg_audit import audit_items
from rpg_soak_report import HEADING, cpu_line, judge, table_row
from rpg_soak_server import EXAMPLE, RpgServer
from sealing import Sealed
from soak_report import Window, verdict_table
from trials import trial

from ecs_server.admin.errors import AdminError
from ecs_server.bots.script_runner import load_script
from ecs_server.bots.scripted_swarm import ScriptedSwarm
from ecs_server.bots.swarm import Totals

T = TypeVar("T")

OUTPUT = Path(__file__).parent / "output" / "rpg_soak.json"
JOINING_SECONDS, RESUMING_SECONDS = 180, 60
AFTER_AN_EVENT_SECONDS = 3
BOTS_NICENESS = 10  # real players take no core from the tick; the report checks that they keep up
QUIET_SECONDS = 8  # for the last shots to land, and what they set alight to die


class SealedBatching(Sealed):
    batch_inputs = True


class RpgReading(NamedTuple):
    """Running totals."""

    at: float
    metrics: dict[tuple[str, ...], float]
    cpu_seconds: float
    generator_seconds: float
    totals: Totals
    resumed: int
    acts: int


class RpgSoak:
    def __init__(
        self, server: RpgServer, swarm: ScriptedSwarm, record: dict[str, Any], output: Path
    ) -> None:
        self._server, self._swarm, self._record, self._output = server, swarm, record, output

    def play(self, warming_seconds: float, seconds: float, window_seconds: float) -> None:
        swarm, began = self._swarm, time.monotonic()
        self._play_until(lambda: swarm.joined + swarm.gone >= swarm.count, JOINING_SECONDS)
        print(f"{swarm.joined} bots joined in {time.monotonic() - began:.0f} s", flush=True)
        self._play_for(warming_seconds)  # they all start in the plaza, and walk home
        print(HEADING, flush=True)
        events = [
            (seconds / 6, "reload", self._server.edit_and_reload),
            (seconds / 3, "restart", self._server.restart),
        ]
        self._first = self._before = self._read()
        swarm.views.own.longest_silence[:] = 0
        while (played := time.monotonic() - self._first.at) < seconds or events:
            if events and played >= events[0][0]:
                self._go_through(*events.pop(0)[1:])
                continue
            # A short rest of a stretch goes into its last window.
            left = (events[0][0] if events else seconds) - played
            self._play_for(max(left, 5) if left < 1.5 * window_seconds else window_seconds)
            self._end_window({"event": ""})

    def finish(self) -> None:
        """Let everything come to rest, stop the server, and audit its store."""
        server, swarm, record = self._server, self._swarm, self._record
        swarm.scripts.halt()
        if server.process.poll() is None:
            swarm.run(QUIET_SECONDS)
        playing = [swarm.bots[each] for each in np.flatnonzero(swarm.playing)]
        seen = {bot.id: bot.bag for bot in playing if bot.has("Bag")}
        self._note_progress()
        record["status"] = server.stop()
        record["log"] = server.whole_log()
        audit = audit_items(server.url, server.settings.inventory.items)
        record["audit"] = {
            "held": audit.held,
            "expected": audit.expected,
            "wrong": audit.wrong,
            "bags_compared": len(seen),
            "bags_differing": sum(audit.bags.get(each) != bag for each, bag in seen.items()),
        }

    def _go_through(self, event: str, act: Callable[[], str]) -> None:
        swarm, window = self._swarm, {"event": event}
        try:
            window["answer"] = self._meanwhile(act)
        except (AdminError, OSError) as error:
            window["error"] = " ".join(str(error).split())
        self._play_for(AFTER_AN_EVENT_SECONDS)
        self._play_until(lambda: swarm.playing.sum() + swarm.gone >= swarm.count, RESUMING_SECONDS)
        self._play_for(AFTER_AN_EVENT_SECONDS)
        self._end_window(window)

    def _end_window(self, window: Window) -> None:
        before, after, swarm = self._before, self._read(), self._swarm
        seconds, totals = after.at - before.at, after.totals - before.totals

        def rise(*key: str) -> float:
            return after.metrics[key] - before.metrics.get(key, 0)

        window |= {
            "minute": (after.at - self._first.at) / 60,
            "seconds": seconds,
            "playing": int(swarm.playing.sum()),
            "pause": float(swarm.views.own.longest_silence.max()),
            "resumed": after.resumed - before.resumed,
            "server_mb": after.metrics["process_resident_memory_bytes",] / 1e6,
            "all_mb": self._server.memory_mb(),
            "generator_cores": (after.generator_seconds - before.generator_seconds) / seconds,
            "inputs": totals.per_bot_second(totals.inputs),
            "ack_p99_ms": totals.latency_ms(99),
            "in_view": np.count_nonzero(swarm.views.slots.ids) / swarm.count,
            "instances": int(after.metrics.get(("ecs_instances",), 0)),
            "acts": (after.acts - before.acts) / seconds,
        }
        if not rise("process_start_time_seconds"):
            p50, p99 = self._server.tick_ms()
            ticks, skipped = rise("ecs_ticks_total"), rise("ecs_ticks_skipped_total")
            systems = (key for key in after.metrics if key[0] == "ecs_system_seconds_sum")
            window |= {
                # By the server's own count of the ticks that were due, since a scrape takes time.
                "ticks": after.metrics["ecs_tick_rate",] * ticks / max(ticks + skipped, 1),
                "skipped": int(skipped),
                "tick_p50_ms": p50,
                "tick_p99_ms": p99,
                "cpu_us": totals.per_bot_second(1e6 * (after.cpu_seconds - before.cpu_seconds)),
                "system_ms": {key[1]: 1000 * rise(*key) / max(ticks, 1) for key in systems},
            }
        swarm.views.own.longest_silence[:], self._before = 0, after
        self._record["windows"].append(window)
        self._note_progress()
        print(table_row(window), flush=True)

    def _note_progress(self) -> None:
        swarm = self._swarm
        self._record |= {
            "done": Counter(swarm.counts),
            "lost_bots": Counter(swarm.failures),
            "failed_scripts": swarm.scripts.failures.total(),
            "script_failures": swarm.scripts.describe_failures(),
            "log": self._server.whole_log(),
        }
        _write(self._record, self._output)

    def _read(self) -> RpgReading:
        server, swarm = self._server, self._swarm
        self._meanwhile(server.counts)
        return RpgReading(
            time.monotonic(),
            server.latest,
            server.cpu_seconds(),
            time.process_time(),
            deepcopy(swarm.totals),
            swarm.resumed,
            swarm.counts.total(),
        )

    def _meanwhile(self, work: Callable[[], T]) -> T:
        """The bots play on while a thread does it."""
        with ThreadPoolExecutor(1) as thread:
            future = thread.submit(work)
            while not future.done():
                self._swarm.run(0)
            return future.result()

    def _play_for(self, seconds: float) -> None:
        self._play_until(lambda: False, seconds)

    def _play_until(self, condition: Callable[[], Any], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self._swarm.run(0.1)
            if self._server.process.poll() is not None:
                raise ChildProcessError("the server ended")


def _write(record: dict[str, Any], output: Path) -> None:
    output.parent.mkdir(parents=True, exist_ok=True)
    draft = output.with_name(output.name + ".part")
    draft.write_text(json.dumps(record, indent=1) + "\n")
    draft.replace(output)


def _attempt(record: dict[str, Any], step: Callable[[], None]) -> None:
    """Whatever goes wrong, what was measured is kept and the later steps run."""
    try:
        step()
    except (Exception, KeyboardInterrupt) as error:
        traceback.print_exc()
        record["cut_short"] = record["cut_short"] or repr(error)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="after the warm-up")
    parser.add_argument("--players", type=int, default=2000)
    parser.add_argument("--window", type=float, default=60, help="seconds between samples")
    parser.add_argument("--warm-up", type=float, default=45, help="seconds after all have joined")
    parser.add_argument("--field", type=float, default=15, help="its seconds; 0 leaves it out")
    parser.add_argument("--no-batch", action="store_true", help="one input in each datagram")
    parser.add_argument("--output", type=Path, default=OUTPUT)
    arguments = parser.parse_args()
    if arguments.players < 4 or arguments.window < 5 or arguments.minutes <= 0:
        parser.error("--players must be at least 4, --window at least 5, and --minutes above 0")
    return arguments


def main() -> int:
    arguments = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    players, output, script = arguments.players, arguments.output, load_script(EXAMPLE / "bots.py")
    record: dict[str, Any] = {"players": players, "windows": [], "cut_short": "", "status": None}
    record["batch_inputs"] = batch = not arguments.no_batch
    _write(record, output)  # an unwritable path fails now
    if arguments.field:
        try:
            record["field"] = asdict(
                trial(SealedBatching if batch else Sealed, players, arguments.field)
            )
        except (Exception, SystemExit) as error:
            print(f"field was not measured: {error}", flush=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(RpgServer(players, Path(folder))) as server,
        closing(server.new_bots(script, batch)) as swarm,
    ):
        os.nice(BOTS_NICENESS)
        soak = RpgSoak(server, swarm, record, output)
        times = arguments.warm_up, 60 * arguments.minutes, arguments.window
        _attempt(record, lambda: soak.play(*times))
        _attempt(record, soak.finish)

    verdicts = judge(record)
    record["verdicts"] = [each._asdict() for each in verdicts]
    _write(record, output)
    print(f"\n{verdict_table(verdicts)}\n\n- {cpu_line(record)}")
    for title in "done", "lost_bots":
        counts = "; ".join(f"{name} {count}" for name, count in sorted(record[title].items()))
        print(f"- {title.replace('_', ' ')}: {counts or 'none'}")
    print(*record["script_failures"], f"The server's log and all figures are in {output}", sep="\n")
    return 0 if all(each.met for each in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
