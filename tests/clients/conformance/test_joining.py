"""Joining, logging in, being refused, and the ways in which a session ends."""

import time
from contextlib import closing

import pytest

from ecs_server.accounts.tickets import mint
from ecs_server.store.database import Database
from net.protocol import wire
from net.protocol.wire import Reason
from tests.clients.conformance.scenes import game_rig, joined, welcome
from tests.clients.drivers import CLIENTS
from tests.clients.drivers.protocol import Command
from tests.clients.drivers.session import DrivenPlayer, DrivenSession
from tests.support.players import SECRET
from tests.support.rig import Wire


@pytest.fixture(scope="module")
def accounts_rig(tmp_path_factory):
    with closing(Database(f"sqlite:///{tmp_path_factory.mktemp('store') / 'world.db'}")) as store:
        yield game_rig(secret=SECRET, store=store)


def test_a_guest_joins_as_the_server_sees_it_and_leaves(driver):
    rig = game_rig()
    player = DrivenPlayer(rig, driver, name="Zoë")
    me = player.status.me
    assert (me["id"], me["kind"], me["name"]) == (player.id, "player", "Zoë")
    assert me["state"] == player.status.confirmed == list(player.truth[1:])
    player.session.ask(Command.LEAVE)
    rig.run_until(lambda: not rig.parts.world.find(me["id"]), seconds=1)
    assert (player.status.phase, player.status.reason) == ("ended", 0)
    assert not player.session.move(rig.now, 0.02, 1, 0)


def test_it_logs_in_with_a_ticket_and_is_told_when_it_has_none(driver, name, accounts_rig):
    accounts_rig.players.clear()  # the last test's session is another driver's
    refused = DrivenPlayer(accounts_rig, driver).status
    assert refused.reason == Reason.NOT_AUTHORISED
    assert refused.message == "this server needs a login ticket"
    accounts_rig.players.clear()
    ticket = mint(SECRET, name, accounts_rig.host.unix_time() + 600, name=f"Ada of {name}")
    assert DrivenPlayer(accounts_rig, driver, ticket=ticket).status.me["name"] == f"Ada of {name}"


def test_a_long_ticket_is_sent_whole(driver):
    request = wire.Reader(b"".join(DrivenSession(driver, ticket="é" * 2000).streamed))
    assert request.unpack(wire.HEADER)[1] == wire.C_ENTER_GAME
    version, _flags = request.number(wire.U16), request.number(wire.U16)
    assert (version, request.text(), request.text()) == (wire.VERSION, "player", "é" * 2000)


def test_a_kick_gives_its_reason_and_message(driver):
    rig = game_rig()
    player = DrivenPlayer(rig, driver)
    rig.parts.world.find(player.id).kick("go home, Zoë")
    rig.run(0.1)
    assert vars(player.status) == {"phase": "ended", "reason": 10, "message": "go home, Zoë"}


def test_a_lost_connection_ends_the_session(driver):
    session = joined(driver)
    session.ask(Command.LOSE)
    assert (session.status.phase, session.status.message) == ("ended", "the connection was lost")


@pytest.mark.parametrize("name", [name for name, each in CLIENTS.items() if not each.websocket])
def test_the_stream_may_come_in_pieces_of_any_size(driver):
    session = DrivenSession(driver)
    session.run([(Command.STREAM, 0, welcome()[at : at + 3]) for at in range(0, len(welcome()), 3)])
    assert session.status.phase == "playing"


@pytest.mark.parametrize("name", [name for name, each in CLIENTS.items() if not each.websocket])
def test_a_connection_lost_before_any_answer_suggests_tls(driver):
    session = DrivenSession(driver)
    session.ask(Command.LOSE)
    assert "TLS" in session.status.message


def test_a_cut_network_is_shown_within_seconds_and_then_ends_the_session(driver):
    rig = game_rig(simulation={"tick_rate": 20})
    player = DrivenPlayer(rig, driver, silence_timeout=8)
    player.udp_up = player.udp_down = Wire(loss=1)
    player.tcp.delay = 1000
    shown_after = rig.run_until(lambda: player.status.silent_seconds)
    assert 2 < shown_after < 4
    assert 8 <= shown_after + rig.run_until(lambda: player.status.phase == "ended") < 9.5
    assert player.status.message == "the server has stopped answering"


@pytest.mark.parametrize("command", [Command.STREAM, Command.DATAGRAM], ids=["stream", "datagram"])
def test_any_data_is_a_sign_of_life_and_its_own_long_frame_is_not_silence(driver, command):
    session = joined(driver)
    anything = wire.packet(2000 if command == Command.STREAM else wire.S_UNRELIABLE)
    for now in range(100, 1000, 100):
        session.maintain(now)  # before it reads what came meanwhile
        assert session.status.silent_seconds == 0
        session.ask(command, now, anything)


def test_the_wait_to_be_let_in_is_not_silence(driver):
    session = DrivenSession(driver)
    session.run([(Command.MAINTAIN, second, b"") for second in range(60)])
    assert session.status.phase == "joining"


def test_request_ids_rise_from_the_servers_clock(driver):
    later = int(time.time() + 5) * 10**6  # a client may remember the ids of earlier sessions
    session = joined(driver, welcome() + wire.packet(wire.S_CLOCK, wire.U64.pack(later)))
    ids = [session.ask(Command.REQUEST_ID, 2) for _ in range(2)]
    assert ids == [later + 2_000_000, later + 2_000_001]
