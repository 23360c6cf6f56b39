"""Projectiles, hitscan, blasts and areas: what they hit, and what viewers are shown."""

import math

import numpy as np
import pytest

from ecs.flights import MAX_FLIGHTS
from ecs_server import Game, Motion, Visibility
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Plan
from ecs_server.modules import combat, projectiles
from ecs_server.modules.combat import Health
from ecs_server.modules.projectiles import Area, Impacts, launch, place_area
from ecs_server.runtime.events import LevelsChanged
from ecs_server.testing import Playtest
from tests.clients.conformance.plans import GATE_X, gated
from tests.support.levels import box

EAST, CHEST = (1, 0, 0), 100
KINDS = {
    "bolt": {"speed": 1500, "seconds": 2, "damage": 10},
    "bullet": {"speed": 900_000, "seconds": 1, "damage": 10, "pierce": 2},
    "ray": {"hitscan_range": 2000, "damage": 10},
    "drill": {"speed": 100, "seconds": 5, "damage": 10, "pierce": 5},
    "grenade": {"speed": 700, "seconds": 9, "gravity": 980},
    "bomb": {"seconds": 0, "blast_radius": 400, "blast_damage": 40, "blast_edge": 0},
    "seeker": {"speed": 900, "seconds": 4, "homing_degrees": 240, "damage": 10},
    "cloud": {"speed": 900, "area_seconds": 2, "area_damage": 5, "area_effects": ["slow"]},
    "balm": {"affects": "allies", "effects": ["slow"]},
}
SETTINGS = {"projectiles": KINDS, "effects": {"slow": {"seconds": 9}}}


class Range(Playtest):
    def __init__(self, plan=None, settings=None, **options):
        game, self.impacts = Game(), []
        game.hook(Impacts)(lambda world, impacts: self.impacts.append(impacts))
        super().__init__(game, SETTINGS | (settings or {}), **options)
        if plan:
            self._parts.runtime.dispatch(LevelsChanged({MAIN: Level.of(plan)}))

    def dummy(self, x, y=0, space=0):
        character = self.world.spawn("dummy", x, y, space=space)
        combat.give_health(character, 100)
        return character

    def ends(self):
        return np.concatenate([each.positions[each.ended] for each in self.impacts])

    def watch(self, viewer, seconds):
        """Each tick's projectiles, and all the impacts."""
        frames = []
        for _ in range(round(30 * seconds)):
            self.tick()
            frames.append(viewer.projectiles())
        return [each.flying for each in frames], [hit for each in frames for hit in each.impacts]


@pytest.fixture
def test():
    with Range() as test:
        yield test


def lost(*characters):
    return [100 - each[Health].points for each in characters]


@pytest.mark.parametrize("name", ["bolt", "bullet", "ray"])
@pytest.mark.parametrize(
    ("y", "z", "hits"), [(43, 100, 1), (45, 100, 0), (0, 185, 1), (0, 187, 0), (40, 170, 0)]
)
def test_it_hits_a_capsule_at_any_speed_and_misses_beside_it(test, name, y, z, hits):
    target, elsewhere = test.dummy(1000), test.dummy(500, space=1)
    launch(test.world, name, (0, y, z), EAST)
    test.run(1)
    assert lost(target, elsewhere) == [10 * hits, 0]


def test_piercing_hits_the_nearest_first_each_once_and_never_the_shooter(test):
    shooter, row = test.dummy(0), [test.dummy(x) for x in (900, 700, 500, 300)]
    launch(test.world, "bullet", (0, 0, CHEST), EAST, sources=shooter.id)
    test.tick()
    assert lost(shooter, *row) == [0, 0, 10, 10, 10]
    (impacts,) = test.impacts
    assert impacts.targets.tolist() == [each.id for each in row[:0:-1]]
    assert impacts.ended.tolist() == [False, False, True]
    launch(test.world, "drill", (200, 0, CHEST), EAST)
    test.run(2)
    assert lost(row[-1]) == [20]


def test_it_passes_through_the_dead_the_team_and_those_it_does_not_affect():
    with Range(settings={"combat": {"friendly_fire": False}}) as test:
        ada, bob = test.join("Ada", (0, 0)), test.join("Bob", (300, 0))
        chest, wolf = test.world.spawn("chest", 500, 0), test.dummy(700)
        launch(test.world, "bolt", (0, 0, CHEST), EAST, sources=ada.me.id)
        launch(test.world, "balm", (900, 0, CHEST), (-1, 0, 0), sources=ada.me.id)
        test.run(1)
        hit = {each.name: each.targets.tolist() for each in test.impacts}
        assert hit == {"bolt": [wolf.id], "balm": [bob.me.id]} and chest.present


