"""`new` writes a project that works, and the tutorial's steps work on it."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from ecs_server import Notice, cli
from ecs_server.cli.new_project import FILES, TEMPLATE
from ecs_server.testing import Playtest
from tests.support.paths import ROOT
from tests.support.running import RunningServer

TUTORIAL = (ROOT / "docs/start/tutorial.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    for name in "hunt", "hunt.game":
        sys.modules.pop(name, None)


@pytest.fixture
def run(capsys):
    return lambda *words: (cli.main(words), *capsys.readouterr())


@pytest.fixture
def project(run, tmp_path, monkeypatch):
    assert run("new", "hunt")[0] == 0
    monkeypatch.chdir(tmp_path / "hunt")
    return tmp_path / "hunt"


def tree():
    return {str(each): each.is_file() and each.read_bytes() for each in Path().rglob("*")}


def tutorial_edits():
    """Each block of the tutorial, with the file that the text before it names last."""
    for before, block in re.findall(r"(.*?)```\w+\n(.*?)```", TUTORIAL, re.DOTALL):
        if not re.match(r"python -m|pip ", block):
            yield Path(re.findall(r"`([\w/]+\.(?:py|toml|json))`", before)[-1]), block


def apply(file, block):
    text = file.read_text("utf-8")
    is_json = file.suffix == ".json"
    edited = (
        text.replace('"objects": [', f'"objects": [{block}') if is_json else f"{text}\n\n{block}"
    )
    file.write_text(edited, "utf-8")


def test_the_template_has_no_file_that_is_left_out():
    found = {each for each in TEMPLATE.rglob("*") if "cache" not in str(each.relative_to(TEMPLATE))}
    assert {each for each in found if each.is_file()} == {TEMPLATE / each for each in FILES}


def test_check_needs_no_flags_and_has_no_warning(project, run):
    status, printed, log = run("check")
    assert (status, tomllib.loads(printed)["hunt"]["reach"]) == (0, 120)
    assert "8 crystal" in log and "warning" not in log
    assert not any(b"my_game" in each for each in tree().values() if each)


@pytest.mark.parametrize("form", ["\ufeff{}", "crlf"])
def test_files_as_windows_saves_them_give_the_same_settings(project, run, form):
    clean = run("check")
    for file in map(Path, ["config.toml", "prefabs.toml", "level.json", "hunt/game.py"]):
        text = file.read_text("utf-8")
        file.write_bytes(
            (text.replace("\n", "\r\n") if form == "crlf" else form.format(text)).encode()
        )
    del sys.modules["hunt.game"]
    assert run("check") == clean


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "the name is empty"),
        ("class", "a Python keyword; try class_game"),
        ("crystal-hunt", "underscores between them; try crystal_hunt"),
        ("Crystal Hunt", "try crystal_hunt"),
        ("2048", "try game_2048"),
        ("hunt.py", "try hunt_py"),
        ("hunt_", "try hunt"),
        ("jägd", "only letters from a to z"),
        ("random", "hide the Python module of that name; try random_game"),
        ("numpy", "hide the Python module"),
        ("net", "hide the Python module"),
        ("Tests", "need that name"),
        ("aux", "Windows"),
        ("COM1", "Windows"),
        ("x" * 300, "longer than 64"),
    ],
)
def test_a_bad_name_is_explained(run, name, message):
    status, _, log = run("new", name)
    assert (status, tree()) == (2, {})
    assert message in log


def test_it_overwrites_nothing(run):
    Path("hunt").mkdir()
    Path("hunt/level.json").write_text("mine")
    before = tree()
    status, _, log = run("new", "hunt")
    assert (status, tree()) == (1, before)
    assert "nothing was written" in log and "level.json" in log


def test_a_failure_half_way_leaves_nothing(run):
    Path("hunt").mkdir()
    Path("hunt/tests").write_text("a file, where a folder is needed")
    before = tree()
    status, _, log = run("new", "hunt")
    assert (status, tree()) == (1, before)
    assert "tests" in log


def test_a_folder_with_other_files_is_used_and_gives_its_name(run, monkeypatch):
    Path("games/hunt/.git").mkdir(parents=True)
    monkeypatch.chdir("games/hunt")
    assert run("new", ".")[0] == 0
    assert Path("hunt/game.py").is_file() and Path(".gitignore").is_file()


@pytest.mark.slow
def test_each_of_the_tutorials_steps_applies_to_the_running_game(project):
    with Playtest(config="config.toml") as test:
        ada = test.join("Ada", at=(0, 450))
        for file, block in tutorial_edits():
            apply(file, block)
            if file.suffix == ".py" and "world.top" not in block:
                test.reload_code()
                test.run(0.3)
        assert not ada.ended and test.world.component_named("Dizzy")


@pytest.mark.slow
def test_the_tutorials_game_has_a_heavy_ruby_and_a_leaderboard(project):
    for edit in tutorial_edits():
        apply(*edit)
    for visit in range(2):
        with Playtest(config="config.toml", store="sqlite:///world.db") as test:
            ada = test.join("Ada", at=None if visit else (0, 1000))
            ada.hold(0, -1)
            test.run(1)
            assert visit or ada.me.velocity_y == pytest.approx(-600 * 0.6)
            test.run(2)
            notices = [each.text for each in ada.received(Notice)]
            assert ("1. Ada: 5" if visit else "Ada delivers 5, and has 5.") in notices


def test_the_projects_tests_pass_with_the_tutorials(project):
    for edit in tutorial_edits():
        apply(*edit)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-P", "-m", "pytest", "-q"]  # as plain `pytest`
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stdout


@pytest.mark.slow
def test_its_bots_deliver_crystals_and_it_can_be_profiled(project, run):
    with RunningServer(cwd=project) as server:
        status, printed, _ = run(
            *f"bots 4 --script bots.py --seconds 45 --port {server.port}".split()
        )
    assert status == 0 and "deliveries" in printed, printed
    assert run("profile", "--entities=50", "--seconds=1")[0] == 0
