"""Keeps a plan within its limits as an importer adds to it."""

import json
from dataclasses import replace

from ecs.level.doors import MAX_DOORS
from ecs_server.levels.packing import MAX_COORDINATE, MAX_SEGMENTS
from ecs_server.levels.plan import Door, LevelError, LevelObject, Plan, Point, Region, Wall

MAX_SPAWNS = 10_000
MAX_REGIONS = 10_000
MAX_OBJECTS = 250_000
MAX_OBJECT_TEXT = 32 << 20  # characters
MAX_REGION_TEXT = 4 << 20  # characters; a template can repeat its properties many times over


class BoundedPlan:
    """Builds a `Plan`. Each method raises LevelError rather than let it pass a limit."""

    def __init__(self) -> None:
        self.plan = Plan()
        self._door_numbers: dict[str, int] = {}
        self._segments = 0
        self._region_points = 0
        self._region_text = 0
        self._object_text = 0

    def add_wall(self, wall: Wall) -> None:
        """Add a wall, whose segments count against MAX_SEGMENTS."""
        self._segments += len(wall.points) - (not wall.closed)
        _check_count(self._segments, MAX_SEGMENTS, "wall segments")
        _check_range(wall.points)
        self.plan.walls.append(wall)

    def add_door(self, name: str, starts_open: bool) -> int:
        """The number of the door of that name. It starts open if any of its parts says so."""
        doors = self.plan.doors
        number = self._door_numbers.setdefault(name, len(doors) + 1)
        _check_count(number, MAX_DOORS, "doors")
        if number > len(doors):
            doors.append(Door(name))
        if starts_open:
            doors[number - 1] = Door(name, True)
        return number

    def add_spawn(self, point: Point) -> None:
        """Add a spawn point, which counts against MAX_SPAWNS."""
        _check_count(len(self.plan.spawns) + 1, MAX_SPAWNS, "spawn points")
        _check_range([point])
        self.plan.spawns.append(point)

    def add_region(self, region: Region) -> None:
        """Add a region. Its points and the text of its properties are limited too."""
        try:
            text = json.dumps([region.name, region.kind, region.properties], allow_nan=False)
        except ValueError:
            raise LevelError("a property is not a finite number") from None
        self._region_text += len(text)
        self._region_points += len(region.points)
        _check_count(len(self.plan.regions) + 1, MAX_REGIONS, "regions")
        _check_count(self._region_points, MAX_SEGMENTS, "points in regions")
        _check_count(self._region_text, MAX_REGION_TEXT, "characters of region properties")
        _check_range(region.points)
        self.plan.regions.append(region)

    def add_object(self, added: LevelObject) -> None:
        """Add an object that may place a prefab. The text of its properties is limited too."""
        self._object_text += len(json.dumps([added.key, added.name, added.kind, added.properties]))
        _check_count(len(self.plan.objects) + 1, MAX_OBJECTS, "objects")
        _check_count(self._object_text, MAX_OBJECT_TEXT, "characters of object properties")
        _check_range([added.point, (added.z or 0, 0)])
        self.plan.objects.append(replace(added, yaw=(added.yaw + 180) % 360 - 180))


def _check_count(count: int, most: int, things: str) -> None:
    if count > most:
        raise LevelError(f"the level has more than {most:,} {things}")


def _check_range(points: list[Point]) -> None:
    if not all(abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE for x, y in points):
        raise LevelError(f"lies more than {MAX_COORDINATE:,.0f} UU from the origin")
