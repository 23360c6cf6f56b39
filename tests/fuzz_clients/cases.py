"""The one generator of cases: captured sessions, damaged by a seeded chance."""

import json
import math
import random
import struct
from typing import NamedTuple

from ecs.level.geometry import COUNTS, PLACES, PREFIX
from net.protocol import compact, wire
from tests.clients.drivers.protocol import FRAME
from tests.fuzz_clients import forging
from tests.fuzz_clients.traffic import (
    DATAGRAM,
    MOVE,
    STREAM,
    Event,
    capture,
    joining,
    joining_spells,
    level,
    level_with_doors,
)
from tests.support import spells

FIRST_ID = 2**40  # of the characters in the captures
FLOATS = [0, -1, 1e-30, 0.001, 1, 1e5, 2**31, -(2**31), 3e38, -3e38, math.inf, math.nan]
DOUBLES = [*FLOATS, 5e-324, 1e300, -1e300]
EDGES = {
    "<B": [0, 1, 63, 64, 127, 128, 255],
    "<H": [0, 1, 4, 0x7FFF, 0xFFFF],
    "<I": [0, 1, 2, 2**27, 2**31 - 1, 2**31, 2**32 - 1],
    "<f": FLOATS,
    "<d": DOUBLES,
}
ODD_JSON = [None, True, -1, 0, 1.5, 64, 10**9, 10**30, "", "f64", "str", "list[list[int]]"]
ODD_JSON += ["packet_name", "__proto__", "\ud800", [], [None], [[]], {}, {"name": 1}]
ODD_TYPES = ["bytes", "vector2", {"list": {"list": "bool"}}, {"optional": {"optional": "int"}}]
ODD_TYPES += [{"record": "R", "fields": []}, {"enum": "E", "members": {"A": 2**40, "B": "0"}}]
ODD_TYPES += [{"enum": "E", "members": {}}, json.loads('{"list":' * 50 + '"int"' + "}" * 50)]


class Case(NamedTuple):
    name: str
    events: list[Event]
    alike: bool = True  # whether the clients must make the same of it


def damaged(chance, data, reach=None):
    """One to three changes, which begin within the first `reach` bytes."""
    for _ in range(chance.choice([1, 1, 2, 3])):
        at = chance.randrange(min(reach or len(data), len(data)) or 1)
        match chance.randrange(8):
            case 0:
                data = data[:at]
            case 1:
                data = data[:at] + chance.randbytes(chance.randint(1, 4)) + data[at:]
            case 2:
                data = data[:at] + data[max(at + chance.randint(-16, 16), 0) :]
            case 3 | 4 | 5 if data:
                data = forging.patched(data, at, "<B", data[at] ^ 1 << chance.randrange(8))
            case _:
                data = at_edge(chance, data, at, chance.choice(list(EDGES)))
    return data


def at_edge(chance, data, at, layout):
    return forging.patched(data, at, layout, chance.choice(EDGES[layout]))


def with_body(event, body):
    return event._replace(data=wire.packet(event.packet_id, body))


def invented_entry(chance):
    slot = chance.choice([0, 1, 2, 3, 4, 5, 6, 200, 4095, 4096, 2**28 - 1])
    head, fields = chance.randrange(64) << 2, b""
    changes = [0, 1, -1, 300, -70_000, 2**27 - 1, -(2**27)]
    for bit in (4, 8, 16, 32, 64):
        is_byte = bit in (compact.HAS_YAW, compact.HAS_STATUS)
        if head & bit:
            fields += chance.randbytes(1) if is_byte else forging.signed(*chance.sample(changes, 2))
    if head & compact.HAS_RECORD:
        fields += forging.record(chance.randbytes(chance.choice([0, 1, 3, 4, 20, 128, 129])))
    character = chance.choice([*range(FIRST_ID, FIRST_ID + 9), 0, 2**53 - 1, 2**53, 2**64 - 1])
    age = chance.choice([0, 0, 3, 3, 6, 9, 63, 64, 255])
    entries = forging.enter(slot, character, head, fields), forging.update(slot, age, head, fields)
    return chance.choice([*entries, *entries, forging.leave(slot)])


