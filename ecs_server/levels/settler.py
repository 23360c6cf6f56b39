"""Stands characters on the floor and clear of walls, on whichever kind of level each is."""

import numpy as np

from ecs.entities import Array, EntityStore
from ecs.level.table import LevelTable
from systems.movement import body_of
from systems.physics.mesh_settling import RESIDENT, Flood, MeshTables, settle_on_meshes
from systems.physics.settling import settle


class Settler:
    """Calls no kernel for a kind of level that is not in use, so that it need not be compiled."""

    def __init__(self, entities: EntityStore) -> None:
        self._entities = entities
        self._opened, self._opened_of = LevelTable(), entities.levels.terrains

    def stand(
        self,
        rows: Array,
        position: Array,
        velocity: Array,
        spaces: Array,
        arrival: int,
        before: LevelTable | None = None,
    ) -> Array:
        """Settle `rows`, (n,), of these columns. Returns which of them are shut in, or lost.

        `arrival` is one of those in mesh_settling.py. `before` has the levels until a reload.
        """
        levels, settings = self._entities.levels, self._entities.settings
        shut_in = np.zeros(len(rows), np.bool_)
        if not levels.ever_set:
            edge = settings.world.half_extent
            position[rows, :2] = np.clip(position[rows, :2], -edge, edge)
            position[rows, 2] = velocity[rows, 2] = 0
            return shut_in
        on_mesh, body = levels.are_meshes(spaces), body_of(settings)
        if on_mesh.any():
            opened, chosen = self._with_doors_open().entries, spaces[on_mesh]
            now = levels.walls.entries, levels.wall_numbers(chosen)
            past = opened if before is None else before.entries
            tables, lost = MeshTables(*now, opened, past, levels.numbers(chosen)), shut_in[on_mesh]
            columns = rows[on_mesh], position, velocity
            settle_on_meshes(tables, body, arrival, *columns, Flood.allocate(), lost)
            shut_in[on_mesh] = lost
        if not on_mesh.all():
            gait, chosen = settings.movement, spaces[~on_mesh]
            jump_height = gait.jump_z_velocity * gait.jump_z_velocity / (-2 * gait.gravity_z)
            shut_in[~on_mesh] = settle(
                levels.walls,
                levels.wall_numbers(chosen),
                body,
                rows[~on_mesh],
                position,
                velocity,
                climb=max(gait.max_step_height, jump_height),
                resident=arrival == RESIDENT,
                before=None if before is None else (before, levels.numbers(chosen)),
            )
        return shut_in

    def _with_doors_open(self) -> LevelTable:
        terrains = self._entities.levels.terrains
        if terrains is not self._opened_of:
            self._opened, self._opened_of = LevelTable(), terrains
        for each in terrains[len(self._opened.geometries) :]:
            all_open = np.arange(len(each.geometry.doors.open)) > 0
            self._opened.append(each.geometry.with_doors(all_open))
        return self._opened
