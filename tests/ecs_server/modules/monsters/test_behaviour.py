import math

import numpy as np
import pytest

from ecs_server import Game, Motion, Pace, Visibility
from ecs_server.levels.level import MAIN, Level
from ecs_server.modules import combat, effects
from ecs_server.modules.combat import Health, Hit, Killed, Respawned
from ecs_server.modules.monsters import Mode, Monster, MonsterState
from ecs_server.runtime.events import LevelsChanged
from ecs_server.testing import Playtest
from tests.support.meshes import block, flat, mesh_plan
from tests.support.monsters import FAR_CORNER, WALL, WOLF, Den, health_of, piles_in, wolf_at

COINS = {"loot_tables": {"coins": {"items": {"coin": {"count": 5}}}}}


def test_a_game_without_monsters_has_none_of_the_module():
    with Playtest(settings=COINS) as test:
        assert MonsterState not in test.world


def test_it_strolls_around_its_home_and_rests_between(tmp_path):
    with Den(tmp_path, {"wander_radius": 300, "rest_seconds": 0.5}) as den:
        places, modes = [], set()
        for _ in range(40):
            den.run(0.2)
            places.append(den.wolf.position)
            modes.add(den.mode)
        assert modes == {Mode.IDLE, Mode.WANDERING}
        assert 100 < np.linalg.norm(places, axis=1).max() < 400


def test_it_patrols_its_points_in_order_waits_there_and_begins_again(tmp_path):
    stops = {"a": (400, 0), "b": (400, 400), "c": (0, 400)}
    links = {"a": {"next": "b", "wait_seconds": 2}, "b": {"next": "c"}, "c": {}}
    objects = [
        {"id": k, "class": "stop", "position": stops[k], "properties": links[k]} for k in stops
    ]
    with Den(tmp_path, {"walk_speed": 1}, [*objects, wolf_at(properties={"patrol": "a"})]) as den:
        visits = ""
        for _ in range(50):
            den.run(0.2)
            visits += "".join(k for k in stops if math.dist(stops[k], den.wolf.position[:2]) < 90)
        assert (
            "".join(k for k, before in zip(visits, " " + visits, strict=False) if k != before)[:4]
            == "abca"
        )
        assert visits.index("b") >= 10 > visits.index("c") - visits.index("b")


def test_it_chases_and_bites_and_the_client_sees_that(tmp_path):
    with Den(tmp_path, {"damage": 7, "attack_seconds": 1}) as den:
        ada = den.visitor(900)
        assert den.until(Mode.CHASING) <= 0.25
        den.run(0.3)
        assert ada.characters[den.wolf.id].columns["MonsterState.mode"] == Mode.CHASING
        den.until(Mode.ATTACKING)
        den.run(0.25)
        assert health_of(ada.character) == 100, "it winds up first"
        assert ada.characters[den.wolf.id].columns["MonsterState.attacks"] == 1
        den.run(2.4)
        assert ada.received(Hit) == [Hit(den.wolf.id, ada.character.id, 7, False)] * 3


def test_leaving_during_the_wind_up_dodges_the_strike(tmp_path):
    with Den(tmp_path, more={"prefabs": {"wolf": {"Pace": {"speed_scale": 0}}}}) as den:
        ada = den.visitor(100)
        den.until(Mode.ATTACKING)
        ada.character.teleport(200, 0)
        den.run(1)
        assert (den.wolf[MonsterState].attacks, health_of(ada.character)) == (1, 100)


def test_what_it_notices(tmp_path):
    more = {"prefabs": {"wolf": {"Pace": {"speed_scale": 0}}}}
    with Den(tmp_path, walls=[{"points": [[300, 100], [300, 600]]}], more=more) as den:
        ada = den.join("Ada").character

        def notices(x, y, space=0):
            ada.teleport(x, y, space)
            den.wolf[MonsterState].mode, den.wolf[MonsterState].target = Mode.IDLE, 0
            den.wolf[Motion].yaw = 0
            den.run(0.25)
            return den.wolf[MonsterState].target == ada.id

        assert notices(990, 0) and not notices(1010, 0)
        assert notices(300, -600) and not notices(150, -600), "its field of view"
        assert notices(-240, 0) and not notices(-260, 0), "close behind it"
        assert not notices(600, 400), "behind the wall"
        assert not notices(500, 0, space=1)
        ada[Visibility].concealed = 1
        assert not notices(500, 0)
        den.wolf[Visibility].detects = 1
        assert notices(500, 0)


def test_it_takes_the_nearest_that_it_can_see(tmp_path):
    with Den(tmp_path, {"sight_range": 0}, walls=[WALL]) as den:
        den.visitor(400, name="Hidden")
        den.visitor(400, -900, "Far")
        near = den.visitor(350, 700, "Near")
        den.wolf[Monster].sight_range = 1000
        den.until(Mode.CHASING)
        assert den.wolf[MonsterState].target == near.character.id


