"""Packs the replicated columns into each character's records, and notes when they change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ecs.components import NEVER, Ownership, Pace, Records
from ecs.schedule import System
from ecs.world import Array, World, column, specs_of

Field = tuple[type, str]  # a component, and one of its columns


class Shadow(NamedTuple):
    """A column as it was last packed. Compared whole, which is quick, since few rows change."""

    value: Array = column(np.uint8, 0)


class PackRecords(System):
    def __init__(self, world: World, public: Sequence[Field], private: Sequence[Field]) -> None:
        self._packed: list[tuple[Field, type[Shadow], str, int]] = []  # and its record and offset
        widths = {}
        for record, fields in (("public", public), ("private", [(Pace, "speed_scale"), *private])):
            offset = 0
            for component, name in fields:
                spec = specs_of(component)[name]
                shadow = type(f"ShadowOf{name}", (Shadow,), {})
                world.add(shadow, value=column(np.uint8, spec.row_bytes))
                self._packed.append(((component, name), shadow, record, offset))
                offset += spec.row_bytes
            widths[record] = replace(specs_of(Records)[record], shape=(offset,))
        world.add(Records, **widths)

    def run(self, world: World) -> None:
        records = world[Records]
        # Clients start speed_scale at 1, so even a private record of all zeros must go once.
        np.putmask(records.private_tick, records.private_tick == NEVER, world.tick)
        for (component, name), shadow, record, offset in self._packed:
            old = world[shadow].value
            new = getattr(world[component], name).view(np.uint8).reshape(old.shape)
            differs = new != old
            if differs.any():
                width = old.shape[1]
                rows = np.flatnonzero(differs) // width
                rows = rows[np.diff(rows, prepend=-1) != 0]
                remote = world[Ownership].remote[rows]
                new[rows[remote]] = old[rows[remote]]  # mirrors are read-only
                rows = rows[~remote]
                old[rows] = getattr(records, record)[rows, offset : offset + width] = new[rows]
                getattr(records, f"{record}_tick")[rows] = world.tick

    def unpack(self, world: World, rows: Array) -> None:
        """Between ticks: set these mirrors' columns from their public records."""
        records = world[Records]
        records.public_tick[rows] = world.tick + 1
        for (component, name), shadow, record, offset in self._packed:
            if record == "public":
                old = world[shadow].value
                new = getattr(world[component], name).view(np.uint8).reshape(old.shape)
                old[rows] = new[rows] = records.public[rows, offset : offset + old.shape[1]]
