import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from per_entity.walking import step

from ecs.level.geometry import PLANE
from ecs.settings import MovementSettings
from systems.physics import stepping
from systems.physics.body import Body
from systems.physics.walking import Gait, wrap_yaw
from tests.support.paths import ROOT
from tests.support.rig import Rig

CASES = json.loads((ROOT / "tests/movement-cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_server_walks_each_case_to_the_bit(case):
    movement = dict(case["settings"])
    rig = Rig(
        world={"half_extent": movement.pop("half_extent", 1e5), "spawn_half_extent": 0},
        simulation={"tick_rate": 20},
        movement=movement,
    )
    player = rig.join()
    for leg in case["legs"]:
        for _ in range(leg["repeat"]):
            player.send_inputs((player.applied_sequence + 1, leg["duration_us"], *leg["move"]))
            rig.tick()
        state = player.truth
        assert [state.x, state.y] == leg["position"]
        assert [state.velocity_x, state.velocity_y] == leg["velocity"]


def often_zero(limit, low=None):
    return st.just(0.0) | st.floats(-limit if low is None else low, limit, width=32)


gaits = st.builds(
    MovementSettings,
    max_walk_speed=often_zero(1024, 0),
    max_acceleration=often_zero(4096, 0),
    braking_deceleration_walking=often_zero(4096, 0),
    ground_friction=often_zero(64, 0),
    braking_friction_factor=often_zero(4, 0),
    min_analog_walk_speed=often_zero(256, 0),
    input_dead_zone=often_zero(0.5, 0),
)
characters = st.tuples(
    *[often_zero(1024)] * 4, *[often_zero(1.5)] * 2, st.floats(1e-6, 0.3) | st.just(1 / 30)
)


@given(gaits, st.lists(characters, min_size=1, max_size=20))
def test_a_step_on_the_plane_is_exactly_that_of_its_plain_twin(gait, crowd):
    rules = PLANE, Body(34, 45, 1, -980, 1000), Gait.of(gait)
    for x, y, vx, vy, *move, dt in crowd:
        after = stepping.step(*rules, (x, y, 0.0, vx, vy, 0.0), move, 0, 1.0, dt)
        rounded = np.array([*after[:2], *after[3:5]], np.float32).tolist()
        assert rounded == list(step((x, y, vx, vy), *move, dt, gait, 1000))


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_any_yaw_wraps_into_range_and_keeps_its_direction(yaw):
    wrapped = wrap_yaw(yaw)
    assert -180 <= wrapped < 180
    assert wrapped == yaw if -180 <= yaw < 180 else (yaw % 360 - wrapped) % 360 == 0
