"""Walkers that turn, sprint and jump at random, stepped as the server steps them."""

from typing import NamedTuple

import numpy as np

from ecs.components import JUMP, SPRINT
from ecs.kernels import kernel
from ecs.level.table import LevelTable
from systems.movement import body_of
from systems.physics.mesh_settling import NAMED, Flood, MeshTables, settle_on_meshes
from systems.physics.stepping import step
from systems.physics.walking import Gait

SECONDS = 33_333 / 1e6  # of a step, as an input's duration_us gives it


class Stretch(NamedTuple):
    """Some steps of every walker. Step i leads from `states[i]` to `states[i + 1]`."""

    sticks: np.ndarray  # (steps, walkers, 2) float32
    buttons: np.ndarray  # (steps, walkers)
    states: np.ndarray  # (steps + 1, walkers, 6) float32: position and velocity


@kernel
def step_through(level, body, gait, sticks, buttons, states, speed_scale, seconds):
    for walker in range(states.shape[1]):
        for at in range(len(buttons)):
            old, new, stick = states[at, walker], states[at + 1, walker], sticks[at, walker]
            x, y, z = np.float64(old[0]), np.float64(old[1]), np.float64(old[2])
            state = x, y, z, np.float64(old[3]), np.float64(old[4]), np.float64(old[5])
            move = np.float64(stick[0]), np.float64(stick[1])
            state = step(level, body, gait, state, move, buttons[at, walker], speed_scale, seconds)
            new[0], new[1], new[2], new[3], new[4], new[5] = state


class Walk:
    """One level and one set of settings."""

    def __init__(self, level, settings, seed=0):
        self.level, self.body, self.gait = level, body_of(settings), Gait.of(settings.movement)
        self.random = np.random.default_rng(seed)

    def run(self, states, sticks, buttons, speed_scale=1.0, seconds=SECONDS):
        """From `states`, (walkers, 6). The controls are broadcast to `buttons`' shape."""
        buttons = np.array(buttons, np.int64, order="C")
        sticks = np.array(np.broadcast_to(sticks, (*buttons.shape, 2)), np.float32, order="C")
        path = np.empty((len(buttons) + 1, len(states), 6), np.float32)
        path[0] = states
        rules = self.level, self.body, self.gait
        step_through(*rules, sticks, buttons, path, float(speed_scale), float(seconds))
        return Stretch(sticks, buttons, path)

    def at_rest(self, places):
        """The states of those of `places`, (n, 3), that have a free floor near."""
        position, table = np.array(places, np.float32, ndmin=2), LevelTable([self.level])
        velocity, rows = np.zeros_like(position), np.arange(len(position))
        numbers, lost = np.zeros_like(rows), np.zeros(len(rows), np.bool_)
        tables = MeshTables(table.entries, numbers, table.entries, table.entries, numbers)
        settle_on_meshes(tables, self.body, NAMED, rows, position, velocity, Flood.allocate(), lost)
        return np.hstack([position, velocity])[~lost]

    def starts(self, count):
        """On random floors, by their area, where there is room to walk."""
        triangles = self.level.mesh.triangles.reshape(-1, 3, 3).astype(float)
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        area = np.abs(normals[:, 2])
        area *= np.hypot(normals[:, 0], normals[:, 1]) < area * self.body.walkable_slope
        chosen = triangles[self.random.choice(len(area), 2 * count + 20, p=area / area.sum())]
        weights = self.random.dirichlet((1, 1, 1), len(chosen))
        states = self.at_rest((chosen * weights[..., None]).sum(axis=1))
        return states[self.can_leave(states)][:count]

    def can_leave(self, states):
        """Whether some stick, with or without jumping, takes each a radius away in a second."""
        angles = np.arange(32) * np.pi / 8
        sticks = np.tile(np.column_stack([np.cos(angles), np.sin(angles)]), (len(states), 1))
        buttons = np.tile(np.arange(32) // 16 * JUMP, (30, len(states)))
        path = self.run(np.repeat(states, 32, axis=0), sticks, buttons).states[..., :3]
        furthest = np.linalg.norm(path - path[0], axis=2).max(axis=0)
        return (furthest.reshape(-1, 32) > self.body.radius).any(axis=1)

    def roam(self, walkers, seconds, speed_scale=1.0, steps=300):
        """Yields stretches of `steps`. One who has fallen out starts the next one anew."""
        starts = states = self.starts(walkers)
        for _ in range(round(seconds / SECONDS / steps)):
            shape = steps, len(states)
            turns = np.cumsum(self.random.random(shape) < 1 / 30, axis=0)
            pick = turns, np.arange(len(states))
            angles = self.random.uniform(0, 2 * np.pi, shape)[pick]
            push = self.random.choice([1, 1, 1, 0.3], shape)[pick]
            sticks = np.stack([np.cos(angles) * push, np.sin(angles) * push], axis=2)
            buttons = SPRINT * (self.random.random(shape) < 0.5)[pick]
            buttons |= JUMP * (self.random.random(shape) < 1 / 60)
            yield (stretch := self.run(states, sticks, buttons, speed_scale))
            states = stretch.states[-1].copy()
            if not len(self.level.heights):
                fallen = states[:, 2] <= self.level.ground_z
                states[fallen] = starts[fallen]
