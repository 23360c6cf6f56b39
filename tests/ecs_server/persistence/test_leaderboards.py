# ruff: noqa: F811
"""`world.top`, `world.rank` and `world.around`, as a game uses them."""

import numpy as np
import pytest

from ecs_server import CallFailed, Component, Entered, Game, Ranked, column
from ecs_server.accounts import tickets
from ecs_server.app.assembly import build_offline
from ecs_server.persistence import leaderboards
from ecs_server.recording.replayer import Replayer
from ecs_server.runtime.bundle import GameBundle
from ecs_server.store import score_index
from ecs_server.store.database import Database
from ecs_server.store.records import StoreError
from ecs_server.testing import Playtest
from tests.ecs_server.persistence.test_migrations import play, url, version  # noqa: F401
from tests.support.postgres import postgres, postgres_server, store_url  # noqa: F401
from tests.support.rig import Rig, record

game = Game()
NO_GRACE = {"auth": {"grace_seconds": 0}}


@game.component
class Progress(Component):
    experience = column(np.uint32, persist=True, was="Progress.xp")
    stars = column(np.uint8, 3, persist=True)
    mood = column(np.int32)


@game.component(optional=True)
class Lap(Component):
    seconds = column(np.float32, persist=True)


XP = "Progress.experience"


def brief(lines):
    return [(each.rank, each.name, each.value) for each in lines]


@pytest.mark.slow
def test_offline_characters_under_an_old_name_rank_with_live_ones(store_url):
    for name, xp in {"ada": 500, "bo": 300, "cy": 300, "di": 10}.items():
        play(version(xp=()), store_url, name, xp=xp)
    with Playtest(game, store=store_url) as test:
        world, di = test.world, test.join("di").character
        assert brief(test.wait(world.top(XP, 3))) == [
            (1, "ada", 500),
            (2, "bo", 300),
            (2, "cy", 300),
        ]
        assert test.wait(world.rank(XP, di)) == Ranked(4, di.id, "di", 10)
        di[Progress].experience = 400
        near = [(1, "ada", 500), (2, "di", 400), (3, "bo", 300)]
        assert brief(test.wait(world.around(XP, di, 1))) == near
        assert test.wait(world.rank(XP, 3)).rank == 3
        assert test.wait(world.rank(XP, world.spawn("wolf", 0, 0))) is None
        assert test.wait(world.around(XP, 2**64 - 1)) == test.wait(world.top(XP, 0)) == []


def test_an_optional_column_ranks_only_those_who_have_it(url):
    with Playtest(game, NO_GRACE, store=url) as test:
        ada, bo, _ = players = [test.join(name) for name in ("ada", "bo", "cy")]
        ada.character.add(Lap, seconds=61.5)
        bo.character.add(Lap, seconds=59.25)
        fastest = lambda: brief(test.wait(test.world.top("Lap.seconds", lowest=True)))  # noqa: E731
        assert fastest() == [(1, "bo", 59.25), (2, "ada", 61.5)]
        test.run(4.1)
        bo.character.remove(Lap)
        assert fastest() == [(1, "ada", 61.5)]
        for each in players:
            each.disconnect()
        test.run(0.5)
        assert fastest() == [(1, "ada", 61.5)]
        assert brief(test.wait(test.world.top("Lap.seconds"))) == [(1, "ada", 61.5)]


def test_one_who_has_left_and_is_not_saved_yet_has_their_last_value(url, monkeypatch):
    with Playtest(game, NO_GRACE, store=url) as test, monkeypatch.context() as patch:
        ada = test.join("ada")
        ada.character[Progress].experience = 9
        patch.setattr(Database, "save", lambda *_: 1 / 0)
        ada.disconnect()
        test.run(0.2)
        assert brief(test.wait(test.world.top(XP))) == [(1, "ada", 9)]


@pytest.mark.slow
def test_nodes_build_one_index_and_see_each_others_saves(store_url, monkeypatch):
    monkeypatch.setattr(score_index, "CHARACTERS_A_STEP", 1)
    with Playtest(game, store=store_url, nodes=2) as test:
        ada, bo = test.join("ada", node=0).character, test.join("bo", node=1).character
        test.worlds[1].later(0, test.worlds[1].top, XP)
        test.wait(test.worlds[0].top(XP), node=0)
        ada[Progress].experience, bo[Progress].experience = 1, 2
        test.run(4.2)
        for node, world in test.worlds.items():
            assert brief(test.wait(world.top(XP), node=node)) == [(1, "bo", 2), (2, "ada", 1)]


