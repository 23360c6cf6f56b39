"""A space's level as the page draws it.

An answer is `u32 size`, that many bytes of JSON, then the arrays that the JSON's `parts` lists, as
{name: bytes}, in that order. The JSON also has key, and for a level spawns ([x, y, z or null]),
regions ({name, points, low, high}), doors (names, from door 1) and has_art.

packed          a packed level of the walls and ground alone, and only for drawing: its grid is
                empty, and a large heightmap is thinned out
segment_doors   u16 for each of its segments: the door's number, or 0
corners         nine f32 for each triangle of a mesh level: its art, or else what blocks
colours         three u8 of sRGB for each triangle of art
doors           u16 for each triangle
areas           six f32 for each walkable rectangle: x0, y0, x1, y1, its lowest z and its highest

A part that would be empty is left out. The empty plane has none, and an empty key.
"""

import json
import math
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from ecs.arrays import Array
from ecs.level.geometry import COUNTS, MAGIC, PLACES, PREFIX, SOLID, VERSION
from ecs_server.levels.level import Level
from ecs_server.levels.spaces import SpaceLevels
from net.protocol import wire

MOST_GAPS_ACROSS = 512  # between ground samples
SEGMENT_BYTES = 20
ONE_EMPTY_CELL = bytes(12)

Pieces = list[memoryview]  # of one answer; joining them would copy a large level during a tick


@dataclass
class _FeedEntry:
    """A level, its key, and its answer once a page has asked for it."""

    level: Level | None
    key: str
    answer: Pieces | None = None


class LevelFeed:
    """Encodes levels for the page. Each is encoded once, however many pages ask for it."""

    def __init__(self, levels: SpaceLevels) -> None:
        self._levels = levels
        self._entries: dict[str, _FeedEntry] = {}  # by the level's name

    def key(self, space: int = 0) -> str:
        """A text that changes whenever the space's level does.

        The level's hash cannot serve, because it leaves out spawns, regions and art.
        """
        return self._entry(space).key

    def answer(self, space: int = 0) -> Pieces:
        """The space's level, in the format described at the top of this file."""
        entry = self._entry(space)
        entry.answer = entry.answer or _encode_level(entry, with_art=True)
        return entry.answer

    def collision(self, space: int) -> Pieces:
        """As `answer`, with the triangles that block in place of the art."""
        return _encode_level(self._entry(space), with_art=False)

    def _entry(self, space: int) -> _FeedEntry:
        levels, level = self._levels.by_name, self._levels.level_of(space)
        self._entries = {name: each for name, each in self._entries.items() if name in levels}
        if level is None:
            return _FeedEntry(None, "")
        name = self._levels.name_of(space)
        entry = self._entries.get(name)
        if entry is None or not level.looks_like(entry.level):
            entry = self._entries[name] = _FeedEntry(level, secrets.token_hex(8))
        elif level is not entry.level:
            entry.level, entry.answer = level, None  # which frees the old level's arrays
        return entry


def encode(about: Mapping[str, Any], parts: Mapping[str, Array]) -> Pieces:
    """An answer in the format described at the top of this file."""
    views = {
        name: part.reshape(-1).view(np.uint8).data for name, part in parts.items() if part.size
    }
    sizes = {name: len(view) for name, view in views.items()}
    text = json.dumps({**about, "parts": sizes}).encode()
    return [memoryview(wire.U32.pack(len(text)) + text), *views.values()]


def _encode_level(entry: _FeedEntry, with_art: bool) -> Pieces:
    if not (level := entry.level):
        return encode({"key": ""}, {})
    art, doors = level.art if with_art else None, level.geometry.doors
    about = {
        "key": entry.key,
        "spawns": [[*point, z] for point, z in zip_longest(level.spawns, level.spawn_heights)],
        "regions": [
            {"name": each.name, "points": each.points, "low": each.low, "high": each.high}
            for each in level.regions
        ],
        "doors": doors.names,
        "has_art": art is not None,
    }
    parts = {"packed": np.frombuffer(_thinned(level), np.uint8), "segment_doors": doors.of_segments}
    if art is None:
        parts |= {"corners": level.geometry.mesh.triangles, "doors": doors.of_triangles}
    else:
        parts |= {
            "corners": np.ascontiguousarray(art.triangles, "<f4"),
            "colours": np.ascontiguousarray(art.colours, "u1"),
            "doors": np.ascontiguousarray(art.doors, "<u2"),
        }
    return encode(about, parts)


def _thinned(level: Level) -> bytes:
    geometry, heights = level.geometry, level.geometry.heights
    every = max(math.ceil((max(heights.shape) - 1) / MOST_GAPS_ACROSS), 1)
    # The last sample kept may lie past the edge. It then takes the height at the edge.
    kept = (np.minimum(np.arange(0, size + every - 1, every), size - 1) for size in heights.shape)
    heights = heights[np.ix_(*kept)]

    segments, solids = len(geometry.segments), len(geometry.solid_tops)
    walls_at = PREFIX.size + COUNTS.size + PLACES.size
    corner, spacing = (geometry.ground_x, geometry.ground_y), geometry.ground_spacing * every
    parts = (
        PREFIX.pack(MAGIC, VERSION, level.hash),
        COUNTS.pack(segments, solids, 1, 1, 0, heights.shape[1], heights.shape[0], 0),
        PLACES.pack(0, 0, 1, *corner, spacing, geometry.ground_z, geometry.ground_z_step),
        level.packed[walls_at : walls_at + segments * SEGMENT_BYTES + solids * SOLID.itemsize],
        ONE_EMPTY_CELL,
        heights.astype("<u2").tobytes(),
    )
    return b"".join(parts)
