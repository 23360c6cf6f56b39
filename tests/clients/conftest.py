import json
import re
from contextlib import ExitStack, closing
from functools import cache

import numpy as np
import pytest

from tests.clients.drivers import CLIENTS
from tests.support.paths import ROOT
from tests.support.running import RunningServer, eventually

# So generous that a stalled machine does not cause a correction.
PATIENT = "movement.input_timeout_ms=2000", "movement.max_catch_up_ms=5000"


@pytest.fixture(scope="session")
def driver_of(program):
    """One driver for each client serves every test. It holds one session at a time."""
    with ExitStack() as started:
        yield cache(lambda name: started.enter_context(closing(CLIENTS[name].start(program))))


@pytest.fixture(params=CLIENTS)
def name(request):
    return request.param


@pytest.fixture
def driver(driver_of, name):
    return driver_of(name)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """A real server of the suite's game, with a WebSocket `url`."""
    folder = tmp_path_factory.mktemp("served")
    (folder / "served.py").write_text(
        f"import sys; sys.path.append({str(ROOT)!r})\n"
        "from tests.clients.conformance.game import game"
    )
    platform = {"points": [[200, 200], [700, 200], [700, 900], [200, 900]], "height": 60}
    level = {"ecs_level": 1, "walls": [platform], "spawns": [[0, 0]]}
    (folder / "level.json").write_text(json.dumps(level))
    bumps = np.random.default_rng(1).integers(32_758, 32_778, (127, 127))
    bumps.astype("<u2").tofile(folder / "ground.r16")
    with RunningServer(
        *PATIENT,
        "map.file=level.json",
        "map.heightmap=ground.r16",
        "websocket.enabled=true",
        "websocket.port=0",
        "movement.max_acceleration=3000",
        "network.idle_timeout_ms=3000",
        "combat.damage=60",
        "combat.cooldown_seconds=0",
        "combat.respawn_seconds=0.3",
        flags=["--game", "served.py"],
        cwd=folder,
    ) as server:
        found = eventually(lambda: re.search(r"WebSocket players at (ws://\S+:(\d+)/)", server.log))
        server.url, server.websocket_port = found[1], int(found[2])
        yield server
