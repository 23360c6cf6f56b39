"""Paths, nearest points and random points."""

import numpy as np
import pytest

from ecs_server.levels.plan import Plan
from tests.support.levels import box, ground_of
from tests.support.meshes import bridge_plan
from tests.support.navigation import NavigationRig, two_rooms, walked


def test_a_path_has_its_ends_and_turns_at_the_gap():
    path = NavigationRig(two_rooms((600, 200))).api.find_path((0, 0), (2000, 0))
    assert path[[0, -1]].tolist() == [[0, 0, 0], [2000, 0, 0]]
    assert 2 * np.hypot(1000, 500) < walked(path) < 1.01 * 2 * np.hypot(1000, 534)
    assert len(path) <= 5


def test_the_nearest_point_is_clear_of_walls_and_on_the_ground():
    hills = ground_of(lambda x, y: x / 4)
    world = NavigationRig(Plan([box(0, -900, 1800, 1800)], ground=hills)).api
    free, beside, inside = world.nearest_walkable([(-500, 70), (20, 0), (900, 0)])
    assert free == pytest.approx((-500, 70, -125))
    assert beside == pytest.approx((-34.5, 0, -34.5 / 4), abs=1)
    assert np.isnan(inside).all()
    assert not np.isnan(world.nearest_walkable((900, 0), within=1500)).any()
    assert world.nearest_walkable([]).shape == (0, 3)


def test_the_nearest_point_is_on_the_nearest_floor():
    found = NavigationRig(bridge_plan()).api.nearest_walkable([(0, 0, 100), (0, 0, 200)])
    assert found == pytest.approx(np.array([(0, 0, 0), (0, 0, 300)]), abs=0.01)


def test_random_points_fill_the_circle_on_this_side_of_a_wall_and_repeat_by_seed():
    rigs = [NavigationRig(two_rooms((2000, 200)), seed=seed) for seed in (1, 1, 2)]
    found, again, other = (rig.api.random_walkable([(900, 0)] * 2000, 500) for rig in rigs)
    assert found.tolist() == again.tolist() != other.tolist()
    distances = np.linalg.norm(found - (900, 0, 0), axis=1)
    assert 480 < distances.max() <= 500 + 17
    assert 950 < found[:, 0].max() <= 1000 - 34
    assert np.mean(found[:, 1] > 0) == pytest.approx(0.5, abs=0.06)
    assert np.mean(distances < 250) == pytest.approx(0.28, abs=0.06)


def test_a_random_point_stays_on_its_floor_and_a_lost_centre_comes_back():
    world = NavigationRig(bridge_plan()).api
    assert world.random_walkable([(0, 0, 300)] * 200, 2000)[:, 2].min() > 295
    assert world.random_walkable((3900, 0, 0), 100).tolist() == [[3900, 0, 0]]
