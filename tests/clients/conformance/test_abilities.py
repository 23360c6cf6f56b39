"""Predicting abilities to the bit, telling the game of them, and easing what the server starts."""

import math
from functools import cache
from itertools import pairwise

import pytest

from ecs.abilities.components import AbilityUser
from ecs_server.levels.level import Level
from net.protocol import abilities, wire
from tests.clients.conformance.plans import GATE_X, gated, rough_mesh
from tests.clients.conformance.scenes import WRAPPING, game_rig, joined, worsen
from tests.clients.drivers.session import DrivenPlayer
from tests.support.abilities import ABILITIES, BUTTONS, with_changes, without
from tests.support.levels import rough_plan
from tests.support.rig import Wire

PLANS = {
    "hills": lambda: rough_plan(2),
    "mesh": lambda: rough_mesh(3),
    "gate": lambda: gated("walls"),
}


@cache
def level_named(name):
    return Level.of(PLANS[name]())


def playing(driver, level=None, **options):
    options = {"abilities": ABILITIES, "world": {"spawn_half_extent": 0}} | options
    rig = game_rig(level and level_named(level), **options)
    player = DrivenPlayer(rig, driver)
    rig.run(1.5 if level else 0.2)
    return rig, player


def tap(rig, player, name, x=0):
    player.play(x, buttons=BUTTONS[name])
    rig.run(0.07)
    player.play(x)


@pytest.mark.parametrize("level", ["hills", "mesh"])
def test_it_predicts_every_kind_to_the_bit_and_tells_of_each_use_once(driver, level):
    rig, player = playing(driver, level, movement={"stamina_per_second": 37.3}, **WRAPPING)
    world, chance, uses = rig.parts.world, rig.random, []
    corrections = player.status.corrections
    worsen(player)

    def run(ticks):
        for _ in range(ticks):
            rig.tick()
            made = world.ability_uses()
            for i, number in enumerate(made.ability):
                aim = round(float(made.pitch[i]), 2), made.seen_tick[i] % 2**32, made.position[i, 0]
                uses.append([True, world.ability_names[number], made.use[i], "", *aim])

    for turn in range(42):
        heading, push = chance.uniform(0, math.tau), chance.choice([0, 0.4, 1, 1])
        stick = push * math.cos(heading), push * math.sin(heading)
        buttons = [*BUTTONS.values()][turn % len(BUTTONS)] | chance.choice([0, 0, 2])
        player.session.abilities(rig.now, pitch=chance.uniform(-100, 100))
        player.play(*stick, 23, chance.uniform(-400, 400), buttons)
        run(chance.randint(5, 12))
    player.play(0, 0, 23)
    run(20)
    assert {name for _, name, *_ in uses} == set(ABILITIES)
    assert [each for each in player.session.uses if each[0]] == uses
    assert [each[2] for each in player.session.uses if not each[0]] == [each[2] for each in uses]
    assert player.status.corrections == corrections


def test_it_shows_charges_stamina_and_the_cast_and_rests_once_they_are_back(driver):
    rig, player = playing(driver, movement={"stamina_per_second": 5})
    tap(rig, player, "blink")
    rig.run(0.1)
    tap(rig, player, "channel")
    shown = player.session.abilities(rig.now)
    assert shown.active == ["channel", "casting", pytest.approx(0.23, abs=0.04), 0.3]
    assert (shown.stamina, shown.max_stamina) == (pytest.approx(91.2, abs=0.2), 100)
    until_charged = pytest.approx(0.67, abs=0.04)
    assert shown.abilities[2] == ["blink", 4, True, False, 1, 2, until_charged, 0.9, 7]
    rig.run(2.2)
    sequence, shown = player.applied_sequence, player.session.abilities(rig.now)
    assert (shown.active, shown.stamina) == (None, 100)
    assert shown.abilities[2] == ["blink", 4, True, True, 2, 2, 0, 0.9, 7]
    assert not rig.world[AbilityUser].state["recharging"][player.entity.row]
    rig.run(0.5)
    assert (player.applied_sequence, player.status.corrections) == (sequence, 0)


def test_a_blink_stops_at_a_closed_door(driver):
    rig, player = playing(driver, "gate")
    tap(rig, player, "blink")
    rig.run(0.3)
    assert GATE_X - 36 < player.status.confirmed[0] < GATE_X - 33
    assert player.status.corrections == 0


