"""A real server compiles and bakes off the tick, bakes again for a saved level, and replays."""

import json
import subprocess

import pytest

from tests.support.running import COMMAND, RunningServer, eventually

GAME = """
from ecs_server import Arrived, Game, NoWay

game = Game()

@game.on_start
def start(world):
    world.move_to(world.spawn("guard", -200, 0), (200, 0))

@game.on(Arrived)
def turn_back(world, guard, event):
    world.move_to(guard, (200 if guard.position[0] < 0 else -200, 0))

@game.on(NoWay)
def complain(world, guard, event):
    print("no way:", event.reason, flush=True)
"""


@pytest.mark.slow
def test_a_guard_patrols_round_a_wall_until_the_level_shuts_it_in(tmp_path):
    def build(reach):
        walls = [{"points": [[0, -reach], [0, reach]], "closed": False}]
        (tmp_path / "yard.json").write_text(json.dumps({"ecs_level": 1, "walls": walls}))

    build(100)
    (tmp_path / "game.py").write_text(GAME)
    flags = ["--game", "game.py", "--record", "game.rec"]
    settings = "map.file=yard.json", "world.half_extent=2000"
    with RunningServer(*settings, flags=flags, cwd=tmp_path) as server:
        compiled = server.metric("ecs_compiled_kernels")
        eventually(lambda: server.metric("ecs_navigation_arrivals_total") >= 2, 200)
        build(3000)
        eventually(lambda: "no way: unreachable" in server.log)
        assert server.log.count("walkable areas") == 2
        assert server.metric("ecs_compiled_kernels") == compiled
        print(server.log, server.metric("ecs_ticks_skipped_total"))
    replay = [*COMMAND, "replay", "game.rec", "--game", "game.py"]
    replayed = subprocess.run(replay, cwd=tmp_path, capture_output=True, text=True)
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    assert "no way: unreachable" in replayed.stdout