def test_a_grenade_lands_where_ballistics_says(test):
    launch(test.world, "grenade", (0, 0, 0), (1, 0, 1))
    test.run(1.5)
    assert test.ends()[0] == pytest.approx((700**2 / 980, 0, 0), abs=3)
    assert test.impacts[0].on_level.all()


@pytest.mark.parametrize("kind", ["walls", "mesh"])
def test_a_door_counts_as_it_is_when_the_projectile_gets_there_in_its_own_space(kind):
    with Range(gated(kind)) as test:
        world, viewer = test.world, test.join("Ada", (0, 200))
        for opens, start in (True, -1000), (False, -1000):
            launch(world, "bolt", (start, 0, 200), EAST, space=0)
            launch(world, "bolt", [(start, 0, 200)], EAST, space=7)
            test.run(0.2)
            (world.open_door if opens else world.close_door)("gate")
            test.impacts.clear()
            _, (shown,) = test.watch(viewer, 2.3)
            ends = {
                int(s): p for e in test.impacts for s, p in zip(e.spaces, e.positions, strict=True)
            }
            assert ends[7][0] == pytest.approx(GATE_X - 1, abs=0.1)
            assert (ends[0][0] > GATE_X + 100) == opens
            assert shown.position == pytest.approx(ends[0], abs=0.1)


def test_a_blast_weakens_with_distance_and_walls_stop_it():
    with Range(Plan([box(-120, -500, 10, 1000)])) as test:
        near, far, out, behind = (test.dummy(x) for x in (134, 334, 440, -200))
        test.tick()
        launch(test.world, "bomb", (0, 0, CHEST), EAST)
        test.run(0.1)
        assert lost(near, far, out, behind) == [30, 10, 0, 0]


@pytest.mark.parametrize(("ago", "aim", "hits"), [(9, 9, 1), (0, 9, 0), (25, 25, 0), (25, 12, 1)])
def test_a_shot_is_judged_by_what_the_shooter_saw_up_to_the_limit(test, ago, aim, hits):
    runner, places = test.dummy(1000), []
    test.world.steer(runner.row, (0, 1))
    for _ in range(60):
        test.tick()
        places.append(runner.position)
    launch(
        test.world, "ray", (0, places[-1 - aim][1], CHEST), EAST, seen_ticks=test.world.tick - ago
    )
    test.tick()
    assert lost(runner) == [10 * hits]


def test_a_homing_one_picks_a_target_and_viewers_see_its_very_curve(test):
    viewer, runner, behind = test.join("Ada", (-500, 0)), test.dummy(1200, 400), test.dummy(-200)
    test.world.steer(runner.row, (0, 1))
    test.tick()
    launch(test.world, "seeker", (0, 0, CHEST), EAST)
    truth, shown, impacts = {}, {}, []
    for _ in range(130):
        test.tick()
        truth[test.world.tick] = test.world.flights.live()[2]
        frame = viewer.projectiles()
        impacts += frame.impacts
        shown[viewer._session.seen_tick(test._server().now)] = frame.flying
    assert lost(runner, behind) == [10, 0]
    gaps = [
        math.dist(each[0].position, truth[t][0]) for t, each in shown.items() if each and t in truth
    ]
    assert len(gaps) > 40 and max(gaps) < 1
    assert [each.position for each in impacts] == [pytest.approx(test.ends()[0], abs=0.01)]


def test_it_does_not_follow_a_concealed_target(test):
    hidden = test.dummy(1200, 400)
    hidden[Visibility].concealed = 1
    test.tick()
    launch(test.world, "seeker", (0, 0, CHEST), EAST, targets=[hidden.id])
    launch(test.world, "seeker", (0, 0, CHEST), EAST)
    test.run(4.1)
    assert test.ends()[:, 1].tolist() == [0, 0]


def test_the_wire_names_neither_shooter_nor_target_and_a_flight_costs_no_bytes(test):
    viewer, traffic = test.join("Ada", (0, 500)), test._parts.traffic
    shooter, target = test.dummy(0), test.dummy(2500)
    shooter[Visibility].concealed = target[Visibility].concealed = 1
    launch(test.world, "bolt", (0, 0, CHEST), EAST, sources=shooter.id)
    test.run(0.3)
    assert traffic.projectile_bytes == 2 + 40
    flying, _ = test.watch(viewer, 1.2)
    assert traffic.projectile_bytes == 2 + 40 and all(flying)
    test.run(1)
    assert traffic.projectile_bytes == 2 + 40 + 2 + 28 and lost(target) == [10]
    assert not viewer.received(combat.Hit)


