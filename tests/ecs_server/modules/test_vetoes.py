import dataclasses

import pytest

from ecs_server import Game, Notice, Refused
from ecs_server.game.definition import GameError
from ecs_server.modules import STANDARD, chat, combat, inventory
from ecs_server.testing import Playtest

ALL_ON = {name: {"enabled": True} for name in STANDARD}
REQUESTS = [
    (kind, next(each for each in module.packets if each.__name__.endswith("Result")))
    for module in STANDARD.values()
    for kind in module.packets
    if module.handlers.get(kind)
]


def blank(kind, request):
    values = {each.name: each.type() for each in dataclasses.fields(kind)}
    return kind(**values | {"request": request})


@pytest.mark.parametrize("gather_above", [0, 16], ids=["batched", "alone"])
def test_every_standard_request_gets_its_usual_answer_with_the_text(gather_above):
    game = Game()

    @game.veto(*(kind for kind, _ in REQUESTS))
    def jail(world, player, request):
        if player.name == "Ada":
            raise Refused(f"no {type(request).__name__} in jail")

    with Playtest(game, ALL_ON | {"network": {"gather_above": gather_above}}) as test:
        ada, bob = test.join("Ada"), test.join("Bob")
        assert len(REQUESTS) >= 19
        for number, (kind, result) in enumerate(REQUESTS, 1):
            ada.send(blank(kind, number))
            bob.send(blank(kind, number))
            test.run(0.2)
            (ours,), (theirs,) = (
                [each for each in player.received(result) if each.request == number]
                for player in (ada, bob)
            )
            assert (ours.ok, ours.message) == (False, f"no {kind.__name__} in jail")
            assert "jail" not in theirs.message


def test_a_repeat_gets_its_first_answer_whatever_the_veto_says_by_then():
    game, is_closed = Game(), [False]

    @game.veto(inventory.DropItem)
    def closed(world, player, request):
        if is_closed[0]:
            raise Refused("closed")

    with Playtest(game) as test:
        ada = test.join("Ada")
        before = ada.character[inventory.Bag].count[0]
        for is_closed[0], request in (False, 1), (True, 1), (True, 2), (False, 2):
            ada.send(inventory.DropItem(request, 0, 1))
            test.run(0.2)
        answers = [each.message for each in ada.received(inventory.InventoryResult)]
        assert answers == ["", "", "closed", "closed"]
        assert ada.character[inventory.Bag].count[0] == before - 1


def test_a_veto_that_fails_refuses():
    game = Game()
    game.veto(chat.Say)(lambda world, player, said: False)
    with Playtest(game) as test:
        ada = test.join("Ada")
        ada.send(chat.Say(1, "global", "", "hello"))
        with pytest.raises(TypeError, match="raise Refused"):
            test.run(0.2)
        test.run(0.3)
        assert ada.received(chat.SayResult) == [
            chat.SayResult(1, False, "the server could not do that")
        ]
        assert ada.received(chat.Heard) == []


def test_a_games_own_packet_is_answered_by_a_notice():
    game, waved = Game(), []

    @game.packet(1024)
    class Wave:
        pass

    @game.veto(Wave)
    def never(world, player, wave):
        raise Refused("hands down")

    game.on(Wave)(lambda *given: waved.append(given))
    with Playtest(game) as test:
        ada = test.join("Ada")
        ada.send(Wave())
        test.run(0.2)
        assert (ada.received(Notice), waved) == ([Notice("hands down")], [])


def test_a_veto_that_could_never_run_is_refused():
    game = Game()
    game.veto(combat.Killed)(lambda *given: None)
    with pytest.raises(GameError, match="Killed has a veto, but is no packet"):
        Playtest(game)
