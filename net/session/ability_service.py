"""Tells clients the rules of the abilities, when they enter and when a reload changes them."""

import numpy as np

from ecs.abilities.revisions import AbilityRevisions
from ecs.entities import EntityStore
from net.protocol import abilities, wire
from net.protocol.batch import Outbox
from net.session.connection import Connection
from net.session.sessions import Sessions
from net.session.state import SessionState

MAX_TOLD_A_TICK = 1000  # clients


class AbilityService:
    """Sends S_Ability and S_AbilityRules. A game that never had an ability sends neither."""

    def __init__(
        self, entities: EntityStore, sessions: Sessions, revisions: AbilityRevisions
    ) -> None:
        self._entities, self._sessions, self._revisions = entities, sessions, revisions
        self._revision, self._packets = 0, b""
        self._untold = np.zeros(0, np.intp)  # rows
        sessions.started.connect(self._welcome)

    def announce_changes(self, streams: Outbox) -> None:
        """Add the newest rules to this tick's output, for the clients that lack them."""
        self._follow_revision()
        if len(self._untold):
            rows, self._untold = np.split(self._untold, [MAX_TOLD_A_TICK])
            streams.add_for_rows(rows[self._entities[SessionState].abilities[rows]], self._packets)

    def _welcome(self, connection: Connection) -> None:
        if self._revisions.revision and connection.flags & wire.FLAG_ABILITIES:
            assert connection.entity
            self._follow_revision()
            self._untold = self._untold[self._untold != connection.entity.row]
            self._sessions.send(connection, self._packets)

    def _follow_revision(self) -> None:
        if self._revision != self._revisions.revision:
            self._revision, self._packets = self._revisions.revision, rule_packets(self._revisions)
            self._untold = np.flatnonzero(self._entities[SessionState].abilities)


def rule_packets(revisions: AbilityRevisions) -> bytes:
    """The newest revision. Each of its packets fits the smallest `max_packet_size`."""
    rules, packets = revisions.newest, []
    for name, ability in revisions.settings.items():
        slot = revisions.names.index(name)
        rule = abilities.RULE.pack(*rules.abilities[slot].item())
        texts = (bytes([len(each)]) + each for each in (name.encode(), ability.projectile.encode()))
        packets.append(wire.packet(wire.S_ABILITY, bytes([slot]), rule, *texts))
    ending = abilities.RULES.pack(revisions.revision, rules.max_stamina, rules.stamina_per_second)
    return b"".join([*packets, wire.packet(wire.S_ABILITY_RULES, ending)])
