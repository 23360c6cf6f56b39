"""Many NPCs at once: they keep apart, pass doorways, and share searches within the budget."""

import numpy as np

from ecs_server import Motion, MoveStatus
from ecs_server.levels.plan import Plan
from tests.support.levels import box
from tests.support.navigation import NavigationRig, closest_pairs, two_rooms

DIAMETER = 68


def block_of(x, y, side, gap=100):
    return np.mgrid[:side, :side].reshape(2, -1).T * gap + (x, y)


def maze():
    """Walls to wind between, with posts that break the floor into many areas."""
    walls = [box(x, -3600 + (x // 600 % 2) * 1200 - 600, 40, 7200) for x in range(-3000, 3001, 600)]
    posts = [
        box(x + 300, y, 5, 5) for x in range(-3000, 3000, 600) for y in range(-3000, 3000, 300)
    ]
    return Plan(walls + posts)


def test_two_that_meet_head_on_pass_without_touching():
    rig = NavigationRig()
    rows = rig.spawn_all([(-1000, 0), (1000, 0)])
    rig.api.move_to(rows, [(1000, 0), (-1000, 0)])
    trail = rig.finish(rows, 6)
    assert np.linalg.norm(trail[:, 0] - trail[:, 1], axis=1).min() > 0.9 * DIAMETER


def test_a_crowd_with_one_goal_makes_one_search_and_gathers_there_apart_and_at_rest():
    rig = NavigationRig(two_rooms((600, 200)))
    rows = rig.spawn_all(block_of(-600, -900, 10))
    rig.api.move_to(rows, (2200, -600))
    rig.tick()
    assert rig.counts.searches == 1
    rig.finish(rows)
    rig.run(12)
    assert (rig.api.move_status(rows) == MoveStatus.ARRIVED).all()
    assert np.linalg.norm(rig.places(rows) - (2200, -600, 0), axis=1).max() < 900
    assert closest_pairs(rig.places(rows)).min() > 0.9 * DIAMETER
    assert not rig.api[Motion].velocity[rows].any()


def test_two_crowds_pass_each_other_in_a_doorway_for_one():
    rig = NavigationRig(two_rooms((0, 100)))
    starts = np.concatenate([block_of(0, -300, 7), block_of(1440, -300, 7)])
    rows = rig.spawn_all(starts)
    rig.api.move_to(rows, np.roll(starts, 49, axis=0))
    rig.finish(rows, 20)
    assert (rig.api.move_status(rows) == MoveStatus.ARRIVED).all()


def test_two_crowds_that_cross_in_the_open_seldom_overlap():
    rig = NavigationRig()
    starts = np.concatenate([block_of(-1500, -450, 7, 150), block_of(600, -450, 7, 150)])
    rows = rig.spawn_all(starts)
    rig.api.move_to(rows, np.roll(starts, 49, axis=0))
    gaps = np.array([closest_pairs(places) for places in rig.finish(rows, 15)])
    assert np.mean(gaps < DIAMETER / 2) < 0.02


def test_a_pack_surrounds_its_target_and_those_on_one_spot_part():
    rig = NavigationRig()
    rows, sheep = rig.spawn_all([(0, 0)] * 20), rig.api.spawn("sheep", 900, 0)
    rig.api.move_to(rows, sheep)
    rig.run(10)
    assert closest_pairs(rig.places(rows)).min() > 0.8 * DIAMETER
    assert np.linalg.norm(rig.places(rows) - sheep.position, axis=1).max() < 450
    assert 5 <= np.sum(rig.api.move_status(rows) == MoveStatus.ARRIVED) < 20


def test_long_searches_keep_to_the_budget_and_hold_up_no_short_one():
    rig = NavigationRig(maze(), simulation={"search_budget": 400})
    far = rig.spawn_all([(-3500, y) for y in range(-1000, 1000, 200)])
    rig.api.move_to(far, [(3500, y) for y in range(-3000, 3000, 600)])
    rig.run(0.3)
    near = rig.spawn_all([(-2700, 3100)])
    rig.api.move_to(near, (-2100, 2800))
    rig.run(0.2)
    assert rig.counts.waiting > 0
    assert rig.api[Motion].velocity[near].any()
    spent = [rig.counts.work]
    rig.run_until(lambda: spent.append(rig.counts.work) or not rig.counts.waiting, 20)
    assert 400 <= np.diff(spent).max() <= 2 * 400
    rig.run(0.5)
    assert rig.api[Motion].velocity[far].any(axis=1).all()


def test_a_way_with_more_corners_than_an_npc_holds_is_walked_to_its_end():
    rig = NavigationRig(maze(), movement={"max_walk_speed": 2000.0, "max_acceleration": 8000.0})
    assert len(rig.api.find_path((-3500, 0), (3500, 0))) > 24
    assert rig.walk((-3500, 0), (3500, 0))[1][-1, 0] > 3400
