"""Saves which instance a character is in and where its exit is, for when the instance has gone."""

from dataclasses import replace

import numpy as np

from ecs.components import Identity
from ecs.entities import Array, EntityStore
from ecs_server.game.instances import INSTANCE_SPACES, Exit, InstanceTable
from ecs_server.levels.spaces import SpaceLevels
from ecs_server.persistence.saved_levels import LEVEL_COLUMN, key_of
from ecs_server.store.records import SavedState

# Its id, its space, and its exit's x, y and space. With no exit, the last is its own space.
INSTANCE_COLUMN = "instance"
INSTANCE_VALUES = np.dtype(np.float64)


class SavedInstances:
    """Writes and reads the instance column. A game that opens none saves no such column."""

    def __init__(self, entities: EntityStore, levels: SpaceLevels, table: InstanceTable) -> None:
        self._entities, self._levels, self._table = entities, levels, table

    def columns_of(self, rows: Array) -> dict[str, Array]:
        """What to save for these characters, besides their other columns."""
        if not self._table.opened_count:
            return {}
        spaces, places = np.unique(self._entities[Identity].space[rows], return_inverse=True)
        values = np.array([*map(self._values_of, spaces.tolist())], INSTANCE_VALUES)
        return {INSTANCE_COLUMN: values.reshape(-1, 5)[places]}

    def is_shut_out(self, saved: SavedState) -> bool:
        """Whether its instance has gone, or its space is now an instance that it was never in."""
        instance_id, space, *_ = saved.columns.get(INSTANCE_COLUMN) or (0, 0)
        was_in = instance_id if space == saved.space else 0  # else the column is left over
        instance = self._table.by_space.get(saved.space)
        return bool(was_in != (instance.id if instance else 0))

    def exit_of(self, saved: SavedState) -> Exit | None:
        """None if it has none, or if that lies in an instance, which may be anyone's by now."""
        _, space, x, y, exit_space = saved.columns.get(INSTANCE_COLUMN) or (0,) * 5
        if space != saved.space or int(exit_space) in INSTANCE_SPACES:
            return None
        return x, y, int(exit_space)

    def moved(self, saved: SavedState, x: float, y: float, space: int) -> SavedState:
        """The state as if it had been saved at that place."""
        columns = saved.columns | {LEVEL_COLUMN: key_of(self._levels.name_of(space))}
        position = [x, y, 0.0]
        if self._entities.levels.of(space).is_mesh:
            position = self._levels.on_floor(np.array([(x, y)]), np.array([space]))[0].tolist()
        return replace(saved, space=space, position=position, columns=columns)

    def _values_of(self, space: int) -> tuple[float, ...]:
        if instance := self._table.by_space.get(space) or self._table.closed.get(space):
            return instance.id, space, *(instance.exit or (0, 0, space))
        return 0, 0, 0, 0, 0
