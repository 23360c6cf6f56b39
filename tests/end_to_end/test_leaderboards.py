"""A rename, a leaderboard and the `store` command, on the real server."""

import json
from contextlib import ExitStack

import pytest

from tests.ecs_server.persistence.test_migrations import play, version
from tests.support.players import WITH_ACCOUNTS, Player, run, ticket_for
from tests.support.running import NO_TIMEOUTS, RunningServer, eventually

GAME = """
import numpy as np
from ecs_server import Component, Entered, Game, Notice, column

game = Game()

@game.component
class Progress(Component):
    experience = column(np.uint32, persist=True, was="Progress.xp")

@game.on(Entered)
async def greet(world, player, _):
    player[Progress].experience += 1
    best = await world.top("Progress.experience", 1)
    mine = await world.rank("Progress.experience", player)
    player.send(Notice(f"{best[0].name} has {best[0].value}; {mine.name} is {mine.rank}"))
"""


@pytest.mark.slow
def test_a_renamed_column_is_ranked_and_a_player_is_deleted_while_online(tmp_path):
    play(version(xp=(), luck=()), f"sqlite:///{tmp_path}/world.db", "ada", xp=500)
    (tmp_path / "ranked.py").write_text(GAME)
    settings = WITH_ACCOUNTS, "store.save_interval_seconds=1", *NO_TIMEOUTS
    with ExitStack() as stack:
        server = stack.enter_context(
            RunningServer(*settings, flags=["--game", "ranked.py"], cwd=tmp_path)
        )
        eventually(lambda: "nothing reads any more: Progress.luck." in server.log)
        names = "Bo", "Cy", "Di"
        bo, *_ = players = [
            stack.enter_context(Player(server, ticket_for(name.lower(), name=name)))
            for name in names
        ]
        for name, player in zip(names, players, strict=True):
            player.playing().receive(text=f"ada has 500; {name} is 2")
        assert server.metric("ecs_leaderboard_waiting") == 0

        assert run("store", "backup", "copy.db", cwd=tmp_path).returncode == 0
        assert run("store", "delete", "bo", "--yes", cwd=tmp_path).returncode == 0
        bo.wait_for_close()
    assert run("store", "export", "bo", cwd=tmp_path).returncode == 1
    exported = run("store", "export", "bo", "--set=store.url=sqlite:///copy.db", cwd=tmp_path)
    assert json.loads(exported.stdout)["characters"][0]["name"] == "Bo"
