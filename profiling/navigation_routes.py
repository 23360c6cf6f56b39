"""Walks NPCs between pairs of points that Recast connects, and compares the lengths.

Usage: npm ci --prefix profiling/recast && python profiling/navigation_routes.py LEVEL...
"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.settings import Settings
from ecs_server import Motion, MoveStatus
from ecs_server.levels.files import Files
from ecs_server.levels.mesh.importer import import_mesh
from ecs_server.testing import Playtest

RECAST = Path(__file__).with_name("recast")
TO_RECAST = [0, 2, 1]  # the order of the axes, either way
# How near an NPC must start and end to Recast's points, whose heights are only approximate.
NEAR, NEAR_IN_HEIGHT = 50.0, 90.0  # UU
SPARE_SECONDS, TIMES_THE_WALK = 10, 3  # that an NPC is given


class Walks(NamedTuple):
    """What became of each NPC."""

    arrived: Array
    lengths: Array  # UU over the ground, with the gaps to Recast's two points
    seconds: Array
    starts: Array
    ends: Array
    statuses: Array


def recast_routes(
    level: Path, settings: Settings, pairs: int, cells: int, seed: int
) -> list[Array]:
    """The corners of each route, in UU."""
    triangles, gait = import_mesh(level, settings.map, Files()).triangles, settings.movement
    assert triangles is not None
    agent = {
        "radius": gait.capsule_radius / 100,
        "height": gait.capsule_height / 100,
        "step": gait.max_step_height / 100,
        "degrees": gait.walkable_floor_angle,
        "cellsARadius": cells,
    }
    # Swapping two axes turns faces over, and Recast walks only on their fronts.
    positions = (triangles[:, ::-1, TO_RECAST] / 100).ravel().tolist()
    asked = json.dumps({"positions": positions, "agent": agent, "pairs": pairs, "seed": seed})
    output = subprocess.check_output(["node", "routes.mjs"], input=asked, text=True, cwd=RECAST)
    return [np.array(route)[:, TO_RECAST] * 100 for route in json.loads(output)]


def flat_length(points: Array) -> float:
    return float(np.hypot(*np.diff(points[:, :2], axis=0).T).sum())


def walk(test: Playtest, routes: list[Array], together: bool) -> Walks:
    """Unless they walk `together`, each has a space to itself."""
    world = test.world
    starts, goals = (np.array([route[end] for route in routes]) for end in (0, -1))
    rows = [
        world.spawn("walker", x, y, z=z, space=0 if together else space).row
        for space, (x, y, z) in enumerate(starts.tolist())
    ]
    test.wait(world.navigation_ready())
    world.move_to(rows, goals)
    first = last = world[Motion].position[rows]
    lengths, seconds = np.zeros((2, len(rows)))
    at_top_speed = np.array([*map(flat_length, routes)]) / world.settings.movement.max_walk_speed
    allowed, statuses = SPARE_SECONDS + TIMES_THE_WALK * at_top_speed, world.move_status(rows)
    while (going := (statuses == MoveStatus.MOVING) & (seconds < allowed)).any():
        test.tick()
        now = np.where(going[:, None], world[Motion].position[rows], last)
        lengths += np.hypot(*(now - last)[:, :2].T)
        last, seconds = now, seconds + going / world.settings.simulation.tick_rate
        statuses = np.where(going, world.move_status(rows), statuses)
    arrived = statuses == MoveStatus.ARRIVED
    for ours, theirs in (first, starts), (last, goals):
        gaps = np.hypot(*(ours - theirs)[:, :2].T)
        arrived &= (gaps <= NEAR) & (np.abs(ours - theirs)[:, 2] <= NEAR_IN_HEIGHT)
        lengths += gaps
    return Walks(arrived, lengths, seconds, first, last, statuses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", nargs="+", type=Path)
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cells", type=int, default=2, help="of Recast's, in the capsule's radius")
    parser.add_argument("--together", action="store_true", help="all in one space, as a crowd")
    parser.add_argument("--no-drops", action="store_true", help="as Recast has none")
    parser.add_argument("--failures", action="store_true", help="list them")
    options = parser.parse_args()
    for level in options.levels:
        world = {"navigation_max_drop": 0} if options.no_drops else {}
        with Playtest(settings={"map": {"file": str(level)}, "world": world}) as test:
            settings = test.world.settings
            routes = recast_routes(level, settings, options.pairs, options.cells, options.seed)
            walks = walk(test, routes, options.together)
        theirs, arrived = np.array([*map(flat_length, routes)]), walks.arrived
        median, high = np.percentile((walks.lengths / theirs)[arrived], [50, 95])
        speed = np.median((walks.lengths / walks.seconds)[arrived])
        print(
            f"{level.name}: {arrived.sum()} of {len(routes)} arrived, by {median:.3f} of Recast's "
            f"length at the median and {high:.3f} at p95, at {speed:.0f} UU/s; "
            f"its median route is {np.median(theirs):.0f} UU"
        )
        for index in np.flatnonzero(~arrived) if options.failures else ():
            places = routes[index][0], walks.starts[index], routes[index][-1], walks.ends[index]
            print(" ", MoveStatus(walks.statuses[index]).name, *np.round(places).tolist())


if __name__ == "__main__":
    main()
