"""Measures how the movement settings feel. docs/guides/tuning.md defines each figure."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ecs.abilities.settings import AbilitySettings, abilities_in
from ecs.components import BUILT_IN, Control, Motion
from ecs.entities import Array, EntityStore
from ecs.settings import Settings
from ecs_server.tuning.ability_figures import ability_figures
from systems.movement import Movement

LIMIT_SECONDS = 20  # of simulated time; what takes longer is reported as never
NEARLY = 1 - 1e-5  # of top speed, since velocities are rounded to 32 bits
TURNED_WITHIN = math.radians(1)
CRUISE_SECONDS = 0.3  # in the speed curve, between reaching top speed and letting go
LARGEST_HALF_EXTENT = 1e6

# One character for each manoeuvre. All but the first begin at top speed along x.
START, STOP, REVERSE, TURN = range(4)
STICKS = ((1, 0), (0, 0), (-1, 0), (0, 1))


class Figure(NamedTuple):
    """One measured number, such as the stopping distance, with its label and unit."""

    name: str
    value: float | None  # None for never
    unit: str


@dataclass(frozen=True)
class Trace:
    """One manoeuvre, tick by tick, until it was complete or LIMIT_SECONDS had passed."""

    seconds: Array
    position: Array  # (ticks, 2)
    velocity: Array  # (ticks, 2)
    complete: bool

    @property
    def duration(self) -> float | None:
        """The seconds that it took, or None if it never completed."""
        return float(self.seconds[-1]) if self.complete else None

    @property
    def advance(self) -> float | None:
        """The distance covered along the first heading."""
        return float(self.position[-1, 0]) if self.complete else None


@dataclass(frozen=True)
class Feel:
    """The traces of the four manoeuvres under one set of movement settings."""

    start: Trace
    stop: Trace
    reverse: Trace
    turn: Trace
    abilities: tuple[Figure, ...] = ()

    def figures(self) -> list[Figure]:
        """The numbers that `tune` and the studio show, in their order."""
        return [
            Figure("Time to top speed", self.start.duration, "s"),
            Figure("Stopping time", self.stop.duration, "s"),
            Figure("Stopping distance", self.stop.advance, "UU"),
            Figure("Time to reverse", self.reverse.duration, "s"),
            Figure("Turning radius", self.turn.advance, "UU"),
            *self.abilities,
        ]

    def speed_curve(self) -> Array:
        """Rows of seconds and speed: from rest to top speed, a short cruise, and back to rest."""
        curve = np.column_stack((self.start.seconds, self.start.velocity[:, 0]))
        if not self.start.complete:
            return curve
        released = self.start.seconds[-1] + CRUISE_SECONDS
        braking = np.column_stack((released + self.stop.seconds, self.stop.velocity[:, 0]))
        return np.concatenate((curve, braking))


def measure(settings: Settings, abilities: dict[str, AbilitySettings] | None = None) -> Feel:
    """Run the manoeuvres through the Movement system, at the settings' tick rate.

    `abilities` are for settings that have been parted from their own.
    """
    top_speed = max(settings.movement.max_walk_speed, settings.movement.min_analog_walk_speed)
    entities, movement = _test_ground(settings, top_speed), Movement()
    motion = entities[Motion]
    steps, velocities = [], []
    last_tick: dict[int, int] = {}
    for tick in range(LIMIT_SECONDS * settings.simulation.tick_rate + 1):
        steps.append(motion.position[:, :2].tolist())
        velocities.append(motion.velocity[:, :2].tolist())
        for manoeuvre in _completed(velocities[-1], top_speed):
            last_tick.setdefault(manoeuvre, tick)
        if len(last_tick) == len(STICKS):
            break
        motion.position[:] = 0  # so that nobody reaches the edge, however fast
        movement.run(entities)

    seconds = np.arange(len(steps)) * entities.elapsed
    position, velocity = np.cumsum(steps, axis=0), np.array(velocities)

    def trace(row: int) -> Trace:
        ticks = slice(last_tick.get(row, len(steps)) + 1)
        return Trace(seconds[ticks], position[ticks, row], velocity[ticks, row], row in last_tick)

    tables = (abilities or abilities_in(settings)).items()
    figures = (Figure(*each) for table in tables for each in ability_figures(*table, settings))
    return Feel(trace(START), trace(STOP), trace(REVERSE), trace(TURN), tuple(figures))


def _test_ground(settings: Settings, top_speed: float) -> EntityStore:
    ground = Settings(movement=settings.movement).changed(
        world={"half_extent": LARGEST_HALF_EXTENT}
    )
    entities = EntityStore(ground)
    entities.add(*BUILT_IN)
    entities.elapsed = 1 / settings.simulation.tick_rate
    for _ in STICKS:
        entities.create()
    entities[Control].move[:] = STICKS
    entities[Control].held[:] = True
    entities[Motion].velocity[[STOP, REVERSE, TURN], 0] = top_speed
    return entities


def _completed(velocity: list[list[float]], top_speed: float) -> list[int]:
    off_course = math.atan2(*velocity[TURN])  # from the y axis; 0 at rest
    complete = {
        START: velocity[START][0] >= NEARLY * top_speed,
        STOP: velocity[STOP][0] == 0,
        REVERSE: -velocity[REVERSE][0] >= NEARLY * top_speed,
        TURN: off_course <= TURNED_WITHIN,
    }
    return [manoeuvre for manoeuvre, done in complete.items() if done]