def test_it_does_not_see_through_a_floor_and_gives_up_on_one_it_cannot_reach(tmp_path):
    with Den(tmp_path, {"memory_seconds": 1}, objects=[]) as den:
        plan = mesh_plan(flat() + block((-300, 300), (-300, 300), (280, 300)), [(-2500, 0, 0)])
        den._parts.runtime.dispatch(LevelsChanged({MAIN: Level.of(plan)}))
        ada = den.join("Ada").character
        wolf = den.world.find(int(den.world.create("wolf", (0, 0, 0))[0]))
        ada.teleport(100, 0, z=300)
        den.run(1)
        assert wolf[MonsterState].target == 0
        combat.damage(den.world, wolf.id, 20, sources=ada.id)
        den.run(0.3)
        assert wolf[MonsterState].target == ada.id
        for _ in range(5):
            combat.damage(den.world, wolf.id, 1, sources=ada.id)
            den.run(0.3)
        assert health_of(wolf) > 50, "it went home and healed, though it was still being hit"
        assert health_of(ada) == 100


def test_it_turns_on_whoever_hits_it_and_goes_around_a_wall(tmp_path):
    with Den(tmp_path, {"sight_range": 0}, walls=[WALL]) as den:
        ada = den.visitor(420).character
        den.run(0.5)
        assert den.mode == Mode.IDLE
        combat.damage(den.world, den.wolf.id, 1, sources=ada.id)
        den.run_until(lambda: health_of(ada) < 100)
        assert den.wolf.position[0] > 320


def test_monsters_fight_other_teams_and_never_their_own(tmp_path):
    guard = {"extends": "wolf", "Team": {"number": 7}, "Monster": {"damage": 30}}
    pack = [wolf_at(), wolf_at(100, 50, "mate")]
    with Den(tmp_path, objects=pack, more={"prefabs": {"guard": guard}}) as den:
        combat.damage(den.world, den.wolf.id, 1, sources=den.world.placed("mate").id)
        ada = den.visitor(*FAR_CORNER).character
        den.run(0.5)
        assert den.mode == Mode.IDLE
        ada[combat.Team].number = 7
        (guard,) = map(den.world.find, den.world.create("guard", (600, 0, 0), yaw=180).tolist())
        ada.teleport(1200, 0)
        den.run_until(lambda: health_of(guard) < 60 and health_of(den.world.placed("mate")) < 60)
        assert health_of(ada) == 100


def test_at_the_end_of_its_leash_it_runs_home_heals_and_faces_as_it_did(tmp_path):
    with Den(tmp_path, {"leash_range": 600}, [wolf_at(yaw=10)]) as den:
        ada = den.visitor(500).character
        den.until(Mode.CHASING)
        den.wolf[Health].points = 5
        ada.teleport(1200, 0)
        den.until(Mode.RETURNING)
        assert 600 < den.wolf.position[0] < 650
        combat.damage(den.world, den.wolf.id, 1, sources=ada.id)
        den.run(0.2)
        assert den.mode == Mode.RETURNING
        ada.teleport(900, 0)  # in sight of its home, but beyond its leash
        den.until(Mode.IDLE)
        den.run(5)
        assert (den.mode, health_of(den.wolf), den.wolf[Motion].yaw) == (Mode.IDLE, 60, 10)
        assert math.hypot(*den.wolf.position) < 100


def test_it_forgets_one_that_it_has_not_seen_for_a_while(tmp_path):
    with Den(tmp_path, {"memory_seconds": 1}) as den:
        ada = den.visitor(500).character
        den.until(Mode.CHASING)
        ada.teleport(2900, 0)
        assert 0.9 < den.until(Mode.RETURNING) < 1.2


@pytest.mark.parametrize("how", ["dies", "hides", "leaves", "changes space"])
def test_it_turns_to_another_when_its_target_is_lost(tmp_path, how):
    with Den(tmp_path) as den:
        ada, bob = den.visitor(100), den.visitor(-600, name="Bob")
        den.until(Mode.ATTACKING)
        {
            "dies": lambda: combat.damage(den.world, ada.character.id, 1000),
            "hides": lambda: setattr(ada.character[Visibility], "concealed", 1),
            "leaves": ada.disconnect,
            "changes space": lambda: ada.character.teleport(100, 0, 5),
        }[how]()
        den.run(0.2)
        assert den.wolf[MonsterState].target == bob.character.id


def test_one_with_no_way_home_is_put_there(tmp_path):
    with Den(tmp_path, walls=[{"points": [[500, -4100], [500, 4100]]}]) as den:
        den.wolf.teleport(900, 0)
        den.wolf[MonsterState].mode = Mode.RETURNING
        den.until(Mode.IDLE)
        assert den.wolf.position == (0, 0, 0)


