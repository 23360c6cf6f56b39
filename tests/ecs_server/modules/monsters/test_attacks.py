import tomllib

import pytest

from ecs_server.modules import effects
from ecs_server.modules.combat import Hit
from ecs_server.modules.monsters import Mode, MonsterState
from ecs_server.testing import Playtest
from tests.ecs_server.modules.monsters.test_guide import TABLES
from tests.support.monsters import WALL, Den, health_of


@pytest.mark.parametrize("arrow", [{}, {"gravity": 980, "speed": 1100}, {"hitscan_range": 2000}])
def test_an_archer_hits_from_where_it_stands(tmp_path, arrow):
    rules = {"projectile": "arrow", "attack_range": 1200}
    with Den(tmp_path, rules, more={"projectiles": {"arrow": arrow | {"damage": 12}}}) as den:
        ada = den.visitor(800, 300)
        assert den.run_until(lambda: ada.received(Hit)) == [Hit(den.wolf.id, ada.me.id, 12, False)]
        assert (den.mode, den.wolf.position) == (Mode.ATTACKING, (0, 0, 0))


def test_an_archer_walks_around_a_wall_before_it_shoots(tmp_path):
    rules, more = {"projectile": "arrow", "attack_range": 1200}, {"arrow": {"damage": 12}}
    with Den(tmp_path, rules, walls=[WALL], more={"projectiles": more}) as den:
        ada = den.visitor(600).character
        den.wolf[MonsterState].target = ada.id
        den.run_until(lambda: den.wolf[MonsterState].attacks)
        assert den.wolf.can_reach(ada.position, 1200)


def test_a_caster_with_only_an_ability_keeps_to_its_cooldown(tmp_path):
    more = {
        "abilities": {"bolt": {"projectile": "bolt", "cooldown_seconds": 2.0}},
        "projectiles": {"bolt": {"damage": 9, "gravity": 900}},
    }
    with Den(tmp_path, {"damage": 0, "ability": "bolt", "ability_range": 1100}, more=more) as den:
        ada = den.visitor(700, -400).character
        den.run(3.5)
        assert (health_of(ada), den.wolf.position) == (82, (0, 0, 0))


def test_the_guides_spider_pounces_and_poisons():
    with Playtest(settings=tomllib.loads(TABLES[0] + TABLES[1])) as test:
        ada = test.join("Ada", (550, 0)).character
        spider = test.world.find(int(test.world.create("spider", (0, 0, 0))[0]))
        test.run(0.55)
        assert spider.position[0] > 350
        assert test.run_until(lambda: effects.running_on(test.world, ada))[0].name == "venom"


def test_a_sheep_takes_no_target(tmp_path):
    with Den(tmp_path, {"damage": 0}) as den:
        den.visitor(100)
        den.run(0.5)
        assert den.mode == Mode.IDLE
