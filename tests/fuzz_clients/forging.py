"""Builds packets that are well framed, whatever they say."""

import hashlib
import struct

from ecs.level.geometry import COUNTS, HASH_BYTES, MESH_VERSION, PLACES, PREFIX
from ecs.level.mesh import MESH_HEADER
from net.protocol import compact, wire

PIECE_BYTES = 8000


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def signed(*values):
    return b"".join(varint(2 * each if each >= 0 else -2 * each - 1) for each in values)


def record(content):
    return varint(len(content)) + content


def enter(slot, character, head=0, fields=b""):
    who = wire.U64.pack(character) + b"\x03npc\x03Bob"
    return varint(slot) + bytes([compact.ENTER | head]) + who + fields


def update(slot, age, head=0, fields=b""):
    return varint(slot) + bytes([compact.UPDATE_FROM | head, age]) + fields


def leave(slot):
    return varint(slot) + bytes([compact.LEAVE])


def skip(slots):
    return bytes([compact.LEAVE | slots << compact.KIND_BITS])


def run(tick, *entries, numbered=0):
    """All but the first `numbered` entries must be made by `next_slot`."""
    return stream(tick, *entries, flags=compact.HAS_RUN, own=varint(numbered))


def next_slot(entry, skips=()):
    """An entry without its slot's number, for a run."""
    number_bytes = 1 + next(index for index, byte in enumerate(entry) if byte < 128)
    return b"".join(map(skip, skips)) + entry[number_bytes:]


def stream(tick, *entries, time_ms=0, flags=0, own=b""):
    header = compact.STREAM.pack(tick & wire.U32_MASK, time_ms, 0, 0, flags, len(entries))
    return wire.packet(wire.S_STREAM, header, own, *entries)


def schema_packet(text):
    return wire.packet(wire.S_SCHEMA, wire.U32.pack(len(text)), text)


def level_packets(packed):
    """Under a hash that matches, or no damaged level would be looked at."""
    name = hashlib.sha256(packed[PREFIX.size :]).digest()[:HASH_BYTES]
    packed = packed[: PREFIX.size - HASH_BYTES] + name + packed[PREFIX.size :]
    return [wire.packet(wire.S_LEVEL, name, wire.U32.pack(len(packed)))] + [
        wire.packet(wire.S_LEVEL_PIECE, name, wire.U32.pack(at), packed[at : at + PIECE_BYTES])
        for at in range(0, len(packed), PIECE_BYTES)
    ]


def sections_of(packed):
    """By name, the start, end and layout of the numbers that describe a level's mesh and doors."""
    counts = COUNTS.unpack_from(packed, PREFIX.size)
    segments, solids, width, height, items, columns, rows, doors = counts
    at = PREFIX.size + COUNTS.size + PLACES.size + 20 * segments + 12 * solids
    at += 4 * (2 * width * height + 1 + items) + 2 * rows * columns
    runs, triangles = [], 0
    if PREFIX.unpack_from(packed)[1] == MESH_VERSION:
        vertices, triangles, width, height, items, *_ = MESH_HEADER.unpack_from(packed, at)
        runs = [("counts", "<I", 5), ("places", "<d", 3), ("vertices", "<f", 3 * vertices)]
        runs += [("corners", "<I", 3 * triangles), ("cells", "<I", width * height + 1)]
        runs += [("items", "<I", items)]
    runs += [("parts", "<H", segments + solids + triangles), ("open", "<B", doors)]
    found = {"doors": (PREFIX.size + 28, PREFIX.size + 32, "<I")}
    for name, layout, count in (*runs, ("size of names", "<I", 1)):
        found[name] = at, (at := at + count * struct.calcsize(layout)), layout
    return found | {"names": (at, len(packed), "<B")}


def doors_packet(level_hash, first, bits):
    return wire.packet(wire.S_DOORS, level_hash, wire.U16.pack(first), bits)


def patched(data, at, layout, value):
    part = struct.pack(layout, value)
    return data[:at] + part + data[at + len(part) :]
