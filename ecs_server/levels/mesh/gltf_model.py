"""The parts of a glTF 2 document that a level needs, checked for their types."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ecs_server.levels.plan import LevelError

T = TypeVar("T")
Count = Annotated[int, Field(ge=0, lt=2**40)]
Items = Annotated[list[T], Field(fail_fast=True)]

TRIANGLES, STRIP, FAN = 4, 5, 6
COMPONENT_BYTES = {5120: 1, 5121: 1, 5122: 2, 5123: 2, 5125: 4, 5126: 4}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


class GltfPart(BaseModel):
    """Ignores unknown keys, and refuses numbers that are not finite."""

    model_config = ConfigDict(alias_generator=to_camel, allow_inf_nan=False, populate_by_name=True)


class GltfBuffer(GltfPart):
    """A file of binary data, or the like inside the document."""

    uri: str | None = None


class BufferView(GltfPart):
    """A run of a buffer's bytes."""

    buffer: Count
    byte_offset: Count = 0
    byte_length: Count
    byte_stride: Count | None = None


class SparsePart(GltfPart):
    """Where a sparse accessor's indices or values are."""

    buffer_view: Count
    byte_offset: Count = 0
    component_type: Literal[5121, 5123, 5125] = 5125  # of the indices


class Sparse(GltfPart):
    """The items of an accessor that differ from its buffer view, or from zero."""

    count: Count
    indices: SparsePart
    values: SparsePart


class Accessor(GltfPart):
    """An array of numbers or vectors."""

    buffer_view: Count | None = None
    byte_offset: Count = 0
    component_type: int
    normalized: bool = False
    count: Count
    type: str
    sparse: Sparse | None = None


class Primitive(GltfPart):
    """The part of a mesh that has one material."""

    attributes: dict[str, Count]
    indices: Count | None = None
    material: int | None = None
    mode: int = TRIANGLES
    extensions: dict[str, Any] | None = None


class GltfMesh(GltfPart):
    """A shape that nodes place."""

    name: str | None = None
    primitives: Items[Primitive] = []
    extras: Any = None


class Instancing(GltfPart):
    """Accessors that give each copy of a node's mesh its place."""

    attributes: dict[str, Count]


class NodeExtensions(GltfPart):
    """Those that change where a node's mesh is."""

    instancing: Instancing | None = Field(None, alias="EXT_mesh_gpu_instancing")


class GltfNode(GltfPart):
    """An object, placed relative to its parent."""

    name: str | None = None
    children: Items[Count] = []
    mesh: Count | None = None
    matrix: Annotated[list[float], Field(min_length=16, max_length=16)] | None = None
    translation: tuple[float, float, float] = (0, 0, 0)
    rotation: tuple[float, float, float, float] = (0, 0, 0, 1)
    scale: tuple[float, float, float] = (1, 1, 1)
    extensions: NodeExtensions | None = None
    extras: Any = None


class GltfScene(GltfPart):
    """The nodes at the top of one scene."""

    name: str | None = None
    nodes: Items[Count] = []


class GltfDocument(GltfPart):
    """The whole file."""

    scene: Count = 0
    scenes: Items[GltfScene] = []
    nodes: Items[GltfNode] = []
    meshes: Items[GltfMesh] = []
    materials: list[Any] = []  # only colours come from them, so a bad one refuses nothing
    accessors: Items[Accessor] = []
    buffer_views: Items[BufferView] = []
    buffers: Items[GltfBuffer] = []
    extensions_required: Items[str] = []


def item_of(items: Sequence[T], number: int, what: str) -> T:
    """Follow a reference. Raises LevelError if it leads nowhere."""
    if number >= len(items):
        raise LevelError(f"refers to {what} {number}, but the file has {len(items):,} of them")
    return items[number]


def title_of(what: str, number: int, name: str | None) -> str:
    """How a message names a mesh, node or scene."""
    return f"{what} {name!r:.80}" if name else f"{what} {number}"
