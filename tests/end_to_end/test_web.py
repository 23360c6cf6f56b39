"""The WebSocket transport and the page's guards, on the real process."""

import http.client
import json
import re
import signal
import subprocess
import time
from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from ecs_server.client.session import Session
from net.protocol import wire
from tests.support.running import COMMAND, NO_TIMEOUTS, RunningServer, eventually

PORTS = ("web.port=0", "websocket.enabled=true", "websocket.port=0")


def port_of(server, what):
    return int(re.search(rf"{what} at \w+://\S+?:(\d+)", server.log)[1])


def status_of(port, path="/", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def refusal(url, **options):
    with pytest.raises(InvalidStatus) as refused:
        connect(url, **options)
    return refused.value.response.status_code


def ask(socket, **request):
    socket.send(json.dumps(request))
    return json.loads(socket.recv(30))


def join(socket, name, compact=True):
    session = Session(name, socket.send, socket.send, compact=compact)
    play(socket, session, lambda: session.bound)
    return session


def play(socket, session, done):
    datagrams = wire.S_UDP_CHALLENGE, wire.S_MOVE_BATCH_NOTIFY, wire.S_STREAM
    deadline = time.monotonic() + 30
    while not done():
        assert time.monotonic() < deadline
        with suppress(TimeoutError):  # the server may drop a datagram, which `maintain` asks again
            message = socket.recv(0.05)
            is_datagram = message[2] in datagrams
            (session.receive_datagram if is_datagram else session.receive_stream)(message, 0)
        with suppress(ConnectionClosed):  # what came before the close is still to be read
            session.maintain(time.monotonic())


@pytest.mark.slow
def test_off_loopback_a_token_is_made_up_and_needed():
    with RunningServer("web.port=0", "web.host=0.0.0.0", flags=["--web"]) as server:
        studio = f"ws://127.0.0.1:{port_of(server, 'page')}/studio"
        token = re.search(r"#token=(\S+)", server.log)[1]
        assert refusal(studio) == refusal(f"{studio}?token={token[:-1]}") == 403
        with connect(f"{studio}?token={token}") as socket:
            assert "web.token" not in ask(socket, type="settings")["values"]


@pytest.mark.posix
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
@pytest.mark.slow
def test_a_real_session_is_recorded_and_verifies(tmp_path, ending):
    flags = ["--simulate=50", f"--record={tmp_path / 'game.rec'}"]
    with RunningServer(*PORTS, flags=flags) as server:
        with connect(f"ws://127.0.0.1:{port_of(server, 'players')}/") as socket:
            session = join(socket, "Ada")
            session.move(0, 0.03, 1, 0)
            eventually(lambda: server.metric("ecs_ticks_total") > 20)
            server.process.send_signal(signal.Signals[ending])
            with pytest.raises(ConnectionClosed):
                play(socket, session, lambda: False)
        server.process.wait(30)
    assert (ending == "SIGKILL") == (session.ended is None)

    verify = [*COMMAND, "replay", "game.rec", "--verify"]
    output = subprocess.check_output(verify, cwd=tmp_path, text=True)
    assert "identical" in output
    assert ("cut short" in output) == (ending == "SIGKILL")

    again = [*COMMAND, "--record=game.rec", "--set=network.port=0", "--set=metrics.port=0"]
    refused = subprocess.run(again, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (refused.returncode, "File exists" in refused.stderr) == (1, True)


# Last, so that its crowd does not walk on through the tests that have servers of their own.
@pytest.fixture(scope="module")
def server():
    patient = *NO_TIMEOUTS, "movement.input_timeout_ms=60000"  # a stall must not brake a player
    settings = *PORTS, *patient, "websocket.origins=https://game.example"
    with RunningServer(*settings, flags=["--web", "--simulate=2000"]) as server:
        server.page = port_of(server, "page")
        server.players = f"ws://127.0.0.1:{port_of(server, 'players')}/"
        server.studio = f"ws://127.0.0.1:{server.page}/studio"
        yield server


@pytest.mark.parametrize("compact", [True, False])
def test_a_websocket_carries_either_stream(server, compact):
    with connect(server.players) as socket:
        session = join(socket, "Ada", compact)
        session.move(0, 0.03, 1, 0)
        play(
            socket, session, lambda: session.predictor.confirmed.velocity_x and session.view.latest
        )
        assert session.predictor.confirmed.velocity_x == 24
    eventually(lambda: server.metric("ecs_sessions") == 0)
    assert server.metric("ecs_udp_send_failures_total") == 0


def test_a_text_message_is_a_protocol_error(server):
    with connect(server.players) as socket:
        session = join(socket, "Ada")
        socket.send("hello")
        play(socket, session, lambda: session.ended)
        assert session.ended.reason == wire.Reason.PROTOCOL_ERROR


def test_a_burst_of_messages_is_all_answered_in_order(server):
    with connect(server.players, max_queue=None) as socket:
        for echo in range(300):
            socket.send(wire.packet(wire.C_PING, wire.U64.pack(echo)))
        assert [wire.U64.unpack_from(socket.recv(30), 4)[0] for _ in range(300)] == list(range(300))


def test_the_players_port_has_no_page_no_studio_and_its_own_origins(server):
    assert status_of(port_of(server, "players")) == 426
    assert refusal(server.players, origin="https://other.example") == 403
    with connect(f"{server.players}studio", origin="https://game.example") as socket:
        socket.send(json.dumps({"type": "settings"}))
        assert socket.recv(30)[2] == wire.S_DISCONNECT


def test_foreign_hosts_and_origins_are_refused(server):
    assert status_of(server.page) == status_of(server.page, Host="localhost:9") == 200
    for host in ("evil.example", "127.0.0.1.evil.example", "10.1.2.3", "[", ""):
        assert status_of(server.page, Host=host) == 403
    for origin in ("http://evil.example", "null", "http://127.0.0.1:1"):
        assert refusal(server.studio, origin=origin) == 403
    with connect(server.studio, origin=f"http://127.0.0.1:{server.page}") as socket:
        assert ask(socket, type="hello")["can_tune"]


def test_only_the_pages_own_files_are_served(server):
    assert status_of(server.page, "/client/index.js") == 200
    for path in ("/../site.py", "/client/../../../config.toml", "/%2e%2e/site.py"):
        assert status_of(server.page, path) == 404


def test_a_bad_request_gets_an_error_and_the_next_one_works(server):
    with connect(server.studio) as socket:
        for junk in ("[", "[]", '{"type": "inspect", "id": 1e999}', '{"type": "save"}', b"\xff"):
            socket.send(junk)
            assert "error" in json.loads(socket.recv(30))
        assert "version" in ask(socket, type="hello")


def test_a_tab_that_stops_reading_holds_up_nothing(server):
    with (
        connect(server.studio, max_queue=1, close_timeout=0) as stuck,
        connect(server.studio) as other,
    ):
        for _ in range(500):
            stuck.send('{"type": "frame"}')
        ticks = server.metric("ecs_ticks_total")
        eventually(lambda: server.metric("ecs_ticks_total") > ticks + 30)
        assert "version" in ask(other, type="hello")
