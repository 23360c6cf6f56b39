import math
import re

import numpy as np
import pytest

from ecs_server import Component, Game, Identity, Motion, Visibility, column
from ecs_server.game.definition import GameError
from ecs_server.modules import combat, effects
from ecs_server.modules.combat import Attack, AttackResult, Fighter, Health, Hit
from ecs_server.testing import Playtest
from tests.support.paths import ROOT

GUIDE = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/guides/damage.md").read_text("utf-8"), re.S
)
NO_COOLDOWN = {"cooldown_seconds": 0}
TOWN = """{"ecs_level": 1, "regions": [{"name": "market", "kind": "town",
    "points": [[-500, -500], [50, -500], [50, 500], [-500, 500]]}]}"""


def wolf(world, health=100, x=0):
    character = world.spawn("wolf", x, 0)
    combat.give_health(character, health)
    return character


def attack(test, attacker, target):
    attacker.send(Attack(0, target.id, 2**31))
    test.run(0.3)
    result = attacker.received(AttackResult)[-1]
    return result.message or result.damage


def duel(test, **nodes):
    ada, bob = test.join("Ada", at=(0, 0)), test.join("Bob", at=(100, 0), **nodes)
    test.run(0.5)
    return ada, bob


def test_hits_on_one_target_land_in_order_and_only_one_kills():
    with Playtest() as test:
        world, ada = test.world, test.join("Ada", at=(0, 0))
        first, second = wolf(world), wolf(world)
        test.run(0.3)
        targets = [first.id, second.id, first.id, 12345, first.id, 0]
        combat.damage(
            world, targets, [60, 9.5, 60, 1, 60, 1], sources=[1, 2, 3, 4, 5, 6], cause="x"
        )
        combat.hurt(world, second, 5, ada.character)
        assert (first[Health].points, first[Fighter].dead, second[Health].points) == (0, True, 85)
        test.tick()
        hits, deaths = combat.last_hits(world), combat.last_deaths(world)
        assert [*zip(hits.sources, hits.amounts, hits.killed, hits.causes, strict=True)] == [
            (1, 60, False, "x"),
            (2, 10, False, "x"),
            (3, 40, True, "x"),
            (ada.character.id, 5, False, ""),
        ]
        assert ([*deaths.targets], [*deaths.sources], [*deaths.rows]) == (
            [first.id],
            [3],
            [first.row],
        )
        test.tick()
        assert len(combat.last_hits(world)) == len(combat.last_deaths(world)) == 0
        test.run(0.3)
        assert Hit(3, first.id, 40, True) in ada.received(Hit)


@pytest.mark.parametrize("amount", [-1, math.nan, [1, 2]])
def test_a_bad_amount_changes_nothing(amount):
    with Playtest() as test:
        target = wolf(test.world)
        with pytest.raises(ValueError, match="an amount"):
            combat.damage(test.world, target.id, amount)
        assert target[Health].points == 100


def test_the_guides_hooks_work_on_melee_and_its_lava_burns():
    scope = {}
    exec(GUIDE[0], scope)
    with Playtest(scope["game"], {"combat": NO_COOLDOWN}) as test:
        ada, bob = duel(test)
        assert [attack(test, ada, bob.character) for _ in range(3)] == [40, 40, "leave them be"]
        ada.character.teleport(6000, 0)
        test.run(1)
        assert ada.character[Health].points == 90


def test_each_kind_of_hook_runs_on_its_own_node():
    game, seen = Game(), []

    @game.hook(combat.OutgoingHits)
    def dealing(world, hits):
        seen.append(("dealt", bool(world.alive[hits.source_rows].all())))
        hits.amounts += 5
        hits.critical_chances[:] = 1

    @game.hook(combat.Hits)
    def taking(world, hits):
        seen.append(("taken", bool(world.alive[hits.rows].all() and hits.critical.all())))
        hits.refuse(world[Health].points[hits.rows] < 40, "enough")

    with Playtest(game, {"combat": NO_COOLDOWN}, nodes=2) as test:
        ada, bob = duel(test, node=1)
        assert attack(test, ada, bob.character) == 50
        combat.damage(test.world, [bob.character.id] * 2, 1, sources=ada.character.id)
        test.run(0.3)
        assert attack(test, ada, bob.character) == "enough"
        assert bob.character[Health].points == 26
        assert seen == [("dealt", True), ("taken", True)] * 3
        combat.heal(test.world, bob.character.id, 500)
        test.run(0.3)
        assert bob.character[Health].points == 100


