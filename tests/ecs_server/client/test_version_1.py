"""Damaged packets of version 1's stream, which only the Python client reads."""

import pytest

from ecs_server.client.session import Session
from net.protocol import wire
from tests.fuzz_clients.traffic import STREAM, Event, joining


def python_session(events):
    session = Session("player", lambda data: None, lambda data: None)
    for kind, now, data in events:
        if kind == STREAM:
            session.receive_stream(data, now)
    return session


def snapshot(character):
    return wire.SNAPSHOT.pack(character, *[0] * 8)


@pytest.mark.parametrize("packet_id", [wire.S_MOVE_NOTIFY, wire.S_VIEW_NOTIFY])
def test_a_classic_packet_before_the_settings_ends_the_session(packet_id):
    session = python_session([Event(STREAM, 0, wire.packet(packet_id, bytes(50)))])
    assert "came before S_Settings" in str(session.ended)


def test_a_classic_batch_that_is_cut_short_changes_nothing():
    session = python_session(joining())
    before = session.predictor.confirmed
    header = wire.MOVE_BATCH.pack(1, 0, 2, 0)
    session.receive_datagram(wire.packet(wire.S_MOVE_BATCH_NOTIFY, header, snapshot(before.id)), 0)
    assert session.predictor.confirmed == before


def test_a_classic_view_is_bounded():
    session = python_session(joining())
    for start in range(1, 5000, 1024):
        assert not session.ended
        entries = map(snapshot, range(start, start + 1024))
        header = wire.VIEW_NOTIFY.pack(1, 1024, 0)
        session.receive_stream(wire.packet(wire.S_VIEW_NOTIFY, header, *entries), 0)
    assert "too many characters" in str(session.ended)
