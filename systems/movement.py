"""Applies waiting inputs in order, and walks each character as far as its time credit allows."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ecs.abilities.revisions import AbilityRevisions
from ecs.components import Control, Identity, InputQueue, Motion, Pace
from ecs.entities import Array, EntityStore, Life
from ecs.kernels import helper, kernel
from ecs.schedule import System
from ecs.settings import Settings
from systems.ability_steps import (
    TRAVELS_A_STEP,
    USE,
    USES,
    Users,
    move_users,
    move_users_on_meshes,
)
from systems.movers import (
    MAX_INPUTS_A_TICK,
    MAX_STRIDES_A_TICK,
    PRESS,
    Movers,
    StepRules,
    TickTime,
    apply_input,
    drop_applied,
    earn_credit,
    needs_step,
    note_press,
    prefetch_inputs,
    prefetch_meshes,
    spend_credit,
    state_of,
    store,
)
from systems.physics.body import Body, State
from systems.physics.level_table import geometry_at
from systems.physics.resting import Rests, is_at_rest, note_rest
from systems.physics.stepping import accelerate
from systems.physics.travel import Trail, travel_and_note, travel_on_plane, travel_without_mesh
from systems.physics.walking import MIN_STEP_SECONDS, Gait

CREDIT_RATE = 1.01  # s of credit a second; allows for a client's clock that runs a little fast


class KeepsTrail(NamedTuple):
    """A system that reads `Movement.trail` lists this component. Without it, none is kept."""


class Movement(System):
    """Turns each character's inputs into its new `Motion`.

    A step spends `Control.credit`, which refills at the rate of real time, so a client cannot go
    faster by sending more inputs. Later systems may read `presses`, `uses` and `trail`.
    """

    def __init__(self, abilities: AbilityRevisions | None = None) -> None:
        self.uses = self._use_buffer = np.zeros(0, USE)  # of abilities, on the last tick
        self.use_counts: Counter[str] = Counter()  # by ability, for the metrics
        self._abilities, self._rests = abilities, Rests()
        self.presses = self._press_buffer = np.zeros(0, PRESS)  # on the last tick, in input order
        self.trail = self._trail_buffer = Trail.empty()  # its strides, except on the empty plane

    def run(self, entities: EntityStore) -> None:
        """Apply the waiting inputs, and then step those who hold an input."""
        settings, levels, body = entities.settings, entities.levels, body_of(entities.settings)
        movers = Movers(
            entities[Life].alive,
            entities[InputQueue],
            entities[Control],
            entities[Motion],
            entities[Pace].speed_scale,
            levels.wall_numbers(entities[Identity].space),
            self._rests.of(levels, body, entities.rows * levels.any_mesh),
        )
        elapsed, full_credit = float(entities.elapsed), settings.movement.max_catch_up_ms / 1000
        time = TickTime(elapsed, CREDIT_RATE * elapsed, full_credit)
        rules = levels.walls.entries, body, Gait.of(settings.movement), time
        if len(self._press_buffer) < entities.rows * MAX_INPUTS_A_TICK:
            self._press_buffer = np.empty(entities.capacity * MAX_INPUTS_A_TICK, PRESS)

        row = presses = strides = 0
        trail, room = Trail.empty(), MAX_STRIDES_A_TICK
        move: Callable[..., tuple[int, int, int]]
        if users := self._users(entities):
            move = partial(move_users_on_meshes if levels.any_mesh else move_users, users)
            room *= TRAVELS_A_STEP
        elif levels.all_plane:
            move = move_all_on_plane
        else:
            move = move_all_on_meshes if levels.any_mesh else move_all
        while row < entities.rows:
            if entities.has(KeepsTrail) and not levels.all_plane:
                trail = self._trail_buffer.with_room(strides + room)
                self._trail_buffer = trail
            row, presses, strides = move(
                movers, *rules, self._press_buffer, trail, (row, presses, strides)
            )
        pressed = self._press_buffer[:presses]
        self.presses = pressed[np.argsort(pressed["turn"], kind="stable")] if presses else pressed
        self.trail = Trail(trail.rows[:strides], trail.lines[:strides])
        if users:
            self._keep_uses(users.counts[USES])

    def _users(self, entities: EntityStore) -> Users | None:
        if not (self._abilities and self._abilities.revision):
            return None
        if len(self._use_buffer) < entities.rows * (MAX_INPUTS_A_TICK + 1):
            self._use_buffer = np.empty(entities.capacity * (MAX_INPUTS_A_TICK + 1), USE)
        return Users.of(entities, self._abilities, self._use_buffer)

    def _keep_uses(self, count: int) -> None:
        assert self._abilities
        self.uses = self._use_buffer[:count]
        for slot, uses in enumerate(np.bincount(self.uses["ability"]).tolist() if count else ()):
            if uses:
                self.use_counts[self._abilities.names[slot]] += uses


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
    return _move(movers, rules, presses, trail, progress, _travel_without_mesh, prefetch_inputs)


@kernel
def move_all_on_plane(
    movers: Movers,
    levels: Array,
    body: Body,
    gait: Gait,
    time: TickTime,
    presses: Array,
    trail: Trail,
    progress: tuple[int, int, int],
) -> tuple[int, int, int]:
    """`move_all` for when there is no level, and so no collision to compile."""
    rules = levels, body, gait, time
    return _move(movers, rules, presses, trail, progress, _travel_on_plane, prefetch_inputs)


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
    return _move(movers, rules, presses, trail, progress, _travel_anywhere, prefetch_meshes)


@helper
def _move(
    movers: Movers,
    rules: StepRules,
    presses: Array,
    trail: Trail,
    progress: tuple[int, int, int],
    travel: Callable[[Movers, StepRules, State, float, Trail, int, int], tuple[State, int]],
    prefetch_after: Callable[[Movers, StepRules, int], None],
) -> tuple[int, int, int]:
    (_, body, gait, time), (first, pressed, strides) = rules, progress
    queue, control = movers.queue, movers.control
    for row in range(np.uint32(first), np.uint32(len(movers.alive))):
        if 0 < len(trail.rows) < strides + MAX_STRIDES_A_TICK:
            return int(row), pressed, strides
        prefetch_after(movers, rules, row)
        earn_credit(control, row, time)
        if not movers.alive[row]:
            queue.waiting[row] = 0
            continue
        inputs = min(queue.waiting[row], MAX_INPUTS_A_TICK)
        for turn in range(inputs + 1):  # the last turn is for a held input
            if turn < inputs:
                given = queue.inputs[row, turn]
                pressed = note_press(presses, pressed, control, row, given, turn)
                seconds = apply_input(movers, row, given)
            elif control.held[row] and needs_step(movers, row, body.half_extent):
                seconds = time.elapsed
            else:
                break
            seconds = spend_credit(control, row, gait, seconds)
            if seconds >= MIN_STEP_SECONDS:
                state = _accelerated(movers, row, gait, seconds)
                state, strides = travel(movers, rules, state, seconds, trail, strides, row)
                store(movers.motion, row, state)
        drop_applied(queue, row, inputs)
    return len(movers.alive), pressed, strides


@helper
def _accelerated(movers: Movers, row: int, gait: Gait, seconds: float) -> State:
    control, state = movers.control, state_of(movers.motion, row)
    move = np.float64(control.move[row, 0]), np.float64(control.move[row, 1])
    speed_scale = np.float64(movers.speed_scale[row])
    return accelerate(gait, state, move, control.buttons[row], speed_scale, seconds)


@helper
def _travel_on_plane(
    movers: Movers, rules: StepRules, state: State, dt: float, trail: Trail, strides: int, row: int
) -> tuple[State, int]:
    return travel_on_plane(rules[1], state, dt), strides


@helper
def _travel_without_mesh(
    movers: Movers, rules: StepRules, state: State, dt: float, trail: Trail, strides: int, row: int
) -> tuple[State, int]:
    level = geometry_at(rules[0], movers.level_number[row])
    return travel_without_mesh(level, rules[1], state, dt, trail, strides, row)


@helper
def _travel_anywhere(
    movers: Movers, rules: StepRules, state: State, dt: float, trail: Trail, strides: int, row: int
) -> tuple[State, int]:
    rest = movers.rests[row], movers.level_number[row]
    if is_at_rest(rest, state):
        return state, strides
    level = geometry_at(rules[0], movers.level_number[row])
    after, strides = travel_and_note(level, rules[1], state, dt, trail, strides, row)
    note_rest(rest, level, state, after)
    return after, strides
