"""A little of the fuzzer, and a case for each limit and each bug that it has found."""

import json
import math
import random
import struct
from contextlib import closing
from functools import cache

import pytest

from ecs.level.geometry import COUNTS, PLACES, PREFIX
from net.protocol import compact, wire
from tests.clients.conformance.scenes import joined
from tests.clients.drivers import CLIENTS
from tests.clients.drivers.protocol import FRAME
from tests.clients.drivers.python import PythonDriver
from tests.fuzz_clients import forging
from tests.fuzz_clients.cases import FAMILIES, Case
from tests.fuzz_clients.forging import (
    enter,
    leave,
    next_slot,
    patched,
    record,
    run,
    signed,
    skip,
    stream,
    update,
)
from tests.fuzz_clients.looks import BATCHED_MOVE, play
from tests.fuzz_clients.oracles import acknowledged, problems
from tests.fuzz_clients.traffic import (
    DATAGRAM,
    MOVE,
    STREAM,
    Event,
    capture,
    joining,
    level,
    level_with_doors,
)

FAST = enter(0, 7, compact.HAS_VELOCITY, signed(2**27 - 1, 0))
WOUNDED = enter(0, 7, compact.HAS_RECORD, record(b"\x05\0\x09\0"))


@pytest.fixture
def last_looks(name, driver):
    """The client's look after each list of events. No oracle may object."""

    def last_look(title, events, alike):
        looks = {"Python": pythons_looks(tuple(events))}
        looks[name] = looks.get(name) or play(driver, events)
        assert not list(problems(Case(title, events, alike), looks)), title
        return looks[name][-1]

    return lambda named, alike=True: {k: last_look(k, v, alike) for k, v in named.items()}


@cache
def pythons_looks(events):
    with closing(PythonDriver()) as driver:
        return play(driver, events)


def after_joining(*packets, kind=DATAGRAM):
    return joining() + [Event(kind, 150.0, each) for each in packets]


def first(packet_id):
    return next(each.data for each in joining() if each.packet_id == packet_id)


def own_x(x):
    return {"flags": compact.HAS_OWNER, "own": compact.OWNER.pack(x, *[0] * 6)}


def own_private(content):
    return {"flags": compact.HAS_OWN_PRIVATE, "own": record(content)}


@pytest.mark.parametrize("family", FAMILIES)
def test_damage_at_random_does_no_harm(last_looks, family):
    make, _, alike = FAMILIES[family]
    last_looks(
        {seed: make(random.Random(seed)) for seed in range(12 if family == "mesh" else 2)}, alike
    )


def test_real_traffic_with_light_entities_is_read_alike(last_looks):
    characters = last_looks({"real": capture(0, 60)})["real"]["characters"]
    assert sum(each[0] == "barrel" for each in characters.values()) >= 2


def test_a_datagram_that_is_cut_short_changes_nothing(driver):
    session = joined(driver, b"".join(each.data for each in joining() if each.kind == STREAM))
    for event in (each for each in capture(0, 60) if each.packet_id == wire.S_STREAM):
        before, body = (session.status, session.others(event.now)), event.data[wire.HEADER.size :]
        cuts = (wire.packet(wire.S_STREAM, body[:size]) for size in range(len(body)))
        session.run([event._replace(data=each) for each in cuts])
        assert (session.status, session.others(event.now)) == before
        session.run([event])
    assert session.others()


def test_it_drops_a_datagram_past_a_limit_and_applies_one_at_it(last_looks):
    own_id = wire.U64.unpack_from(first(wire.S_ENTER_GAME), wire.HEADER.size + wire.WELCOME.size)[0]
    one = struct.pack("<f", 1)
    dropped = {
        "slot": stream(2, enter(4096, 8)),
        "slot in a run": run(2, next_slot(enter(0, 8), [63] * 65 + [1])),
        "slot twice in a run": run(2, leave(0), next_slot(update(0, 1)), numbered=1),
        "only a skip": run(2, skip(1)),
        "slot twice": stream(2, leave(0), update(0, 1)),
        "character twice": stream(2, enter(1, 7), update(0, 1)),
        "id 0": stream(2, enter(1, 0)),
        "id": stream(2, enter(1, 2**53)),
        "the player's id": stream(2, enter(1, own_id)),
        "age": stream(65, update(0, 64)),
        "drift": stream(2, update(0, 1), time_ms=4001),
        "public record": stream(2, enter(1, 8, compact.HAS_RECORD, record(bytes(129)))),
        "private record": stream(2, **own_private(bytes(517))),
        "half a speed scale": stream(2, **own_private(bytes(2))),
        "speed scale": stream(2, **own_private(struct.pack("<f", math.inf))),
        "NaN": stream(2, **own_x(math.nan)),
        "figure": stream(2, **own_x(2**31 + 256)),
    }
    applied = {
        "last slot and id": stream(2, enter(4095, 2**53 - 1)),
        "last slot in a run": run(2, next_slot(enter(0, 8), [63] * 65)),
        "numbered, then a run": run(2, leave(9), next_slot(update(0, 1)), numbered=1),
        "oldest baseline": stream(64, update(0, 63)),
        "furthest drift": stream(2, update(0, 1), time_ms=4000),
        "largest public": stream(2, enter(1, 8, compact.HAS_RECORD, record(bytes(128)))),
        "largest private": stream(2, **own_private(one + bytes(512))),
        "largest figure": stream(2, **own_x(2**31)),
    }
    named = {name: after_joining(stream(1, FAST), d) for name, d in (dropped | applied).items()}
    looks = last_looks(named)
    assert {name for name in looks if acknowledged(looks[name]) == 1} == dropped.keys()


