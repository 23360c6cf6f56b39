"""Reading .gltf and .glb files."""

import math

import numpy as np
import pytest
import trimesh

from ecs_server.levels.plan import LevelError
from tests.support.mesh_files import TRIANGLE, Gltf, corners_of, floor, in_world, level_of, plan_of

QUARTER_TURN = [0, math.sqrt(0.5), 0, math.sqrt(0.5)]  # about y: +x becomes -z
SQUARE = [(0, 0, 0), (1, 0, 0), (0, 0, 1), (1, 0, 1)]


def one_triangle():
    gltf = Gltf()
    gltf.node("Slab", TRIANGLE)
    return gltf


def instanced(**attributes):
    return {"EXT_mesh_gpu_instancing": {"attributes": attributes}}


def test_a_buffer_may_be_inside_the_file_in_a_uri_or_beside_it(tmp_path):
    gltf = one_triangle()
    (tmp_path / "my data.bin").write_bytes(gltf.data)
    beside = gltf.document | {"buffers": [{"uri": "my%20data.bin"}, {"uri": "animation.bin"}]}
    for content in gltf, gltf.embedded(), beside:
        assert corners_of(plan_of(tmp_path, content).triangles) == in_world(TRIANGLE)


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({}, (100, 300, 200)),
        ({"mesh_preset": "unreal"}, (100, 300, 200)),
        ({"mesh_preset": "unity"}, (300, -100, 200)),
        ({"mesh_preset": "godot"}, (-300, 100, 200)),
        ({"mesh_axes": "X, -Y, Z", "mesh_scale": 0.01}, (1, -2, 3)),
    ],
)
def test_axes_and_units_never_mirror_a_level(tmp_path, keys, place):
    gltf = Gltf()
    gltf.node("", [np.diag([1, 2, 3])])
    corners = plan_of(tmp_path, gltf, **keys).triangles[0]
    assert tuple(corners.sum(axis=0)) == place
    # From right-handed to left-handed: x, y and z of the file, in the world's numbers.
    assert np.linalg.det(corners[np.abs(corners).max(axis=1).argsort()]) < 0


def test_transforms_apply_from_the_inside_out_and_a_mesh_may_be_shared(tmp_path):
    gltf = Gltf()
    mesh = gltf.mesh(TRIANGLE)
    outer = gltf.node(translation=[10, 0, 0], rotation=QUARTER_TURN, scale=[2, 1, 1])
    gltf.node(parent=outer, mesh=mesh, translation=[1, 5, 0])
    gltf.node(mesh=mesh, matrix=[-1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 7, 0, 1])
    triangles = plan_of(tmp_path, gltf).triangles
    turned, mirrored = [(10, 5, -2), (11, 5, -2), (10, 5, -6)], [(0, 7, 0), (0, 7, 1), (-2, 7, 0)]
    assert corners_of(triangles) == in_world([turned, mirrored])
    assert all(np.cross(b - a, c - a)[2] > 0 for a, b, c in triangles)


def test_a_random_scene_is_placed_as_trimesh_places_it(tmp_path):
    random, gltf = np.random.default_rng(1), Gltf()
    for number in range(12):
        turn = random.normal(size=4)
        gltf.node(
            f"part {number}",
            random.normal(size=(2, 3, 3)),
            int(random.integers(number)) if number else None,
            translation=random.normal(size=3).tolist(),
            rotation=(turn / np.linalg.norm(turn)).tolist(),
            scale=random.choice([-1.5, 0.5, 1], 3).tolist(),
        )
    ours = plan_of(tmp_path, gltf).triangles.reshape(-1, 3)
    theirs = trimesh.load_scene(tmp_path / "level.glb").triangles.reshape(-1, 3)[:, [0, 2, 1]]
    assert np.allclose(np.sort(ours, axis=0), np.sort(theirs, axis=0) * 100, atol=0.01)


def test_gpu_instances(tmp_path):
    gltf = Gltf()
    moves = gltf.accessor([(0, 1, 0), (0, 2, 0)])
    turns = gltf.accessor([(0, 0, 0, 127), (0, 127, 0, 0)], "i1", normalized=True)
    extensions = instanced(TRANSLATION=moves, ROTATION=turns)
    gltf.node("", TRIANGLE, translation=[5, 0, 0], extensions=extensions)
    expected = [[(5, 1, 0), (5, 1, 1), (7, 1, 0)], [(5, 2, 0), (5, 2, -1), (3, 2, 0)]]
    assert corners_of(plan_of(tmp_path, gltf).triangles) == in_world(expected)


@pytest.mark.parametrize(
    ("mode", "indices", "faces"),
    [
        (4, [3, 1, 0], [(0, 1, 3)]),
        (5, None, [(0, 1, 2), (1, 2, 3)]),
        (6, [0, 1, 3, 2], [(0, 1, 3), (0, 3, 2)]),
    ],
)
def test_lists_strips_and_fans_but_no_lines(tmp_path, mode, indices, faces):
    gltf = Gltf()
    keys = {"indices": gltf.accessor(indices, "u1")} if indices else {}
    gltf.node(mesh=gltf.mesh(SQUARE, mode=mode, **keys))
    gltf.node(mesh=gltf.mesh(SQUARE, mode=1))
    assert corners_of(plan_of(tmp_path, gltf).triangles) == in_world(np.array(SQUARE)[faces,])


