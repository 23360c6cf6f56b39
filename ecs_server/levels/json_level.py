"""Imports our own JSON level format, which docs/reference/level-format.md describes."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from ecs_server.levels.files import within
from ecs_server.levels.limits import BoundedPlan
from ecs_server.levels.packing import MAX_COORDINATE
from ecs_server.levels.plan import LevelError, LevelObject, Plan, Region, Wall

VERSION_KEY = "ecs_level"
VERSION = 1

Points = Annotated[list[tuple[StrictFloat, StrictFloat]], Field(fail_fast=True)]


class _Strict(BaseModel):
    """Refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Wall(_Strict):
    """One item of the file's `walls`."""

    points: Points = Field(min_length=2)
    closed: bool = True
    height: StrictFloat | None = Field(None, ge=0, le=MAX_COORDINATE)
    door: StrictStr | None = None
    open: StrictBool = False


class _Region(_Strict):
    """One item of the file's `regions`."""

    name: str
    points: Points = Field(min_length=1)
    kind: str = ""
    properties: dict[str, Any] = {}


class _Object(_Strict):
    """One item of the file's `objects`."""

    id: StrictInt | StrictStr
    kind: str = Field(alias="class")
    position: list[StrictFloat] = Field(min_length=2, max_length=3)
    yaw: StrictFloat = 0
    name: str = ""
    properties: dict[str, Any] = {}

    def converted(self) -> LevelObject:
        if (key := str(self.id).strip()) in ("", "0"):
            raise LevelError("an id cannot be 0 or empty, which refer to no object")
        x, y, *rest = self.position
        z = rest[0] if rest else None
        return LevelObject(key, self.kind, (x, y), z, self.yaw, self.name, self.properties, True)


class _Level(_Strict):
    """The whole file."""

    ecs_level: int
    walls: list[_Wall] = Field([], fail_fast=True)
    spawns: Points = []
    regions: list[_Region] = Field([], fail_fast=True)
    objects: list[_Object] = Field([], fail_fast=True)


def import_json_level(document: dict[str, Any]) -> Plan:
    """Check a parsed level file and turn it into a plan. Call it inside `within`."""
    if (version := document[VERSION_KEY]) != VERSION:
        raise LevelError(f"{VERSION_KEY} is {version!r:.40}; only version {VERSION} can be read")
    level, bounded = _Level.model_validate(document), BoundedPlan()
    for number, wall in enumerate(level.walls):
        with within(f"walls.{number}"):
            height = math.inf if wall.height is None else wall.height
            if wall.open and wall.door is None:
                raise LevelError('only a door can be open; give it a name with "door"')
            door = 0 if wall.door is None else bounded.add_door(wall.door, wall.open)
            bounded.add_wall(Wall(wall.points, wall.closed and len(wall.points) > 2, height, door))
    for number, point in enumerate(level.spawns):
        with within(f"spawns.{number}"):
            bounded.add_spawn(point)
    for number, region in enumerate(level.regions):
        with within(f"regions.{number}"):
            bounded.add_region(Region(region.name, region.points, region.kind, region.properties))
    for number, each in enumerate(level.objects):
        with within(f"objects.{number}"):
            bounded.add_object(each.converted())
    return bounded.plan
