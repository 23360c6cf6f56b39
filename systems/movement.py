"""Applies waiting inputs in order, and walks each character as far as its time credit allows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ecs.components import JUMP, Control, Identity, InputQueue, Motion, Pace
from ecs.entities import Array, EntityStore, Life
from ecs.kernels import helper, kernel
from ecs.level.geometry import Geometry
from ecs.memory import prefetch
from ecs.schedule import System
from ecs.settings import Settings
from systems.physics.body import MAX_STRIDES, Body, State
from systems.physics.level_table import geometry_at
from systems.physics.mesh_prefetch import CELLS, ITEMS, TRIANGLES, prefetch_mesh
from systems.physics.stepping import accelerate
from systems.physics.travel import Trail, travel_and_note, travel_without_mesh
from systems.physics.walking import MIN_STEP_SECONDS, Gait, wrap_yaw

CREDIT_RATE = 1.01  # s of credit a second; allows for a client's clock that runs a little fast
MIN_DURATION_US = 1000  # a shorter timed input is acknowledged without a step
MAX_INPUTS_A_TICK = 16  # a longer burst is spread over ticks
MAX_COORDINATE, MAX_SPEED = 2.0**31, 1e6  # UU and UU/s; beyond what any settings reach
MAX_STRIDES_A_TICK = (MAX_INPUTS_A_TICK + 1) * MAX_STRIDES  # of one character

# Buttons that were just pressed, and by which of the character's inputs on that tick.
PRESS = np.dtype([("row", np.intp), ("buttons", np.uint16), ("turn", np.uint16)])


class KeepsTrail(NamedTuple):
    """A system that reads `Movement.trail` lists this component. Without it, none is kept."""


class Movers(NamedTuple):
    """The columns that Movement works on, as one kernel argument."""

    alive: Array
    queue: InputQueue
    control: Control
    motion: Motion
    speed_scale: Array
    level_number: Array  # (rows,) in `LevelTable.entries`


class TickTime(NamedTuple):
    """In seconds."""

    elapsed: float
    earned_credit: float
    full_credit: float


Rules = tuple[Array, Body, Gait, TickTime]  # first, `LevelTable.entries`


class Movement(System):
    """Turns each character's inputs into its new `Motion`.

    A step spends `Control.credit`, which refills at the rate of real time, so a client cannot go
    faster by sending more inputs. Later systems may read `presses` and `trail`.
    """

    def __init__(self) -> None:
        self.presses = self._press_buffer = np.zeros(0, PRESS)  # on the last tick, in input order
        self.trail = self._trail_buffer = Trail.empty()  # its strides, except on the empty plane

    def run(self, entities: EntityStore) -> None:
        """Apply the waiting inputs, and then step those who hold an input."""
        settings, levels = entities.settings, entities.levels
        movers = Movers(
            entities[Life].alive,
            entities[InputQueue],
            entities[Control],
            entities[Motion],
            entities[Pace].speed_scale,
            levels.wall_numbers(entities[Identity].space),
        )
        elapsed, full_credit = float(entities.elapsed), settings.movement.max_catch_up_ms / 1000
        time = TickTime(elapsed, CREDIT_RATE * elapsed, full_credit)
        rules = levels.walls.entries, body_of(settings), Gait.of(settings.movement), time
        if len(self._press_buffer) < entities.rows * MAX_INPUTS_A_TICK:
            self._press_buffer = np.empty(entities.capacity * MAX_INPUTS_A_TICK, PRESS)

        row = presses = strides = 0
        trail, move = Trail.empty(), move_all_on_meshes if levels.any_mesh else move_all
        while row < entities.rows:
            if entities.has(KeepsTrail) and not levels.all_plane:
                trail = self._trail_buffer.with_room(strides + MAX_STRIDES_A_TICK)
                self._trail_buffer = trail
            row, presses, strides = move(
                movers, *rules, self._press_buffer, trail, (row, presses, strides)
            )
        pressed = self._press_buffer[:presses]
        self.presses = pressed[np.argsort(pressed["turn"], kind="stable")] if presses else pressed
        self.trail = Trail(trail.rows[:strides], trail.lines[:strides])


def body_of(settings: Settings) -> Body:
    """The settings that collision needs, as one kernel argument."""
    gait = settings.movement
    shape = gait.capsule_radius, gait.max_step_height, gait.walkable_slope
    return Body(*shape, gait.gravity_z, settings.world.half_extent, gait.capsule_height)


@kernel
def move_all(
    movers: Movers,
    levels: Array,
    body: Body,
    gait: Gait,
    time: TickTime,
    presses: Array,
    trail: Trail,
    progress: tuple[int, int, int],
) -> tuple[int, int, int]:
    """Move the characters, until the last or until a trail might run out of room.

    `progress` and the result are the next row, and the presses and strides written so far.
    """
    rules = levels, body, gait, time
    return _move(movers, rules, presses, trail, progress, travel_without_mesh, _prefetch_inputs)


@kernel
def move_all_on_meshes(
    movers: Movers,
    levels: Array,
    body: Body,
    gait: Gait,
    time: TickTime,
    presses: Array,
    trail: Trail,
    progress: tuple[int, int, int],
) -> tuple[int, int, int]:
    """`move_all` for when some level has a mesh. Other games need not compile it."""
    rules = levels, body, gait, time
    return _move(movers, rules, presses, trail, progress, travel_and_note, _prefetch_meshes)


@helper
def _move(
    movers: Movers,
    rules: Rules,
    presses: Array,
    trail: Trail,
    progress: tuple[int, int, int],
    travel: Callable[[Geometry, Body, State, float, Trail, int, int], tuple[State, int]],
    prefetch_after: Callable[[Movers, Rules, int], None],
) -> tuple[int, int, int]:
    (levels, body, gait, time), (first, pressed, strides) = rules, progress
    queue, control = movers.queue, movers.control
    for row in range(np.uint32(first), np.uint32(len(movers.alive))):
        if 0 < len(trail.rows) < strides + MAX_STRIDES_A_TICK:
            return int(row), pressed, strides
        prefetch_after(movers, rules, row)
        control.credit[row] = min(control.credit[row] + time.earned_credit, time.full_credit)
        if not movers.alive[row]:
            queue.waiting[row] = 0
            continue
        inputs = min(queue.waiting[row], MAX_INPUTS_A_TICK)
        for turn in range(inputs + 1):  # the last turn is for a held input
            if turn < inputs:
                given = queue.inputs[row, turn]
                pressed = _note_press(presses, pressed, control, row, given, turn)
                seconds = _apply(movers, row, given)
            elif control.held[row] and _needs_step(movers, row, body.half_extent):
                seconds = time.elapsed
            else:
                break
            seconds = min(seconds, gait.max_delta_seconds, control.credit[row])
            control.credit[row] -= seconds
            if seconds >= MIN_STEP_SECONDS:
                state = _accelerated(movers, row, gait, seconds)
                level = geometry_at(levels, movers.level_number[row])
                state, strides = travel(level, body, state, seconds, trail, strides, row)
                _store(movers.motion, row, state)
        _drop_applied(queue, row, inputs)
    return len(movers.alive), pressed, strides


@helper
def _prefetch_inputs(movers: Movers, rules: Rules, row: int) -> None:
    queue, later = movers.queue, row + 8
    if later < len(queue.waiting) and queue.waiting[later]:
        prefetch(queue.inputs, later, 1)


@helper
def _prefetch_meshes(movers: Movers, rules: Rules, row: int) -> None:
    _prefetch_inputs(movers, rules, row)
    (levels, body, _, time), (position, velocity, _) = rules, movers.motion
    for stage in CELLS, ITEMS, TRIANGLES:
        later = min(row + 2 * stage, len(position) - 1)
        if velocity[later, 0] != 0 or velocity[later, 1] != 0:
            x = position[later, 0] + velocity[later, 0] * time.elapsed
            y = position[later, 1] + velocity[later, 1] * time.elapsed
            level = geometry_at(levels, movers.level_number[later])
            prefetch_mesh(level, body, (x, y, np.float64(position[later, 2])), stage)


@helper
def _note_press(
    presses: Array, count: int, control: Control, row: int, given: np.void, turn: int
) -> int:
    went_down = given["buttons"] & ~control.buttons[row]
    if not went_down:
        return count
    press = presses[count]
    press["row"], press["buttons"], press["turn"] = row, went_down, turn
    return count + 1


@helper
def _apply(movers: Movers, row: int, given: np.void) -> float:
    """Make an input the character's current one. Returns the seconds that it asks to step for."""
    control, duration_us = movers.control, given["duration_us"]
    control.sequence[row], control.buttons[row] = given["sequence"], given["buttons"]
    control.move[row, 0], control.move[row, 1] = given["move_x"], given["move_y"]
    control.held[row] = duration_us == 0
    movers.motion.yaw[row] = wrap_yaw(np.float64(given["yaw"]))
    return float(duration_us / 1e6) if duration_us >= MIN_DURATION_US else 0.0


