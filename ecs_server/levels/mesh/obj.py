"""Reads a Wavefront .obj file, with the colours of its .mtl files."""

import contextlib
import io
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from trimesh.exchange.obj import load_obj, parse_mtl

from ecs.entities import Array
from ecs_server.levels.files import Files
from ecs_server.levels.mesh.polygons import triangulated
from ecs_server.levels.mesh.scene import (
    MAX_TRIANGLES,
    PLAIN,
    PLAIN_SRGB,
    MeshScene,
    SceneNode,
    Surface,
    check_size,
    srgb_bytes,
)
from ecs_server.levels.plan import LevelError, Note

MAX_CORNERS = 4096  # of one face
MAX_VERTICES = 3 * MAX_TRIANGLES
MAX_LIBRARIES = 16  # further .mtl files are not read
MAX_LIBRARY_BYTES = 4 << 20
STATEMENT = re.compile(r"^[ \t]*(v|f|o|g|usemtl|mtllib)(?:[ \t]+(.*))?$", re.MULTILINE)
NOT_POSITIONS = re.compile(r"/\S*")  # a corner's texture and normal
NO_INDEX = re.compile(r"[^0-9 \n]| 0+\b")


class _Statements:
    """A file's statements, arranged so that trimesh reads them rightly and in linear time.

    As they stand, it would count a negative index from the file's end, cut a concave face as if
    it were convex, and go through all the vertices for each object.
    """

    def __init__(self, text: str) -> None:
        self.vertices: list[str] = []
        self.faces: defaultdict[int, list[str]] = defaultdict(list)  # by their count of corners
        self.owners: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # node, material
        self.nodes = [SceneNode("", -1)]
        self.materials = {"": 0}
        self.libraries: dict[str, None] = {}
        self._groups: dict[tuple[int, str], int] = {}
        self._object = self._triangles = 0
        self._owner = 0, 0
        for match in STATEMENT.finditer(text):
            word, rest = match.groups("")
            if word == "v":
                self._add_vertex(rest.partition("#")[0].split())
            elif word == "f":
                self._add_face(NOT_POSITIONS.sub("", rest.partition("#")[0]).split())
            else:
                self._switch(word, rest.strip())

    def _add_vertex(self, numbers: list[str]) -> None:
        if len(numbers) < 3:
            raise LevelError(f"vertex {len(self.vertices) + 1:,} has fewer than three numbers")
        if len(self.vertices) == MAX_VERTICES:
            raise LevelError(f"has more than {MAX_VERTICES:,} vertices")
        self.vertices.append(" ".join(numbers[: 6 if len(numbers) >= 6 else 3]))

    def _add_face(self, corners: list[str]) -> None:
        if len(corners) < 3:
            return
        if len(corners) > MAX_CORNERS:
            raise LevelError(f"a face has more than {MAX_CORNERS:,} corners")
        self._triangles += len(corners) - 2
        check_size(self._triangles)
        face = " ".join(corners)
        if "-" in face:
            with contextlib.suppress(ValueError):  # `_check_faces` names what is no index
                indices = [int(each) for each in corners]
                end = len(self.vertices) + 1
                face = " ".join(str(end + each if -end < each < 0 else each) for each in indices)
        self.faces[len(corners)].append(face)
        self.owners[len(corners)].append(self._owner)

    def _switch(self, word: str, name: str) -> None:
        node, material = self._owner
        if word == "mtllib":
            self.libraries[name] = None
        elif word == "usemtl":
            material = self.materials.setdefault(" ".join(name.split()), len(self.materials))
        elif word == "o":
            node = self._object = len(self.nodes)
            self.nodes.append(SceneNode(name, -1))
        elif (node := self._groups.setdefault((self._object, name), len(self.nodes))) == len(
            self.nodes
        ):
            self.nodes.append(SceneNode(name, self._object))
        check_size(nodes=len(self.nodes) - 1)
        self._owner = node, material


