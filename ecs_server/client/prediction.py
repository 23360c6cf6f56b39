"""Moves the player's character at once, and mends it when the server disagrees."""

import inspect
import math
from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from ecs.components import JUMP, SPRINT
from ecs.geometry import PLANE
from ecs_server.client.state import CharacterState
from net import wire
from net.wire import SharedSettings
from systems.stepping import step
from systems.travel import Body, travel_all
from systems.walking import wrap_yaw

MAX_UNACKNOWLEDGED = 512  # past this the link is as good as dead, and the character waits
SURE_INPUTS_A_TICK = 12  # that a server applies, at the least


class Input(NamedTuple):
    sequence: int
    duration_us: int
    buttons: int
    move_x: float
    move_y: float
    yaw: float


@dataclass
class _Guess:
    input: Input
    result: CharacterState


class Predictor:
    def __init__(self, state: CharacterState, sequence: int, settings: SharedSettings) -> None:
        self.settings = settings
        self.confirmed = state  # the server's last word
        self.corrections = 0
        self.level = PLANE
        self.speed_scale = 1.0  # for the inputs after the last acknowledged one
        self._confirmed_tick: int | None = None
        self._sequence = sequence
        self._buttons = 0
        self._guesses: deque[_Guess] = deque()
        self._unspent_us = 0.0

    @property
    def state(self) -> CharacterState:
        return self._guesses[-1].result if self._guesses else self.confirmed

    def unacknowledged(self) -> list[Input]:
        """The newest that fit a datagram, oldest first."""
        newest = islice(reversed(self._guesses), wire.MAX_INPUTS_A_DATAGRAM)
        return [guess.input for guess in newest][::-1]

    def advance(self, seconds: float, x: float, y: float, yaw: float, buttons: int) -> bool:
        """Play one frame. Returns whether it made an input: short or idle frames make none."""
        if not (all(map(math.isfinite, (seconds, x, y, yaw))) and seconds >= 0):
            raise ValueError("a frame's time, stick and yaw must be finite, and its time positive")
        if not 0 <= buttons <= 0xFFFF:
            raise ValueError("buttons must fit 16 bits")
        scale = max(abs(x), abs(y), 1)  # so that any stick fits 32-bit floats
        controls = np.array([x / scale, y / scale, math.fmod(yaw, 360)], np.float32)
        controls[2:] = wrap_yaw(controls[2:])
        x, y, yaw = controls.tolist()

        state = self.state
        still = not (x or y or buttons & JUMP or any(state[4:7]))
        if still and (yaw, buttons) == (state.yaw, self._buttons):
            return False
        durations = self._cut(seconds)[: MAX_UNACKNOWLEDGED - len(self._guesses)]
        for duration_us in durations:
            self._sequence, self._buttons = (self._sequence + 1) & wire.U32_MASK, buttons
            given = Input(self._sequence, duration_us, buttons, x, y, yaw)
            self._guesses.append(_Guess(given, self.step(self.state, given)))
        return bool(durations)

    def reconcile(
        self, tick: int, state: CharacterState, sequence: int, speed_scale: float | None = None
    ) -> None:
        if self._confirmed_tick is not None and not wire.is_newer(tick, self._confirmed_tick):
            return
        expected = self.confirmed
        while self._guesses and not wire.is_newer(self._guesses[0].input.sequence, sequence):
            expected = self._guesses.popleft().result
        self.confirmed, self._confirmed_tick = state, tick
        self.corrections += state != expected
        if state != expected or speed_scale not in (None, self.speed_scale):
            self.speed_scale = self.speed_scale if speed_scale is None else speed_scale
            for guess in self._guesses:
                state = guess.result = self.step(state, guess.input)

    def _cut(self, seconds: float) -> list[int]:
        """Split a long frame into inputs, or save up a short one for the next."""
        settings = self.settings
        longest = min(int(settings.max_delta_seconds * 1e6), 0xFFFF)
        shortest = min(max(1_000_000 // (SURE_INPUTS_A_TICK * settings.tick_rate), 1000), longest)
        # Past the timeout the server has braked us, and spent that time doing it.
        self._unspent_us += longest if seconds > settings.input_timeout_ms / 1000 else seconds * 1e6
        if self._unspent_us < shortest:
            return []
        count = math.ceil(self._unspent_us / longest)
        duration_us = max(int(self._unspent_us / count), shortest)
        count = int(self._unspent_us / duration_us)
        self._unspent_us -= count * duration_us
        return [duration_us] * min(count, wire.MAX_INPUTS_A_DATAGRAM)

    def step(self, state: CharacterState, given: Input) -> CharacterState:
        gait = self.settings
        motion = np.array(state[1:7]).reshape(2, 3, 1)
        shape = gait.capsule_radius, gait.max_step_height, gait.walkable_slope
        step(
            motion[0],
            motion[1],
            np.array([[given.move_x], [given.move_y]]),
            np.array([given.buttons]),
            self.speed_scale * (gait.sprint_multiplier if given.buttons & SPRINT else 1),
            np.array([min(given.duration_us / 1e6, gait.max_delta_seconds)]),
            gait,
            Body(*shape, gait.gravity_z, gait.half_extent),
            self.level,
            inspect.unwrap(travel_all),  # as plain Python, since compiling would freeze a frame
        )
        return CharacterState._make(
            (state.id, *motion.astype(np.float32).ravel().tolist(), given.yaw)
        )
