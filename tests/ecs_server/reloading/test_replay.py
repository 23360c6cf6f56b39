"""A recording that has a reload in it."""

import sys

import pytest

from ecs_server import cli
from ecs_server.recording.recorder import Recorder
from ecs_server.testing import Playtest
from tests.ecs_server.reloading.test_state import MANA
from tests.support.game_files import GameFiles


@pytest.fixture
def replay(files, tmp_path, monkeypatch, capsys):
    """Records, with a reload after each edit. Each version is kept in a folder of its own."""

    def record(*edits):
        path, folders = tmp_path / "game.rec", [tmp_path / f"v{n}" for n in range(len(edits) + 1)]
        recorders = []

        class Recorded(Playtest):
            def _start(self, server):
                parts = server.parts
                what = parts.runtime, parts.entities, parts.lights, parts.game, parts.origin
                recorders.append(Recorder(*what, path, "realm.py", has_accounts=False))
                return super()._start(server)

        for number, folder in enumerate(folders):
            folder.mkdir()
            version = GameFiles(folder).write(MANA)
            for edit in edits[:number]:
                version.edit(*edit)
        with Recorded(GameFiles(folders[0]).load().game) as test:
            ada = test.join("Ada")
            for folder in *folders[1:], None:
                ada.send(sys.modules["realm"].Cast(1))
                test.run(0.2)
                if folder:
                    test.reload_code(folder / "realm.py")
            recorders[0].close()

    def replay(*edits, flags=()):
        record(*edits)
        monkeypatch.chdir(tmp_path)
        status = cli.main(["replay", "game.rec", "--verify", "--game", "v0/realm.py", *flags])
        return status, capsys.readouterr().out

    return replay


DOUBLE = "-= packet.cost", "-= 2 * packet.cost"
COLUMN = "    points =", "    rank = column(np.uint8, default=1, replicate='viewers')\n    points ="


def test_given_each_version_it_is_exact(replay):
    status, text = replay(DOUBLE, COLUMN, flags=["--then", "v1/realm.py", "--then", "v2/realm.py"])
    assert (status, text.count("the code was reloaded")) == (0, 2)
    assert "identical" in text
    assert "other code" not in text


def test_without_it_goes_on_with_the_code_that_it_has(replay):
    status, text = replay(DOUBLE)
    assert status == 1
    assert "the replay went on with other code\nthe state first differs" in text


def test_it_stops_where_the_schema_changes(replay):
    status, text = replay(COLUMN)
    assert status == 1
    assert "give that version with --then\nthe state is identical" in text
