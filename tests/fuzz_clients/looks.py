"""Plays a case to a client, which gives a *look* after every event.

A look is None once the session has ended, and {} until it has begun. Otherwise it holds
    sent        the datagram that the client sends when it is next due, in hex
    level       the hash of the level in use, or "" for the plane
    doors       by name, whether each is open
    predicted   the player's state
    characters  by id: kind, name, health and newest state; the player's is the confirmed one
    shown       by id: the interpolated state
    casts       each Cast of tests/support/spells.py that this event brought, encoded again, in hex
"""

import math
import signal
import traceback
from contextlib import contextmanager

from tests.clients.drivers.protocol import Command, Report
from tests.clients.drivers.session import opening, parsed

BATCHED_MOVE = -1  # a kind of event; no MAINTAIN follows, so its look shows what the move sent
HANG_SECONDS = 120
MUCH_LATER = 1e9  # seconds; by then every track shows its newest state
OPENING = opening(silence_timeout=math.inf, max_visible=4096)  # it is maintained much later


class Crash(str):
    """What a client said as it failed on a case, in place of its looks."""


def play(driver, events):
    groups = [_commands(number, *event) for number, event in enumerate(events)]
    commands = [(Command.OPEN, 0, OPENING), *(each for group in groups for each in group)]
    try:
        with _time_limit():
            reports = iter(driver.run(commands)[1:])
    except Exception:
        return Crash(traceback.format_exc())
    looks, sent = [], b""
    for group in groups:
        reported = [each for _ in group for each in next(reports)]
        sent = next((body for kind, body in reversed(reported) if kind == Report.DATAGRAM), sent)
        casts = [body.hex() for kind, body in reported if kind == Report.CAST]
        look = _look(*(parsed(body) for _, body in reported[-3:]))
        looks.append(look and look | {"sent": sent.hex(), "casts": casts})
    return looks


def _commands(number, kind, now, data):
    if kind == BATCHED_MOVE:
        acts = [(Command.BATCH, now, b"\1"), (Command.MOVE, now, data), (Command.BATCH, now, b"\0")]
    else:
        acts = [(kind, now, data), (Command.MAINTAIN, MUCH_LATER + 2 * number, b"")]
    questions = (Command.STATUS, now), (Command.OTHERS, now), (Command.OTHERS, MUCH_LATER**2)
    return acts + [(*each, b"") for each in questions]


def _look(status, shown, newest):
    if "me" not in status:
        return None if status["phase"] == "ended" else {}
    characters = {}
    for who in (status["me"] | {"state": status["confirmed"]}, *newest["characters"]):
        label = [who[each].partition("\0")[0] for each in ("kind", "name")]  # as C sees them
        characters[str(who["id"])] = [*label, who["health"], who["state"]]
    return {
        "level": status["level"],
        "doors": status["doors"],
        "predicted": status["me"]["state"],
        "characters": characters,
        "shown": {str(who["id"]): who["state"] for who in shown["characters"]},
    }


@contextmanager
def _time_limit():
    """For a client that runs in this process."""

    def hung(*_):
        raise TimeoutError("the client hangs")

    previous = signal.signal(signal.SIGVTALRM, hung)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
