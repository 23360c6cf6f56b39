"""A capsule 68 UU wide and 176 tall, against triangles."""

import numpy as np
import pytest

from ecs.components import JUMP
from ecs.settings import Settings
from ecs_server.levels.level import Level
from tests.support.levels import ground_of
from tests.support.meshes import block, divided, flat, mesh_plan, quad, ramp, rubble, turned
from tests.walkers.judge import Judge
from tests.walkers.walk import Stretch, Walk

WIDE = -3000, 3000


def walk_on(shape, ground=None, **movement):
    settings = Settings().changed(movement=movement, world={"half_extent": 1e6})
    return Walk(Level.of(mesh_plan(shape, ground=ground)).geometry, settings)


def path(walk, start, stick, seconds, buttons=0, fps=30, velocity=(0, 0, 0), **options):
    """Rows of x, y, z and their velocities."""
    controls = stick, np.full((round(seconds * fps), 1), buttons)
    return walk.run([(*start, *velocity)], *controls, seconds=1 / fps, **options).states[:, 0]


def sheet(x, zs=(0, 400), ys=WIDE):
    return quad((x, ys[0], zs[0]), (x, ys[1], zs[0]), (x, ys[1], zs[1]), (x, ys[0], zs[1]))


def slope(degrees):
    return ramp((0, 2000), (0, 2000 * np.tan(np.radians(degrees))))


@pytest.mark.parametrize("fps", [20, 60, 500])
@pytest.mark.parametrize(("height", "climbs"), [(5, True), (45, True), (46, False), (70, False)])
def test_a_step_is_climbed_up_to_its_limit_even_from_rest_against_it(height, climbs, fps):
    walk = walk_on(flat() + block((0, 900), WIDE, (0, height)))
    for x in -400, -34.25:
        end = path(walk, (x, 0, 0), (1, 0), 1.5, fps=fps)[-1]
        assert (end[0] > 100, end[2]) == (climbs, height * climbs)


def test_stairs_are_walked_both_ways_at_full_speed_without_leaving_the_ground():
    stairs = [t for i in range(10) for t in block((30 * i, 900), (-60, 60), (0, 25 * i + 25))]
    walk = walk_on(flat() + stairs + block((-500, 900), (60, 70), (0, 900)))
    for start, stick, z in ((-400, 0, 0), (1, 0.2), 250), ((700, 0, 250), (-1, 0.2), 0):
        states = path(walk, start, stick, 2.4)
        assert states[-1, 2] == z
        assert (states[:, 5] == 0).all()
        assert (np.abs(states[25:, 3]) > 450).all()


def test_a_step_may_have_a_slanted_face():
    curb = ramp((0, 20), (0, 40)) + ramp((20, 900), (40, 40))
    assert path(walk_on(flat() + curb), (-60, 0, 0), (0.1, 0), 2)[-1, 2] == 40


@pytest.mark.parametrize("on_heightmap", [False, True])
@pytest.mark.parametrize(("degrees", "climbs"), [(20, True), (44, True), (46, False), (80, False)])
def test_only_a_gentle_slope_is_climbed_however_hard_one_tries(degrees, climbs, on_heightmap):
    rise = np.tan(np.radians(degrees))
    hill = ground_of(lambda x, y: np.clip(x * rise, 0, 3000)) if on_heightmap else None
    shape = flat(-10) + ([] if on_heightmap else slope(degrees))
    walk = walk_on(shape, hill, air_control=1.0, max_acceleration=5000.0)
    for buttons in 0, JUMP:
        highest = path(walk, (-300, 0, 0), (1, 0), 3, buttons)[:, 2].max()
        assert highest > 300 if climbs else highest < 1 + 90 * buttons


def test_it_slides_down_a_steep_slope_and_can_jump_out_of_a_ditch():
    ditch = ramp((-300, 0), (500, 0)) + ramp((0, 300), (0, 500))
    walk = walk_on(ditch)
    for fps in 30, 240:
        rest = path(walk, (150, 0, 400), (0, 0), 3, fps=fps)[-10:]
        assert (np.abs(rest[:, 0]) < 1).all()
        assert (rest[:, 5] == 0).all()
        assert path(walk, rest[-1, :3], (0, 0), 0.4, JUMP, fps)[-1, 2] > rest[-1, 2] + 80
        assert path(walk, rest[-1, :3], (0, 1), 2, fps=fps)[-1, 1] > 700


@pytest.mark.parametrize("degrees", [0, 17, 45])
@pytest.mark.parametrize("lean", [-200, 0, 200])
def test_seams_in_a_wall_and_a_floor_slow_nobody(degrees, lean):
    wall = quad((0, -3000, 0), (0, 3000, 0), (lean, 3000, 400), (lean, -3000, 400))
    stick, start = turned([(0.6, 0.8, 0), (-200, -1500, 0)], degrees)
    whole, pieces = (
        path(walk_on(turned(divided(flat() + wall, times), degrees)), start, stick[:2], 5)
        for times in (0, 2)
    )
    assert np.hypot(*whole[-1, 3:5]) > 250
    assert np.abs(whole[-1] - pieces[-1]).max() < 2
    assert np.abs(pieces[:, 2]).max() < 1e-6


