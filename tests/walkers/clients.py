"""Has every client repeat the walkers' steps, through its conformance driver."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from net.protocol import wire
from net.session.handshake import settings_packet
from tests.clients.conformance.scenes import ALL_FLAGS, joined, welcome
from tests.walkers.walk import SECONDS

STEP = np.dtype(  # as `protocol.STEP`
    [("state", "<f4", 6), ("us", "<u2"), ("buttons", "<u2"), ("stick", "<f4", 2), ("scale", "<f4")]
)


class ClientJudge:
    """`every` says, by a client's name, that it repeats only one step in so many."""

    def __init__(self, drivers, level, settings, every):
        stream = welcome() + settings_packet(wire.SharedSettings.of(settings), 2, ALL_FLAGS)
        stream += wire.packet(wire.S_LEVEL, level.hash, wire.U32.pack(len(level.packed)))
        self._sessions = {
            name: joined(driver, stream, shipped=level.packed) for name, driver in drivers.items()
        }
        self._every, self._random = every, np.random.default_rng(0)
        self.repeated = Counter()  # steps, by client

    def faults(self, stretch):
        """As (what, step, walker), for each result that differs from the server's in any bit."""
        steps = np.empty(stretch.buttons.shape, STEP)
        steps["state"], steps["stick"] = stretch.states[:-1], stretch.sticks
        steps["us"], steps["buttons"], steps["scale"] = round(SECONDS * 1e6), stretch.buttons, 1
        expected, walkers = stretch.states[1:].reshape(-1, 6).view("<u4"), steps.shape[1]

        def repeat(name, chosen):
            answer = self._sessions[name].steps(steps.ravel()[chosen].tobytes())
            wrong = (np.frombuffer(answer, "<u4").reshape(-1, 6) != expected[chosen]).any(axis=1)
            self.repeated[name] += len(chosen)
            return [(f"differs in {name}", *divmod(at, walkers)) for at in chosen[wrong].tolist()]

        samples = [self._sample(steps.size, self._every.get(name, 1)) for name in self._sessions]
        with ThreadPoolExecutor() as threads:
            return [
                each for found in threads.map(repeat, self._sessions, samples) for each in found
            ]

    def _sample(self, count, every):
        return np.flatnonzero(self._random.integers(every, size=count) == 0)
