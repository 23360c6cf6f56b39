"""A rig's player that can also freeze, vanish and lose its address."""

from tests.simulation.effects import check_flash
from tests.support.rig import Player, Wire


class Client(Player):
    def __init__(self, rig, name, compact, **options):
        self.name, self.compact = name, compact
        self.vanished = False  # without a word, so that the server must time it out
        self.broke_protocol = False
        self.frozen_until = self.cheats_until = 0.0
        self.last_request, self.last_flashes = None, 0
        self.answered = []  # the requests of each InteractResult
        super().__init__(rig, name, compact=compact, **options)
        self.session.on_packet = self._on_packet
        self.session.batch_inputs = len(self.rig.players) % 3 == 0

    @property
    def playing(self):
        """The client and the server both think so."""
        return bool(self.entity and self.session.schema and not (self.session.ended or self.silent))

    def maintain(self):
        self.silent = self.vanished or self.rig.now < self.frozen_until
        super().maintain()

    def freeze(self, seconds):
        self.frozen_until = max(self.frozen_until, self.rig.now + seconds)
        self.silent = True
        self.hold_up_stream("down", self.frozen_until)

    def vanish(self):
        self.vanished = self.silent = True

    def rebind(self):
        self.rig.listeners[self.address] = None
        self.move_to_new_address()

    def mend_link(self):
        self.udp_up, self.udp_down, self.tcp = Wire(), Wire(), Wire()

    def order(self, packet_name, **fields):
        self.last_request = packet_name, {"request": next(self.rig.request_ids), **fields}
        self.session.send(*self.last_request)

    def hear_datagram(self, payload):
        if self.rig.now < self.frozen_until:
            self.rig.at(self.frozen_until, self.hear_datagram, payload)
        elif not (self.vanished or self.session.ended):
            super().hear_datagram(payload)

    def write(self, data):
        if not self.vanished:
            super().write(data)

    def _on_packet(self, packet):
        if packet.packet_name == "Flash":
            check_flash(self, packet)
        if packet.packet_name == "InteractResult":
            self.answered.append(packet.request)
        if packet.packet_name.endswith("Result") and packet.ok:
            self.rig.seen[packet.packet_name] += 1
