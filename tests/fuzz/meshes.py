"""Fuzzes mesh levels, and walks on whatever is accepted."""

import numpy as np

from tests.fuzz.engine import fuzzer
from tests.fuzz.levels import load
from tests.fuzz.mutate import mutate_bytes, mutate_json, mutate_text
from tests.support.mesh_files import TRIANGLE, Gltf, block, floor, obj_text

CRATE = block((0, 0, 0), (1, 1, 1))
OBJ = (
    "mtllib level.mtl\nusemtl red\n"
    + obj_text(
        ("Ground", floor(4)), *((name, TRIANGLE) for name in ("spawn", "door_a", "region_b"))
    )
    + "g prefab_c\nv 0 1 0 1 0 0\nv 2 1 1\nv 4 1 0\nv 2 1 3\nf -4/1/1 -3//2 -2/3 -1\n"
    + "g d\nf 1 2 3 6 5\n"
)
MTL = "newmtl red\nKd 1 0 0\nmap_Kd red.png\n"


def sample():
    """Has each feature that the importer reads."""
    gltf = Gltf()
    red = gltf.add("materials", {"pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0, 1]}})
    sparse = {
        "count": 1,
        "indices": {"bufferView": gltf.view(np.array([1], "u1")), "componentType": 5121},
        "values": {"bufferView": gltf.view(np.ones(3, "f4"))},
    }
    tint = {"COLOR_0": gltf.accessor(np.zeros((6, 3)), sparse=sparse)}
    order = gltf.accessor([0, 1, 2, 5], "u2")
    ground = gltf.node(
        mesh=gltf.mesh(floor(4), material=red, attributes=tint, indices=order, mode=6)
    )
    gltf.document["bufferViews"][-1]["byteStride"] = 12
    crate = gltf.mesh(CRATE)
    places = {"TRANSLATION": gltf.accessor([(2, 0, 0), (-2, 0, 0)])}
    copies = {"EXT_mesh_gpu_instancing": {"attributes": places}}
    gltf.node("door_a", parent=ground, mesh=crate, matrix=np.eye(4).ravel().tolist())
    gltf.node("region_b", mesh=crate, scale=[2, 2, 2], extras={"class": "inn", "beds": [1]})
    gltf.node("c", mesh=crate, extensions=copies, extras={"prefab": "torch", "id": 3})
    gltf.node("spawn", translation=[0, 1, -2], rotation=[0, 1, 0, 0])
    return gltf


@fuzzer(300, "walked", "refused")
def gltf(trial):
    document, binary = sample().embedded(), sample().glb()
    while True:
        name, data = "level.gltf", mutate_json(trial.random, document)
        if trial.random.random() < 0.3:  # mostly its numbers, and now and then its framing
            start = trial.random.choice((0, *[binary.index(b"BIN\0") + 4] * 3))
            name, data = (
                "level.glb",
                binary[:start] + mutate_bytes(trial.random, binary[start:], True),
            )
        yield name, data
        (trial.folder / name).write_bytes(data)
        load(trial, file=name)


@fuzzer(300, "walked", "refused")
def obj(trial):
    while True:
        files = {"level.obj": OBJ.encode(), "level.mtl": MTL.encode()}
        name = trial.random.choice(("level.obj", "level.obj", "level.mtl"))
        files[name] = mutate_text(trial.random, files[name].decode())
        yield name, files[name]
        for each, data in files.items():
            (trial.folder / each).write_bytes(data)
        load(trial, file="level.obj")
