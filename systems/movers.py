"""The parts of Movement's kernels that are the same with abilities and without."""

from typing import NamedTuple

import numpy as np

from ecs.components import JUMP, Control, InputQueue, Motion
from ecs.entities import Array
from ecs.kernels import helper
from ecs.memory import prefetch
from systems.physics.body import MAX_STRIDES, Body, State
from systems.physics.level_table import geometry_at
from systems.physics.mesh_prefetch import CELLS, ITEMS, TRIANGLES, prefetch_mesh
from systems.physics.walking import Gait, wrap_yaw

MIN_DURATION_US = 1000  # a shorter timed input is acknowledged without a step
MAX_INPUTS_A_TICK = 16  # a longer burst is spread over ticks
MAX_COORDINATE, MAX_SPEED = 2.0**31, 1e6  # UU and UU/s; beyond what any settings reach
MAX_STRIDES_A_TICK = (MAX_INPUTS_A_TICK + 1) * MAX_STRIDES  # of one character

# Buttons that were just pressed, and by which of the character's inputs on that tick.
PRESS = np.dtype([("row", np.intp), ("buttons", np.uint16), ("turn", np.uint16)])


class Movers(NamedTuple):
    """The columns that Movement works on, as one kernel argument."""

    alive: Array
    queue: InputQueue
    control: Control
    motion: Motion
    speed_scale: Array
    level_number: Array  # (rows,) in `LevelTable.entries`
    rests: Array  # see physics/resting.py; empty while no level has a mesh


class TickTime(NamedTuple):
    """In seconds."""

    elapsed: float
    earned_credit: float
    full_credit: float


StepRules = tuple[Array, Body, Gait, TickTime]  # first, `LevelTable.entries`


@helper
def earn_credit(control: Control, row: int, time: TickTime) -> None:
    """Once a tick."""
    control.credit[row] = min(control.credit[row] + time.earned_credit, time.full_credit)


@helper
def spend_credit(control: Control, row: int, gait: Gait, seconds: float) -> float:
    """Returns how many of the seconds that a step asks for it gets."""
    seconds = min(seconds, gait.max_delta_seconds, control.credit[row])
    control.credit[row] -= seconds
    return seconds


@helper
def prefetch_inputs(movers: Movers, rules: StepRules, row: int) -> None:
    """Load the inputs of a row that comes soon."""
    queue, later = movers.queue, row + 8
    if later < len(queue.waiting) and queue.waiting[later]:
        prefetch(queue.inputs, later, 1)


@helper
def prefetch_meshes(movers: Movers, rules: StepRules, row: int) -> None:
    """As `prefetch_inputs`, and the triangles that such rows will meet."""
    prefetch_inputs(movers, rules, row)
    (levels, body, _, time), (position, velocity, _) = rules, movers.motion
    for stage in CELLS, ITEMS, TRIANGLES:
        later = min(row + 2 * stage, len(position) - 1)
        if velocity[later, 0] != 0 or velocity[later, 1] != 0:
            x = position[later, 0] + velocity[later, 0] * time.elapsed
            y = position[later, 1] + velocity[later, 1] * time.elapsed
            level = geometry_at(levels, movers.level_number[later])
            prefetch_mesh(level, body, (x, y, np.float64(position[later, 2])), stage)


@helper
def note_press(
    presses: Array, count: int, control: Control, row: int, given: np.void, turn: int
) -> int:
    """Add to `presses`, if a button went down. Returns their new count."""
    went_down = given["buttons"] & ~control.buttons[row]
    if not went_down:
        return count
    press = presses[count]
    press["row"], press["buttons"], press["turn"] = row, went_down, turn
    return count + 1


@helper
def apply_input(movers: Movers, row: int, given: np.void) -> float:
    """Make an input the character's current one. Returns the seconds that it asks to step for."""
    control, duration_us = movers.control, given["duration_us"]
    control.sequence[row], control.buttons[row] = given["sequence"], given["buttons"]
    control.move[row, 0], control.move[row, 1] = given["move_x"], given["move_y"]
    control.held[row] = duration_us == 0
    movers.motion.yaw[row] = wrap_yaw(np.float64(given["yaw"]))
    return float(duration_us / 1e6) if duration_us >= MIN_DURATION_US else 0.0


@helper
def drop_applied(queue: InputQueue, row: int, applied: int) -> None:
    """Take that many inputs off the front of its queue."""
    queue.waiting[row] -= applied
    for place in range(queue.waiting[row]):
        queue.inputs[row, place] = queue.inputs[row, place + applied]


@helper
def needs_step(movers: Movers, row: int, half_extent: float) -> bool:
    """Whether a step could change it: it moves, pushes, or is outside a shrunken world."""
    position, velocity, control = movers.motion.position, movers.motion.velocity, movers.control
    # A NaN is not inside, so it gets a step, which replaces it.
    inside = abs(position[row, 0]) <= half_extent and abs(position[row, 1]) <= half_extent
    moving = velocity[row, 0] != 0 or velocity[row, 1] != 0 or velocity[row, 2] != 0
    pushing = control.move[row, 0] != 0 or control.move[row, 1] != 0
    return bool(moving or pushing or control.buttons[row] & JUMP != 0 or not inside)


@helper
def state_of(motion: Motion, row: int) -> State:
    """Its position and velocity, made finite."""
    x, y, z = _finite_vector(motion.position, row, MAX_COORDINATE)
    vx, vy, vz = _finite_vector(motion.velocity, row, MAX_SPEED)
    return x, y, z, vx, vy, vz


@helper
def _finite_vector(vectors: Array, row: int, limit: float) -> tuple[float, float, float]:
    """A game may have written anything, such as the NaN of a zero vector normalised."""
    x, y, z = np.float64(vectors[row, 0]), np.float64(vectors[row, 1]), np.float64(vectors[row, 2])
    if abs(x) + abs(y) + abs(z) <= limit:
        return x, y, z
    return finite(x, limit), finite(y, limit), finite(z, limit)


@helper
def finite(value: float, limit: float) -> float:
    """Within `limit` of zero, and 0 for a NaN."""
    return max(min(value, limit), -limit) if value == value else 0.0


@helper
def store(motion: Motion, row: int, state: State) -> None:
    """This rounds it to 32 bits."""
    motion.position[row, 0], motion.position[row, 1], motion.position[row, 2] = state[:3]
    motion.velocity[row, 0], motion.velocity[row, 1], motion.velocity[row, 2] = state[3:]