def read_obj(data: bytes, folder: Path, files: Files) -> MeshScene:
    """A node for each object, and inside it one for each group. Call it inside `within`."""
    check_size(data.count(b"\nf "))  # far quicker than reading up to the limit
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
    statements = _Statements(text.replace("\\\n", " "))
    if not statements.faces:
        raise LevelError("has no faces; an .obj is UTF-8 text with lines that start with v and f")
    scene = MeshScene(statements.nodes)
    palette = _material_colours(statements, folder, files, scene.notes)
    triangles, colours, owners = [], [], []
    for corners, (polygons, tints) in _polygons(statements).items():
        nodes, materials = np.repeat(statements.owners[corners], corners - 2, axis=0).T
        cut = np.arange(len(polygons))[:, None, None], triangulated(polygons)
        triangles.append(polygons[cut].reshape(-1, 3, 3))
        owners.append(nodes)
        colours.append(palette[materials])
        if tints is not None:  # exporters write these as sRGB, and white where there is none
            tint = np.nan_to_num(tints[cut].reshape(-1, 3, 3).mean(axis=1))
            painted = (tint != 1).any(axis=1)
            colours[-1][painted] = (tint[painted] * (1 if tint.max() > 1 else 255)).clip(0, 255)
    order = np.argsort(owner := np.concatenate(owners), kind="stable")
    whole = Surface(np.concatenate(triangles)[order], np.concatenate(colours)[order])
    starts = np.searchsorted(owner[order], np.arange(len(scene.nodes) + 1))
    for node in np.flatnonzero(np.diff(starts)):
        surface = Surface(*(each[starts[node] : starts[node + 1]] for each in whole))
        scene.nodes[node] = scene.nodes[node]._replace(surface=surface)
    return scene


def _polygons(statements: _Statements) -> dict[int, tuple[Array, Array | None]]:
    """By their count of corners: the faces' (n, corners, 3) positions, and colours if any."""
    vertices = statements.vertices
    if len({each.count(" ") for each in vertices}) > 1:  # only some objects have colours
        vertices = [each if each.count(" ") > 2 else f"{each} 1 1 1" for each in vertices]
    faces = "".join(
        f"\no {corners}\nf " + "\nf ".join(lines) for corners, lines in statements.faces.items()
    )
    if not vertices or any(NO_INDEX.search(" " + " ".join(f)) for f in statements.faces.values()):
        _check_faces(statements)
    text = io.StringIO("v " + "\nv ".join(vertices) + faces)
    try:
        loaded = load_obj(text, group_material=False, skip_materials=True, split_objects=True)
    except (IndexError, ValueError) as error:
        _check_faces(statements)
        _check_vertices(statements)
        raise LevelError(f"is not a valid .obj file: {error!s:.200}") from None
    return {
        int(name): (
            mesh["vertices"][mesh["faces"]],
            mesh["vertex_colors"][mesh["faces"]] if "vertex_colors" in mesh else None,
        )
        for name, mesh in loaded["geometry"].items()
    }


def _check_faces(statements: _Statements) -> None:
    """Finds the face to blame, which is too slow to do for every file."""
    count = len(statements.vertices)
    for corners, faces in statements.faces.items():
        for face, (node, _) in zip(faces, statements.owners[corners], strict=True):
            for index in face.split():
                if not (re.fullmatch("[0-9]{1,18}", index) and 0 < int(index) <= count):
                    name = statements.nodes[node].name
                    raise LevelError(
                        f"a face{f' of {name!r:.80}' * bool(name)} has the index {index!r:.40}, "
                        f"which is none of the file's {count:,} vertices"
                    )


def _check_vertices(statements: _Statements) -> None:
    for number, vertex in enumerate(statements.vertices, 1):
        for word in vertex.split():
            try:
                float(word)
            except ValueError:
                raise LevelError(f"vertex {number:,}: {word!r:.40} is not a number") from None


def _material_colours(
    statements: _Statements, folder: Path, files: Files, notes: list[Note]
) -> Array:
    """(materials, 3) sRGB. A material that cannot be read is plain."""
    palette = np.tile(PLAIN_SRGB, (len(statements.materials), 1))
    for line in list(statements.libraries)[:MAX_LIBRARIES]:
        # A line may list several files, and a file's name may have spaces.
        for name in re.split(r"(?i)(?<=\.mtl)\s+", line.replace('"', ""))[:MAX_LIBRARIES]:
            try:
                data = files.read(
                    folder / name.replace("\\", "/").lstrip("/"), MAX_LIBRARY_BYTES, True
                )
            except LevelError as error:
                notes.append(Note(f"has no colours from {name!r:.200}, which {error}"))
                continue
            text = data.decode("utf-8-sig", "replace")
            for key, material in parse_mtl(text).items():  # type: ignore[no-untyped-call]
                with contextlib.suppress(KeyError, ValueError):
                    colour = np.broadcast_to(material.get("kd", PLAIN), 3)
                    palette[statements.materials[key]] = srgb_bytes(colour)
    return palette
