"""The container that a recording is stored in. docs/guides/recording.md gives the format.

file    "ECSREC", u16 version, blocks
block   u8 kind, u32 size, u32 CRC-32 of the payload, u32 CRC-32 of those nine bytes, payload (zlib)
"""

import zlib
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from struct import Struct

MAGIC = b"ECSREC"
FORMAT_VERSION = 1
MAX_BLOCK_BYTES = 1 << 28  # inflated

_FILE_HEADER = Struct("<6sH")
_FIELDS = Struct("<BII")
_CRC = Struct("<I")
FILE_HEADER = _FILE_HEADER.pack(MAGIC, FORMAT_VERSION)


class Kind(IntEnum):
    """What a block holds."""

    START = 1
    EVENTS = 2
    TICK = 3
    END = 4
    AIMS = 5


class RecordingError(Exception):
    """A recording cannot be written or read. The text names the file and the cause."""


def encode_block(kind: Kind, content: bytes) -> bytes:
    """One block as it is written: compressed, and with its checksums."""
    payload = zlib.compress(content, level=1)
    fields = _FIELDS.pack(kind, len(payload), zlib.crc32(payload))
    return fields + _CRC.pack(zlib.crc32(fields)) + payload


def read_blocks(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each whole block's kind and content. A cut ends them quietly; damage raises."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise RecordingError(f"{path}: {error.strerror}") from None
    with file:
        _check_header(path, file.read(_FILE_HEADER.size))
        while len(head := file.read(_FIELDS.size + _CRC.size)) == _FIELDS.size + _CRC.size:
            damaged = RecordingError(f"{path}: damaged at byte {file.tell() - len(head)}")
            kind, size, crc = _FIELDS.unpack_from(head)
            intact = head[_FIELDS.size :] == _CRC.pack(zlib.crc32(head[: _FIELDS.size]))
            if intact and size > MAX_BLOCK_BYTES:
                raise damaged
            payload = file.read(size) if intact else b""
            if intact and len(payload) < size:
                return
            if not intact or zlib.crc32(payload) != crc:
                # After a power cut, a file can end in zeros where its last writes should be.
                if (head + payload)[-1] == 0 and not file.read(MAX_BLOCK_BYTES).strip(b"\0"):
                    return
                raise damaged
            yield kind, _inflate(payload, damaged)


def _check_header(path: Path, header: bytes) -> None:
    if len(header) < _FILE_HEADER.size or not header.startswith(MAGIC):
        raise RecordingError(f"{path}: not an ecs-server recording")
    if (version := _FILE_HEADER.unpack(header)[1]) != FORMAT_VERSION:
        raise RecordingError(
            f"{path}: format {version}, but this ecs-server reads {FORMAT_VERSION}"
        )


def _inflate(payload: bytes, damaged: RecordingError) -> bytes:
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(payload, MAX_BLOCK_BYTES)
    except zlib.error:
        raise damaged from None
    if not inflater.eof:
        raise damaged
    return content
