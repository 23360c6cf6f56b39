"""Getting a level: by download, from the game's own files, and again when it changes."""

from functools import cache

import pytest

from ecs_server.levels.level import MAIN, Level
from net.protocol import wire
from tests.clients.conformance.scenes import game_rig, joined, worsen
from tests.clients.drivers.session import DrivenPlayer
from tests.fuzz_clients.forging import level_packets, patched
from tests.support.levels import rough_plan

SMALL_PIECES = {"network": {"max_packet_size": 2048}}


@cache
def rough(seed):
    return Level.of(rough_plan(seed))


def requests(session):
    """The offset and window of each C_LevelReq."""
    asking = (each for each in session.streamed if each[2:4] == wire.U16.pack(wire.C_LEVEL_REQ))
    return [(*wire.U32.unpack_from(each, 20), *wire.U16.unpack_from(each, 24)) for each in asking]


def test_it_downloads_each_level_and_keeps_the_old_one_meanwhile(driver):
    first, second = rough(2), rough(4)
    rig = game_rig(first, **SMALL_PIECES)
    player = DrivenPlayer(rig, driver)
    assert player.status.level == first.hash.hex()
    worsen(player)
    rig.set_levels({MAIN: second})
    rig.run_until(lambda: player.status.phase == "loading")
    assert player.status.level == first.hash.hex()
    player.wait()
    assert player.status.level == second.hash.hex()
    assert player.session.fetched == [first.packed, second.packed]
    rig.set_levels({})
    rig.run_until(lambda: player.status.level == "")


def test_it_asks_after_each_piece_and_passes_over_those_that_it_did_not_ask_for(driver):
    named, *pieces = level_packets(rough(2).packed)
    session = joined(driver)
    session.receive_stream(named + pieces[1] + level_packets(rough(4).packed)[1] + pieces[0])
    assert (session.status.phase, requests(session)) == ("loading", [(0, 256), (8000, 256)])
    session.receive_stream(b"".join(pieces))
    assert session.fetched == [rough(2).packed]


@pytest.mark.parametrize("shipped", ["right", "another", "damaged"])
def test_a_shipped_level_is_used_only_if_it_is_the_right_one(driver, shipped):
    packed = rough(2).packed
    offers = {"right": packed, "another": rough(4).packed, "damaged": packed[:-1] + b"?"}
    player = DrivenPlayer(game_rig(rough(2)), driver, shipped=offers[shipped])
    assert player.status.level == rough(2).hash.hex()
    assert player.session.fetched == ([] if shipped == "right" else [packed])


def test_a_level_that_does_not_match_its_hash_ends_the_session(driver):
    *packets, last = level_packets(rough(2).packed)
    session = joined(driver)
    session.receive_stream(b"".join(packets) + patched(last, 30, "<B", last[30] ^ 1))
    assert session.status.message.endswith("does not match its hash")
    assert not session.fetched
