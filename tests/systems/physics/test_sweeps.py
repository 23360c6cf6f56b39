"""Sweeps against each kind of level, compared with many small steps."""

import numpy as np
import pytest

from ecs.level.table import LevelTable
from ecs_server.levels.level import Level
from ecs_server.levels.plan import Plan
from systems.physics.probes import ground_at, highest_top, share_to_segment
from systems.physics.sweeps import sweep_all
from tests.support.levels import rough_plan


def swept(level, starts, ends):
    table, shares = LevelTable([level]), np.empty(len(starts))
    lines = np.array([starts, ends], float)
    sweep_all(table.entries, np.zeros(len(starts), np.intp), *lines, shares)
    return shares


def stepped(level, start, end, steps):
    line = end - start
    crossings = [
        share
        for wall, (*_, top) in enumerate(level.segments)
        if (share := share_to_segment(level, wall, *start[:2], *line[:2])) >= 0
        and start[2] + line[2] * share < top
    ]
    for share in np.linspace(0, min(crossings, default=1), steps):
        x, y, z = (start + line * share).tolist()
        if z < max(ground_at(level, x, y)[0], highest_top(level, x, y, 0, np.inf)):
            return share
    return min(crossings, default=np.inf)


@pytest.mark.parametrize("hills", [False, True])
def test_walls_tops_and_hills_stop_a_line_where_small_steps_do(hills):
    level, random = Level.of(rough_plan(3, hills=hills)).geometry, np.random.default_rng(0)
    starts = random.uniform((-1500, -1500, 0), (1500, 1500, 400), (80, 3))
    ends = starts + random.uniform((-500, -500, -400), (500, 500, 100), (80, 3))
    expected = np.array([stepped(level, *each, 150) for each in zip(starts, ends, strict=True)])
    assert 10 < np.isfinite(expected).sum() < 75
    assert swept(level, starts, ends) == pytest.approx(expected, abs=1 / 149)


def test_a_path_cut_exactly_at_a_triangle_does_not_slip_through():
    wall = [(100, -500, -500), (100, 500, -500), (100, 0, 900)]
    level = Level.of(Plan(triangles=np.array([wall], float))).geometry
    shares = swept(level, [(0, 0, 9)] * 3, [(99.99, 0, 9), (100, 0, 9), (400, 0, 9)])
    assert shares.tolist() == pytest.approx([np.inf, 1, 0.25])
