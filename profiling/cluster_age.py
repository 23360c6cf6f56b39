"""How much later a client hears of a turn on another node than of one on its own.

Probes on both nodes stand together in the crowd. Each turns at random moments and watches all the
others. An age runs from the mover's `move` to the decoding of the datagram that shows the turn, so
it leaves out the client's interpolation delay, which is the same for both.
"""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import product
from unittest.mock import patch

import cluster_game
import numpy as np
from cluster_cpu import field
from cluster_window import CYCLES, Window, measure, table

from ecs_server.client import CharacterState, Client, connect
from ecs_server.client.connection import FRAME_SECONDS

PROBES_A_NODE = 6  # a multiple of the ticks in a cycle, over which a node spreads its sessions
HEADINGS = 8  # far enough apart for the compact stream's rounded yaw
TURN_SECONDS = (0.4, 0.7)  # between a probe's turns
QUIET_SECONDS = 1  # before the first turn, and after the last
CYCLE_MS = 1000 / CYCLES


@dataclass
class Route:
    mover: int  # the number of its node
    observer: int
    ages_ms: list[float]
    unseen: int  # turns that an observer never heard of


@dataclass
class Ages:
    load: Window
    routes: list[Route]


class Probe:
    def __init__(self, node: int, client: Client) -> None:
        self.node, self.client = node, client
        self.turned_at: list[float] = []
        self._heading = 0
        self._heard: defaultdict[int, list[tuple[float, int]]] = defaultdict(list)  # by mover

    async def turn_and_watch(self, seconds: float) -> None:
        view = self.client._session.view  # `others` is interpolated, which would blur the moment
        update = view.update

        def note(tick: float, state: CharacterState, now: float) -> None:
            self._heard[state.id].append((now, round(state.yaw * HEADINGS / 360) % HEADINGS))
            update(tick, state, now)

        start = time.monotonic() + QUIET_SECONDS
        turn_at = start + random.uniform(0, TURN_SECONDS[0])
        with patch.object(view, "update", note):
            while (now := time.monotonic()) < start + seconds + QUIET_SECONDS:
                if turn_at <= now < start + seconds:
                    self.turned_at.append(now)
                    self._heading = len(self.turned_at) % HEADINGS
                    turn_at = now + random.uniform(*TURN_SECONDS)
                self.client.move(0, 0, yaw=(self._heading * 360 / HEADINGS + 180) % 360 - 180)
                # Uneven frames, so that they never fall into step with the ticks.
                await asyncio.sleep(FRAME_SECONDS * random.uniform(0.8, 1.2))

    def ages_ms(self, mover: "Probe") -> list[float]:
        """Of those of its turns that were seen before the heading came round again."""
        heard, ages = self._heard[mover.client.me.id], []
        for number, turned_at in enumerate(mover.turned_at, 1):
            waits = (at - turned_at for at, heading in heard if heading == number % HEADINGS)
            if seen := [each for each in waits if 0 < each < HEADINGS * TURN_SECONDS[0]]:
                ages.append(1000 * seen[0])
        return ages


def run(players: int, seconds: float) -> Ages:
    routes: list[Route] = []
    with field(players, True, [f"--game={cluster_game.__file__}"]) as (servers, broker, crowds):
        probing = _probe([each.address for each in servers], seconds)
        load = measure(servers, broker, crowds, lambda: routes.extend(asyncio.run(probing)))
    return Ages(load, routes)


async def _probe(addresses: Sequence[tuple[str, int]], seconds: float) -> list[Route]:
    async with AsyncExitStack() as stack:
        probes = []
        for (node, address), number in product(enumerate(addresses, 1), range(PROBES_A_NODE)):
            name = f"{cluster_game.PROBE} {node}.{number}"
            probes.append(
                Probe(node, await stack.enter_async_context(connect(*address, name=name)))
            )
        await asyncio.gather(*(each.turn_and_watch(seconds) for each in probes))

    routes = {nodes: Route(nodes[0], nodes[1], [], 0) for nodes in product((1, 2), (1, 2))}
    for mover, observer in product(probes, probes):
        if mover is not observer:
            route, ages = routes[mover.node, observer.node], observer.ages_ms(mover)
            route.ages_ms += ages
            route.unseen += len(mover.turned_at) - len(ages)
    return list(routes.values())


def tables(ages: Ages) -> str:
    local = [each for each in ages.routes if each.mover == each.observer]
    remote = [each for each in ages.routes if each.mover != each.observer]
    groups = {"local": local, "remote": remote}
    groups |= {f"remote, node {each.mover} to {each.observer}": [each] for each in remote}
    rows, baseline = [], _statistics(local)
    for name, routes in groups.items():
        figures = _statistics(routes)
        cells = [f"{each:.0f}" for each in figures]
        cells += ["" if routes is local else f"{each:+.0f}" for each in figures - baseline]
        seen, unseen = sum(len(r.ages_ms) for r in routes), sum(r.unseen for r in routes)
        rows.append(f"{name}|{'|'.join(cells)}|{seen:,}|{unseen:,}")
    median, p99, mean = _statistics(remote) - baseline
    return "\n".join(
        (
            f"## Age: from a turn to its sighting, among {ages.load.players:,} players\n",
            table("ms|median|p99|mean|median, over local|p99|mean|sightings|unseen", rows),
            f"A remote character is older by {median / CYCLE_MS:.2f} of a {CYCLE_MS:.0f} ms cycle"
            f" at the median, {p99 / CYCLE_MS:.2f} at p99 and {mean / CYCLE_MS:.2f} in the mean;"
            f" the target is 1. Load held: {ages.load.verdict}.\n",
        )
    )


def _statistics(routes: list[Route]) -> np.ndarray:
    ages = [age for each in routes for age in each.ages_ms] or [np.nan]
    return np.array([*np.percentile(ages, [50, 99]), np.mean(ages)])