@pytest.mark.parametrize("change", ["faster", "removed"])
def test_a_reload_in_mid_dash_and_one_on_its_way_correct_nothing(driver, change):
    rig, player = playing(driver, abilities=ABILITIES | with_changes("dash", charges=3))
    worsen(player)
    tap(rig, player, "dash")
    rig.run_until(lambda: player.truth.velocity_x > 2000)
    if change == "faster":
        rig.configure(abilities=with_changes("dash", charges=3, speed=5000.0))
    else:
        rig.core.configure(without(rig.world.settings, "dash"))
    rig.run(0.1)
    tap(rig, player, "dash")  # before the client has heard of it
    rig.run(0.8)
    assert player.truth.x == pytest.approx(1000, abs=0.01)
    tap(rig, player, "dash")
    rig.run(0.8)
    assert player.truth.x == pytest.approx(2000 if change == "faster" else 1000, abs=0.01)
    assert player.status.corrections == 0


def test_a_replay_of_inputs_does_not_tell_of_a_use_again(driver):
    rig, player = playing(driver)
    player.udp_up = Wire(delay=0.3)
    tap(rig, player, "blink")
    rig.parts.world.character(player.entity.row).knock_back(0, 300)
    rig.run(1)
    assert player.status.corrections > 0
    assert [each[:2] for each in player.session.uses] == [[False, "blink"], [True, "blink"]]


@pytest.mark.parametrize("tables", [{}, ABILITIES], ids=["without abilities", "with abilities"])
def test_a_knock_back_is_eased_and_a_teleport_is_not(driver, tables):
    rig, player = playing(driver, abilities=tables)
    player.udp_down = Wire(delay=0.1)
    character, jumps, hear = rig.parts.world.character(player.entity.row), [], player.hear_datagram

    def places():
        return player.session.abilities(rig.now).shown[0], player.status.me["state"][0]

    def hear_and_measure(payload):
        before = places()
        hear(payload)
        jumps.append([abs(new - old) for old, new in zip(before, places(), strict=True)])

    player.hear_datagram = hear_and_measure
    player.play(0, fps=60)
    character.knock_back(2000, 0)
    rig.run(1.5)
    shown_jump, predicted_jump = map(max, zip(*jumps, strict=True))
    assert shown_jump < 0.001 and predicted_jump > 50
    assert places() == (player.truth.x, player.truth.x)
    character.teleport(player.truth.x + 100, 0)
    rig.run(0.3)
    assert max(shown for shown, _ in jumps) == pytest.approx(100)


def test_it_shows_which_ability_another_is_using_while_that_is_shown_moving(driver):
    rig, player = playing(driver)
    npc, seen = rig.npc(0, 200), []
    rig.run(0.5)
    for _ in range(2):
        assert rig.parts.world.use_ability([npc.row], "charge", yaw=0).all()
        for _ in range(30):
            rig.tick()
            x = player.session.others(rig.now)[rig.id_of(npc)]["state"][0]
            seen.append((player.session.abilities(rig.now, rig.id_of(npc)).seen, x))
    changes = [after for (before, _), (after, _) in pairwise(seen) if before != after]
    phases = "casting", "moving", "done"
    assert changes == [each for n in (1, 2) for each in (*(["charge", p, n] for p in phases), None)]
    assert all(use for (_, before), (use, x) in pairwise(seen) if x != before)


RULE = 2, 7, 1, 50_000, 0, 0, 1, 0, 0, 0, 0
BAD_RULES = {
    "slot": (32, RULE),
    "button": (0, (16, *RULE[1:])),
    "no charges": (0, (2, 7, 0, *RULE[3:])),
    "timer overflows": (0, (2, 7, 2, 2**31, *RULE[4:])),
    "not finite": (0, (*RULE[:-1], math.nan)),
    "negative": (0, (*RULE[:-1], -1)),
}


@pytest.mark.parametrize("fault", [None, *BAD_RULES])
def test_a_rule_that_is_out_of_range_ends_the_session(driver, fault):
    session, (slot, rule) = joined(driver), BAD_RULES.get(fault, (31, RULE))
    body = bytes([slot]), abilities.RULE.pack(*rule), b"\1a\0"
    session.receive_stream(wire.packet(wire.S_ABILITY, *body))
    assert session.status.phase == ("ended" if fault else "playing")