def test_a_wall_of_stacked_boxes_is_no_ladder():
    wall = [each for z in range(0, 400, 20) for each in block((0, 50), WIDE, (z, z + 20))]
    walk = walk_on(turned(flat() + wall, 30))
    for buttons in 0, JUMP:
        assert path(walk, (-200, 0, 0), (1, 0), 5, buttons)[:, 2].max() < 1 + 90 * buttons


def test_a_sharp_corner_stops_it_without_jitter():
    corner = turned(sheet(0, ys=(0, 2000)), 80) + turned(sheet(0, ys=(0, 2000)), 100)
    states = path(walk_on(flat() + corner), (-900, 20, 0), (1, 0), 4)
    assert states[-1, 0] == pytest.approx(-34.25 / np.sin(np.radians(10)), abs=1)
    assert np.ptp(states[-30:, :3], axis=0).max() < 0.01


@pytest.mark.parametrize(("gap", "passes"), [(64, False), (69, True)])
def test_a_gap_between_two_sheets_lets_through_only_what_fits(gap, passes):
    walk = walk_on(flat() + sheet(0, ys=(gap / 2, 3000)) + sheet(0, ys=(-3000, -gap / 2)))
    for x in range(-520, -500):
        assert (path(walk, (x, 0, 0), (1, 0), 2)[-1, 0] > 0) == passes


@pytest.mark.parametrize(("height", "passes"), [(175, False), (177, True)])
def test_a_lintel_lets_under_only_what_fits(height, passes):
    walk = walk_on(flat() + block((0, 30), WIDE, (height, 400)))
    assert (path(walk, (-300, 0, 0), (1, 0), 2)[-1, 0] > 0) == passes


def test_a_ceiling_ends_a_jump():
    heights = path(walk_on(flat() + flat(200)), (0, 0, 0), (0, 0), 0.5, JUMP, fps=120)[:, 2]
    assert heights.max() == 24
    assert heights[10:].min() == 0


def test_it_slides_along_the_crease_where_a_ramp_meets_a_ceiling():
    end = path(walk_on(flat() + slope(20) + flat(300)), (-100, 0, 0), (0.8, 0.6), 4)[-1]
    assert 115 < end[2] <= 124.2
    assert end[4] > 150


def test_it_stands_on_a_ledge_until_its_axis_is_a_radius_past_the_edge():
    walk = walk_on(flat() + block((-900, 0), WIDE, (0, 300)))
    assert path(walk, (30, 0, 290), (0, 0), 1)[-1, 2] == pytest.approx(282.3, abs=0.1)
    assert path(walk, (35, 0, 290), (0, 0), 1)[-1, 2] == 0
    assert path(walk, (-100, 0, 300), (1, 0), 2)[-1, 2] == 0


@pytest.mark.parametrize("radius", [1.0, 34.0, 400.0])
@pytest.mark.parametrize("speed", [3e3, 1e5, 1e6])
def test_no_speed_takes_it_through_a_sheet(radius, speed):
    room = flat() + flat(1000) + sheet(500, (0, 1000))
    walk = walk_on(room, capsule_radius=radius, max_step_height=1000.0, gravity_z=-1e5)
    for velocity in (speed, 0, 0), (speed, 99, speed), (0, 0, speed), (speed, 0, -speed):
        states = path(walk, (0, 0, 0), (0, 0), 0.2, velocity=velocity)
        assert states[:, 0].max() <= 500 - radius
        assert 0 <= states[:, 2].min() <= states[:, 2].max() < 1000 - 2 * radius


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "centre", "speed"), [(1, 0, 1), (2, 9e5, 1), (3, 0, 8)])
def test_random_walkers_in_rubble_neither_pass_through_nor_stick(seed, centre, speed):
    walk = walk_on(rubble(seed, centre=centre))
    judge = Judge(walk)
    assert [each for part in walk.roam(200, 30, speed) for each in judge.faults(part)] == []


@pytest.mark.slow
def test_the_judge_notices_each_fault():
    cell = block((1965, 2035), (-35, 35), (0, 180))
    states = np.zeros((9, 4, 6), np.float32)
    states[..., 0] = -100, -30, -1000, 2000
    states[-1, 0, 0], states[0, 2, 3] = 100, 500
    stretch = Stretch(np.zeros((8, 4, 2)), np.zeros((8, 4), int), states)
    faults = Judge(walk_on(flat() + sheet(0) + cell)).faults(stretch)
    assert sorted((who, what.split()[0]) for what, _, who in faults) == [
        *enumerate(["passed", "sank", "stopped", "is"])
    ]