def test_it_batches_inputs(last_looks):
    def frames(count, fps):
        return joining() + [Event(BATCHED_MOVE, 151.0, FRAME.pack(1 / fps, 1, 0, 0, 0))] * count

    # The last datagram's count and flags. One input is left over from joining.
    expected = {(1, 30): (1, 0), (3, 30): (3, 1), (5, 60): (4, 1), (1, 25): (2, 0), (1, 5): (5, 1)}
    looks = last_looks({f"{each}": frames(*each) for each in expected})
    sent = [bytes.fromhex(each["sent"]) for each in looks.values()]
    counts_and_flags = [wire.MOVE_REQ.unpack_from(each, wire.HEADER.size)[1:] for each in sent]
    assert counts_and_flags == list(expected.values())


def test_it_describes_a_character_whose_entries_are_odd(last_looks):
    named = {
        "repeated": stream(2, enter(0, 7)),
        "moved": stream(2, enter(1, 7)),
        "left and came": stream(2, leave(0), enter(1, 7)),
        "short record": stream(2, update(0, 1, compact.HAS_RECORD, record(b"\x06\0\x01"))),
        "half a number": stream(2, update(0, 1, compact.HAS_RECORD, record(b"\x06"))),
        "empty record": stream(2, update(0, 1, compact.HAS_RECORD, record(b""))),
    }
    looks = last_looks({name: after_joining(stream(1, WOUNDED), d) for name, d in named.items()})
    assert [each["characters"]["7"][2] for each in looks.values()] == [5, 0, 0, 6, 0, 0]


