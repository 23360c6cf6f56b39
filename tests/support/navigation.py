"""A server with one level, whose game notes what navigation tells it."""

import numpy as np

from ecs_server import Arrived, Game, Motion, MoveStatus, NoWay
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Door, Plan
from tests.support.levels import box
from tests.support.rig import Rig


def two_rooms(*gaps, doors=False):
    """A wall at x = 1000 across the whole world, with a gap at each (y, width)."""
    edges = [
        -200_000,
        *(end for y, width in gaps for end in (y - width / 2, y + width / 2)),
        200_000,
    ]
    walls = [
        box(1000, low, 40, high - low) for low, high in zip(edges[::2], edges[1::2], strict=True)
    ]
    if not doors:
        return Plan(walls)
    walls += [box(1010, y - width / 2, 20, width, door=n + 1) for n, (y, width) in enumerate(gaps)]
    return Plan(walls, doors=[Door(f"door {n}", starts_open=True) for n in range(len(gaps))])


def closest_pairs(places):
    """Each one's distance from its nearest neighbour."""
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances.min(axis=1)


class NavigationRig(Rig):
    def __init__(self, plan=None, game=None, ready=True, world=None, **options):
        self.heard, listener = [], Game()
        for kind in Arrived, NoWay:
            listener.on(kind)(lambda _, npc, event: self.heard.append((npc.id, event)))
        listener.include(game or Game())
        super().__init__(game=listener, world={"half_extent": 4000.0} | (world or {}), **options)
        self.api, self.counts = self.parts.world, self.parts.navigator.counts
        if plan:
            self.set_levels({MAIN: Level.of(plan)})
        if ready:
            self.run_until(self.api.is_navigation_ready)

    def spawn_all(self, places, space=0):
        """Their rows."""
        return np.array([self.api.spawn("rat", x, y, space=space).row for x, y in places])

    def places(self, rows):
        return self.api[Motion].position[rows]

    def finish(self, rows, seconds=30):
        """Tick until none is on its way. Returns their places on each tick."""
        trail = []

        def is_over():
            trail.append(self.places(getattr(rows, "row", rows)).copy())
            return (self.api.move_status(rows) != MoveStatus.MOVING).all()

        self.run_until(is_over, seconds)
        return np.array(trail)

    def walk(self, start, goal, **options):
        """One NPC's last event, and its trail."""
        npc = self.api.spawn("rat", *start[:2], z=start[2] if len(start) > 2 else None)
        self.api.move_to(npc, goal, **options)
        trail = self.finish(npc, 60)
        npc.despawn()
        return self.heard[-1][1], trail


def walked(trail):
    return np.linalg.norm(np.diff(trail[..., :2], axis=0), axis=-1).sum(axis=0)
