"""What names and extras mark in a mesh level."""

import math

import numpy as np
import pytest

from ecs_server.levels.plan import Door, LevelError, LevelObject
from tests.support.mesh_files import Gltf, block, floor, obj_text, plan_of

CRATE = block((-0.5, 0, -0.5), (0.5, 1, 0.5))


@pytest.fixture
def gltf():
    gltf = Gltf()
    gltf.node("Ground", floor())
    return gltf


def blocks_and_is_drawn(plan):
    return len(plan.triangles) > 2, len((plan.art or plan).triangles) > 2


@pytest.mark.parametrize(
    ("names", "extras", "blocks", "is_drawn"),
    [
        ("Crate Crate-col Outdoor Regional Spawner Collision_Course", {}, True, True),
        (
            "UCX_Wall_01 UBX_Wall wall-colonly.001 a_convcolonly Wall_Collider Collision",
            {},
            True,
            False,
        ),
        ("grass-nocol grass_NoCollision.002 grass-artonly", {}, False, True),
        ("lamp-noimp floor-navmesh SM_SkySphere", {}, False, False),
        ("Crate", {"collision_only": 1}, True, False),
        ("Crate", {"collision": "only"}, True, False),
        ("Crate", {"Art_Only": True}, False, True),
        ("UCX_Crate", {"collision": False}, False, True),
        ("Crate", {"ignore": "true"}, False, False),
        ("Crate", {"art_only": 0, "spawn": "false"}, True, True),
    ],
)
def test_a_mark_covers_what_is_inside_the_node(tmp_path, gltf, names, extras, blocks, is_drawn):
    outer = gltf.node(extras=extras)
    gltf.node("Cube", CRATE, outer)
    for name in names.split():
        gltf.document["nodes"][outer]["name"] = name
        assert blocks_and_is_drawn(plan_of(tmp_path, gltf)) == (blocks, is_drawn), name


def test_unreals_collision_replaces_its_meshs_own_and_only_the_finest_detail_counts(tmp_path, gltf):
    for name, height in ("Rock", 1), ("UCX_Rock_00", 2), ("Hut_LOD0", 3), ("Hut_LOD1", 4):
        gltf.node(name, floor(1, height))
    plan = plan_of(tmp_path, gltf)
    assert set(plan.triangles[..., 2].flat) == {0, 200, 300}
    assert set(plan.art.triangles[..., 2].flat) == {0, 100, 300}


def test_names_can_be_switched_off(tmp_path, gltf):
    gltf.node("prefab_wall", CRATE)
    gltf.node("a", extras={"spawn": True})
    plan = plan_of(tmp_path, gltf, mesh_name_marks=False)
    assert (len(plan.triangles), plan.objects, len(plan.spawns)) == (14, [], 1)


def test_doors(tmp_path, gltf):
    gltf.node("Door_gate", CRATE)
    gltf.node("door_gate_Mesh", CRATE, gltf.node("door_gate.001"))
    gltf.node("trap-door-open", CRATE)
    gltf.node("Cube", CRATE, extras={"door": "cell 1"})
    gltf.node("door_gate-nocol", CRATE)
    plan = plan_of(tmp_path, gltf)
    assert plan.doors == [Door("gate"), Door("trap", True), Door("cell 1")]
    assert np.bincount(plan.triangle_doors).tolist() == [2, 24, 12, 12]
    assert np.bincount(plan.art.doors).tolist() == [2, 36, 12, 12]


def test_spawn_points(tmp_path, gltf):
    gltf.node("PlayerStart2", translation=[1, 2, 3])
    gltf.node("Spawn.001", CRATE, translation=[2, 0, 0])
    gltf.node("Empty", parent=gltf.node("SpawnPoints"), translation=[3, 0, 0])
    gltf.node("enemy_spawn")
    gltf.node("spawn_area", floor(5, 1))
    plan = plan_of(tmp_path, gltf)
    assert sorted(zip(plan.spawns, plan.spawn_heights, strict=True)) == [
        ((100, 300), 200),
        ((200, 0), 0),
        ((300, 0), 0),
    ]
    assert len(plan.triangles) == 4


