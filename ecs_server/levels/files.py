"""Reads a level's files within limits, and remembers which, so that they can be watched."""

import contextlib
import json
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ecs.settings import Settings
from ecs_server.config.problems import printable
from ecs_server.levels.plan import LevelError

MAX_FILE_BYTES = 32 << 20
MAX_FILES = 1000
MAX_NESTING = 64
MAX_LEVEL_BYTES = 96 << 20  # a map with its tilesets and templates
MAX_PARTS = 1_000_000  # in the same; each takes about a kilobyte once parsed
MAX_JSON_LISTS = 2_000_000
MESH_SUFFIXES = (".glb", ".gltf", ".obj")

Stamp = tuple[int, ...]  # changes when a file does; empty if there is none


def is_mesh_file(name: str) -> bool:
    """Whether a level's file is a mesh, by its name."""
    return name.lower().endswith(MESH_SUFFIXES)


def has_mesh(settings: Settings) -> bool:
    """Whether the settings name a mesh level."""
    tables = settings.map, *settings.map.levels.values()
    return any(is_mesh_file(each.file) for each in tables)


def stamp_of(path: Path) -> Stamp:
    """The file's inode, size and times, by which a later change can be noticed."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class ParseBudget:
    """Bounds the memory that parsing one level's files takes, before it is taken."""

    def __init__(self) -> None:
        self._size = self._parts = self._lists = 0

    def take(self, size: int = 0, parts: int = 0, lists: int = 0) -> None:
        """Count bytes, parts and JSON lists. Raises LevelError if that would pass a limit."""
        if self._size + size > MAX_LEVEL_BYTES:
            raise LevelError(f"the level's files are over {MAX_LEVEL_BYTES >> 20} MiB together")
        if self._parts + parts > MAX_PARTS:
            things = "layers, objects, points, properties and tiles of tilesets"
            raise LevelError(f"the level has more than {MAX_PARTS:,} {things}")
        if self._lists + lists > MAX_JSON_LISTS:
            raise LevelError(f"the level has more than {MAX_JSON_LISTS:,} JSON lists")
        self._size += size
        self._parts += parts
        self._lists += lists


class Files:
    """Reads the files of one load, and keeps each one's stamp from before it was read."""

    def __init__(self) -> None:
        self.stamps: dict[Path, Stamp] = {}
        self.budget = ParseBudget()  # of the level being read
        self._counted: dict[bool, set[Path]] = {False: set(), True: set()}

    def read(self, path: Path, most_bytes: int = MAX_FILE_BYTES, optional: bool = False) -> bytes:
        """Files that a level can do without are counted apart, so that they crowd out no other."""
        counted = self._counted[optional]
        if path not in counted and len(counted) >= MAX_FILES:
            raise LevelError(f"the levels use more than {MAX_FILES} files")
        counted.add(path)
        self.stamps.setdefault(path, stamp_of(path))
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):  # a pipe would block for good
                raise LevelError("is not a regular file")
            with path.open("rb") as file:
                data = file.read(min(status.st_size, most_bytes) + 1)
        except OSError as error:
            raise LevelError(f"cannot be read: {error.strerror}") from None
        except ValueError:
            raise LevelError("is not a valid path") from None
        if len(data) > most_bytes:
            raise LevelError(f"is larger than {most_bytes >> 20} MiB")
        if not data:
            raise LevelError("is empty")
        return data


@contextlib.contextmanager
def within(place: object) -> Iterator[None]:
    """Puts the file, layer or object in front of what goes wrong in it."""
    try:
        yield
    except LevelError as error:
        raise LevelError(printable(f"{place}: {error}")) from None
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))[:200]
        cause = "should be an object" if first["type"] == "model_type" else first["msg"]
        raise LevelError(printable(": ".join(filter(None, [str(place), key, cause])))) from None


def parse_json(data: bytes, budget: ParseBudget) -> dict[str, Any]:
    """The file's one JSON object. Raises LevelError if it is invalid or past a limit."""
    budget.take(parts=data.count(b"{"), lists=data.count(b"["))
    try:
        document = json.loads(data)
    except RecursionError:
        raise too_deep() from None
    except UnicodeDecodeError as error:
        raise LevelError(f"is not UTF-8 text (byte {error.start})") from None
    except ValueError as error:
        raise LevelError(f"is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise LevelError("should hold one JSON object")
    containers: list[Any] = [document]
    for _ in range(MAX_NESTING):
        containers = [
            member
            for each in containers
            for member in (each.values() if isinstance(each, dict) else each)
            if isinstance(member, (dict, list))
        ]
    if containers:
        raise too_deep()
    return document


def too_deep() -> LevelError:
    """The error for a JSON or XML file that is nested past MAX_NESTING."""
    return LevelError(f"is nested more than {MAX_NESTING} deep")
