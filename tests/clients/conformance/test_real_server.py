"""Each client on its own sockets and clock, against the real server."""

import time

from ecs.components import JUMP, SPRINT
from net.protocol.wire import Reason
from tests.clients.bad_link import BadLink
from tests.clients.drivers import CLIENTS
from tests.clients.drivers.protocol import Command
from tests.clients.drivers.session import DrivenSession
from tests.support.running import eventually


def port_for(name, server):
    return server.websocket_port if CLIENTS[name].websocket else server.port


def hold(session, x, y, buttons, until):
    """Hold the controls until that is true of the confirmed state."""
    deadline = time.monotonic() + 30
    while not until(*(status := session.status).confirmed):
        assert time.monotonic() < deadline, status
        session.maintain()
        session.move(0, 0, x, y, 0, buttons)


def stop(session):
    hold(
        session,
        0,
        0,
        0,
        lambda *state: not any(state[3:6]) and session.status.me["state"] == [*state],
    )


def test_it_fetches_the_level_and_plays_over_a_bad_link_with_no_correction(driver, name, server):
    with BadLink(port_for(name, server)) as link:
        session = DrivenSession(driver, name="Ada", port=link.port)
        assert (session.status.phase, len(session.fetched)) == ("playing", 1)
        assert abs(session.ask(Command.REQUEST_ID) / 1e6 - time.time()) < 60
        session.ask(Command.CAST)
        hold(session, 1, 1, JUMP | SPRINT, lambda x, y, *_: min(x, y) > 300)
        stop(session)
        assert session.status.confirmed[2] > 50
        assert (session.status.corrections, len(session.casts)) == (0, 1)
        session.ask(Command.LEAVE)
        eventually(lambda: server.metric("ecs_sessions") == 0)
    assert link.lost or CLIENTS[name].websocket


def test_a_refusal_gives_its_reason(driver, name, server):
    status = DrivenSession(driver, port=port_for(name, server), schema_hash="another").status
    assert (status.phase, status.reason) == ("ended", Reason.UNSUPPORTED_VERSION)
