"""Drawing projectiles from their notes, and predicting the player's own."""

import math
from collections import Counter

import numpy as np
import pytest

from ecs_server import Game, Pace
from ecs_server.modules import combat, projectiles
from tests.clients.conformance.game import game as base
from tests.clients.conformance.scenes import WRAPPING, game_rig, worsen
from tests.clients.drivers.protocol import Command
from tests.clients.drivers.session import DrivenPlayer

FIRE = 1 << 3
KINDS = {
    "bolt": {"speed": 900, "seconds": 1, "pierce": 1},
    "lob": {"speed": 600, "gravity": 980},
    "ray": {"hitscan_range": 1500},
    "seeker": {"speed": 700, "homing_degrees": 200, "lock_degrees": 360},
}


class Shoot:
    """A player of the driver's, among dummies, and what the server's projectiles really did."""

    def __init__(self, driver, ability=None, **options):
        game, self.truth, self.places = Game(), [], {}
        game.include(base)
        game.hook(projectiles.Impacts)(self._note)
        abilities = {"fire": {"button": 3, "projectile": "bolt"} | (ability or {})}
        self.rig = game_rig(game=game, projectiles=KINDS, abilities=abilities, **options)
        self.world, self.player = self.rig.parts.world, DrivenPlayer(self.rig, driver)
        self.player.place(0, 0)
        self.rig.run(0.5)
        self.frames, self.impacts = [], []

    def dummy(self, x, y):
        combat.give_health(character := self.world.spawn("dummy", x, y), 100)
        return character

    def look(self):
        frame = self.player.session.ask(Command.PROJECTILES, self.rig.now)
        self.frames.append(frame["flying"])
        self.impacts += frame["impacts"]
        return frame["flying"]

    def watch(self, ticks):
        for _ in range(ticks):
            self.rig.tick()
            ids, _, positions, _ = self.world.flights.live()
            self.places[self.world.tick % 2**32] = dict(zip(ids.tolist(), positions, strict=True))
            yield self.look()

    def press(self):
        for buttons in FIRE, 0:
            self.player.session.move(self.rig.now, 1 / 60, 0, 0, 0, buttons)

    def _note(self, world, impacts):
        self.truth += zip(impacts.ids.tolist(), impacts.positions.tolist(), strict=True)


def test_each_is_drawn_where_it_was_on_the_tick_that_is_shown(driver):
    shoot, gaps = Shoot(driver, **WRAPPING), Counter()
    shoot.world.steer(shoot.dummy(800, 500).row, (0, 1))
    shoot.rig.run(0.5)
    for name in "bolt", "lob", "seeker":
        projectiles.launch(shoot.world, name, (100, 0, 100), (1, 0, 0.8))
    for flying in shoot.watch(55):
        then = shoot.places.get(
            shoot.player.session.ask(Command.OTHERS, shoot.rig.now)["seen_tick"]
        )
        for number, name, *place, _, _ in flying if then else ():
            if number in then:
                gaps[name, math.dist(place, then[number]) < 1] += 1
    assert {*gaps} == {("bolt", True), ("lob", True), ("seeker", True)}
    assert min(gaps.values()) > 20


def test_every_impact_is_given_once_at_its_place_on_a_bad_link(driver):
    shoot, random = Shoot(driver), np.random.default_rng(1)
    worsen(shoot.player)
    shoot.player.udp_down.loss = 0.2
    for place in random.uniform(-600, 600, (25, 2)).tolist():
        shoot.dummy(*place)
    for name in ["bolt", "lob", "ray"] * 8:
        starts = random.uniform((-600, -600, 50), (600, 600, 150), (3, 3))
        projectiles.launch(shoot.world, name, starts, random.uniform(-1, 1, (3, 3)) * (1, 1, 0.1))
        list(shoot.watch(1))
    list(shoot.watch(70))
    assert not shoot.frames[-1]
    shown = [(number, place) for number, _, *place, hit in shoot.impacts if hit == "character"]
    ends = {number: place for number, _, *place, _ in shoot.impacts}
    assert len(shown) > 10 and len({*map(repr, shown)}) == len(shown)
    assert all(
        any(n == number and math.dist(p, place) < 0.1 for n, p in shoot.truth)
        for number, place in shown
    )
    # A curve is swept as chords within 1 UU of it.
    assert ends == {
        number: pytest.approx(place, abs=1.1) for number, place in dict(shoot.truth).items()
    }


@pytest.mark.parametrize("delay", [0.075, 0.2])  # the second is past what the server makes up for
def test_the_players_shot_shows_at_once_and_becomes_the_servers(driver, delay):
    shoot = Shoot(driver)
    shoot.player.udp_up.delay = shoot.player.udp_down.delay = delay
    shoot.rig.run(5)  # for its clock to settle
    shoot.press()
    ((number, name, *place, is_mine, is_predicted),) = shoot.look()
    assert (name, is_mine, is_predicted) == ("bolt", True, True)
    assert place == pytest.approx((0, 0, 110), abs=16)
    flight = [each for each in shoot.watch(50) if each]
    assert {(len(each), each[0][0]) for each in flight} == {(1, number)} and not flight[-1][0][-1]
    steps = np.diff([each[0][2] for each in flight])
    assert steps.min() > 20 and steps.max() < 40
    assert shoot.impacts == [[number, "bolt", pytest.approx(900), 0, 110, "nothing"]]


def test_a_shot_that_the_server_refuses_is_withdrawn(driver):
    shoot = Shoot(driver, {"cast_seconds": 0})
    shoot.player.udp_up.delay = shoot.player.udp_down.delay = 0.075
    shoot.world.find(shoot.player.id)[Pace].speed_scale = 0
    shoot.press()
    assert shoot.look()
    assert not [*shoot.watch(10)][-1] and not (shoot.impacts or shoot.truth)


def test_what_hit_on_the_shooters_screen_hits_a_runner_on_the_server(driver):
    shoot = Shoot(driver, {"projectile": "ray"})
    shoot.player.udp_up.delay = shoot.player.udp_down.delay = 0.075
    shoot.world.steer((runner := shoot.dummy(1000, -900)).row, (0, 1))
    shoot.rig.run(1)
    shoot.rig.run_until(
        lambda: shoot.player.session.others(shoot.rig.now)[runner.id]["state"][1] > -10
    )
    shoot.press()
    assert runner.position[1] > 100
    list(shoot.watch(12))
    assert [(each[1], each[-1]) for each in shoot.impacts] == [("ray", "character")]
