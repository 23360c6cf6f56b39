"""Finds the doors of a Tiled map.

Their mark is a property of our own, since maps already use the class "door" for regions.
"""

from collections.abc import Iterable

from ecs_server.levels.plan import Door, LevelError
from ecs_server.levels.tiled.marks import Subject, is_true

DOOR, OPEN = "ecs_door", "ecs_door_open"


def door_of(subjects: Iterable[Subject]) -> Door | None:
    """The door that the last of these is part of. They go from the outermost group inwards."""
    name, starts_open = None, False
    for subject in subjects:
        values = {key.strip().lower(): value for key, value in subject.values.items()}
        starts_open = is_true(values.get(OPEN, starts_open))
        if DOOR not in values:
            continue
        value = values[DOOR]
        if not is_true(value):
            name = None
        elif value is not True and str(value).strip().lower() not in ("", "true"):
            name = str(value).strip()
        elif not (name := subject.name.strip()):
            raise LevelError(f"a door needs a name: name it, or write one as the value of {DOOR}")
    return Door(name, starts_open) if name else None