def in_run(chance, entry):
    return forging.next_slot(entry, chance.choice([(), (), (1,), (63, 2), (63,) * 65]))


def invented_owner(chance):
    flags, own = chance.randrange(8), b""
    if flags & compact.HAS_OWNER:
        own += at_edge(chance, bytes(compact.OWNER.size), 4 * chance.randrange(7), "<f")
    if flags & compact.HAS_OWN_PUBLIC:
        own += forging.record(chance.randbytes(chance.choice([0, 1, 4, 128, 129])))
    if flags & compact.HAS_OWN_PRIVATE:
        private = at_edge(chance, chance.randbytes(517), 0, "<f")
        own += forging.record(private[: chance.choice([0, 3, 4, 5, 516, 517])])
    return {"flags": flags, "own": own}


def damaged_stream(chance, event):
    """The tick is mostly kept, since one far ahead makes all that follows late."""
    body = event.data[wire.HEADER.size :]
    tick, time_ms, *_, flags, count = compact.STREAM.unpack_from(body)
    entries = [invented_entry(chance) for _ in range(chance.choice([1, 1, 2, 3]))]
    match chance.choices(range(6), [1, 20, 10, 10, 8, 8])[0]:
        case 0:
            return with_body(event, damaged(chance, body))
        case 1:
            return with_body(event, body[:4] + damaged(chance, body[4:]))
        case 2:
            if flags & compact.HAS_RUN:
                entries = [in_run(chance, each) for each in entries]
            longer = forging.patched(body, compact.STREAM.size - 2, "<H", count + len(entries))
            return with_body(event, longer + b"".join(entries))
        case 3:
            time_ms = chance.choice([time_ms, chance.getrandbits(32)])
            return event._replace(data=forging.stream(tick, *entries, time_ms=time_ms))
        case 4:
            numbered = chance.choice([0, 0, 1, 9, 2**28 - 1])
            entries[numbered:] = [in_run(chance, each) for each in entries[numbered:]]
            return event._replace(data=forging.run(tick, *entries, numbered=numbered))
    return event._replace(data=forging.stream(tick, time_ms=time_ms, **invented_owner(chance)))


def walk(chance, now=200.0):
    frames = ((0.05, chance.uniform(-1, 1), chance.uniform(-1, 1), 0, b) for b in (2, 0, 1, 0))
    return [Event(MOVE, now, FRAME.pack(*each)) for each in frames]


def stream_case(chance):
    events, odds = [], chance.choice([0.2, 0.6])
    for event in capture(chance.randrange(2), 60):
        while event.packet_id == wire.S_STREAM and chance.random() < odds:
            events.append(damaged_stream(chance, event))
        events.append(event)
    return events


def welcome_case(chance):
    """S_EnterGame and S_Settings, field by field."""
    events = joining()
    index = chance.choice([0, 1, 1])
    body = events[index].data[wire.HEADER.size :]
    if events[index].packet_id == wire.S_ENTER_GAME:
        fields = [(12, "<I"), (16, "<I"), *((24 + 4 * n, "<f") for n in range(7))]
    else:
        fields = [(4 + 8 * n, "<d") for n in range(9)] + [(76 + 2 * n, "<H") for n in range(3)]
        fields += [(82 + 8 * n, "<d") for n in range(8)]
    for field in chance.sample(fields, chance.randint(1, 3)):
        body = at_edge(chance, body, *field)
    if chance.random() < 0.2:
        body = body[:4] + damaged(chance, body[4:])  # not the flags: only Python does without
    events[index] = with_body(events[index], body)
    return events + walk(chance)