@pytest.mark.parametrize("nodes", [None, 2])
def test_friendly_fire_is_off_with_no_code(nodes):
    with Playtest(None, {"combat": {"friendly_fire": False}}, nodes=nodes) as test:
        ada, bob = duel(test, **({"node": 1} if nodes else {}))
        me, friend, enemy = ada.character.id, bob.character, wolf(test.world, x=100)
        assert attack(test, ada, friend) == "the target is on your team"
        assert attack(test, ada, enemy) == 20  # the refusal began no cooldown
        assert [*combat.can_harm(test.world, me, [me, friend.id, enemy.id, 7])] == [0, 0, 1, 0]
        friend.teleport(50_000, 0)  # where neither node has the other's player
        test.run(1)
        combat.damage(test.world, [friend.id] * 2, [30, 1], sources=[me, enemy.id])
        test.run(0.3)
        assert friend[Health].points == 99


def test_teams_from_a_prefab_and_from_parties():
    tame = {"character": True, "Team": {"number": 3}, "Health": {"points": 9, "maximum": 9}}
    rules = {"friendly_fire": False, "default_teams": "parties"}
    with Playtest(None, {"combat": rules, "prefabs": {"dog": tame}}) as test:
        world, (ada, bob) = test.world, (each.character for each in duel(test))
        (dog,) = world.create("dog", (0, 0, 0)).tolist()
        assert [*combat.can_harm(world, ada.id, [bob.id, dog])] == [True, True]
        ada[Visibility].party = bob[Visibility].party = 3
        assert [*combat.can_harm(world, ada.id, [bob.id, dog])] == [False, True]
        ada[combat.Team].number = 3
        assert [*combat.are_allies(world, ada.id, [bob.id, dog])] == [False, True]


def test_nobody_hits_into_or_out_of_a_safe_region(tmp_path):
    (tmp_path / "town.json").write_text(TOWN)
    sections = {"map": {"file": str(tmp_path / "town.json")}, "combat": {"safe_regions": "town"}}
    with Playtest(None, sections) as test:
        ada, bob = duel(test)
        bob.hold(0, 0, yaw=180)
        assert attack(test, ada, bob.character) == "you are in a safe place"
        assert attack(test, bob, ada.character) == "the target is in a safe place"
        combat.damage(test.world, [ada.character.id, bob.character.id], 10)
        assert (ada.character[Health].points, bob.character[Health].points) == (100, 90)


def test_criticals_come_at_their_rate():
    with Playtest(None, {"combat": {"critical_chance": 0.25, "critical_multiplier": 3}}) as test:
        target = wolf(test.world, 60_000)
        combat.damage(test.world, [target.id] * 2000, 1, sources=1, quiet=True)
        test.tick()
        critical = combat.last_hits(test.world).critical
        assert critical.mean() == pytest.approx(0.25, abs=0.04)
        assert target[Health].points == 60_000 - 2000 - 2 * critical.sum()


def test_a_hook_leaves_npcs_dead_until_they_are_revived():
    game = Game()
    exec(GUIDE[1], {"game": game, "combat": combat, "np": np, "Identity": Identity})
    with Playtest(game, {"combat": {"respawn_seconds": 0.5}}) as test:
        world, ada, monster = test.world, test.join("Ada").character, wolf(test.world, x=700)
        combat.damage(world, [ada.id, monster.id], 500)
        test.run(1)
        assert (ada[Health].points, monster[Health].points) == (100, 0)
        combat.damage(world, ada.id, 500)
        combat.revive(world, [monster.id, ada.id])
        ada[Health].points, ada[Motion].position[0] = 50, 9000
        test.run(1)  # her timer no longer respawns her
        assert (monster[Health].points, monster.position[0]) == (100, 700)
        assert (ada[Health].points, ada.position[0]) == (50, 9000)


def test_health_past_65535_keeps_what_was_saved(tmp_path):
    store, game = f"sqlite:///{tmp_path}/world.db", Game()
    with Playtest(store=store) as test:
        test.join("Ada").character[Health].points = 77
    exec(GUIDE[2], scope := {"game": game, "Component": Component, "column": column, "np": np})
    boss = {"character": True, "Health": {"points": 5_000_000, "maximum": 5_000_000}}
    sections = {
        "combat": {"health": 200_000, "damage": 100_000},
        "prefabs": {"boss": boss},
        "effects": {"giant": {"multiply": {"max_health": 2}}},
    }
    with Playtest(game, sections, store=store) as test:
        ada = test.join("Ada", at=(0, 0))
        assert ada.character[scope["Health"]].points == 77
        target = test.world.find(test.world.create("boss", (100, 0, 0)).item())
        effects.apply(test.world, target.id, "giant")
        combat.heal(test.world, ada.character.id, 150_000)
        assert attack(test, ada, target) == 100_000
        seen = ada.characters[target.id].columns
        assert (seen["Health.points"], seen["Health.maximum"]) == (4_900_000, 10_000_000)
    with Playtest(game, sections, store=store) as test:
        assert test.join("Ada").character[scope["Health"]].points == 150_077


def test_another_component_named_health_is_refused():
    game = Game()
    game.component(type("Health", (Component,), {"points": column(np.float32)}))
    with pytest.raises(GameError, match=r"both np\.uint32"):
        Playtest(game)