def test_a_crowd_of_questions_shares_calls_and_fails_together(url, monkeypatch):
    calls, answers, rankings = [], [], Database.rankings
    monkeypatch.setattr(Database, "rankings", lambda *a: calls.append(a[3]) or rankings(*a))
    monkeypatch.setattr(leaderboards, "MAX_WAITING", 200)

    async def ask(asking):
        try:
            answers.append(await asking)
        except CallFailed as failure:
            answers.append(str(failure))

    with Playtest(game, store=url) as test:
        world, ada = test.world, test.join("ada").character
        for number in range(201):
            world.later(0, ask, world.around(XP, number) if number % 2 else world.top(XP))
        test.run_until(lambda: len(answers) == 201)
        assert answers[0] == f"200 questions about {XP} are waiting already"
        assert answers.count([Ranked(1, ada.id, "ada", 0)]) == 101
        assert len(calls) < 8 and max(map(len, calls)) == leaderboards.MOST_QUESTIONS_A_CALL

        def down(*_):
            raise StoreError("the disk is on fire")

        with monkeypatch.context() as patch, pytest.raises(CallFailed, match="on fire"):
            patch.setattr(Database, "rankings", down)
            test.wait(world.top(XP))
        assert test.wait(world.top(XP))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Progress.xp"], "did you mean 'Progress.experience'"),
        (["Progress.mood"], "not a column with persist=True"),
        (["Progress.stars"], "holds 3 numbers"),
        ([XP, 1001], "from 0 to 1000"),
        ([Progress], "is a str"),
    ],
)
def test_what_cannot_be_ranked_says_why(arguments, message):
    with Playtest(game) as test, pytest.raises((ValueError, TypeError, CallFailed), match=message):
        test.wait(test.world.top(*arguments))


def test_without_accounts_the_guests_who_are_playing_are_ranked():
    with Playtest(game) as test:
        world, players = test.world, [test.join(name) for name in ("Ada", "Bob", "Cy", "Di")]
        for player, xp in zip(players, (5, 9, 5, 1), strict=True):
            player.character[Progress].experience = xp
        world.spawn("wolf", 0, 0)[Progress].experience = 99
        players[1].character.add(Lap, seconds=3)

        def lines(question):
            return [(each.rank, each.name, each.value) for each in test.wait(question)]

        assert lines(world.top(XP, 3)) == [(1, "Bob", 9), (2, "Ada", 5), (2, "Cy", 5)]
        assert lines(world.top(XP, 1, lowest=True)) == [(1, "Di", 1)]
        assert lines(world.around(XP, players[3].character, 1)) == [(2, "Cy", 5), (4, "Di", 1)]
        assert lines(world.top("Lap.seconds")) == [(1, "Bob", 3)]
        assert test.wait(world.rank("Lap.seconds", players[0].character)) is None
        players[1].character.kick("out")
        test.run(0.2)
        assert lines(world.top(XP, 1)) == [(1, "Ada", 5)]


def test_a_replay_gets_the_recorded_answers_and_the_latest_name(url, tmp_path):
    play(version(xp=()), url, "ada", xp=500)
    play(version(xp=()), url, "bo", xp=900)  # who stays offline, so only the store knows of him
    recorded, seen = Game(), []
    recorded.include(game)

    @recorded.on(Entered)
    async def greet(world, player, _):
        player.add(Lap, seconds=np.inf)
        seen.append([await world.top(XP), await world.rank("Lap.seconds", player)])

    secret = "s" * 40
    rig = Rig(game=recorded, secret=secret, store=(database := Database(url)), start=False)
    recorder = record(rig.parts, tmp_path / "game.rec")
    rig.join(ticket=tickets.mint(secret, "ada", rig.host.now + 60, name="Ada the Bold"))
    rig.run(1)
    recorder.close()
    database.close()
    replayer = Replayer(tmp_path / "game.rec", GameBundle(recorded), build_offline)
    while replayer.step():
        pass
    top = [(1, 2, "bo", 900), (2, 1, "Ada the Bold", 500)]
    assert seen == [[top, (1, 1, "Ada the Bold", np.inf)]] * 2
    assert replayer.first_difference is None
