"""Writes .gltf, .glb and .obj files for tests. Points are the file's own: y up, in metres."""

import base64
import json
import struct

import numpy as np

from ecs.settings import Settings
from ecs_server.levels.files import Files, within
from ecs_server.levels.level import MAIN
from ecs_server.levels.loading import load_levels
from ecs_server.levels.mesh.importer import import_mesh

COMPONENTS = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
TRIANGLE = [[(0, 0, 0), (0, 0, 1), (2, 0, 0)]]


def floor(half=10, y=0):
    """Two triangles that face up."""
    a, b, c, d = (-half, y, -half), (-half, y, half), (half, y, half), (half, y, -half)
    return np.array([(a, b, c), (a, c, d)], float)


def block(low, high):
    """Twelve triangles that face outwards."""
    top = floor(1, 1)
    sides = [np.roll(each, turn, axis=2) for each in (top, -top[:, ::-1]) for turn in range(3)]
    return (np.concatenate(sides) + 1) / 2 * np.subtract(high, low) + low


def obj_text(*objects):
    """From pairs of a name and its triangles."""
    lines = []
    for name, triangles in objects:
        lines.append(f"o {name}")
        for corners in np.asarray(triangles).tolist():
            lines += [*(f"v {x} {y} {z}" for x, y, z in corners), "f -3 -2 -1"]
    return "\n".join(lines) + "\n"


class Gltf:
    """A document and its one buffer."""

    def __init__(self):
        lists = "nodes", "meshes", "accessors", "bufferViews", "materials"
        self.document = {"asset": {"version": "2.0"}, "scenes": [{"nodes": []}]}
        self.document |= {key: [] for key in lists}
        self.data = bytearray()

    def add(self, key, item):
        self.document[key].append(item)
        return len(self.document[key]) - 1

    def view(self, array, **keys):
        place = {"buffer": 0, "byteOffset": len(self.data), "byteLength": array.nbytes}
        self.data += array.tobytes() + bytes(-array.nbytes % 4)
        return self.add("bufferViews", place | keys)

    def accessor(self, values, dtype="f4", **keys):
        array = np.array(values, dtype)
        kind = "SCALAR" if array.ndim == 1 else f"VEC{array.shape[1]}"
        layout = {"componentType": COMPONENTS[dtype], "count": len(array), "type": kind}
        return self.add("accessors", {"bufferView": self.view(array)} | layout | keys)

    def mesh(self, corners, **keys):
        attributes = {"POSITION": self.accessor(np.reshape(corners, (-1, 3)))}
        attributes |= keys.pop("attributes", {})
        return self.add("meshes", {"primitives": [{"attributes": attributes} | keys]})

    def node(self, name="", triangles=None, parent=None, **keys):
        mesh = {} if triangles is None else {"mesh": self.mesh(triangles)}
        number = self.add("nodes", {"name": name} | mesh | keys)
        if parent is None:
            self.document["scenes"][0]["nodes"].append(number)
        else:
            self.document["nodes"][parent].setdefault("children", []).append(number)
        return number

    def embedded(self):
        uri = "data:application/octet-stream;base64," + base64.b64encode(self.data).decode()
        return {"buffers": [{"byteLength": len(self.data), "uri": uri}]} | self.document

    def glb(self):
        text = json.dumps({"buffers": [{"byteLength": len(self.data)}]} | self.document).encode()
        chunks = (b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", self.data)
        body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks)
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def saved(folder, content):
    """The name of a new file that holds a Gltf, a glTF document, or the text of an .obj."""
    if isinstance(content, Gltf):
        name, data = "level.glb", content.glb()
    elif isinstance(content, dict):
        name, data = "level.gltf", json.dumps(content).encode()
    else:
        name, data = "level.obj", content.encode()
    (folder / name).write_bytes(data)
    return name


def plan_of(folder, content, **keys):
    with within(path := folder / saved(folder, content)):
        return import_mesh(path, Settings().changed(map=keys).map, Files())


def level_of(folder, content, **keys):
    settings = Settings().changed(map={"file": saved(folder, content)} | keys)
    return load_levels(settings, folder)[MAIN]


def corners_of(triangles):
    """Comparable whatever the order of triangles and of their corners."""
    rounded = np.asarray(triangles, float).reshape(-1, 3, 3).round(2).tolist()
    return sorted(sorted(map(tuple, each)) for each in rounded)


def in_world(triangles):
    """As `corners_of`, for triangles of a file under the default settings."""
    return corners_of(np.asarray(triangles)[..., [0, 2, 1]] * 100)
