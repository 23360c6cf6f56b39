"""What must hold of the clients' looks, whatever they were sent."""

import math
from collections import Counter
from itertools import pairwise

from net.protocol import wire
from tests.fuzz_clients.looks import Crash
from tests.fuzz_clients.traffic import DATAGRAM

MOST_IN_VIEW = 4096


def acknowledged(look):
    """The tick, or None before the first S_Stream has been applied."""
    sent = bytes.fromhex(look["sent"])
    if wire.HEADER.unpack_from(sent)[1] == wire.C_MOVE_ACK_REQ:
        return wire.U32.unpack_from(sent, wire.MOVE_REQ_BYTES)[0]
    return None


def problems(case, by_client):
    for client, looks in by_client.items():
        if isinstance(looks, Crash):
            yield f"{client} failed: {looks}"
            return
        for number, look in enumerate(looks):
            if look and not (_is_finite(look) and len(look["shown"]) <= MOST_IN_VIEW):
                yield f"{client} is not finite or bounded: after event {number}, {look}"
                return
        for number, before, after in _streams(case, looks):
            refused = after and acknowledged(before) == acknowledged(after)
            if not after:
                yield f"{client} ended the session over a datagram: event {number}"
            elif refused and _lasting(before) | {"casts": []} != _lasting(after):
                yield f"a refused datagram changed {client}: event {number}, {before} {after}"
    if case.alike:
        yield from _disagreements(case, by_client)


def _disagreements(case, by_client):
    """From the whole schema on, since C does not wait for it and the others do."""
    first = max(n for n, each in enumerate(case.events) if each.packet_id == wire.S_SCHEMA)
    for number in range(first, len(case.events)):
        looks = [each[number] for each in by_client.values()]
        if any(_lasting(each) != _lasting(looks[0]) for each in looks):
            told = (f"{who}: {_lasting(each)}" for who, each in zip(by_client, looks, strict=True))
            yield f"the clients disagree: after event {number}\n" + "\n".join(told)
            return


def tally(case, looks):
    """How deep a case went, so that a campaign that tests only the first checks shows."""
    family, counts = case.name.split()[0], Counter(events=len(case.events))
    if not isinstance(looks, Crash):
        counts[f"{family} cases that {'played on' if looks[-1] is not None else 'ended'}"] += 1
        counts["Casts read"] += sum(len(each["casts"]) for each in looks if each)
        for _, before, after in _streams(case, looks):
            applied = after and acknowledged(before) != acknowledged(after)
            counts[f"S_Stream {'applied' if applied else 'dropped'}"] += 1
    return counts


def _streams(case, looks):
    for number, (before, after) in enumerate(pairwise(looks), 1):
        event = case.events[number]
        if before and event.kind == DATAGRAM and event.packet_id == wire.S_STREAM:
            yield number, before, after


def _lasting(look):
    """What is shown changes with time alone."""
    return look and look | {"shown": None}


def _is_finite(look):
    newest = (each[-1] for each in look["characters"].values())
    states = look["predicted"], *newest, *look["shown"].values()
    return all(None not in state and math.isfinite(sum(state)) for state in states)
