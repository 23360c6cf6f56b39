"""Random walled levels, with geometry of their own to check the product's against."""

import math
from typing import NamedTuple

from ecs_server.levels.level import Level
from ecs_server.levels.plan import Plan, Wall
from tests.support.levels import ground_of

REACH = 750  # UU from the origin, of the walls' centres


class Block(NamedTuple):
    x: float
    y: float
    half_width: float
    half_depth: float
    cos: float
    sin: float
    height: float

    def wall(self, door=0):
        x, y, width, depth, cos, sin, height = self
        corners = (-width, -depth), (width, -depth), (width, depth), (-width, depth)
        points = [(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in corners]
        return Wall(points, height=height, door=door)

    def distance(self, x, y):
        """0 inside."""
        x, y = x - self.x, y - self.y
        across = abs(x * self.cos + y * self.sin) - self.half_width
        along = abs(y * self.cos - x * self.sin) - self.half_depth
        return math.hypot(max(across, 0), max(along, 0))


class Arena:
    """Hills with full walls, or flat ground with platforms as well, so that each top is known."""

    def __init__(self, random):
        hilly = random.random() < 0.3
        heights = [math.inf] if hilly else [math.inf, math.inf, math.inf, 30.0, 70.0]
        self.blocks = [_block(random, heights) for _ in range(random.randint(4, 9))]
        ground = ground_of(lambda x, y: (x * x - y * y) / 9000, 9, 500.0) if hilly else None
        self.level = Level.of(Plan([block.wall() for block in self.blocks], ground=ground))


def _block(random, heights):
    angle = random.choice([0, random.uniform(0, math.pi)])
    centre = random.uniform(-REACH, REACH), random.uniform(-REACH, REACH)
    size = random.uniform(30, 300), random.choice([2, 40, 150])
    return Block(*centre, *size, math.cos(angle), math.sin(angle), random.choice(heights))
