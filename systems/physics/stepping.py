"""One whole step of one character's movement, which the server and the Python client share."""

from ecs.components import JUMP, SPRINT
from ecs.kernels import helper
from ecs.level.geometry import Geometry
from systems.physics.body import Body, State
from systems.physics.travel import travel
from systems.physics.walking import Gait, Vector, new_velocity


@helper
def step(
    level: Geometry,
    body: Body,
    gait: Gait,
    state: State,
    move: Vector,
    buttons: int,
    speed_scale: float,
    dt: float,
) -> State:
    """The state after `dt` seconds with these controls. The caller rounds it to 32 bits."""
    return travel(level, body, accelerate(gait, state, move, buttons, speed_scale, dt), dt)


@helper
def accelerate(
    gait: Gait, state: State, move: Vector, buttons: int, speed_scale: float, dt: float
) -> State:
    """The part of `step` that is the same on every level: jumping, steering and braking."""
    x, y, z, vx, vy, vz = state
    pace = speed_scale * gait.sprint_multiplier if buttons & SPRINT else speed_scale
    if buttons & JUMP and vz == 0 and pace > 0:
        vz = gait.jump_z_velocity
    vx, vy = new_velocity(gait, (vx, vy), move, dt, pace, vz != 0)
    return x, y, z, vx, vy, vz
