"""Imports a 3D level from a .glb, .gltf or .obj file."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from ecs.settings import LevelSettings
from ecs_server.config.problems import listing, printable
from ecs_server.levels.files import Files, ParseBudget
from ecs_server.levels.free_places import Room
from ecs_server.levels.level import Level
from ecs_server.levels.limits import BoundedPlan
from ecs_server.levels.mesh.axes import PRESETS, axes_of, world_matrix
from ecs_server.levels.mesh.gltf import GLB_MAGIC, read_gltf
from ecs_server.levels.mesh.markers import add_markers
from ecs_server.levels.mesh.obj import read_obj
from ecs_server.levels.mesh.sanity import size_warnings
from ecs_server.levels.mesh.scene import MAX_MESH_BYTES, PLAIN_SRGB
from ecs_server.levels.mesh.sorting import Piece, SortedScene
from ecs_server.levels.mesh.starts import with_starts
from ecs_server.levels.plan import Art, Ground, LevelError, Note, Plan

log = logging.getLogger(__name__)

LARGE_BYTES, LARGE_TRIANGLES = 4 << 20, 100_000  # from here on, each stage of loading is logged
LFS_POINTER = b"version https://git-lfs"


def load_mesh_level(
    path: Path, settings: LevelSettings, room: Room, ground: Ground | None, files: Files
) -> Level:
    """Read and pack the file, and find its starts. Call it inside `within`."""
    # Whatever overflows is refused where it is placed, with the name of its object.
    with np.errstate(all="ignore"):
        plan = replace(import_mesh(path, settings, files), ground=ground)
        if plan.triangles is None:
            if ground is None:
                raise LevelError("has no triangle to collide with")
            return Level.of(replace(plan, spawn_heights=[]))
        is_large = len(plan.triangles) >= LARGE_TRIANGLES
        plan.notes.extend(size_warnings(plan.triangles, settings, room))
        _progress(is_large, path, f"3 of 4: packing {len(plan.triangles):,} triangles")
        level = Level.of(plan)
        _progress(is_large, path, "4 of 4: finding where players start")
        return with_starts(level, plan.triangles, room)


def import_mesh(path: Path, settings: LevelSettings, files: Files) -> Plan:
    """The file's plan, with its spawn points where they are marked."""
    files.budget = ParseBudget()
    data = files.read(path, MAX_MESH_BYTES)
    if data.startswith(LFS_POINTER):
        raise LevelError("is a Git LFS pointer, not the file itself; run `git lfs pull`")
    is_obj = path.suffix.lower() == ".obj" and not data.startswith(GLB_MAGIC)
    to_world = world_matrix(settings, is_obj)
    _progress(len(data) >= LARGE_BYTES, path, f"1 of 4: reading {len(data) >> 20} MiB")
    scene = (read_obj if is_obj else read_gltf)(data, path.parent, files)
    if scene.preset in PRESETS and PRESETS[scene.preset].axes != axes_of(settings):
        text = f"was exported for {scene.preset}, whose clients will see it turned"
        scene.notes.append(Note.warning(text, f'mesh_preset = "{scene.preset}"'))
    count = sum(len(n.surface.colours) * len(n.placements) for n in scene.nodes if n.surface)
    is_large = len(data) >= LARGE_BYTES or count >= LARGE_TRIANGLES
    _progress(is_large, path, f"2 of 4: placing {len(scene.nodes):,} objects")
    bounded, preset = BoundedPlan(), PRESETS[settings.mesh_preset]
    parts = SortedScene(scene.nodes, to_world, settings.mesh_name_marks, bounded)
    add_markers(bounded, parts.markers, to_world, preset.empty_half_size, is_obj)
    plan = bounded.plan
    solid = _joined([each for each in parts.pieces if each.use != "art"])
    if len(solid.triangles):
        art, is_all_solid = (
            solid,
            not any(each.use in ("art", "collision") for each in parts.pieces),
        )
        if not is_all_solid:
            art = _joined([each for each in parts.pieces if each.use != "collision"])
        says_more = len(art.colours) and not (is_all_solid and (art.colours == PLAIN_SRGB).all())
        plan = replace(plan, triangles=solid.triangles, triangle_doors=solid.doors)
        plan = replace(plan, art=art if says_more else None)
    return replace(plan, notes=[*scene.notes, _summary(plan, parts.pieces), *plan.notes[:16]])


def _joined(pieces: list[Piece]) -> Art:
    sizes = [len(each.triangles) for each in pieces]
    return Art(
        np.concatenate([np.zeros((0, 3, 3), np.float32), *(each.triangles for each in pieces)]),
        np.concatenate([np.zeros((0, 3), np.uint8), *(each.colours for each in pieces)]),
        np.repeat(np.array([each.door for each in pieces], int), sizes).astype(np.uint16),
    )


def _summary(plan: Plan, pieces: list[Piece]) -> Note:
    """Says what the marks did, since a name can be a mark by accident."""
    counts = {
        "triangles": sum(len(each.triangles) for each in pieces),
        "of them collision only": sum(len(p.triangles) for p in pieces if p.use == "collision"),
        "of them art only": sum(len(p.triangles) for p in pieces if p.use == "art"),
        "marked spawn points": len(plan.spawns),
    }
    named = {
        "doors": [each.name for each in plan.doors],
        "regions": [each.name for each in plan.regions],
        "prefabs": [each.kind for each in plan.objects],
    }
    found = [f"{count:,} {things}" for things, count in counts.items() if count]
    found += [
        f"{things} {listing([f'{name!r:.40}' for name in dict.fromkeys(names)])}"
        for things, names in named.items()
        if names
    ]
    return Note(f"has {'; '.join(found) or 'no meshes and no marks'}")


def _progress(is_wanted: bool, path: Path, stage: str) -> None:
    if is_wanted:
        log.info("%s", printable(f"loading {path.name}, step {stage}"))