def level_case(chance):
    packed, places = level().packed, PREFIX.size + COUNTS.size
    shapes = places + PLACES.size
    match way := chance.randrange(6):
        case 0:
            packed = at_edge(chance, packed, PREFIX.size + 4 * chance.randrange(8), "<I")
        case 1:
            packed = at_edge(chance, packed, places + 8 * chance.randrange(8), "<d")
        case 2 | 3:
            for _ in range(chance.choice([1, 3, 20])):
                at = shapes + 4 * chance.randrange(chance.choice([700, 2000]))
                packed = at_edge(chance, packed, at, chance.choice(["<f", "<f", "<I"]))
        case 4:
            packed = damaged(chance, packed, chance.choice([shapes, None]))
    events = [Event(STREAM, 150.0, each) for each in forging.level_packets(packed)]
    if way == 5:
        index = chance.randrange(len(events))
        body = events[index].data[wire.HEADER.size :]
        # S_Level's size stays within the room that the C client is given.
        body = damaged(chance, body, 24) if index else damaged(chance, body)[:18] + bytes(2)
        events[index] = with_body(events[index], body)
    return joining() + events + walk(chance)


def mesh_case(chance):
    """A mesh or the doors are damaged, and then walked on, perhaps under odd settings."""
    packed = level_with_doors(chance.random() < 0.8, chance.random() < 0.3).packed
    sections = list(forging.sections_of(packed).values())
    for _ in range(chance.choice([0, 1, 1, 1, 2, 6])):
        start, end, layout = chance.choice(sections)
        at = chance.randrange(start, end, struct.calcsize(layout))
        packed = at_edge(chance, packed, at, layout)
    if chance.random() < 0.15:
        at = chance.choice(sections)[0]
        packed = packed[:at] + damaged(chance, packed[at:], 40)
    packets = forging.level_packets(packed)
    name = packets[0][4:20]
    for _ in range(chance.randrange(3)):
        first = chance.choice([0, *[1] * 9, 2, 3, 4096, 4097, 0xFFFF])
        told = forging.doors_packet(name, first, chance.randbytes(chance.choice([0, 1, 1, 600])))
        if chance.random() < 0.1:
            told = wire.packet(wire.S_DOORS, damaged(chance, told[wire.HEADER.size :]))
        packets.insert(chance.randint(0, len(packets)), told)
    if chance.random() < 0.3:
        settings = next(each.data for each in joining() if each.packet_id == wire.S_SETTINGS)
        packets.append(at_edge(chance, settings, 86 + 8 * chance.randrange(8), "<d"))
    return joining() + [Event(STREAM, 150.0, each) for each in packets] + 2 * walk(chance)


def _places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places_in(node[key])


def schema_case(chance):
    """Then the session goes on, and packets of the game come, to be read by that schema."""
    events = capture(0, 60)
    pieces = [each for each in events if each.packet_id == wire.S_SCHEMA]
    text = b"".join(each.data[8:] for each in pieces)
    schema = json.loads(text)
    ids = [each["id"] for each in schema["packets"]]
    places = list(_places_in(schema)), list(_places_in(schema["columns"]))
    for _ in range(chance.randint(1, 2)):
        node, key = chance.choice(chance.choice(places))
        node[key] = chance.choice(ODD_JSON)
    text = json.dumps(schema).encode() if chance.random() < 0.8 else damaged(chance, text)
    first = events.index(pieces[0])
    packets = [wire.packet(each, bytes(200)) for each in ids]
    packets += [wire.packet(chance.choice(ids), damaged(chance, bytes(200), 30))]
    return [
        *events[:first],
        pieces[0]._replace(data=forging.schema_packet(text)),
        *events[first + len(pieces) : first + 12],
        *(Event(STREAM, 200.0, each) for each in packets),
    ]