def test_it_is_seen_flying_in_from_afar_and_by_one_who_arrives_later(test):
    ahead, far, late = (test.join(f"P{x}", (x, 500)) for x in (5000, -9000, -9000))
    launch(test.world, "bolt", (0, 0, CHEST), EAST)
    test.run(0.5)
    late.character.teleport(1000, 500)
    test.run(0.3)
    assert [len(each.projectiles().flying) for each in (ahead, far, late)] == [1, 0, 1]
    ahead.character.teleport(5000, 500, space=3)
    test.run(0.2)
    assert not ahead.projectiles().flying


def test_an_area_pulses_on_those_inside_is_seen_and_ends(test):
    viewer, inside, outside = test.join("Ada", (0, 900)), test.dummy(230), test.dummy(240, 9)
    place_area(test.world, "cloud", (0, 0, 34))
    test.run(0.3)
    (area,) = (each for each in viewer.characters.values() if each.kind == "area")
    assert (area.name, area.columns["Area.radius"]) == ("cloud", 200)
    test.run(2.2)
    assert lost(inside, outside) == [20, 0] and not test.world.query(Area)


def test_across_nodes_it_is_seen_hits_and_leaves_its_area():
    with Range(nodes=2) as test:
        ada, bob = test.join("Ada", (900, 0), node=0), test.join("Bob", (0, 0), node=1)
        test.run(1)
        for name in "bolt", "cloud":
            launch(test.worlds[1], name, (0, 0, CHEST), EAST, sources=bob.me.id)
        flying, impacts = test.watch(ada, 4)
        assert sum(map(len, flying)) > 35
        assert [(each.name, round(each.position[0])) for each in impacts] == [
            ("bolt", 856),
            ("cloud", 856),
        ]
        assert lost(ada.character, bob.character) == [30, 0]
        assert [len(world.flights) for world in test.worlds.values()] == [0, 0]


def test_what_flew_in_a_closed_instance_does_nothing():
    with Range(settings={"map": {"levels": {"cave": {}}}}) as test:
        instance = test.wait(test.world.open_instance("cave", 1))
        launch(test.world, "cloud", (0, 0, CHEST), EAST, space=instance.space)
        test.tick()
        test.world.close_instance(instance)
        test.run(2)
        assert not (test.impacts or len(test.world.flights))


def test_a_reload_changes_only_how_later_ones_fly(test):
    viewer = test.join("Ada", (0, 500))
    launch(test.world, "bolt", (0, 0, CHEST), EAST)
    test.configure({"projectiles": KINDS | {"bolt": {"speed": 100, "seconds": 1}}})
    launch(test.world, "bolt", (0, 0, CHEST), EAST)
    _, impacts = test.watch(viewer, 2.4)
    assert [round(each.position[0]) for each in impacts] == [100, 3000]
    assert viewer.received(projectiles.ProjectileKind)[-1].speed == 100


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("blot", (0, 0, 1), EAST), {}, "no .projectiles.blot.*bolt"),
        (("bolt", (0, 0), EAST), {}, "shape"),
        (("bolt", (0, 0, math.nan), EAST), {}, "points are"),
        (("bolt", (0, 0, 1), (0, 0, 0)), {}, "direction"),
        (("bolt", (0, 0, 1), EAST), {"sources": [1, 2]}, "sources has the shape"),
        (("bolt", (0, 0, 1), EAST), {"space": 0.5}, "whole numbers"),
    ],
)
def test_bad_arguments_launch_nothing(test, arguments, options, message):
    with pytest.raises((KeyError, ValueError), match=message):
        launch(test.world, *arguments, **options)
    assert not len(test.world.flights)


def test_past_the_limit_launches_are_refused_and_a_viewer_plays_on(test):
    viewer = test.join("Ada", (0, 500))
    ids = launch(test.world, "bolt", np.full((MAX_FLIGHTS + 2, 3), CHEST), EAST)
    assert len(set(ids.tolist())) == MAX_FLIGHTS + 1 and ids[-2:].tolist() == [0, 0]
    corrections = viewer.corrections
    viewer.hold(0, 1)
    flying, _ = test.watch(viewer, 0.5)
    assert flying[-1] and viewer.corrections == corrections
    assert viewer.character[Motion].position[1] > 550


def test_a_walker_is_told_of_a_path_that_it_nears_and_forgets_one_that_it_leaves():
    with Range(settings={"projectiles": {"slow": {"speed": 10, "seconds": 60}}}) as test:
        walker = test.join("Ada", (0, 0))
        test.run(0.3)
        ids = launch(test.world, "slow", [(0, -3000, CHEST), (0, 4000, CHEST)], EAST)
        flying, _ = test.watch(walker, 0.5)
        assert [each.id for each in flying[-1]] == [ids[0]]
        walker.hold(0, 1)
        flying, impacts = test.watch(walker, 4)
        assert [each.id for each in flying[-1]] == [ids[1]] and not impacts
