"""Keeps baked levels on disk. A file that is missing, damaged or unwritable costs only a bake."""

import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from ecs.kernel_inputs import hash_sources
from systems.navigation import baking
from systems.navigation.graph import AREA, ZONE_LINK, BakeRules, NavGraph, TileGrid

MAX_FILES, MAX_BYTES = 256, 2**31  # past either, those unused for longest are deleted


def file_for(level_hash: bytes, rules: BakeRules) -> Path:
    """Its name covers the code that bakes too, the movement step included."""
    code = hash_sources([Path(baking.__file__)], "systems")
    name = hashlib.sha256(repr((level_hash, rules, code)).encode()).hexdigest()[:32]
    folder = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("ecs-server")
    return Path(folder, "navigation", f"{name}.npz")


def read(file: Path) -> NavGraph | None:
    """The archive's checksums catch damage, which a kernel would crash on."""
    try:
        with file.open("rb") as opened, np.load(opened) as saved:
            x, y, cell, width, height, layer_gap = saved["grid"].tolist()
            grid = TileGrid(x, y, cell, int(width), int(height), layer_gap)
            graph = NavGraph(grid, *(saved[name] for name in NavGraph._fields[1:]))
            # A file does not say that a type is aligned, and kernels would be compiled again.
            areas, zone_links = graph.areas.view(AREA), graph.zone_links.view(ZONE_LINK)
    except Exception:  # a damaged archive can raise nearly anything
        return None
    with suppress(OSError):
        file.touch()
    return graph._replace(areas=areas, zone_links=zone_links)


def write(file: Path, graph: NavGraph) -> None:
    """Other processes see all of the file or none."""
    partial = file.with_suffix(f".{uuid.uuid4().hex[:8]}.tmp")
    with suppress(OSError):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as opened:
                np.savez(opened, **graph._asdict())
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
        _trim(file.parent)


def _trim(folder: Path) -> None:
    files = sorted(((each.stat(), each) for each in folder.iterdir()), key=lambda x: -x[0].st_mtime)
    total = 0
    for place, (status, file) in enumerate(files):
        total += status.st_size
        if place >= MAX_FILES or (place and total > MAX_BYTES):
            file.unlink(missing_ok=True)
