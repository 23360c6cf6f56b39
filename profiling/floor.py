"""The kernel's floor: a server that, on SIGUSR1, stops thinking and only moves packets.

Clients join and walk on the real server. Then one cycle of its output is captured and sent over
and over through the same sockets, while inputs are read and thrown away: one thread, batched
system calls, and nothing else. It takes the same arguments as the server.
"""

import signal
import sys
import time
from copy import deepcopy
from itertools import cycle
from typing import Any
from unittest.mock import patch

import numpy as np

from ecs_server import cli
from ecs_server.app import server, startup
from ecs_server.core.ticker import Ticker
from net.protocol.batch import Batch, Outbox
from net.transport import direct_writes, mmsg
from net.transport.udp_batched import SLOT_BYTES, BatchedUdp


class FloorServer(server.Server):
    def __init__(self, *arguments: Any, **collaborators: Any) -> None:
        super().__init__(*arguments, **collaborators)
        self._capturing = False
        self._captured: list[tuple[Batch, Batch]] = []
        self._slots = Batch.slots(mmsg.MESSAGES_A_CALL, SLOT_BYTES)
        mmsg.receive_waiting(mmsg.Endpoint(-1, False, False), self._slots, mmsg.Call.allocate())
        signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "_capturing", True))

    def _tick(self, now: float) -> None:
        if not self._capturing:
            super()._tick(now)
            return
        outbox = Outbox()
        streams = self._core.tick(now, self._udp.receive(), outbox)
        self._captured.append(deepcopy((outbox.batch, streams)))
        tick_rate = self.settings.simulation.tick_rate
        if len(self._captured) * 1000 >= tick_rate * self.settings.replication.notify_interval_ms:
            self._repeat_until_stopped(tick_rate)

    def _repeat_until_stopped(self, tick_rate: int) -> None:
        assert isinstance(self._udp, BatchedUdp)
        with self._udp._socket.dup() as sock:
            self._udp.close()
            endpoint, call = mmsg.Endpoint(sock.fileno(), False, False), mmsg.Call.allocate()
            descriptors, ticker = (
                self._entities[direct_writes.Direct].descriptor,
                Ticker(time.monotonic()),
            )
            for datagrams, streams in cycle(self._captured):
                while not ticker.claim(time.monotonic(), tick_rate):
                    time.sleep(max(ticker.due_at - time.monotonic(), 0))
                if self._stop.is_set():
                    return
                while mmsg.receive_waiting(endpoint, self._slots, call) == mmsg.MESSAGES_A_CALL:
                    pass
                mmsg.send_batch(endpoint, datagrams, call, True)
                direct_writes.write_streams(
                    descriptors, streams, np.zeros(len(streams.size), np.int64)
                )


if __name__ == "__main__":
    with patch.object(startup, "Server", FloorServer):
        sys.exit(cli.main())
