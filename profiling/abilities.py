"""What abilities add to a tick of field, without sockets.

Usage: python profiling/abilities.py [PLAYERS]
"""

import sys
import time
from statistics import median

import numpy as np

from ecs_server.app.loopback import LoopbackCrowd
from ecs_server.runtime.bundle import GameBundle
from net.session.state import SessionState

ROUNDS, TICKS_A_ROUND = 15, 12  # the contenders take turns, so that noise cannot favour one
DASH = {"button": 2, "speed": 2500.0, "seconds": 0.2, "cooldown_seconds": 1.0}
TICKS_BETWEEN_DASHES = 60


def crowd_of(players: int, has_abilities: bool) -> LoopbackCrowd:
    bundle = GameBundle()
    settings = bundle.settings_model().changed(abilities={"dash": DASH} if has_abilities else {})
    crowd = LoopbackCrowd("field", players, compact=True, bundle=bundle, settings=settings)
    crowd.entities[SessionState].abilities[:] = True
    crowd.run(30)
    return crowd


def seconds_a_tick(crowd: LoopbackCrowd, dashes: bool) -> float:
    """Of this thread's CPU, with the making of the players' datagrams."""
    spent = 0.0
    for _ in range(TICKS_A_ROUND):
        if dashes:
            first = crowd.entities.tick % TICKS_BETWEEN_DASHES
            rows = np.arange(first, crowd.entities.rows, TICKS_BETWEEN_DASHES)
            crowd.parts.world.use_ability(rows, "dash")
        began = time.thread_time()
        crowd.run(1)
        spent += time.thread_time() - began
    return spent / TICKS_A_ROUND


def main(players: int = 5000) -> None:
    contenders = {
        "no abilities": (crowd_of(players, False), False),
        "a dash that nobody uses": (crowd_of(players, True), False),
        "everyone dashes every 2 s": (crowd_of(players, True), True),
    }
    rounds = [[seconds_a_tick(*each) for each in contenders.values()] for _ in range(ROUNDS)]
    for number, name in enumerate(contenders):
        milliseconds = 1000 * median(each[number] for each in rounds)
        ratio = median(each[number] / each[0] for each in rounds)
        print(f"{name:28} {milliseconds:6.2f} ms  {ratio:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