@pytest.mark.parametrize(("stick_before", "duration_us"), [(0, 0xFFFF), (1, 250_000 // 4)])
def test_it_cuts_a_frame_past_the_timeout(last_looks, stick_before, duration_us):
    """After a rest it is one longest input; in mid-walk, the timeout's worth."""
    settings = patched(first(wire.S_SETTINGS), 64, "<d", 1)  # max_delta_seconds
    frames = [Event(MOVE, 151.0, FRAME.pack(1, stick, 0, 0, 0)) for stick in (stick_before, 1)]
    look = last_looks({"late": [*after_joining(settings, kind=STREAM), *frames]})["late"]
    assert wire.INPUT.unpack(bytes.fromhex(look["sent"])[-wire.INPUT.size :])[1] == duration_us


def test_it_ends_the_session_over_bad_settings_and_levels(last_looks):
    settings, packed = first(wire.S_SETTINGS), level().packed
    named, piece, *_ = forging.level_packets(packed)
    walls = PREFIX.size + COUNTS.size + PLACES.size
    towering = patched(packed, PREFIX.size + COUNTS.size + 48, "<d", 1e300)
    packets = {
        "entered twice": [first(wire.S_ENTER_GAME)],
        "speed of NaN": [patched(settings, 8, "<d", math.nan)],
        "huge speed": [patched(settings, 8, "<d", 1e300)],
        "negative friction": [patched(settings, 32, "<d", -1)],
        "no step": [patched(settings, 64, "<d", 0)],
        "no ticks": [patched(settings, 80, "<H", 0)],
        "rising gravity": [patched(settings, 102, "<d", 1)],
        "empty piece": [named, wire.packet(wire.S_LEVEL_PIECE, piece[4:24])],
        "half a piece": [named, wire.packet(wire.S_LEVEL_PIECE, piece[4:10])],
        "long piece": [wire.packet(wire.S_LEVEL, named[4:20], wire.U32.pack(9)), piece],
        "huge level": [wire.packet(wire.S_LEVEL, named[4:20], wire.U32.pack(2**27 + 1))],
        "no header": [wire.HEADER.pack(0, wire.S_PONG)],
        "far wall": forging.level_packets(patched(packed, walls, "<f", 2e9)),
        "top of NaN": forging.level_packets(patched(packed, walls + 16, "<f", math.nan)),
        "towering ground": forging.level_packets(towering),
    }
    looks = last_looks({name: after_joining(*p, kind=STREAM) for name, p in packets.items()})
    assert not [name for name in looks if looks[name]]


def test_it_ends_the_session_over_a_bad_mesh_or_bad_doors(last_looks):
    mesh = level_with_doors(is_mesh=True)
    sections = forging.sections_of(mesh.packed)
    vertices, triangles = struct.unpack_from("<2I", mesh.packed, sections["counts"][0])

    def changed(section, index, value):
        start, end, layout = sections[section]
        return patched(
            mesh.packed, range(start, end, struct.calcsize(layout))[index], layout, value
        )

    levels = {
        "sound": changed("corners", 0, vertices - 1),
        "version 3": patched(mesh.packed, 4, "<I", 3),
        "no triangles": changed("counts", 1, 0),
        "huge grid": patched(changed("counts", 2, 2**31), sections["counts"][0] + 12, "<I", 2**31),
        "tiny cell": changed("places", 2, 0.5),
        "grid at NaN": changed("places", 0, math.nan),
        "far vertex": changed("vertices", -1, 2e9),
        "vertex of NaN": changed("vertices", 0, math.nan),
        "corner": changed("corners", -1, vertices),
        "first cell": changed("cells", 0, 1),
        "cell out of order": changed("cells", 1, 2**31),
        "last cell": changed("cells", -1, 2**20),
        "item": changed("items", -1, triangles),
        "a part's door": changed("parts", -1, 3),
        "too few names": changed("names", 4, 65),
        "too many names": changed("names", 1, 0),
        "text after the names": patched(changed("names", -1, 65), len(mesh.packed) - 2, "<B", 0),
        "not UTF-8": changed("names", 0, 0xFF),
        "no names": changed("size of names", 0, 0),
    } | {f"cut in {name}": mesh.packed[: end - 1] for name, (_, end, _) in sections.items()}
    packets = {name: forging.level_packets(each) for name, each in levels.items()}
    packets["door 0"] = [forging.doors_packet(mesh.hash, 0, b"\1")]
    packets["half a door"] = [wire.packet(wire.S_DOORS, mesh.hash, b"\1")]
    packets["no radius"] = [patched(first(wire.S_SETTINGS), 134, "<d", 0)]
    packets["height of NaN"] = [patched(first(wire.S_SETTINGS), 142, "<d", math.nan)]
    looks = last_looks({name: after_joining(*p, kind=STREAM) for name, p in packets.items()})
    assert [name for name in looks if looks[name]] == ["sound"]


@pytest.mark.parametrize("name", [name for name, each in CLIENTS.items() if each.reads_schema])
def test_it_ends_the_session_over_a_bad_schema(last_looks):
    def schema(fields=(), **column):
        packet = {"id": 64, "name": "P", "from_client": False, "fields": fields}
        viewers = [{"name": "A.b", "type": "u8", "length": None} | column]
        whole = {"hash": "", "packets": [packet], "columns": {"viewers": viewers, "owner": []}}
        return forging.schema_packet(json.dumps(whole).encode())

    packets = {
        "sound": schema(length=512),
        "long column": schema(length=10**12),
        "negative length": schema(length=-1),
        "column type": schema(type="f16"),
        "field type": schema([{"name": "a", "type": "list[list[int]]"}]),
        "no fields": schema({"name": "a", "type": "int"}),
        "nested": forging.schema_packet(b"[" * 60_000),
        "endless": wire.packet(wire.S_SCHEMA, wire.U32.pack(2**22 + 1), b"{"),
    }
    named = {name: after_joining(each, kind=STREAM) for name, each in packets.items()}
    for id_ in (wire.S_SETTINGS, wire.S_SCHEMA, wire.S_UDP_BOUND):
        named[f"{id_} first"] = [Event(STREAM, 0, wire.packet(id_, first(wire.S_SETTINGS)[4:]))]
    looks = last_looks(named, alike=False)
    assert [name for name in looks if looks[name] is not None] == ["sound"]