def test_regions(tmp_path, gltf):
    gltf.node("region_Inn.001", CRATE, translation=[0, 4, 0], extras={"class": "rest", "heal": 5})
    gltf.node("Empty", scale=[2, 1, 3], extras={"region": "Lake"})
    bend = np.array([(0, 0, 0), (2, 0, 0), (2, 0, 1), (1, 0, 1), (1, 0, 2), (0, 0, 2)])
    gltf.node("Bend-region", bend[[(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 5)],])
    plan = plan_of(tmp_path, gltf)
    inn, lake, flat = plan.regions
    assert (inn.name, inn.kind, inn.properties) == ("Inn", "rest", {"heal": 5})
    assert (inn.points, inn.low, inn.high) == (
        [(-50, -50), (50, -50), (50, 50), (-50, 50)],
        400,
        500,
    )
    assert (lake.name, max(lake.points), lake.low, lake.high) == ("Lake", (200, 300), -100, 100)
    assert (flat.points, flat.low, flat.high) == (
        [(100 * x, 100 * y) for x, _, y in bend],
        -50,
        250,
    )
    assert blocks_and_is_drawn(plan) == (False, False)


@pytest.mark.parametrize("preset", ["blender", "unreal", "unity", "godot"])
def test_a_prefabs_yaw_turns_from_x_towards_y(tmp_path, gltf, preset):
    gltf.node("prefab_torch", rotation=[0, math.sin(0.25), 0, math.cos(0.25)])
    assert plan_of(tmp_path, gltf, mesh_preset=preset).objects[0].yaw == pytest.approx(-28.648)


def test_prefabs_keep_their_keys_when_others_are_added(tmp_path, gltf):
    extras = {"Burning.seconds_left": 60, "name": "Gate light"}
    gltf.node("prefab_torch.001", CRATE, translation=[1, 2, 3], extras=extras)
    gltf.node("Cube", extras={"prefab": "wolf2", "id": 17})
    values = {"Burning.seconds_left": 60}
    expected = [
        LevelObject("prefab_torch.001", "torch", (100, 300), 200, 0, "Gate light", values, True),
        LevelObject("17", "wolf2", (0, 0), 0, needs_prefab=True),
    ]
    assert plan_of(tmp_path, gltf).objects == expected
    gltf.node("Prefab_torch_2")
    gltf.node("Prefab_torch_2")
    gltf.document["scenes"][0]["nodes"].reverse()
    plan = plan_of(tmp_path, gltf)
    assert plan.objects[:1:-1] == expected
    assert [(each.key, each.kind) for each in plan.objects[:2]] == [
        ("Prefab_torch_2", "torch"),
        ("Prefab_torch_2#2", "torch"),
    ]
    assert blocks_and_is_drawn(plan) == (False, False)


def test_a_property_must_be_finite(tmp_path, gltf):
    gltf.node("prefab_torch", extras={"heat": math.inf})
    with pytest.raises(LevelError, match="object 'prefab_torch': a property is not a finite"):
        plan_of(tmp_path, gltf)


def test_in_an_obj_a_markers_mesh_gives_its_place(tmp_path):
    moved = CRATE + np.array([3, 1, 0])
    text = obj_text(
        ("Ground", floor()), ("spawn", moved), ("prefab_torch\ng prefab_torch_Mesh", moved)
    )
    plan = plan_of(tmp_path, text + obj_text(("Hall\ng door_gate", CRATE)) + "o spawn\n")
    assert (plan.spawns, plan.spawn_heights) == ([(300, 0)], [100])
    assert [(each.kind, each.point, each.z) for each in plan.objects] == [("torch", (300, 0), 100)]
    assert (plan.doors, len(plan.triangles)) == ([Door("gate")], 14)
