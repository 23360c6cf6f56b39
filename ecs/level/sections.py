"""Reads the sections of a packed level, one after another."""

from struct import Struct
from typing import Any

import numpy as np

from ecs.arrays import Array

MAX_MAGNITUDE = 1e9  # of any figure, so that walking on it stays finite


class Sections:
    """Each method takes the next section, or raises ValueError if the level ends first."""

    def __init__(self, packed: bytes) -> None:
        self._rest = memoryview(packed)

    def fields(self, layout: Struct) -> tuple[Any, ...]:
        """The numbers that `layout` describes."""
        return layout.unpack(self._take(layout.size))

    def array(self, dtype: np.dtype[np.generic] | str, count: int) -> Array:
        """A new array of `count` items."""
        return np.frombuffer(self._take(count * np.dtype(dtype).itemsize), dtype).copy()

    def _take(self, size: int) -> memoryview:
        if size > len(self._rest):
            raise ValueError("the packed level is cut short")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken
