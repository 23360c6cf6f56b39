"""Giving orders, following entities, and what the game is told."""

import math
import re

import numpy as np
import pytest

from ecs_server import (
    Arrived,
    CharacterGone,
    Game,
    Identity,
    Motion,
    MoveStatus,
    NoWay,
    Pace,
    Prefab,
)
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Plan
from ecs_server.testing import Playtest
from tests.support.levels import box
from tests.support.meshes import block, flat, mesh_plan, ramp
from tests.support.navigation import NavigationRig, two_rooms, walked
from tests.support.paths import ROOT


@pytest.fixture
def rig():
    return NavigationRig(two_rooms((600, 200)))


def test_it_follows_a_player_round_a_wall_and_tells_each_time_that_it_catches_up(rig):
    ada, wolf = rig.join(1500, 0), rig.api.spawn("wolf", 0, 0)
    rig.api.move_to(wolf, ada.id)
    for stick in (0, 0), (0, -1):
        ada.play(*stick)
        rig.run(1.5)
        ada.play(0, 0)
        rig.finish(wolf)
        rig.run(1)
        assert 34 < math.dist(wolf.position[:2], (ada.truth.x, ada.truth.y)) <= 1.2 * 102
    assert rig.heard == [(wolf.id, Arrived())] * 2


def test_near_is_not_there_with_a_wall_between(rig):
    _, trail = rig.walk((950, 0), (1090, 0), within=200)
    assert trail[-1, 0] > 1040


def test_it_follows_a_light_entity_that_moves(rig):
    wolf, torch = rig.api.spawn("wolf", 0, 0), rig.api.create(Prefab("torch"), (500, 0, 0))
    rig.api.move_to(wolf, torch, within=50)
    rig.finish(wolf)
    rig.api.entity(torch[0])[Motion].position = 1500, 0, 0
    rig.tick()
    assert math.dist(rig.finish(wolf)[-1], (1500, 0, 0)) <= 50


@pytest.mark.parametrize("light", [False, True])
@pytest.mark.parametrize("how", ["despawned", "replaced in its row", "in another space"])
def test_it_tells_when_its_target_has_gone(rig, light, how):
    def make():
        if light:
            return rig.api.entity(rig.api.create(Prefab("torch"), (-2000, 0, 0))[0])
        return rig.api.spawn("sheep", -2000, 0)

    wolf, target = rig.api.spawn("wolf", 0, 0), make()
    rig.api.move_to(wolf, target)
    rig.run(1)
    if how == "in another space":
        rig.api.query(Identity).where(rig.api.query(Identity).ids == target.id)[Identity].space = 7
    else:
        target.despawn()
    if how == "replaced in its row":
        assert make().row == target.row
    rig.run(1)
    assert rig.heard == [(wolf.id, NoWay("gone"))]
    assert not rig.api[Motion].velocity[wolf.row].any()


def test_an_order_that_is_given_on_every_tick_costs_no_more_searches(rig):
    wolves, sheep = rig.spawn_all([(0, 0), (0, -500)]), rig.api.spawn("sheep", 1500, -900)
    for _ in range(240):
        rig.api.move_to(wolves[[0, 0]], [rig.api.character(wolves[1]), sheep])
        rig.api.move_to(wolves[1:], (1500, -2500 + rig.api.tick))
        rig.tick()
    assert rig.counts.searches <= 5
    assert rig.heard == [(rig.api.character(wolves[0]).id, Arrived())]


def test_stop_and_steer_end_an_order_and_a_new_npc_in_its_row_has_none(rig):
    world, rows = rig.api, rig.spawn_all([(0, 0), (0, 500), (0, 1000)])
    world.move_to(rows, (-3000, 500))
    rig.run(1)
    world.stop(rows[:1])
    world.steer(rows[1:2], (1, 0))
    world.character(rows[2]).despawn()
    assert world.spawn("new", 0, 0).row == rows[2]
    rig.run(1.5)
    assert np.sign(world[Motion].velocity[rows, 0]).tolist() == [0, 1, 0]
    assert (world.move_status(rows) == MoveStatus.IDLE).all()
    assert rig.heard == []


def test_speed_is_a_share_and_a_rooted_npc_waits_without_giving_up(rig):
    slow, rooted = rig.api.spawn("rat", 0, 0), rig.api.spawn("rat", 0, 900)
    rooted[Pace].speed_scale = 0
    rig.api.move_to([slow.row, rooted.row], [(-3900, 0), (-500, 900)], speed=[0.4, 1])
    rig.run(15)
    assert rig.api[Motion].velocity[slow.row, 0] == pytest.approx(-200, abs=1)
    rooted[Pace].speed_scale = 1
    rig.finish(rooted)
    assert rig.heard == [(rooted.id, Arrived())]


def test_one_that_is_held_back_tells_that_it_is_stuck(rig):
    npc = rig.api.spawn("rat", 0, 0)
    rig.api.move_to(npc, (500, 0))
    rig.run_until(lambda: npc.teleport(0, 0) or rig.heard, 20)
    assert rig.heard == [(npc.id, NoWay("stuck"))]