@helper
def _drop_applied(queue: InputQueue, row: int, applied: int) -> None:
    queue.waiting[row] -= applied
    for place in range(queue.waiting[row]):
        queue.inputs[row, place] = queue.inputs[row, place + applied]


@helper
def _needs_step(movers: Movers, row: int, half_extent: float) -> bool:
    """Whether a step could change it: it moves, pushes, or is outside a shrunken world."""
    position, velocity, control = movers.motion.position, movers.motion.velocity, movers.control
    # A NaN is not inside, so it gets a step, which replaces it.
    inside = abs(position[row, 0]) <= half_extent and abs(position[row, 1]) <= half_extent
    moving = velocity[row, 0] != 0 or velocity[row, 1] != 0 or velocity[row, 2] != 0
    pushing = control.move[row, 0] != 0 or control.move[row, 1] != 0
    return bool(moving or pushing or control.buttons[row] & JUMP != 0 or not inside)


@helper
def _accelerated(movers: Movers, row: int, gait: Gait, seconds: float) -> State:
    control, motion = movers.control, movers.motion
    x, y, z = _finite_vector(motion.position, row, MAX_COORDINATE)
    vx, vy, vz = _finite_vector(motion.velocity, row, MAX_SPEED)
    move = np.float64(control.move[row, 0]), np.float64(control.move[row, 1])
    speed_scale = np.float64(movers.speed_scale[row])
    return accelerate(gait, (x, y, z, vx, vy, vz), move, control.buttons[row], speed_scale, seconds)


@helper
def _finite_vector(vectors: Array, row: int, limit: float) -> tuple[float, float, float]:
    """A game may have written anything, such as the NaN of a zero vector normalised."""
    x, y, z = np.float64(vectors[row, 0]), np.float64(vectors[row, 1]), np.float64(vectors[row, 2])
    if abs(x) + abs(y) + abs(z) <= limit:
        return x, y, z
    return _finite(x, limit), _finite(y, limit), _finite(z, limit)


@helper
def _finite(value: float, limit: float) -> float:
    return max(min(value, limit), -limit) if value == value else 0.0


@helper
def _store(motion: Motion, row: int, state: State) -> None:
    motion.position[row, 0], motion.position[row, 1], motion.position[row, 2] = state[:3]
    motion.velocity[row, 0], motion.velocity[row, 1], motion.velocity[row, 2] = state[3:]
