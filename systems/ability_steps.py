"""Movement's kernels for a game that has abilities. Other games need not compile them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ecs.abilities.components import AIM_RING, AbilityUser, AimQueue, Intent, ShownUse
from ecs.abilities.revisions import AbilityRevisions, KeptRules
from ecs.abilities.rules import CASTING, IDLE, Rules
from ecs.components import NEVER, Control, Identity, Pace
from ecs.entities import Array, EntityStore
from ecs.kernels import helper, kernel, subroutine
from ecs.level.geometry import Geometry
from ecs.memory import prefetch
from systems import movers as common
from systems.movers import MAX_INPUTS_A_TICK, Movers, StepRules, TickTime
from systems.physics.abilities import (
    Controls,
    Travel,
    can_start,
    is_rested,
    step_with_abilities,
    wanted_by,
)
from systems.physics.body import Body, State
from systems.physics.level_table import geometry_at
from systems.physics.resting import is_at_rest, note_rest
from systems.physics.travel import Trail, travel_and_note, travel_without_mesh
from systems.physics.walking import MIN_STEP_SECONDS, Gait, wrap_yaw

TRAVELS_A_STEP = 4  # at most: a cast, a blink, a dash, and the rest of the step
SHOWN_CYCLES = 2  # for which viewers are told of a use that is over, in case one is lost
PREFETCHED_ROWS = 8
FOR_EVER = 2**62  # in place of a tick
U32_MASK = 0xFFFF_FFFF  # ticks wrap on the wire

# A use that has taken effect, with its user as that step left it.
USE = np.dtype(
    [
        ("row", np.intp),
        ("ability", np.intp),
        ("seen_tick", np.int64),
        ("target", np.uint64),
        ("use", np.uint32),
        ("position", np.float32, 3),
        ("yaw", np.float32),
        ("pitch", np.float32),
    ],
    align=True,
)
STRIDES, USES = range(2)  # in `Users.counts`

# After the trail: `Users.counts`, the row, `Movers.rests`, and the level's entry in `Levels.walls`.
Place = tuple[Geometry, Body, Trail, Array, int, Array, int]


class Users(NamedTuple):
    """What abilities add to `Movers`, as one kernel argument."""

    aims: Array
    user: AbilityUser
    intent: Intent
    shown: ShownUse
    is_player: Array
    teleports: Array
    rules: KeptRules
    tick: int
    shown_ticks: int
    uses: Array  # USE, with room for every step of the tick
    counts: Array  # (2,) written so far

    @classmethod
    def of(cls, entities: EntityStore, revisions: AbilityRevisions, uses: Array) -> "Users":
        """For one tick. Nothing is copied."""
        settings = entities.settings
        cycle = math.ceil(
            settings.replication.notify_interval_ms * settings.simulation.tick_rate / 1000
        )
        return cls(
            entities[AimQueue].aims,
            entities[AbilityUser],
            entities[Intent],
            entities[ShownUse],
            entities[Identity].is_player,
            entities[Pace].teleports,
            revisions.in_force(),
            entities.tick,
            SHOWN_CYCLES * cycle,
            uses,
            np.zeros(2, np.int64),
        )


@kernel
def move_users(
    users: Users,
    movers: Movers,
    levels: Array,
    body: Body,
    gait: Gait,
    time: TickTime,
    presses: Array,
    trail: Trail,
    progress: tuple[int, int, int],
) -> tuple[int, int, int]:
    """As `move_all` in movement.py."""
    rules, ahead = (levels, body, gait, time), common.prefetch_inputs
    return _move(users, movers, rules, presses, trail, progress, _travel_without_mesh, ahead)


@kernel
def move_users_on_meshes(
    users: Users,
    movers: Movers,
    levels: Array,
    body: Body,
    gait: Gait,
    time: TickTime,
    presses: Array,
    trail: Trail,
    progress: tuple[int, int, int],
) -> tuple[int, int, int]:
    """`move_users` for when some level has a mesh."""
    rules, ahead = (levels, body, gait, time), common.prefetch_meshes
    return _move(users, movers, rules, presses, trail, progress, _travel_anywhere, ahead)


@kernel
def find_able(
    rules: Rules, users: Array, rows: Array, slot: int, is_npc: Array, airborne: Array, able: Array
) -> None:
    """Whether each of `rows` could start this ability. The last three are as long as `rows`."""
    for index, row in enumerate(rows):
        able[index] = can_start(rules, users[row], slot, is_npc[index], airborne[index])


@helper
def _move(
    users: Users,
    movers: Movers,
    step_rules: StepRules,
    presses: Array,
    trail: Trail,
    progress: tuple[int, int, int],
    travel: Travel,
    prefetch_after: Callable[[Movers, StepRules, int], None],
) -> tuple[int, int, int]:
    (levels, body, gait, time), (first, pressed, _) = step_rules, progress
    queue, control, counts = movers.queue, movers.control, users.counts
    for row in range(first, len(movers.alive)):
        if 0 < len(trail.rows) < counts[STRIDES] + TRAVELS_A_STEP * common.MAX_STRIDES_A_TICK:
            return row, pressed, counts[STRIDES]
        prefetch_after(movers, step_rules, row)
        _prefetch_user(users, control, row + PREFETCHED_ROWS)
        common.earn_credit(control, row, time)
        if not movers.alive[row]:
            queue.waiting[row] = 0
            continue
        inputs = min(queue.waiting[row], MAX_INPUTS_A_TICK)
        for turn in range(inputs + 1):  # the last turn is for a held input
            if turn < inputs:
                given = queue.inputs[row, turn]
                pressed = common.note_press(presses, pressed, control, row, given, turn)
                seconds = common.apply_input(movers, row, given)
                _apply_aim(users, row, given)
            elif control.held[row] and (
                common.needs_step(movers, row, body.half_extent) or _is_busy(users, row)
            ):
                seconds = time.elapsed
            else:
                break
            seconds = common.spend_credit(control, row, gait, seconds)
            if seconds >= MIN_STEP_SECONDS:
                walls = movers.level_number[row]
                place = geometry_at(levels, walls), body, trail, counts, row, movers.rests, walls
                _step(users, movers, row, travel, place, gait, seconds)
        common.drop_applied(queue, row, inputs)
    return len(movers.alive), pressed, counts[STRIDES]


@helper
def _prefetch_user(users: Users, control: Control, row: int) -> None:
    if row < len(control.sequence):
        prefetch(users.user.state, row, 1)
        prefetch(users.aims[row], (control.sequence[row] + 1) % AIM_RING, 1)


@helper
def _rules_of(users: Users, row: int) -> Rules:
    abilities, stamina, place_of = users.rules
    place = place_of[users.intent.revision[row]]
    return Rules(abilities[place], stamina[place, 0], stamina[place, 1])


@helper
def _is_busy(users: Users, row: int) -> bool:
    is_wanted = users.intent.wanted[row] != 0
    return bool(is_wanted or not is_rested(_rules_of(users, row), users.user.state[row]))


@helper
def _apply_aim(users: Users, row: int, given: np.void) -> None:
    intent, aim = users.intent, users.aims[row, given["sequence"] % AIM_RING]
    intent.revision[row], intent.seen_tick[row] = aim["revision"], aim["seen_tick"]
    if math.isnan(intent.yaw[row]):
        intent.pitch[row] = max(min(aim["pitch"] / 100, 90.0), -90.0)
    went_down = given["buttons"] & ~intent.buttons[row]
    intent.buttons[row] = given["buttons"]
    wanted = wanted_by(_rules_of(users, row), went_down)
    if wanted:
        intent.wanted[row] |= wanted
        intent.use[row], intent.target[row] = given["sequence"], 0


@helper
def _step(
    users: Users, movers: Movers, row: int, travel: Travel, place: Place, gait: Gait, seconds: float
) -> None:
    intent, user, motion = users.intent, users.user.state[row], movers.motion
    is_aimed = not math.isnan(intent.yaw[row])
    if is_aimed:
        motion.yaw[row] = intent.yaw[row]
    controls = Controls(
        (np.float64(movers.control.move[row, 0]), np.float64(movers.control.move[row, 1])),
        wrap_yaw(common.finite(np.float64(motion.yaw[row]), common.MAX_COORDINATE)),
        movers.control.buttons[row],
        np.float64(movers.speed_scale[row]),
        intent.wanted[row],
        intent.use[row],
        not users.is_player[row],
        is_aimed,
    )
    rules, was_active = _rules_of(users, row), user["phase"] != IDLE
    changes = user["used_in_air"] != 0 or not is_rested(rules, user)
    state, started, took_effect = step_with_abilities(
        travel, place, gait, rules, user, common.state_of(motion, row), controls, seconds
    )
    common.store(motion, row, state)
    intent.wanted[row] = 0
    if changes or started:
        users.user.changed_tick[row] = users.tick
    if took_effect:
        _note_use(users, movers, row, user)
        users.teleports[row] += rules.abilities[user["ability"]]["distance"] > 0
    if was_active or started:
        _show(users, row, user, started, took_effect)
    if is_aimed and user["phase"] != CASTING:
        intent.yaw[row] = np.nan


@helper
def _note_use(users: Users, movers: Movers, row: int, user: np.void) -> None:
    intent, use = users.intent, users.uses[users.counts[USES]]
    users.counts[USES] += 1
    ticks_ago = (users.tick - np.int64(intent.seen_tick[row])) & U32_MASK
    is_told = intent.revision[row] != 0 and user["use"] != 0 and ticks_ago <= U32_MASK // 2
    use["seen_tick"] = users.tick - ticks_ago * is_told
    use["row"], use["ability"], use["use"] = row, user["ability"], user["use"]
    use["yaw"], use["pitch"] = movers.motion.yaw[row], intent.pitch[row]
    use["target"] = intent.target[row]
    for axis in range(3):
        use["position"][axis] = movers.motion.position[row, axis]


@helper
def _show(users: Users, row: int, user: np.void, started: bool, took_effect: bool) -> None:
    shown = users.shown
    was_cancelled = not took_effect and shown.phase[row] == CASTING and user["phase"] == IDLE
    shown.number[row] += started
    shown.ability[row], shown.phase[row] = user["ability"], user["phase"]
    if user["phase"] != IDLE:
        shown.until_tick[row] = FOR_EVER
    else:
        shown.until_tick[row] = NEVER if was_cancelled else users.tick + users.shown_ticks


@helper
def _travel_without_mesh(place: Place, state: State, dt: float) -> State:
    level, body, trail, counts, row, _, _ = place
    state, counts[STRIDES] = travel_without_mesh(
        level, body, state, dt, trail, counts[STRIDES], row
    )
    return state


@subroutine
def _travel_anywhere(place: Place, state: State, dt: float) -> State:
    level, body, trail, counts, row, rests, walls = place
    rest = rests[row], walls
    if is_at_rest(rest, state):
        return state
    after, counts[STRIDES] = travel_and_note(level, body, state, dt, trail, counts[STRIDES], row)
    note_rest(rest, level, state, after)
    return after