def test_it_finds_its_way_again_after_a_teleport_and_a_knock_back(rig):
    npc = rig.api.spawn("rat", 0, 0)
    rig.api.move_to(npc, (1500, 0))
    for upset in lambda: npc.teleport(900, -2000), lambda: npc.knock_back(-3000, 3000):
        rig.run(1)
        upset()
    rig.finish(npc)
    assert rig.heard == [(npc.id, Arrived())]


def test_a_door_that_closes_sends_it_by_another_or_leaves_no_way_in_that_space_alone():
    rig = NavigationRig(two_rooms((0, 200), (1500, 200), doors=True))
    world = rig.api
    rows = np.concatenate([rig.spawn_all([(-500, 0)], space) for space in range(3)])
    world.move_to(rows, (1500, 0))
    rig.run(1)
    for door, space in ("door 0", 1), ("door 0", 2), ("door 1", 2):
        world.close_door(door, space)
    lengths = walked(rig.finish(rows))
    assert world.move_status(rows).tolist() == [MoveStatus.ARRIVED] * 2 + [MoveStatus.NO_WAY]
    assert lengths[0] < 1700 < 3000 < lengths[1] < 3700
    assert lengths[2] < 100
    assert world.find_path((0, 0), (1500, 0), 2) is None
    world.open_door("door 1", 2)
    assert world.find_path((0, 0), (1500, 0), 2)[:, 1].max() > 1400


def test_a_closed_door_can_be_a_floor_and_an_open_one_a_way_down():
    deck = ramp((-600, 0), (250, 250), 200) + ramp((200, 800), (250, 250), 200)
    rails = block((-700, 900), (200, 220), (200, 500)) + block(
        (-700, 900), (-220, -200), (200, 500)
    )
    ends = block((-620, -600), (-220, 220), (200, 500)) + block((800, 820), (-220, 220), (200, 500))
    hatch = {"hatch": ramp((0, 200), (250, 250), 200)}
    rig = NavigationRig(mesh_plan(flat(reach=900) + deck + rails + ends, doors=hatch))
    start, across, below = (-300, 0, 250), (500, 0, 250), (500, 0, 0)
    assert [rig.walk(start, each)[0] for each in (across, below)] == [
        Arrived(),
        NoWay("unreachable"),
    ]
    rig.api.open_door("hatch")
    assert [rig.walk(start, each)[0] for each in (across, below)] == [
        NoWay("unreachable"),
        Arrived(),
    ]


def test_each_space_is_walked_by_its_own_level(rig):
    rig.set_levels(
        {MAIN: Level.of(two_rooms((600, 200))), "yard": Level.of(Plan([box(0, 900, 9, 9)]))}
    )
    rig.api.set_level(5, "yard")
    rows = np.concatenate([rig.spawn_all([(500, 0)], space) for space in (0, 5)])
    rig.api.move_to(rows, (1500, 0))
    around, straight = walked(rig.finish(rows))
    assert straight < 1000 < 1400 < around


def test_a_handler_may_remove_the_others_that_arrive_with_it():
    game = Game()
    game.on(Arrived)(lambda world, npc, event: world.query(Pace).destroy())
    rig = NavigationRig(game=game)
    rig.api.move_to(rig.spawn_all([(0, 0), (0, 500)]), [(0, 0), (0, 500)])
    rig.run(0.2)
    assert (len(rig.heard), rig.parts.tasks.failures) == (1, 0)


@pytest.mark.parametrize(
    ("goals", "options", "complaint"),
    [
        ((0, math.nan), {}, "not finite"),
        ((0, 1e30), {}, "not within"),
        ((1, 2, 3, 4), {}, r"shape is \(4,\)"),
        ([(0, 0)] * 3, {}, "3 goals for 2 NPCs"),
        ((0, 0), {"within": -1}, "within is 0 or more"),
        ((0, 0), {"speed": 2}, "at most 1"),
        ((0, 0), {"speed": [1, 1, 1]}, "speed is a finite number, or 2 of them"),
    ],
)
def test_a_bad_order_is_refused_by_name_and_changes_nothing(rig, goals, options, complaint):
    rows = rig.spawn_all([(0, 0), (0, 500)])
    with pytest.raises(ValueError, match=complaint):
        rig.api.move_to(rows, goals, **options)
    assert not rig.api.move_status(rows).any()


def test_players_and_npcs_that_have_left_take_no_orders(rig):
    ada, (gone, here) = rig.join(0, 0), map(rig.api.character, rig.spawn_all([(0, 0), (0, 500)]))
    with pytest.raises(ValueError, match="only NPCs"):
        rig.api.move_to([ada.entity.row], (0, 0))
    gone.despawn()
    with pytest.raises(CharacterGone):
        rig.api.move_to(gone, (0, 0))
    rig.api.move_to([], [])
    rig.api.move_to([gone.row, here.row], [(-900, 0), (500, 500)])
    assert math.dist(rig.finish(here)[-1], (500, 500, 0)) <= 34


def test_the_guides_wolves_stroll_and_then_hunt(capsys):
    page, names = (ROOT / "docs/guides/navigation.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    with Playtest(names["game"]) as test:
        test.run(8)
        assert capsys.readouterr().out.count("is there") > 10
        wolves = test.world.query(names["Wolf"])
        x, y, _ = wolves[Motion].position[0].tolist()
        ada = test.join("Ada", (x + 400, y))
        test.run(4)
        assert len(wolves.within(ada.character.position, 150)) >= 1
