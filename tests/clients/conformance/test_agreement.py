"""Given what the Python client was given, each other client sends and shows the same."""

import random
from functools import cache

import pytest

from tests.clients.conformance.scenes import joined, stream_of
from tests.clients.conformance.transcripts import LINKS, transcript
from tests.clients.drivers import CLIENTS
from tests.clients.drivers.protocol import FRAME, Command
from tests.clients.drivers.session import parsed
from tests.support.rig import Rig

pytestmark = pytest.mark.parametrize("name", [each for each in CLIENTS if each != "Python"])

PACINGS = {
    "default": {},
    "slow ticks": {
        "simulation": {"tick_rate": 2},
        "movement": {"max_delta_seconds": 0.5, "max_catch_up_ms": 1000},
    },
    "short steps": {"simulation": {"tick_rate": 250}, "movement": {"max_delta_seconds": 0.004}},
    "long cycles": {"replication": {"notify_interval_ms": 3000}},
}


@pytest.mark.parametrize("link", LINKS)
def test_it_sends_and_shows_the_same_through_an_eventful_session(driver, link):
    (commands, expected), views = transcript(link), set()
    for (command, *_), ours, pythons in zip(commands, driver.run(commands), expected, strict=True):
        shown, reference = parsed(ours[-1][1]), parsed(pythons[-1][1])
        if command == Command.MOVE:
            assert ours == pythons
        elif command == Command.STATUS:
            reference.pop("silent_seconds", 0)  # clients may ping at other times
            assert shown.items() >= reference.items()
        elif command == Command.OTHERS:
            assert shown["seen_tick"] == reference["seen_tick"]
            assert_alike(shown["characters"], reference["characters"])
            views.add(frozenset(each["id"] for each in shown["characters"]))
    assert len(views) > 10


def assert_alike(*views):
    ours, pythons = (sorted(each, key=lambda who: who["id"]) for each in views)
    for one, other in zip(ours, pythons, strict=True):
        assert (
            max(abs(a - b) for a, b in zip(one.pop("state"), other.pop("state"), strict=True))
            < 0.01
        )
    assert ours == pythons


@cache
def welcome_at(pacing):
    return stream_of(Rig(compact=True, **PACINGS[pacing]).join())


@pytest.mark.parametrize("pacing", PACINGS)
def test_it_cuts_frames_of_any_length_into_the_same_inputs(driver, driver_of, pacing):
    chance, frames, sent = random.Random(1), [], []
    for _ in range(60):
        seconds = 2.0 ** -chance.choice([1, 2, 3, 6, 9, 12, 12, 12])  # exact in milliseconds too
        controls = chance.choice([0, 1, 1, 1]), 0, 0, chance.choice([0, 0, 0, 1, 4])
        frames.append((Command.MOVE, 0, FRAME.pack(seconds, *controls)))
    for each in (driver, driver_of("Python")):
        session = joined(each, welcome_at(pacing))
        session.datagrams.clear()
        session.run(frames)
        sent.append(session.datagrams)
    assert sent[0] == sent[1] != []
