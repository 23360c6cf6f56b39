"""The standard crowds that profiles, bots and benchmarks are measured on."""

import math

import numpy as np

from ecs.components import INPUT
from ecs.entities import Array
from ecs.settings import Settings

FIELD_NEIGHBOURS = 50
INPUTS_A_SECOND = 30
INPUT_DURATION_US = 1_000_000 // INPUTS_A_SECOND


def scenario_settings(scenario: str, characters: int, defaults: Settings | None = None) -> Settings:
    """The defaults, with the spawn square and the limits sized for the crowd."""
    defaults = defaults or Settings()
    radius = defaults.aoi.enter_radius
    if scenario == "plaza":
        side = radius / math.sqrt(2)  # even opposite corners see each other
    else:
        side = math.sqrt(characters * math.pi * radius**2 / FIELD_NEIGHBOURS)
    return defaults.changed(
        world={"spawn_half_extent": side / 2, "half_extent": max(side, defaults.world.half_extent)},
        network={"max_sessions": max(characters, defaults.network.max_sessions)},
        replication={
            "max_pending_snapshots": max(characters, defaults.replication.max_pending_snapshots)
        },
    )


def walking_share(scenario: str) -> float:
    """The share of a scenario's characters that walk, from 0 to 1. The rest stand still."""
    return 0.1 if scenario == "town" else 1.0


class Wanderers:
    """Steers a crowd: each walker turns every 1 to 3 s, and turns back at the edge of a square."""

    def __init__(self, count: int, random: np.random.Generator, share_walking: float = 1) -> None:
        self._random = random
        self._inputs = np.zeros(count, INPUT)
        self.walking = np.arange(count) * share_walking % 1 < share_walking - 1e-9
        self._turn_at = np.where(self.walking, -np.inf, np.inf)
        self._turned_at = np.full(count, -np.inf)

    def turn_soon(self, now: float, blocked: Array) -> None:
        """Those that are blocked turn, once they have had time to set off since their last turn."""
        self._turn_at[blocked & self.walking & (self._turned_at < now - 0.5)] = now

    def steer(self, now: float, position: Array, half_extent: float) -> Array:
        """Everyone's next Input, numbered from 1. The array is reused."""
        inputs = self._inputs
        turning = np.flatnonzero(self._turn_at <= now)
        heading = self._random.uniform(-math.pi, math.pi, len(turning))
        inputs["move_x"][turning], inputs["move_y"][turning] = np.cos(heading), np.sin(heading)
        self._turn_at[turning] = now + self._random.uniform(1, 3, len(turning))
        self._turned_at[turning] = now

        for axis, move in enumerate((inputs["move_x"], inputs["move_y"])):
            leaving = (np.abs(position[:, axis]) > half_extent) & (position[:, axis] * move > 0)
            move[leaving] *= -1
        inputs["yaw"] = np.degrees(np.arctan2(inputs["move_y"], inputs["move_x"]))
        inputs["sequence"] += 1
        return inputs
