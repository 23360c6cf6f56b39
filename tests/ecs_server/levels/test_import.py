"""JSON levels, heightmaps, the demo level and the [map] settings."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from ecs.settings import Section, Settings, setting
from ecs_server.config import parse
from ecs_server.levels import files, loading
from ecs_server.levels.files import MAX_FILE_BYTES
from ecs_server.levels.level import MAIN
from ecs_server.levels.loading import load_levels
from ecs_server.levels.plan import LevelError
from systems.physics.probes import ground_at, is_inside
from tests.support.paths import ROOT

DOCS = ROOT / "docs"
DEMO_LEVEL = ROOT / "ecs_server/levels/demo.tmj"
SAMPLES = np.array([[32768, 32896], [0, 65535]], np.uint16)


def main_level(folder, **keys):
    return load_levels(Settings().changed(map=keys), folder)[MAIN]


def example(page, language):
    return re.search(
        f"```{language}\n(.*?)```", next(DOCS.glob(f"*/{page}")).read_text("utf-8"), re.S
    )[1]


def test_no_map_is_no_level(tmp_path):
    assert load_levels(Settings(), tmp_path) == {}


def test_named_levels(tmp_path):
    text = f"[map.levels.yard]\nfile = '{DEMO_LEVEL}'\n[map.levels.void]\nunits_per_pixel = 2\n"
    levels = load_levels(parse(text.encode(), "config.toml", ()), tmp_path)
    assert {name: bool(level.spawns) for name, level in levels.items()} == {
        "yard": True,
        "void": False,
    }
    with pytest.raises(LevelError, match="cannot be empty"):
        load_levels(Settings().changed(map={"levels": {"": {}}}), tmp_path)


def test_the_documented_settings_parse():
    assert parse(example("levels.md", "toml").encode(), "config.toml", ()).map.levels


def test_the_demo_spawns_in_the_open(tmp_path):
    assert Settings().map.units_per_pixel == 1  # what the map is drawn for
    level = main_level(tmp_path, file=str(DEMO_LEVEL))
    assert level.spawns and level.regions
    for solid in range(len(level.geometry.solid_tops)):
        assert not any(is_inside(level.geometry, solid, *spawn) for spawn in level.spawns)


def test_the_documented_json_level(tmp_path):
    (tmp_path / "keep.json").write_text(example("level-format.md", "json"))
    level = main_level(tmp_path, file="keep.json", units_per_pixel=5)
    assert level.geometry.segments[:, 4].tolist() == [70] * 4 + [np.inf] * 2
    assert level.spawns == [(0, -300)]
    assert [(r.name, r.kind, r.properties) for r in level.regions] == [("inn", "rest", {"heal": 5})]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"ecs_level": 2}, "only version 1"),
        ({"wall": []}, "wall: Extra"),
        ({"walls": [{"points": [[0, 0]]}]}, "walls.0.points"),
        ({"walls": [{"points": [[0, 0], [1, 1]], "height": -1}]}, "walls.0.height"),
        ({"walls": [5]}, "walls.0: should be an object"),
        ({"spawns": [[0, 0, 0]]}, "spawns.0"),
        ({"spawns": [[0, float("nan")]]}, "finite"),
        ({"spawns": [[0, 1e7]]}, "spawns.0: lies more than"),
    ],
)
def test_a_broken_json_level(tmp_path, keys, cause):
    (tmp_path / "keep.json").write_text(json.dumps({"ecs_level": 1} | keys))
    with pytest.raises(LevelError, match=f"keep.json: .*{cause}"):
        main_level(tmp_path, file="keep.json")


def test_files_that_cannot_be_read(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    (tmp_path / "folder").mkdir()
    causes = {"huge": "is larger than 32 MiB", "folder": "is not a regular", "gone": "cannot be"}
    for name, cause in causes.items():
        with pytest.raises(LevelError, match=f"{name}: {cause}"):
            main_level(tmp_path, file=name)


@pytest.mark.parametrize("name", ["land.png", "land.R16"])
def test_heights_follow_unreals_scale(tmp_path, name):
    Image.fromarray(SAMPLES).save(tmp_path / "land.png")
    (tmp_path / "land.R16").write_bytes(SAMPLES.astype("<u2").tobytes())
    land = main_level(tmp_path, heightmap=name, heightmap_xy_scale=200, heightmap_z_location=7)
    heights = [ground_at(land.geometry, x, y)[0] - 7 for y in (-100.0, 100.0) for x in (-1e2, 1e2)]
    assert heights == pytest.approx([0, 100, -25_600, 25_599.2], abs=0.1)


def test_levels_with_the_same_settings_are_one_and_others_are_limited(tmp_path, monkeypatch):
    (tmp_path / "land.r16").write_bytes(bytes(2 * 512 * 512))
    monkeypatch.setattr(loading, "MAX_TOTAL_BYTES", 1 << 20)
    same = {f"l{n}": {"heightmap": "land.r16"} for n in range(30)}
    levels = load_levels(Settings().changed(map={"levels": same}), tmp_path)
    assert levels.keys() == same.keys()
    assert len(set(map(id, levels.values()))) == 1
    same["l5"]["heightmap_z_location"] = 1
    with pytest.raises(LevelError, match="with level 'l5', the levels take over 1 MiB"):
        load_levels(Settings().changed(map={"levels": same}), tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: '{"layers": [' + "{}," * 1_000_000, "1,000,000 layers, objects"),
        (lambda: '{"ecs_level": 1, "spawns": [' + "[]," * 2_000_000, "2,000,000 JSON lists"),
        (lambda: '<polygon points="' + "0,0 " * 1_000_001 + '"/>', "1,000,000 layers"),
    ],
)
def test_a_file_of_too_many_parts_is_refused_before_they_are_built(tmp_path, text, cause):
    (tmp_path / "map").write_text(text())  # not a whole map, so going on would give another error
    with pytest.raises(LevelError, match=f"more than {cause}"):
        main_level(tmp_path, file="map")


def test_a_levels_files_share_one_budget_and_each_level_has_its_own(monkeypatch):
    maps = ROOT / "tests/maps"
    size = sum((maps / name).stat().st_size for name in ("yard.tmx", "stones.tsx", "crate.tx"))
    keys = {"file": "yard.tmx", "levels": {"big": {"file": "yard.tmx", "units_per_pixel": 9}}}
    monkeypatch.setattr(files, "MAX_LEVEL_BYTES", size)
    assert main_level(maps, **keys).spawns
    monkeypatch.setattr(files, "MAX_LEVEL_BYTES", size - 1)
    with pytest.raises(LevelError, match="MiB together"):
        main_level(maps, **keys)


def test_a_secret_in_a_named_table_is_not_fit_to_store():
    class Shop(Section):
        price: int = setting(3, "Price")
        key: str = setting("hunter2", "Key", secret=True)

    class Shops(Section):
        main: Shop = Shop()
        others: dict[str, Shop] = setting({"inn": Shop()}, "")

    class WithShops(Settings):
        shops: Shops = Shops()

    shown = WithShops().without_secrets()
    assert shown["shops"] == {"main": {"price": 3}, "others": {"inn": {"price": 3}}}
    assert shown["auth"]["grace_seconds"] == 30 and "secret" not in shown["auth"]


def test_unusable_heightmaps(tmp_path):
    Image.new("L", (2, 2)).save(tmp_path / "grey.png")
    Image.new("I;16", (8130, 2)).save(tmp_path / "wide.png")
    Image.fromarray(SAMPLES).save(tmp_path / "land.tif")
    (tmp_path / "oblong.r16").write_bytes(bytes(12))
    (tmp_path / "dot.r16").write_bytes(bytes(2))
    for name, cause in {
        "grey.png": "16-bit",
        "wide.png": "2 to 8129",
        "land.tif": "neither",
        "oblong.r16": "not a square",
        "dot.r16": "2 to 8129",
    }.items():
        with pytest.raises(LevelError, match=f"{name}: .*{cause}"):
            main_level(tmp_path, heightmap=name)


def test_a_damaged_png_is_never_misread(tmp_path):
    Image.fromarray(SAMPLES).save(path := tmp_path / "land.png")
    whole = path.read_bytes()
    for at in range(len(whole) - 12):  # the closing chunk holds nothing
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            with pytest.raises(LevelError, match=r"land\.png"):
                main_level(tmp_path, heightmap="land.png")
