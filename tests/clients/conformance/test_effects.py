"""Every client shows effects with their time left, and the player's attributes."""

import struct

import pytest

from ecs_server.modules import effects
from net.protocol import wire
from net.protocol.manifest import column_bytes
from tests.clients.c.build import schema_with_modules
from tests.clients.conformance.game import game
from tests.clients.conformance.scenes import game_rig
from tests.clients.drivers.protocol import Command
from tests.clients.drivers.session import DrivenPlayer

COLUMNS = schema_with_modules(game)["columns"]
FIXED_SIZES = struct.pack("<HH", *(sum(map(column_bytes, COLUMNS[to])) for to in COLUMNS))
TABLES = {
    "slow": {"seconds": 2, "multiply": {"speed": 0.5}, "harmful": True},
    "égide": {"add": {"armour": 10}, "max_stacks": 200},
    "secret": {"shown": False},
    "brief": {"seconds": 1},
}


# The second time is just before the ends on the wire wrap.
@pytest.mark.parametrize("unix_time", [1.8e9, 42 * 2**32 / 100 - 1.5])
def test_effects_show_with_their_time_left(driver, unix_time):
    rig = game_rig(effects=TABLES, world={"spawn_half_extent": 0}, start=False)
    rig.host.unix_time = lambda: unix_time + rig.now - 100
    rig.run(0.1)
    other, player, world = rig.join(), DrivenPlayer(rig, driver), rig.parts.world

    def shown(character):
        body = wire.U64.pack(character) + FIXED_SIZES
        return player.session.ask(Command.EFFECTS, rig.now, body)

    for name in TABLES:
        effects.apply(world, [other.id, player.id], name, stacks=200)
    rig.run(0.5)
    for character in other.id, player.id:
        assert shown(character)["effects"] == [
            ["slow", 1, pytest.approx(1.5, abs=0.1), True],
            ["égide", 200, None, False],
            ["brief", 1, pytest.approx(0.5, abs=0.1), False],
        ]
    assert (shown(player.id)["speed"], shown(player.id)["armour"]) == (0.5, 2000)
    rig.run(1)
    assert [each[0] for each in shown(other.id)["effects"]] == ["slow", "égide"]
    effects.remove(world, [other.id, player.id])
    rig.run(0.4)
    assert shown(other.id) == {"effects": [], "speed": 1, "armour": 0}
