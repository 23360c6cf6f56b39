"""Levels reload while the server runs."""

import asyncio
import json
import logging
import shutil

import numba
import psutil
import pytest

from ecs.level.geometry import PLANE
from ecs.settings import Settings
from ecs_server.levels import live, loading_process
from ecs_server.levels.level import MAIN
from ecs_server.levels.live import LiveLevels
from ecs_server.levels.plan import LevelError
from tests.support.mesh_files import Gltf, floor, obj_text, saved
from tests.support.paths import ROOT

MAPS = ROOT / "tests/maps"


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.settings = Settings().changed(map={"file": "a.json"})
        self.applied = []
        self.levels = LiveLevels(lambda: self.settings, folder, self.applied.append)
        self.save("a.json", 1)

    def save(self, name, x):
        (self.folder / name).write_text(json.dumps({"ecs_level": 1, "spawns": [[x, 0]]}))

    def set(self, **keys):
        self.settings = self.settings.changed(map=keys)

    def watch_until(self, condition):
        async def run():
            task = asyncio.create_task(self.levels.watch())
            async with asyncio.timeout(60):
                while not condition():
                    await asyncio.sleep(0.005)
            task.cancel()

        asyncio.run(run())

    def reloaded(self):
        count = len(self.applied)
        self.watch_until(lambda: len(self.applied) > count)
        return self.applied[-1]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(live, "SETTLE_SECONDS", 0.01)
    monkeypatch.setattr(live, "RETRY_SECONDS", 0.01)
    return Rig(tmp_path)


async def load_without_child(wanted, folder):
    return loading_process.load_here(wanted, folder)


@pytest.fixture
def no_child(monkeypatch):
    monkeypatch.setattr(live, "load_in_child", load_without_child)


def test_start_up(rig):
    rig.set(file="")
    rig.levels.load_now()
    assert rig.applied == []
    rig.set(file="gone.tmj")
    with pytest.raises(LevelError, match=r"gone\.tmj"):
        rig.levels.load_now()


def test_a_save_arrives_from_a_child_ready_to_use(rig):
    rig.levels.load_now()
    rig.save("a.json", 22)
    level = rig.reloaded()[MAIN]
    assert level.spawns == [(22, 0)]
    assert {"geometry", "region_shapes", "as_json"} <= vars(level).keys()
    assert numba.typeof(level.geometry) == numba.typeof(PLANE)  # or a tick would compile


def test_one_broken_file_keeps_every_level_until_it_is_mended(rig, no_child, caplog):
    rig.save("b.json", 1)
    rig.set(levels={"cave": {"file": "b.json"}})
    rig.levels.load_now()
    rig.save("a.json", 22)
    (rig.folder / "b.json").write_text('{"ecs_level": 1, "spa')
    rig.watch_until(lambda: rig.levels.problem)
    assert len(rig.applied) == 1
    assert "b.json: is not valid JSON" in caplog.text

    rig.save("b.json", 1)
    levels = rig.reloaded()
    assert levels[MAIN].spawns == [(22, 0)]
    assert levels["cave"] is rig.applied[0]["cave"]
    assert not rig.levels.problem


def test_settings_are_live_and_a_missing_file_is_awaited(rig, no_child):
    rig.levels.load_now()
    rig.set(file="late.json")
    rig.watch_until(lambda: rig.levels.problem)
    rig.save("late.json", 3)
    assert rig.reloaded()[MAIN].spawns == [(3, 0)]
    rig.set(file="")
    assert rig.reloaded() == {}


def test_tilesets_templates_and_heightmaps_are_watched(rig, no_child):
    shutil.copytree(MAPS, rig.folder, dirs_exist_ok=True)
    (rig.folder / "land.r16").write_bytes(b"aa" * 4)
    rig.set(file="yard.tmx", heightmap="land.r16")
    rig.levels.load_now()
    edits = ("stones.tsx", '"60"', '"6"'), ("crate.tx", '"20"', '"2"'), ("land.r16", "a", "bbbb")
    for name, old, new in edits:
        path, before = rig.folder / name, rig.applied[-1][MAIN]
        path.write_text(path.read_text().replace(old, new))
        assert rig.reloaded()[MAIN].hash != before.hash


def test_a_save_that_changes_nothing_is_not_applied(rig, no_child, caplog):
    caplog.set_level(logging.INFO)
    rig.levels.load_now()
    rig.save("a.json", 1.0)
    rig.watch_until(lambda: "unchanged" in caplog.text)
    assert len(rig.applied) == 1


def test_a_reload_logs_the_childs_notes_and_follows_the_capsule(rig, caplog):
    rig.levels.load_now()
    shutil.copytree(MAPS, rig.folder, dirs_exist_ok=True)
    rig.set(file="yard.tmx", units_per_pixel=10)
    caplog.set_level(logging.INFO)
    rig.reloaded()
    assert "the main level: starts are 1 object on layer" in caplog.text
    assert "units_per_pixel" not in caplog.text
    rig.settings = rig.settings.changed(movement={"capsule_radius": 68})
    rig.watch_until(lambda: "set map.units_per_pixel = 20" in caplog.text)


def test_a_load_that_fails_or_is_overtaken_by_a_save_is_repeated(rig, monkeypatch):
    calls = []

    async def load(wanted, folder):
        calls.append(outcome := await load_without_child(wanted, folder))
        if len(calls) == 1:
            raise OSError("no memory")
        if len(calls) == 2:
            rig.save("a.json", 333)
        return outcome

    monkeypatch.setattr(live, "load_in_child", load)
    assert rig.reloaded()[MAIN].spawns == [(333, 0)]


def test_cancelling_ends_the_child(rig):
    me = psutil.Process()
    others = set(me.children())
    rig.watch_until(lambda: set(me.children()) - others)
    assert set(me.children()) <= others
    assert rig.applied == []


def test_a_meshs_buffer_is_watched_and_a_broken_one_keeps_the_level(rig, no_child):
    gltf = Gltf()
    gltf.node("Ground", floor())
    rig.set(file=saved(rig.folder, gltf.document | {"buffers": [{"uri": "a.bin"}]}))
    (buffer := rig.folder / "a.bin").write_bytes(gltf.data)
    rig.levels.load_now()
    buffer.unlink()
    rig.watch_until(lambda: rig.levels.problem)
    assert "buffer 'a.bin': cannot be read" in rig.levels.problem and len(rig.applied) == 1
    buffer.write_bytes(floor(y=3).astype("f4").tobytes())
    assert set(rig.reloaded()[MAIN].spawn_heights) == {300}


def test_a_new_colour_alone_reloads_a_mesh(rig, no_child):
    rig.set(file=saved(rig.folder, "mtllib a.mtl\nusemtl paint\n" + obj_text(("Ground", floor()))))
    rig.levels.load_now()
    for colour in [1, 0, 0], [0, 1, 0]:
        (rig.folder / "a.mtl").write_text("newmtl paint\nKd {} {} {}\n".format(*colour))
        assert (rig.reloaded()[MAIN].art.colours[0] / 255).tolist() == colour
