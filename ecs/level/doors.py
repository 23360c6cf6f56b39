"""Which parts of a level belong to doors, and which doors are open."""

from struct import Struct
from typing import NamedTuple

import numpy as np

from ecs.arrays import Array
from ecs.level.sections import Sections

MAX_DOORS = 4096
NAMES_SIZE = Struct("<I")


class Doors(NamedTuple):
    """Doors are numbered from 1, and 0 marks a fixed part. Without doors, all arrays are empty."""

    open: Array  # (doors + 1,) bool; the parts of an open door block nothing
    of_segments: Array  # (segments,) uint16
    of_solids: Array  # (solids,) uint16
    of_triangles: Array  # (triangles,) uint16
    text: Array  # (bytes,) uint8: each door's name in UTF-8, then a zero

    @property
    def names(self) -> list[str]:
        """Door 1's name comes first."""
        return self.text.tobytes().decode().split("\0")[:-1]

    @classmethod
    def read(cls, sections: Sections, count: int, parts: tuple[int, int, int]) -> "Doors":
        """Read a packed level's doors. `parts` counts its segments, solids and triangles."""
        segments, solids, triangles = (sections.array("<u2", each) for each in parts)
        starts_open = np.append(False, sections.array("u1", count) != 0)
        text = sections.array("u1", *sections.fields(NAMES_SIZE))
        doors = cls(starts_open, segments, solids, triangles, text)
        highest = max(each.max(initial=0) for each in (segments, solids, triangles))
        if not (highest <= count <= MAX_DOORS and len(doors.names) == count and text[-1] == 0):
            raise ValueError("the packed level's doors contradict themselves")
        return doors


NO_DOORS = Doors(*(np.zeros(0, dtype) for dtype in ("?", "<u2", "<u2", "<u2", "u1")))
