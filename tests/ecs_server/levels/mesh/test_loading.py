"""Whole mesh levels: where players start, warnings, progress, and the commands."""

import logging

import numpy as np
import pytest

from ecs.level.geometry import Geometry
from ecs.settings import Settings
from ecs_server.cli import main
from ecs_server.levels.loading import load_levels
from ecs_server.levels.mesh import importer
from ecs_server.levels.plan import LevelError
from tests.support.mesh_files import Gltf, block, floor, level_of, obj_text, saved

PILLARS = [block((x, 0, z), (x + 0.5, 2.5, z + 0.5)) for x in (-6, -2, 2, 6) for z in (-4, 0, 4)]
WALLS = [block((-11, 0, z), (11, 3, z + 3)) for z in (-11, 8)]
WALLS += [block((x, 0, -8), (x + 3, 3, 8)) for x in (-11, 8)]
SCENES = {  # players belong at a height of 0, outside every block
    "a bare floor": [floor()],
    "a closed box on a floor": [floor(), block((-4, 0, -4), (4, 3, 4))],
    "thick walls": [floor(11), *WALLS],
    "a wide roof": [floor(11), *WALLS, block((-12, 3, -12), (12, 3.3, 12))],
    "a thick slab": [block((-10, -3, -10), (10, 0, 10)), *PILLARS],
    "an arena in a high rim, on a closed base": [
        floor(),
        *PILLARS,
        *(pillar + np.array([0, 6, 15]) for pillar in PILLARS),
        floor(11, 6) * (1, 1, 0.9) + (0, 0, 20),
        floor(30, -9)[:, ::-1],
    ],
    "a plane far below": [floor(), floor(25, -20), *PILLARS],
}


def warnings_of(level):
    return [f"{note.text}; {note.remedy}" for note in level.notes if note.is_warning]


@pytest.mark.parametrize("order", [1, -1], ids=["outwards", "flipped"])
@pytest.mark.parametrize("name", SCENES)
def test_with_no_spawn_point_players_start_on_the_main_floor(tmp_path, name, order):
    level = level_of(tmp_path, obj_text(("Yard", np.concatenate(SCENES[name])[:, ::order])))
    assert level.spawn_heights == [0] * 16 and not warnings_of(level)
    for part in SCENES[name]:
        (left, low, near), (right, high, far) = part.min(axis=(0, 1)), part.max(axis=(0, 1))
        for x, y in np.divide(level.spawns, 100):
            assert max(abs(x), abs(y)) < 10
            assert not (
                low == 0 < high and left - 0.3 < x < right + 0.3 and near - 0.3 < y < far + 0.3
            )


@pytest.mark.parametrize(("order", "height"), [(1, 400), (-1, 0)])
def test_a_lone_box_is_a_slab_or_a_room_by_the_way_that_it_faces(tmp_path, order, height):
    level = level_of(tmp_path, obj_text(("Box", block((-5, 0, -5), (5, 4, 5))[:, ::order])))
    assert set(level.spawn_heights) == {height}


def test_a_marked_spawn_point_stands_on_its_own_floor(tmp_path):
    gltf = Gltf()
    gltf.node("House", np.concatenate([floor(), floor(y=4), block((5, 4, -5), (5.2, 7, 5))]))
    for height in 0, 2.5, 3.7, 30:
        gltf.node("spawn", translation=[1, height, 2])
    level = level_of(tmp_path, gltf)
    assert (level.spawns, level.spawn_heights) == ([(100, 200)] * 4, [0, 0, 400, 400])
    assert not warnings_of(level)

    gltf.node("spawn", translation=[4.9, 4, 0])
    gltf.node("spawn", translation=[50, 0, 0])
    level = level_of(tmp_path, gltf)
    assert (level.spawns[4:], level.spawn_heights[4:]) == ([(456, 0)], [400])
    assert "(490, 0, 400) and 1 more have no floor" in warnings_of(level)[0]


def test_over_a_heightmap_the_ground_is_a_floor(tmp_path):
    np.full((9, 9), 32768 + 128, "<u2").tofile(tmp_path / "ground.r16")
    hut = obj_text(("Hut", block((-2, 0, -2), (2, 4, 2))))
    level = level_of(tmp_path, hut, heightmap="ground.r16")
    assert len(level.geometry.mesh.triangles) == 12 and not warnings_of(level)
    assert set(level.spawn_heights) == {100}
    assert np.abs(level.spawns).max(axis=1).min() > 234


@pytest.mark.parametrize(
    ("scale", "keys", "remedy"),
    [
        (0.01, {}, "too small; mesh_scale = 100"),
        (100, {}, "too large; mesh_scale = 0.01"),
        (1, {"mesh_preset": "unreal"}, "too small; mesh_scale = 100"),
        (1, {"mesh_axes": "x -y z"}, 'on its side; mesh_axes = "x z y"'),
    ],
)
def test_a_wrong_scale_or_axis_gets_a_warning_with_the_setting(tmp_path, scale, keys, remedy):
    text = obj_text(("Yard", np.concatenate(SCENES["thick walls"]) * scale))
    assert remedy in warnings_of(level_of(tmp_path, text, **keys))[0]


def test_what_cannot_be_a_level_is_named(tmp_path):
    with pytest.raises(LevelError, match="mesh_axes should name x, y and z once each"):
        level_of(tmp_path, obj_text(("Yard", floor())), mesh_axes="x x y")
    with pytest.raises(LevelError, match=r"yard\.FBX: .* export it as \.glb"):
        load_levels(Settings().changed(map={"file": "yard.FBX"}), tmp_path)


def test_a_large_level_logs_its_progress(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(importer, "LARGE_BYTES", 0)
    monkeypatch.setattr(importer, "LARGE_TRIANGLES", 0)
    with caplog.at_level(logging.INFO, "ecs_server"):
        level_of(tmp_path, obj_text(("Yard", floor())))
    steps = [line.split(":")[0] for line in caplog.messages[:4]]
    assert steps == [f"loading level.obj, step {step} of 4" for step in (1, 2, 3, 4)]


def test_check_and_pack_level(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    name = saved(tmp_path, obj_text(("Yard", floor()), ("door_gate", PILLARS[0])))
    assert main(["check", "--set", f"map.file={name}"]) == 0
    assert "has 14 triangles; doors 'gate'" in capsys.readouterr().err
    assert main(["pack-level", "yard.level", "--set", f"map.file={name}"]) == 0
    assert len(Geometry.unpack((tmp_path / "yard.level").read_bytes()).mesh.triangles) == 14


@pytest.mark.slow
def test_a_million_triangles_load(tmp_path):
    gltf = Gltf()
    tiles = [floor(0.1) + np.array([x, 0, z]) / 5 for x in range(50) for z in range(50)]
    mesh = gltf.mesh(np.concatenate(tiles))
    for number in range(200):
        gltf.node(mesh=mesh, translation=[number % 20 * 10, 0, number // 20 * 10])
    level = level_of(tmp_path, gltf)
    assert len(level.geometry.mesh.triangles) == 1_000_000
    assert level.spawn_heights == [0] * 16
