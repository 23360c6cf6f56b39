"""The demo's level and game."""

import numpy as np
import pytest

from ecs.settings import Settings
from ecs_server import Game, Motion
from ecs_server.app.walkers import SimulatedWalkers
from ecs_server.cli import main
from ecs_server.demo import DEMO_MESH
from ecs_server.demo.game import GATE_SECONDS, ROUTE, Patrol, game
from ecs_server.demo.make_level import valley
from ecs_server.game.schema import schema_of
from ecs_server.levels.level import MAIN
from ecs_server.levels.loading import load_levels
from ecs_server.testing import Playtest
from tests.support.running import RunningServer

SETTINGS = {"map": {"file": str(DEMO_MESH)}}


def test_the_level_is_what_its_script_makes_and_loads_without_a_warning():
    assert DEMO_MESH.read_text("utf-8") == valley()
    level = load_levels(Settings().changed(**SETTINGS), DEMO_MESH.parent)[MAIN]
    assert not any(note.is_warning for note in level.notes)
    assert len(level.spawns) == 8 and len(np.unique(level.art.colours, axis=0)) > 12


def test_the_game_adds_nothing_to_the_schema():
    assert schema_of(game) == schema_of(Game())


def test_guards_march_over_the_bridge_and_under_it_while_the_gate_swings():
    with Playtest(game, SETTINGS) as test:
        guards, corners, heights, gate = np.flatnonzero(test.world[Patrol].is_guard), [], [], []
        for _ in range(5 * GATE_SECONDS):
            test.run(0.5)
            x, y, z = test.world[Motion].position[guards].T
            heights += z[(abs(x) < 200) & (abs(y + 650) < 200)].tolist()
            corners.append(test.world[Patrol].corner[guards].copy())
            gate.append(test.world.is_door_open("gate"))
    assert (np.ptp(corners, axis=0) > 0).all() and len(set(corners[0])) == len(ROUTE)
    assert min(heights) < 10 and max(heights) > 500
    assert np.count_nonzero(np.diff(gate)) == 2


@pytest.mark.parametrize(("is_open", "height"), [(True, 400), (False, 0)])
def test_the_gate_leads_to_the_keeps_upper_floor(is_open, height):
    with Playtest(None, SETTINGS) as test:
        if is_open:
            test.world.open_door("gate")
        visitor = test.world.spawn("visitor", 0, -2200)
        for stick, seconds in ((0, -1), 1.2), ((-1, 0), 2), ((0, -1), 3):
            test.world.steer([visitor.row], stick)
            test.run(seconds)
        assert test.world[Motion].position[visitor.row, 2] == pytest.approx(height, abs=1)


def test_walkers_set_out_from_the_spawn_points_and_spread_over_the_valley():
    with Playtest(None, SETTINGS) as test:
        parts = test._parts
        walkers = SimulatedWalkers(parts.entities, parts.runtime.dispatch, 40)
        rows = np.flatnonzero(test.world.alive)
        assert (np.abs(test.world[Motion].position[rows] - (0, 1600, 0)) <= 300).all()
        for tick in range(300):
            walkers.steer(tick / 30)
            test.tick()
        motion = test.world[Motion]
        assert 1500 < np.abs(motion.position[rows, 0]).max() < 4000
        assert np.median(np.linalg.norm(motion.velocity[rows], axis=1)) > 200


@pytest.mark.slow
def test_the_demo_opens_on_the_valley_and_its_recording_replays_with_no_flag(tmp_path):
    recording = str(tmp_path / "demo.rec")
    with RunningServer("web.port=0", flags=["demo", "--record", recording]) as server:
        assert "doors 'gate'" in server.log
    assert main(["replay", recording, "--verify"]) == 0