def packets_case(chance):
    """Packets with every kind of field, some damaged, over TCP and several to a datagram."""

    def cast(odds):
        packet = spells.game.packets[spells.Cast].encode(vars(spells.random_cast(chance)))
        body = packet[wire.HEADER.size :]
        return wire.packet(1024, damaged(chance, body)) if chance.random() < odds else packet

    events = joining_spells()
    for _ in range(12):
        packets = [cast(0.4) for _ in range(chance.randint(0, 3))]
        packets.insert(chance.randint(0, len(packets)), wire.packet(5000, b"not yet declared"))
        body = b"".join(packets)
        body = damaged(chance, body) if chance.random() < 0.3 else body
        events.append(Event(DATAGRAM, 150.0, wire.packet(wire.S_UNRELIABLE, body)))
    return events + [Event(STREAM, 150.0, cast(0.3)) for _ in range(3)]


def types_case(chance):
    """The schema's description of nested fields is damaged, and then such packets come."""
    events = joining_spells()
    index = [each.packet_id for each in events].index(wire.S_SCHEMA)
    schema = json.loads(events[index].data[8:])
    (cast,) = (each for each in schema["packets"] if each["name"] == "Cast")
    node, key = chance.choice(list(_places_in(cast["fields"])))
    node[key] = chance.choice([*ODD_JSON, *ODD_TYPES, *ODD_TYPES])
    events[index] = events[index]._replace(data=forging.schema_packet(json.dumps(schema).encode()))
    sound = spells.game.packets[spells.Cast].encode(vars(spells.SAMPLE))
    ways = (DATAGRAM, wire.packet(wire.S_UNRELIABLE, sound)), (STREAM, sound)
    return events + [Event(kind, 150.0, each) for kind, each in ways]


def column_map_case(chance):
    """Only C reads S_ColumnMap. Whatever it says, records must stay within their buffers."""
    sizes = [0, 1, 4, 127, 128, 129, 511, 512, 513, 0xFFFF]
    events = list(capture(0, 60))
    for _ in range(chance.randint(1, 3)):
        body = struct.pack("<HH", *chance.choices(sizes, k=2))
        for _ in range(chance.randint(0, 2)):
            body += struct.pack("<BHH", chance.randrange(3), *chance.choices(sizes[:-2], k=2))
        body = damaged(chance, body) if chance.random() < 0.2 else body
        events.insert(0, Event(STREAM, events[0].now, wire.packet(wire.S_COLUMN_MAP, body)))
    return events


def session_case(chance):
    """Any packet, the classic stream's too, is damaged, lost, moved, renamed or framed wrongly."""
    events = list(chance.choice([capture(2, 20, on_level=True), capture(3, 30, compact=False)]))
    for _ in range(chance.randint(1, 4)):
        index = chance.choice([n for n, each in enumerate(events) if each.kind != MOVE])
        event = events[index]
        match chance.randrange(8):
            case 0:
                del events[index]
            case 1:
                events.insert(chance.randrange(len(events)), event)
            case 2:
                renamed = struct.pack("<H", chance.randrange(80))
                data = event.data[:2] + renamed + event.data[4:]
                events[index] = Event(chance.choice([STREAM, DATAGRAM]), event.now, data)
            case 3:
                events[index] = event._replace(data=damaged(chance, event.data, 8))
            case _:
                events[index] = with_body(event, damaged(chance, event.data[4:], 100))
    return events


# How many of each at scale 1, and whether the clients must agree on them.
FAMILIES = {
    "stream": (stream_case, 40, True),
    "welcome": (welcome_case, 30, True),
    "level": (level_case, 15, True),
    "mesh": (mesh_case, 40, True),
    "schema": (schema_case, 25, False),
    "packets": (packets_case, 20, True),
    "types": (types_case, 20, False),
    "column_map": (column_map_case, 6, False),
    "session": (session_case, 20, False),
}


def cases(seed):
    """One round. Each case has a chance of its own, so that none depends on the others."""
    for family, (make, count, alike) in FAMILIES.items():
        for number in range(count):
            name = f"{family} {seed}.{number}"
            yield Case(name, make(random.Random(name)), alike)
