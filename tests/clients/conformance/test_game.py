"""A game's packets and columns, also on a server whose game has grown since the client's build."""

import random

import pytest

from net.protocol import wire
from net.protocol.manifest import manifest_of
from net.protocol.wire import Reason
from tests.clients.c.build import schema_with_modules
from tests.clients.conformance.game import game
from tests.clients.conformance.scenes import game_rig
from tests.clients.drivers.protocol import Command
from tests.clients.drivers.session import DrivenPlayer
from tests.support import spells

SHIPPED = schema_with_modules(game)
MANIFEST = manifest_of(SHIPPED)
PUBLIC = {
    "Health.points": 100,
    "Health.maximum": 100,
    "Mana.level": 7,
    "Sample.flag": True,
    "Sample.small": [-3, -3],
    "Sample.short": -300,
    "Sample.long": -70_000,
    "Sample.wide": 2**32 - 1,
    "Sample.share": 0.5,
}
PRIVATE = {"Sample.fine": 0.1, "Sample.debt": -(2**40), "Sample.mask": 2**63}
# The server's game, and what the client says that it was built against. With a manifest the
# additions come first, so that the client's columns have all moved.
BUILDS = {
    "same": (game, {}),
    "manifest": (spells.grown(at_the_end=False, game=game), {"manifest": MANIFEST}),
    "hash": (spells.grown(at_the_end=True, game=game), {"schema_hash": SHIPPED["hash"]}),
}


def encoded(cast):
    return spells.game.packets[spells.Cast].encode(vars(cast))


@pytest.mark.parametrize(("served", "options"), BUILDS.values(), ids=BUILDS)
def test_every_type_of_field_and_column_arrives(driver, served, options):
    rig = game_rig(game=served, world={"spawn_half_extent": 0})
    other, player = rig.join(), DrivenPlayer(rig, driver, **options)
    session = player.session
    session.ask(Command.CAST)
    assert session.streamed[-1] == encoded(spells.SAMPLE)
    rig.run(0.4)
    assert session.casts == [encoded(spells.SAMPLE)]
    assert session.sparks == [["FROST", 1.5, -2, 3]]

    burning = {"Burning": True, "Burning.heat": 9, "Burning.fuel": [4, 4], "Mana.points": 4.5}
    assert session.columns(player.id).items() >= (PUBLIC | PRIVATE | burning).items()
    assert session.columns(other.id).items() >= PUBLIC.items()
    assert not session.columns(other.id).keys() & (PRIVATE | burning)

    rig.parts.world.find(player.id).remove(spells.Burning)
    rig.run(0.4)
    assert session.columns(player.id).keys() & burning == {"Mana.points"}


def test_fields_at_their_limits_survive_both_transports(driver):
    session, chance = DrivenPlayer(game_rig(), driver).session, random.Random(1)
    casts = [encoded(spells.random_cast(chance)) for _ in range(60)]
    session.receive_stream(b"".join(casts[:50]))
    session.receive_datagram(wire.packet(wire.S_UNRELIABLE, wire.packet(5000, b"new"), *casts[50:]))
    assert session.casts == casts


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"manifest": ["packet Cast 00000000"]}, "the packet Cast has changed"),
        ({"schema_hash": "another"}, "another"),
    ],
    ids=["manifest", "hash"],
)
def test_a_build_for_another_game_is_refused(driver, options, cause):
    status = DrivenPlayer(game_rig(), driver, **options).status
    assert status.reason == Reason.UNSUPPORTED_VERSION
    assert cause in status.message