def test_interleaved_quantized_and_sparse_positions(tmp_path):
    gltf = Gltf()
    rows = np.array([(9, 0, 0, 0), (9, 0, 0, 1), (9, 5, 5, 5)], "i2")
    sparse = {
        "count": 1,
        "indices": {"bufferView": gltf.view(np.array([2], "u1")), "componentType": 5121},
        "values": {"bufferView": gltf.view(np.array([2, 0, 0], "i2"))},
    }
    place = {"bufferView": gltf.view(rows, byteStride=8), "byteOffset": 2, "sparse": sparse}
    positions = gltf.add("accessors", {"componentType": 5122, "count": 3, "type": "VEC3"} | place)
    gltf.node(mesh=gltf.mesh(SQUARE, attributes={"POSITION": positions}))
    assert corners_of(plan_of(tmp_path, gltf).triangles) == in_world(TRIANGLE)


def test_only_the_default_scene_is_read(tmp_path):
    gltf = one_triangle()
    other = gltf.add("nodes", {"mesh": gltf.mesh(floor())})
    gltf.document["scene"] = gltf.add("scenes", {"name": "Yard", "nodes": [other]})
    plan = plan_of(tmp_path, gltf)
    assert corners_of(plan.triangles) == in_world(floor())
    assert "only scene 'Yard' was read" in plan.notes[0].text


def test_colours_come_from_materials_and_vertices_and_textures_are_not_read(tmp_path):
    gltf = one_triangle()
    assert plan_of(tmp_path, gltf).art is None
    gltf.document["images"] = [{"uri": "gone.png"}]
    yellow = gltf.add("materials", {"pbrMetallicRoughness": {"baseColorFactor": [1, 0.5, 0, 1]}})
    textured = gltf.add("materials", {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}})
    tint = {"COLOR_0": gltf.accessor([(0, 65535, 65535, 65535)] * 3, "u2", normalized=True)}
    for keys in {"material": yellow}, {"material": yellow, "attributes": tint}:
        gltf.node(mesh=gltf.mesh(TRIANGLE, **keys))
    gltf.node(mesh=gltf.mesh(TRIANGLE, material=textured))
    plain, *colours = plan_of(tmp_path, gltf).art.colours.tolist()
    assert colours == [[255, 188, 0], [0, 188, 0], plain]


def changed(key, **keys):
    return lambda gltf: gltf.document[key][0].update(keys)


def with_buffer(uri):
    return lambda gltf: gltf.document.update(buffers=[{"uri": uri}])


def doubling(gltf):
    for depth in range(1, 60):
        gltf.add("nodes", {"children": [depth + 1, depth + 1]})
    gltf.add("nodes", {"mesh": 0})
    gltf.document["nodes"][0]["children"] = [1]


def zeros(gltf, count):
    return gltf.add("accessors", {"componentType": 5126, "count": count, "type": "VEC3"})


def draco(gltf):
    extensions = {"KHR_draco_mesh_compression": {}}
    gltf.node(
        mesh=gltf.mesh(SQUARE, attributes={"POSITION": zeros(gltf, 3)}, extensions=extensions)
    )


def many_instances(corners, count):
    return lambda gltf: gltf.node("", corners, extensions=instanced(SCALE=zeros(gltf, count)))


def long_extras(gltf):
    gltf.document["meshes"][0]["extras"] = {"note": "x" * 100_000}
    for _ in range(700):
        gltf.node(mesh=0)


REFUSALS = {
    "buffer 'gone.bin': cannot be read": with_buffer("gone.bin"),
    "'https://example.invalid/a.bin': is an address": with_buffer("https://example.invalid/a.bin"),
    "is an address": with_buffer(r"\\example.invalid\a.bin"),
    "buffer 0 is cut short": with_buffer("data:;base64,AAAA"),
    "object 'Pit': .* NaN": lambda gltf: gltf.node("Pit", np.full((3, 3), np.nan)),
    "translation.1: .* finite": changed("nodes", translation=[0, math.nan, 0]),
    "object 'Slab': reaches .* mesh_scale": changed("nodes", scale=[1e6, 1, 1]),
    "KHR_draco_mesh_compression": draco,
    "EXT_meshopt_compression": lambda gltf: gltf.document.update(
        extensionsRequired=["KHR_texture_basisu", "EXT_meshopt_compression"]
    ),
    "mesh 1: has the index 4, but only 4 vertices": lambda gltf: gltf.node(
        mesh=gltf.mesh(SQUARE, indices=gltf.accessor([0, 1, 4], "u2"))
    ),
    "accessor 0: reaches past the end": changed("accessors", count=6),
    "refers to mesh 3": changed("nodes", mesh=3),
    "cycle: node 'Slab' is inside itself": changed("nodes", children=[0]),
    "more than 250,000 objects": doubling,
    "250,000 objects, counting each instance": many_instances(TRIANGLE, 300_000),
    "2,000,000 triangles, counting each instance": many_instances(TRIANGLE * 100, 30_000),
    "more than 2,000,000 triangles": changed("accessors", count=2**39),
    "characters of names and extras": long_extras,
    "only version 2": lambda gltf: gltf.document.update(asset={"version": "1.0"}),
    "no triangle to collide with": changed("nodes", scale=[0, 0, 0]),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_bad_file_is_refused_by_name(tmp_path, cause):
    REFUSALS[cause](gltf := one_triangle())
    with pytest.raises(LevelError, match=rf"level\.glb: .*{cause}"):
        level_of(tmp_path, gltf)


def test_a_half_written_file_is_refused(tmp_path):
    gltf = one_triangle()
    whole, gltf.glb = gltf.glb(), lambda: whole[:-8]
    with pytest.raises(LevelError, match="is cut short"):
        plan_of(tmp_path, gltf)
