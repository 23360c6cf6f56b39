"""Moves the player's character at once, and corrects it when the server disagrees."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ecs.components import JUMP
from ecs.level.geometry import PLANE
from ecs_server.client.state import CharacterState
from net.protocol import wire
from net.protocol.wire import SharedSettings
from systems.physics.body import Body
from systems.physics.stepping import step
from systems.physics.walking import Gait, wrap_yaw

MAX_UNACKNOWLEDGED = 512  # past this many inputs, the character waits for the server
SURE_INPUTS_A_TICK = 12  # that a server applies, at the least
MAX_INPUTS_A_FRAME = 64  # that a server holds waiting
MIN_DURATION_US = 1000  # a server does not step a shorter input


class Input(NamedTuple):
    """The controls for one step of movement, in the order that C_MoveReq sends them."""

    sequence: int
    duration_us: int
    buttons: int
    move_x: float
    move_y: float
    yaw: float


@dataclass
class _Prediction:
    """An input that the server has not acknowledged, and the state that it should lead to."""

    input: Input
    result: CharacterState


class Predictor:
    """Runs the server's movement code on the player's inputs, ahead of the server."""

    def __init__(self, state: CharacterState, sequence: int, settings: SharedSettings) -> None:
        self.settings = settings
        self.confirmed = state  # as the server last reported it
        self.corrections = 0
        self.level = PLANE
        self.speed_scale = 1.0  # for the inputs after the last acknowledged one
        self._confirmed_tick: int | None = None
        self._sequence = sequence
        self._buttons = 0
        self._pushing = False  # the stick, on the last frame
        self._predictions: deque[_Prediction] = deque()
        self._unspent_us = 0.0

    @property
    def state(self) -> CharacterState:
        """The player's character after every input so far."""
        return self._predictions[-1].result if self._predictions else self.confirmed

    def unacknowledged(self, skip: int = 0) -> list[Input]:
        """The newest inputs that fit a datagram, oldest first, leaving out the last `skip`."""
        end = len(self._predictions) - skip
        first = max(end - wire.MAX_INPUTS_A_DATAGRAM, 0)
        return [self._predictions[index].input for index in range(first, end)]

    def advance(self, seconds: float, x: float, y: float, yaw: float, buttons: int) -> int:
        """Play one frame. Returns how many inputs it made: short or idle frames make none."""
        if not (all(map(math.isfinite, (seconds, x, y, yaw))) and seconds >= 0):
            raise ValueError("a frame's time, stick and yaw must be finite, and its time positive")
        if not 0 <= buttons <= 0xFFFF:
            raise ValueError("buttons must fit 16 bits")
        scale = max(abs(x), abs(y), 1)  # so that any stick fits 32-bit floats
        controls = np.array([x / scale, y / scale, math.fmod(yaw, 360)], np.float32)
        x, y, yaw = controls.tolist()
        yaw = wrap_yaw(yaw)

        state = self.state
        was_pushing, self._pushing = self._pushing, bool(x or y)
        still = not (x or y or buttons & JUMP or any(state[4:7]))
        if still and (yaw, buttons) == (state.yaw, self._buttons):
            return 0
        changed = (buttons, self._pushing) != (self._buttons, was_pushing)
        durations = self._split_frame(seconds, was_pushing, changed)[
            : MAX_UNACKNOWLEDGED - len(self._predictions)
        ]
        for duration_us in durations:
            self._sequence, self._buttons = (self._sequence + 1) & wire.U32_MASK, buttons
            given = Input(self._sequence, duration_us, buttons, x, y, yaw)
            self._predictions.append(_Prediction(given, self.step(self.state, given)))
        return len(durations)

    def reconcile(
        self, tick: int, state: CharacterState, sequence: int, speed_scale: float | None = None
    ) -> None:
        """Take the server's state after input `sequence`. If it differs, replay later inputs."""
        if self._confirmed_tick is not None and not wire.is_newer(tick, self._confirmed_tick):
            return
        expected = self.confirmed
        while self._predictions and not wire.is_newer(
            self._predictions[0].input.sequence, sequence
        ):
            expected = self._predictions.popleft().result
        self.confirmed, self._confirmed_tick = state, tick
        self.corrections += state != expected
        if state != expected or speed_scale not in (None, self.speed_scale):
            self.speed_scale = self.speed_scale if speed_scale is None else speed_scale
            for prediction in self._predictions:
                state = prediction.result = self.step(state, prediction.input)

    def _split_frame(self, seconds: float, was_pushing: bool, changed: bool) -> list[int]:
        """Split a long frame into inputs, or save up a short one unless the controls `changed`."""
        settings = self.settings
        longest = min(int(settings.max_delta_seconds * 1e6), 0xFFFF)
        for_a_tick = 1_000_000 // (SURE_INPUTS_A_TICK * settings.tick_rate)
        for_a_cycle = 2000 * settings.notify_interval_ms // MAX_UNACKNOWLEDGED
        shortest = min(max(for_a_tick, for_a_cycle, MIN_DURATION_US), longest)
        # Past the timeout the server has braked us, and spent that time doing it.
        if seconds <= settings.input_timeout_ms / 1000:
            self._unspent_us += seconds * 1e6
        else:
            self._unspent_us += settings.input_timeout_ms * 1000 if was_pushing else longest
        if self._unspent_us < shortest:
            if not changed:
                return []
            duration_us = max(int(self._unspent_us), MIN_DURATION_US)
            self._unspent_us -= duration_us  # may go negative, which shortens the next inputs
            return [duration_us]
        count = math.ceil(self._unspent_us / longest)
        duration_us = max(int(self._unspent_us / count), shortest)
        count = int(self._unspent_us / duration_us)
        self._unspent_us -= count * duration_us
        return [duration_us] * min(count, MAX_INPUTS_A_FRAME)

    def step(self, state: CharacterState, given: Input) -> CharacterState:
        """The state after one input, exactly as the server computes it."""
        settings = self.settings
        shape = settings.capsule_radius, settings.max_step_height, settings.walkable_slope
        # As plain Python, since compiling would freeze a frame.
        motion = step(
            self.level,
            Body(*shape, settings.gravity_z, settings.half_extent, settings.capsule_height),
            Gait.of(settings),
            state[1:7],
            (given.move_x, given.move_y),
            given.buttons,
            self.speed_scale,
            min(given.duration_us / 1e6, settings.max_delta_seconds),
        )
        return CharacterState._make((state.id, *np.array(motion, np.float32).tolist(), given.yaw))
