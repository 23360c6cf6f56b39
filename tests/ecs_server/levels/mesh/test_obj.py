"""Reading .obj and .mtl files."""

import numpy as np
import pytest

from ecs_server.levels.mesh import scene
from ecs_server.levels.plan import LevelError
from tests.support.mesh_files import (
    TRIANGLE,
    block,
    corners_of,
    floor,
    in_world,
    level_of,
    obj_text,
    plan_of,
)

VERTICES = "v 0 0 0\nv 0 0 1\nv 2 0 0\n"


@pytest.mark.parametrize(
    "text",
    [
        VERTICES + "f 1 2 3",
        "\ufeff" + VERTICES.replace("\n", "\r\n") + "f 1 2 3\r\n",
        VERTICES.replace("\n", "\r") + "f 1 2 3\r",
        VERTICES.replace(" ", " \t") + "  f  1/1/1 2//2 3/3  # the floor\n\n",
        VERTICES + "vt 0 0\nvn 0 1 0\ns off\nl 1 2\nf 1 2\nf 1 \\\n2 3\n",
        VERTICES + "f -3 -2 -1\nv 9 9 9\n",
        "v -0 0 0 1\nv 0. .0 +1e0 1 1 1\nv 2.0E+00 0 0\nf 1 2 3\n",
        "mtllib gone.mtl\no Größe\ng\nusemtl none\n" + VERTICES + "f 1 2 3\n",
    ],
)
def test_the_ways_to_write_one_triangle(tmp_path, text):
    assert corners_of(plan_of(tmp_path, text).triangles) == in_world(TRIANGLE)


def test_unreal_writes_centimetres(tmp_path):
    plan = plan_of(tmp_path, VERTICES + "f 1 2 3", mesh_preset="unreal")
    assert corners_of(plan.triangles * 100) == in_world(TRIANGLE)


@pytest.mark.parametrize(
    ("outline", "area"),
    [
        ([(0, 0), (3, 0), (3, 3), (0, 3)], 9),
        ([(0, 0), (2, 1), (4, 0), (2, 3)], 4),
        ([(0, 0), (1, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 7),
    ],
)
def test_a_polygon_covers_its_own_area_from_any_corner(tmp_path, outline, area):
    for first in range(len(outline)):
        text = "".join(f"v {x} {y} 5\n" for x, y in outline[first:] + outline[:first])
        text += "f " + " ".join(str(each + 1) for each in range(len(outline)))
        a, b, c = plan_of(tmp_path, text).triangles.transpose(1, 0, 2)
        assert np.abs(np.cross(b - a, c - a)).sum() / 2 == area * 100**2


def test_colours_come_from_materials_and_vertices(tmp_path):
    (tmp_path / "my paints.mtl").write_text("newmtl dark red\nKd 0.5 0 0\nmap_Kd gone.png\n")
    painted = VERTICES.replace("\n", " 0 1 0\n")
    text = f"mtllib gone.mtl my paints.mtl\nusemtl dark red\n{VERTICES}f 1 2 3\n{painted}f 4 5 6"
    assert plan_of(tmp_path, text).art.colours.tolist() == [[188, 0, 0], [0, 255, 0]]


def test_degenerate_doubled_and_flipped_triangles_change_nothing(tmp_path):
    clean = np.concatenate([floor(), block((0, 0, 0), (2, 3, 2))])
    flat = [[(1, 0, 1)] * 3, [(0, 0, 0), (1, 0, 0), (2, 0, 0)]]
    one, other = (
        level_of(tmp_path, obj_text(("Yard", each)))
        for each in (clean, np.concatenate([clean[:, ::-1], flat, clean[:5]]))
    )
    assert corners_of(one.geometry.mesh.triangles) == corners_of(other.geometry.mesh.triangles)
    assert (one.spawns, one.spawn_heights) == (other.spawns, other.spawn_heights)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VERTICES + "o Ramp\nf 1 2 4", "a face of 'Ramp' has the index '4', .* 3 vertices"),
        (VERTICES + "f 0 1 2", "the index '0'"),
        (VERTICES + "f -1 -2 -4", "the index '-4'"),
        (VERTICES + "f 1 2 three", "the index 'three'"),
        (VERTICES + "v nan 0 0\no Pit\nf 1 2 3 4", "object 'Pit': .* NaN"),
        (VERTICES + "v 0,5 0 0\nf 1 2 4", "vertex 4: '0,5' is not a number"),
        (VERTICES + "v 1 2", "vertex 4 has fewer than three"),
        (VERTICES, "has no faces"),
        (VERTICES + "f" + " 1 2 3" * 2000, "more than 4,096 corners"),
        (VERTICES + "f 1 2 3\n" * 11, "more than 10 triangles"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_file_is_refused_by_name(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(scene, "MAX_TRIANGLES", 10)
    with pytest.raises(LevelError, match=rf"level\.obj: .*{cause}"):
        level_of(tmp_path, text)
