"""A Playtest runs the real server and real clients on a fake clock, with no sockets."""

from pathlib import Path

import pytest

from ecs_server import Motion
from ecs_server.modules.combat import Health
from ecs_server.testing import Playtest
from my_game.game import Hunter

CONFIG = Path(__file__).parents[1] / "config.toml"


@pytest.fixture
def test(tmp_path):
    """The game as config.toml describes it, with accounts in an empty store."""
    with Playtest(config=CONFIG, store=f"sqlite:///{tmp_path / 'world.db'}") as test:
        yield test


def test_a_crystal_that_is_carried_to_the_shrine_scores(test):
    ada = test.join("Ada", at=(900, 0))
    test.world.placed(2)[Motion].position = (600, 0, 0)  # a crystal, by its id in level.json

    ada.hold(-1, 0)  # the stick, toward the shrine
    test.run_until(lambda: ada.character[Hunter].score)

    assert (ada.character[Hunter].score, ada.character[Hunter].carried) == (1, 0)


def test_the_dead_lose_what_they_carry(test):
    ada = test.join("Ada")
    ada.character[Hunter].carried = 3

    ada.character[Health].points = 0
    test.run(0.1)

    assert ada.character[Hunter].carried == 0


def test_a_player_on_another_server_of_a_cluster_scores_too():
    with Playtest(config=CONFIG, nodes=2) as test:
        bob = test.join("Bob", at=(900, 0), node=1)
        test.worlds[0].placed(2)[Motion].position = (900, 0, 0)
        test.run_until(lambda: bob.character[Hunter].carried)

        bob.hold(-1, 0)
        test.run_until(lambda: bob.character[Hunter].score)

        assert bob.character[Hunter].score == 1
