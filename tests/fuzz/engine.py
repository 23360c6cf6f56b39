"""Runs fuzzers, and reports what they break.

A fuzzer is a generator. It yields each input just before it feeds it in, and raises if an oracle
objects. It counts outcomes in `trial.outcomes`, and must reach each one that it declares.
"""

import signal
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from ecs import kernels

SLOW_CPU_SECONDS = 5  # a case takes milliseconds, so this catches only a blow-up
STUCK_CPU_SECONDS = 120
LONGEST_SHOWN = 4000
MOST_FAILURES = 200

overruns = []  # the kernels that have gone out of bounds


@dataclass
class Fuzzer:
    generate: Callable
    cases: int  # at scale 1
    must_reach: tuple[str, ...]


@dataclass
class Trial:
    random: Random
    folder: Path
    outcomes: Counter = field(default_factory=Counter)


def fuzzer(cases, *must_reach):
    return lambda generate: Fuzzer(generate, cases, must_reach)


def watch_kernels():
    """Parsers that blame any LookupError on their input would otherwise hide an overrun."""

    def watched(dispatcher):
        def call(*arguments):
            try:
                return dispatcher(*arguments)
            except IndexError:
                overruns.append(dispatcher.__name__)
                raise

        return call

    kernels._targets.update({each: watched(each) for each in kernels._targets})


def run(name, fuzzer, seed, scale):
    """Prints a line of counts, and each different failure. Returns whether all went well."""
    random, outcomes, failures = Random(f"{name} {seed}"), Counter(), Counter()
    cases, done, began = max(round(fuzzer.cases * scale), 1), 0, time.process_time()
    signal.signal(signal.SIGPROF, _give_up)
    while done < cases and failures.total() < MOST_FAILURES:
        with TemporaryDirectory() as folder:
            inputs, data = fuzzer.generate(Trial(random, Path(folder), outcomes)), None
            try:
                data = next(inputs)
                while done < cases:
                    done += 1
                    data = _feed(inputs)
            except Exception as error:
                place = type(error), traceback.extract_tb(error.__traceback__)[-1][:2]
                failures[place] += MOST_FAILURES if data is None else 1
                if failures[place] == 1 or data is None:
                    print(f"FAILED case {done}: --only {name} --seed {seed} --scale {scale:g}")
                    print(f"input: {data!r:.{LONGEST_SHOWN}}\n{traceback.format_exc(-4)}")
            finally:
                inputs.close()
    counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    print(f"{name}: {done} cases in {time.process_time() - began:.1f} CPU-s: {counts}", flush=True)
    if missed := [each for each in fuzzer.must_reach if not outcomes[each]]:
        print(f"FAILED: {name} never reached {missed} with --seed {seed} --scale {scale:g}")
    return not (failures or missed)


def _feed(inputs):
    began, compiled = time.process_time(), kernels.compiled_count()
    overruns.clear()
    signal.setitimer(signal.ITIMER_PROF, STUCK_CPU_SECONDS)
    try:
        following = next(inputs)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    spent = time.process_time() - began
    assert not overruns, f"out of bounds in {overruns}"
    if kernels.compiled_count() == compiled:
        assert spent < SLOW_CPU_SECONDS, f"it took {spent:.0f} CPU-s"
    return following


def _give_up(number, frame):
    raise AssertionError(f"stuck for {STUCK_CPU_SECONDS} CPU-s")
