"""The CPU time of loading a mesh level, as its triangles or its objects grow.

Usage: python profiling/mesh_loading.py

Each level is rough ground in square tiles, an object a tile, with no spawn point marked.
"""

import math
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

from ecs.settings import Settings
from ecs_server.levels.level import MAIN
from ecs_server.levels.loading import load_levels

SIZES = (100, 25), (100, 71), (4_000, 2), (32_000, 2)  # tiles, and squares along a tile's side
SQUARE = 0.25  # metres


def write_level(path: Path, tiles: int, side: int) -> None:
    """As trimesh exports it: a .glb shares one mesh among the tiles, and an .obj cannot."""
    x, z = np.mgrid[: side + 1, : side + 1].reshape(2, -1)
    points = SQUARE * np.column_stack([x, 0.1 * ((x * z) % 2), z])
    first = np.flatnonzero((x < side) & (z < side))[:, None]
    faces = (first + np.array([0, 1, side + 2, 0, side + 2, side + 1])).reshape(-1, 3)
    across = math.isqrt(tiles)
    places = [side * SQUARE * np.array([n % across, 0, n // across]) for n in range(tiles)]
    if path.suffix == ".obj":
        with path.open("w") as file:
            for number, place in enumerate(places):
                file.write(f"o tile{number}\n")
                np.savetxt(file, points + place, "v %g %g %g")
                np.savetxt(file, faces + 1 + number * len(points), "f %d %d %d")
        return
    scene = trimesh.Scene()
    scene.geometry["tile"] = trimesh.Trimesh(points, faces, process=False)
    for number, place in enumerate(places):
        scene.graph.update(f"tile{number}", translation=place, geometry="tile")
    scene.export(str(path))  # type: ignore[no-untyped-call]


def time_loading(path: Path) -> tuple[int, float]:
    """The level's triangles, and the CPU seconds that it took."""
    began = time.process_time()
    level = load_levels(Settings().changed(map={"file": path.name}), path.parent)[MAIN]
    return len(level.geometry.mesh.triangles), time.process_time() - began


def main() -> None:
    print(
        "| file | objects | triangles | CPU seconds | microseconds a triangle |\n"
        + "|---" * 5
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for path in Path(folder, "level.glb"), Path(folder, "level.obj"):
            write_level(path, 4, 25)
            time_loading(path)  # so that imports and kernels are not counted
            for tiles, side in SIZES:
                write_level(path, tiles, side)
                count, seconds = time_loading(path)
                each = 1e6 * seconds / count
                print(f"| {path.suffix} | {tiles:,} | {count:,} | {seconds:.1f} | {each:.1f} |")


if __name__ == "__main__":
    main()
