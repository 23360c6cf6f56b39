"""Turns glTF meshes into coloured triangles."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from trimesh.util import triangle_fans_to_faces, triangle_strips_to_faces

from ecs.entities import Array
from ecs_server.levels.mesh.gltf_arrays import as_fractions
from ecs_server.levels.mesh.gltf_model import (
    FAN,
    STRIP,
    TRIANGLES,
    GltfDocument,
    GltfMesh,
    Primitive,
    item_of,
)
from ecs_server.levels.mesh.scene import PLAIN, Surface, srgb_bytes
from ecs_server.levels.plan import LevelError

DRACO = "KHR_draco_mesh_compression"


def compression_error(extension: str) -> LevelError:
    """The refusal of a file whose meshes need that extension."""
    return LevelError(
        f"is compressed with {extension!r:.80}, which cannot be read; "
        "export it without mesh compression"
    )


def triangle_count(document: GltfDocument, mesh: GltfMesh) -> int:
    """How many the mesh says that it has, before any is read."""
    total = 0
    for each in _with_area(mesh):
        number = each.attributes["POSITION"] if each.indices is None else each.indices
        accessor = item_of(document.accessors, number, "accessor")
        if DRACO in (each.extensions or {}) and accessor.buffer_view is None:
            raise compression_error(DRACO)
        total += accessor.count // 3 if each.mode == TRIANGLES else max(accessor.count - 2, 0)
    return total


def accessors_of(mesh: GltfMesh) -> Iterator[int]:
    """The numbers of those that `surface_of` needs."""
    for each in _with_area(mesh):
        numbers = each.attributes["POSITION"], each.attributes.get("COLOR_0"), each.indices
        yield from (number for number in numbers if number is not None)


def material_colours(document: GltfDocument) -> dict[int | None, Array]:
    """Linear RGB, by the material's number."""
    return {number: _base_colour(each) for number, each in enumerate(document.materials)}


def surface_of(
    mesh: GltfMesh, arrays: dict[int, Array], materials: dict[int | None, Array]
) -> Surface | None:
    """None if it has only lines and points. Raises LevelError."""
    triangles, colours = [], []
    for each in _with_area(mesh):
        vertices = arrays[each.attributes["POSITION"]]
        if vertices.shape[1] != 3:
            raise LevelError("its positions are not vectors of three numbers")
        faces = _faces(each, len(vertices), arrays)
        triangles.append(vertices[faces].astype(np.float32, copy=False))
        tints = arrays.get(each.attributes.get("COLOR_0", -1))
        if tints is not None and tints.shape[1] >= 3 and len(tints) == len(vertices):
            tint = as_fractions(tints[faces][..., :3]).mean(axis=1)
            colours.append(srgb_bytes(tint * materials.get(each.material, 1)))
        else:
            colour = srgb_bytes(materials.get(each.material, np.array(PLAIN)))
            colours.append(colour[None].repeat(len(faces), axis=0))
    if not any(map(len, triangles)):
        return None
    return Surface(np.concatenate(triangles), np.concatenate(colours))


def _with_area(mesh: GltfMesh) -> Iterator[Primitive]:
    modes = TRIANGLES, STRIP, FAN
    return (p for p in mesh.primitives if p.mode in modes and "POSITION" in p.attributes)


def _faces(primitive: Primitive, vertices: int, arrays: dict[int, Array]) -> Array:
    given = primitive.indices
    indices = np.arange(vertices)[:, None] if given is None else arrays[given]
    if indices.dtype.kind == "f" or indices.shape[1] != 1:
        raise LevelError("its indices are not whole numbers")
    order = indices[:, 0].astype(np.int64)
    if (bad := order[(order < 0) | (order >= vertices)]).size:
        raise LevelError(f"has the index {bad[0]:,}, but only {vertices:,} vertices")
    if primitive.mode == TRIANGLES or len(order) < 3:
        return order[: len(order) // 3 * 3].reshape(-1, 3)
    to_faces = triangle_strips_to_faces if primitive.mode == STRIP else triangle_fans_to_faces
    return np.asarray(to_faces([order]))


def _base_colour(material: Any) -> Array:
    with contextlib.suppress(AttributeError, TypeError, ValueError, OverflowError):
        own = material.get("pbrMetallicRoughness", {})
        colour = np.array(own.get("baseColorFactor", (1, 1, 1))[:3], float).reshape(3)
        return colour * PLAIN if "baseColorTexture" in own else colour
    return np.array(PLAIN)
