"""A public call refuses a bad argument before it changes anything."""

import math

import numpy as np
import pytest

from ecs_server import Component, Game, Identity, Visibility, column
from ecs_server.modules.combat import Health, Killed, give_health, hurt
from ecs_server.modules.inventory import Bag, drop_loot, grant
from ecs_server.recording.ticks import checksum
from ecs_server.testing import Playtest

game = Game()


@game.component
class Traits(Component):
    brave = column(np.bool_)
    weight = column(np.float32)


@game.packet(1024)
class Report:
    done: bool
    names: list[str]


def assign(target, name, value):
    setattr(target, name, value)


def ids(world):
    return world[Identity].id


BAD_CALLS = {
    "whole number from 0 to 4294967295, not 2.5": lambda w, c: hurt(w, c, 2.5),
    "not nan": lambda w, c: hurt(w, c, math.nan),
    "not -1": lambda w, c: hurt(w, c, -1),
    "a Character or None": lambda w, c: hurt(w, c, 5, by=c.id),
    "not 70000": lambda w, c: give_health(c, 70_000),
    "a count is a whole number": lambda w, c: drop_loot(w, "coin", 1.5, 0, 0),
    "not 0.5": lambda w, c: grant(w, c, "coin", 0.5).send(None),
    "Health.points holds whole numbers": lambda w, c: assign(c[Health], "points", 7.5),
    "Health.points is uint16": lambda w, c: assign(c[Health], "points", np.int64(-1)),
    "Health.points holds numbers": lambda w, c: assign(c[Health], "points", "7"),
    "Bag.count is uint16": lambda w, c: assign(c[Bag], "count", np.arange(24) - 1),
    "Traits.brave is bool": lambda w, c: assign(c[Traits], "brave", 2),
    "Traits.weight is float32": lambda w, c: assign(c[Traits], "weight", 1e39),
    "Visibility.party is int32": lambda w, c: assign(c[Visibility], "party", np.uint64(c.id)),
    "int32, which cannot hold": lambda w, c: w[Visibility].party.__setitem__([0], ids(w)[[0]]),
    "a space is a whole number": lambda w, c: c.teleport(5, 5, 88.5),
    "not 1099511627776": lambda w, c: w.spawn("wolf", 0, 0, space=c.id),
    "is not finite": lambda w, c: w.spawn("wolf", math.inf, 0),
    "a kind is a str": lambda w, c: w.spawn(b"wolf", 0, 0),
    "not 1.5": lambda w, c: w.set_level(1.5, ""),
    "a space holds whole numbers": lambda w, c: w.in_sight((0, 0, 0), (1, 1, 1), 0.5),
    "there is no row -1": lambda w, c: w.steer([-1], (1, 0)),
    "row -1 holds nobody": lambda w, c: w.character(-1),
    "not 16": lambda w, c: w.presses(16),
    "a message is a str": lambda w, c: c.ban(60),
    "a message is a str, not None": lambda w, c: c.kick(None),
    "cannot be nan seconds": lambda w, c: c.mute(math.nan),
    "cannot be -5 seconds": lambda w, c: c.ban("bye", -5),
    "None is not a function": lambda w, c: w.later(1, None),
    "a character's id is a whole number": lambda w, c: w.send_everywhere(Report(True, []), "12"),
    "Report.done": lambda w, c: c.send(Report("no", [])),
    "Report.names": lambda w, c: c.send(Report(True, "Ada")),
    "the column is uint8": lambda w, c: column(np.uint8, default=300),
}


@pytest.fixture(scope="module")
def playing():
    with Playtest(game) as test:
        yield test, test.join("Ada", (0, 0))


@pytest.mark.filterwarnings("ignore:teleport")
@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_argument_is_named_and_changes_nothing(playing, message):
    test, ada = playing
    before = checksum(test._parts.entities, test._parts.lights, test._parts.game)
    with pytest.raises((TypeError, ValueError, OverflowError, LookupError), match=message):
        BAD_CALLS[message](test.world, ada.character)
    assert checksum(test._parts.entities, test._parts.lights, test._parts.game) == before
    assert (ada.ended, ada.character.muted, ada.character[Visibility].party) == (None, False, 0)


def test_a_whole_float_or_a_numpy_number_will_do():
    killers, game = [], Game()
    game.on(Killed)(lambda world, victim, killed: killers.append(killed.by))
    with Playtest(game) as test:
        ada, wolf = test.join("Ada").character, test.world.spawn("wolf", 0, 0, space=np.int64(0))
        give_health(wolf, np.float32(40))
        assert [hurt(test.world, wolf, each, by=ada) for each in (20 * 1.5, 1e9)] == [30, 10]
        test.world[Visibility].party[[ada.row, wolf.row]] += np.int32(7)
        test.tick()
        assert (killers, wolf[Visibility].party) == ([ada], 7)


def test_a_row_that_has_gone_takes_its_stick_with_it():
    with Playtest() as test:
        gone, deer = (test.world.spawn("deer", 0, 0) for _ in range(2))
        gone.despawn()
        test.world.steer([gone.row, deer.row], [(1, 0), (0, 1)])
        test.run(0.5)
        assert deer.position[0] == 0 < deer.position[1]
