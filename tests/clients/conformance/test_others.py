"""Seeing the other characters."""

from itertools import pairwise

import pytest

from net.protocol.compact import HAS_POSITION
from tests.clients.conformance.scenes import game_rig, joined
from tests.clients.drivers.session import DrivenPlayer
from tests.fuzz_clients.forging import enter, signed, stream
from tests.support.rig import Wire

TOGETHER = {"world": {"spawn_half_extent": 0}}


def test_another_player_comes_glides_through_jitter_rests_and_goes(driver):
    rig = game_rig(seed=4, **TOGETHER)
    watcher, walker, path = DrivenPlayer(rig, driver), rig.join(name="Bea"), []
    watcher.udp_down = Wire(delay=0.1, jitter=0.03)

    def seen():
        return watcher.session.others(rig.now).get(walker.id)

    rig.run_until(seen)
    assert (seen()["kind"], seen()["name"], seen()["health"]) == ("player", "Bea", 100)
    for frame in range(180):
        rig.at(rig.now + frame / 60, lambda: path.append(seen()["state"][0]))
    walker.play(1)
    rig.run(3)
    strides = [after - before for before, after in pairwise(path)]
    assert min(strides) >= 0
    assert all(stride == pytest.approx(500 / 60, rel=0.35) for stride in strides[-90:])

    walker.play(0)
    rig.run(1)
    assert seen()["state"] == pytest.approx(walker.truth[1:], abs=1)
    walker.session.leave()
    rig.run_until(lambda: not seen(), seconds=1)


@pytest.mark.parametrize("slots", [(0, 1), (1, 0)])
def test_two_that_swap_slots_in_one_datagram_go_on_gliding(driver, slots):
    def entries(slots, x):
        return sorted(
            enter(slot, 7 + n, HAS_POSITION, signed(x, n)) for n, slot in enumerate(slots)
        )

    session = joined(driver)
    session.receive_datagram(stream(30, *entries(slots, 0)), 1)
    session.receive_datagram(stream(33, *entries(slots[::-1], 300)), 1.1)
    assert [session.others(1.25)[each]["state"][:2] for each in (7, 8)] == [[150, 0], [150, 1]]


def test_a_teleport_snaps(driver):
    rig = game_rig(**TOGETHER)
    watcher, shown = DrivenPlayer(rig, driver), set()
    jumper = rig.parts.world.character(rig.npc(0).row)
    rig.run(0.5)
    for x in (30, 0, 2000):
        jumper.teleport(x, 0)
        for _ in range(16):  # so that each falls on another tick of the cycle
            rig.tick()
            shown.add(watcher.session.others(rig.now)[jumper.id]["state"][0])
    assert shown == {0, 30, 2000}