def test_a_strike_applies_its_effect_and_a_stun_stops_it(tmp_path):
    tables = {"venom": {"seconds": 9}, "stun": {"seconds": 1, "multiply": {"speed": 0}}}
    with Den(tmp_path, {"effect": "venom", "damage": 0}, more={"effects": tables}) as den:
        ada = den.visitor(100).character
        den.until(Mode.ATTACKING)
        effects.apply(den.world, den.wolf.id, "stun")
        den.run(0.9)
        assert not effects.running_on(den.world, ada)
        (venom,) = den.run_until(lambda: effects.running_on(den.world, ada))
        assert (venom.name, venom.source, health_of(ada)) == ("venom", den.wolf.id, 100)


def test_it_dies_drops_vanishes_and_respawns_as_it_was(tmp_path):
    game, heard = Game(), []
    game.on(Killed)(lambda world, who, event: heard.append("killed"))
    game.on(Respawned)(lambda world, who, event: heard.append(world.spawn("flash", 0, 0).kind))
    rules = {"loot": "coins", "corpse_seconds": 0.5, "respawn_seconds": 4}
    more = COINS | {"prefabs": {"wolf": {"Pace": {"speed_scale": 1.5}}}}
    with Den(tmp_path, rules, game=game, more=more) as den:
        ada, wolf = den.visitor(900), den.wolf
        den.until(Mode.ATTACKING)
        combat.damage(den.world, wolf.id, 1000, sources=ada.character.id)
        ada.character.teleport(0, -1200)
        den.run(0.3)
        assert ada.characters[wolf.id].columns["MonsterState.mode"] == Mode.DEAD
        assert piles_in(den.world) == [(2, 5)]
        den.run(1.2)
        assert wolf.id not in ada.others
        assert den.until(Mode.IDLE) == pytest.approx(2.5, abs=0.1)
        den.run(0.5)
        assert (wolf.position, health_of(wolf), wolf[Pace].speed_scale) == ((0, 0, 0), 60, 1.5)
        assert wolf.id in ada.others
        assert (heard, piles_in(den.world)) == (["killed", "flash"], [(2, 5)])


def test_one_that_never_respawns_is_removed(tmp_path):
    with Den(tmp_path, {"corpse_seconds": 0.2, "respawn_seconds": 0}) as den:
        den.wolf[Health].points = 0
        den.run(0.15)
        assert den.mode == Mode.DEAD
        den.run(0.3)
        assert den.wolf is None


def test_loot_drops_though_a_handler_removes_the_body(tmp_path):
    game = Game()
    game.on(Killed)(lambda world, who, event: who.despawn())
    with Den(tmp_path, {"loot": "coins"}, game=game, more=COINS) as den:
        combat.damage(den.world, den.wolf.id, 1000)
        den.run(0.2)
        assert (den.wolf, piles_in(den.world)) == (None, [(2, 5)])


def test_the_game_may_revive_it_early(tmp_path):
    with Den(tmp_path, {"corpse_seconds": 0}) as den:
        den.wolf[Health].points = 0
        den.run(0.2)
        combat.revive(den.world, den.wolf.id)
        ada = den.visitor(100)
        den.run_until(lambda: health_of(ada.character) < 100)
        assert den.wolf.id in ada.others


def test_one_that_a_system_creates_is_not_taken_for_dead(tmp_path):
    game = Game()

    @game.system("before_movement", every=100)
    def summon(world):
        world.create("wolf", (500, 500, 0))

    with Den(tmp_path, objects=[], game=game) as den:
        den.run(0.2)
        assert den.world.query(Monster)[Health].points.tolist() == [60]


def test_it_follows_edits_of_its_prefab_and_of_its_object(tmp_path):
    with Den(tmp_path, more=COINS) as den:
        wolf = den.wolf
        rules = {"wander_radius": 0, "loot": "coins", "respawn_seconds": 0.5}
        den.configure({"prefabs": {"wolf": WOLF | {"Monster": rules}}})
        den.save_level([wolf_at(1000, 500, yaw=90)])
        wolf.teleport(0, 0)
        wolf[Health].points = 0
        den.until(Mode.DEAD)
        den.until(Mode.IDLE)
        assert (den.wolf, wolf.position, wolf[Motion].yaw) == (wolf, (1000, 500, 0), 90)
        assert piles_in(den.world) == [(2, 5)]


def test_without_the_component_it_is_an_npc_again(tmp_path):
    with Den(tmp_path) as den:
        den.visitor(900)
        den.until(Mode.CHASING)
        den.wolf.remove(Monster)
        den.run(1)
        assert not den.wolf.has(MonsterState) and den.wolf.position[0] < 100


def test_the_metrics_are_told_how_many_are_in_each_mode(tmp_path):
    with Den(tmp_path, objects=[wolf_at(), wolf_at(2000, 0, "b"), wolf_at(3000, 0, "c")]) as den:
        den.world.placed("b")[MonsterState].mode = 200
        den.wolf[Health].points = 0
        den.run(1.2)
        census = den.world.provider("metrics.monsters")(den.world)
        assert {k: v for k, v in census.items() if v} == {"idle": 1, "dead": 1, "scripted": 1}
