"""Reads a glTF file's accessors. trimesh decodes them, once they are known to be in bounds."""

import base64
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from trimesh.exchange.gltf import load_gltf

from ecs.entities import Array
from ecs_server.levels.files import Files, within
from ecs_server.levels.mesh.gltf_model import (
    COMPONENT_BYTES,
    WIDTHS,
    Accessor,
    GltfDocument,
    item_of,
)
from ecs_server.levels.mesh.scene import MAX_MESH_BYTES
from ecs_server.levels.plan import LevelError

MAX_VALUES = 64_000_000  # numbers in all the accessors that are used
ELSEWHERE = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:|//")  # a URL, or a share on Windows


class GltfArrays:
    """The accessors of one document. Reads only the buffers that the wanted ones need."""

    def __init__(
        self, document: GltfDocument, binary: memoryview | None, folder: Path, files: Files
    ) -> None:
        """`binary` is the buffer inside a .glb."""
        self._document, self._binary = document, binary
        self._folder, self._files = folder, files
        self._buffers: dict[int, memoryview] = {}
        self._bytes_read = self._values = 0

    def read(self, numbers: Iterable[int]) -> dict[int, Array]:
        """Each of these accessors as a (count, width) array. Raises LevelError."""
        wanted = {each: item_of(self._document.accessors, each, "accessor") for each in numbers}
        parts: dict[str, Accessor] = {}
        for number, accessor in wanted.items():
            with within(f"accessor {number}"):
                for suffix, part in _dense_parts(accessor).items():
                    self._check(part)
                    parts[f"_{number}{suffix}"] = part
        decoded = self._decode(parts)
        arrays = {}
        for number, accessor in wanted.items():
            values = decoded[f"_{number}"]
            if accessor.sparse:
                places, values = decoded[f"_{number}i"][:, 0], values.copy()
                if (places >= len(values)).any():
                    raise LevelError(f"accessor {number}: a sparse index is past its end")
                values[places] = decoded[f"_{number}v"]
            arrays[number] = as_fractions(values) if accessor.normalized else values
        return arrays

    def _check(self, accessor: Accessor) -> None:
        if accessor.type not in WIDTHS or accessor.component_type not in COMPONENT_BYTES:
            raise LevelError(
                f"a mesh cannot use the type {accessor.type!r:.20} of {accessor.component_type}"
            )
        self._values += accessor.count * WIDTHS[accessor.type]
        if self._values > MAX_VALUES:
            raise LevelError(f"the level's accessors hold more than {MAX_VALUES:,} numbers")
        if accessor.buffer_view is None or not accessor.count:
            return
        view = item_of(self._document.buffer_views, accessor.buffer_view, "buffer view")
        size = WIDTHS[accessor.type] * COMPONENT_BYTES[accessor.component_type]
        end = accessor.byte_offset + (accessor.count - 1) * (view.byte_stride or size) + size
        if end > view.byte_length:
            raise LevelError(f"reaches past the end of buffer view {accessor.buffer_view}")
        if view.buffer not in self._buffers:
            self._buffers[view.buffer] = self._load(view.buffer)
        has, needs = len(self._buffers[view.buffer]), view.byte_offset + view.byte_length
        if has < needs:
            uri = self._document.buffers[view.buffer].uri or "data:"
            name = view.buffer if uri.startswith("data:") else repr(uri[:200])
            raise LevelError(f"buffer {name} is cut short: it has {has:,} bytes of {needs:,}")

    def _load(self, number: int) -> memoryview:
        uri = item_of(self._document.buffers, number, "buffer").uri
        if not uri:
            if number or self._binary is None:
                raise LevelError(f"buffer {number} is missing: it names no file, and holds no data")
            return self._binary
        if uri.startswith("data:"):
            try:
                return memoryview(base64.b64decode(uri.partition(",")[2]))
            except ValueError:
                raise LevelError(f"buffer {number} is not valid base64") from None
        with within(f"buffer {uri!r:.200}"):
            name = unquote(uri).replace("\\", "/")
            if ELSEWHERE.match(name):
                raise LevelError("is an address, and only files beside the level are read")
            data = self._files.read(self._folder / name, MAX_MESH_BYTES)
        self._bytes_read += len(data)
        if self._bytes_read > MAX_MESH_BYTES:
            raise LevelError(f"the level's buffers are over {MAX_MESH_BYTES >> 20} MiB together")
        return memoryview(data)

    def _decode(self, parts: dict[str, Accessor]) -> dict[str, Array]:
        """trimesh skips fans, sparse values and instances, so it gets the arrays and no scene.

        It passes on, as they are, those attributes of a mesh whose names start with "_".
        """
        if not parts:
            return {}
        accessors: list[dict[str, Any]] = [{"componentType": 5126, "count": 0, "type": "VEC3"}]
        views: list[dict[str, Any]] = []
        buffers = {number: place for place, number in enumerate(self._buffers)}
        for part in parts.values():
            accessors.append(part.model_dump(by_alias=True, exclude={"buffer_view", "sparse"}))
            if part.buffer_view is not None and part.count:
                view = self._document.buffer_views[part.buffer_view]
                accessors[-1]["bufferView"] = len(views)
                views.append(
                    {
                        "buffer": buffers[view.buffer],
                        "byteOffset": view.byte_offset,
                        "byteLength": view.byte_length,
                    }
                    | ({"byteStride": view.byte_stride} if view.byte_stride else {})
                )
        attributes = {name: place for place, name in enumerate(["POSITION", *parts])}
        document = {
            "buffers": [{"uri": str(number)} for number in buffers],
            "bufferViews": views,
            "accessors": accessors,
            "meshes": [{"name": "all", "primitives": [{"attributes": attributes}]}],
        }
        by_uri: Any = {str(number): data for number, data in self._buffers.items()}
        loaded = load_gltf(io.StringIO(json.dumps(document)), by_uri, skip_materials=True)
        arrays = loaded["geometry"]["all"]["vertex_attributes"]
        return {
            name: arrays[name].reshape(part.count, WIDTHS[part.type])
            for name, part in parts.items()
        }


def as_fractions(values: Array) -> Array:
    """Integers as shares of their type's largest."""
    if values.dtype.kind == "f":
        return values
    fractions: Array = np.maximum(values / np.iinfo(values.dtype).max, -1)
    return fractions


def _dense_parts(accessor: Accessor) -> dict[str, Accessor]:
    """The accessor and, if it is sparse, its indices ("i") and its values ("v")."""
    if not (sparse := accessor.sparse):
        return {"": accessor}
    indices = dict(sparse.indices, count=sparse.count, type="SCALAR")
    values = dict(sparse.values, count=sparse.count, component_type=accessor.component_type)
    return {
        "": accessor,
        "i": accessor.model_copy(update=indices),
        "v": accessor.model_copy(update=values),
    }
