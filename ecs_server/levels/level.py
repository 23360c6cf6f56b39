"""A level that is ready to play on."""

import base64
import zlib
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ecs.level.geometry import PLANE, PREFIX, Geometry
from ecs_server.levels.limits import BoundedPlan
from ecs_server.levels.packing import pack
from ecs_server.levels.plan import Art, LevelObject, Note, Plan, Point, Region, Wall
from systems.physics.probes import ground_at

MAIN = ""  # the name of the level in [map] itself
MAX_PACKED_BYTES = 1 << 27
MAX_RECORDED_ART = 100_000  # triangles; with more, a replay shows the triangles that block
_ART_ROW = np.dtype([("triangles", "<f4", (3, 3)), ("colours", "u1", 3), ("doors", "<u2")])


@dataclass(frozen=True)
class Level:
    """A loaded level: its packed walls and ground, its spawn points, regions and objects."""

    packed: bytes  # all that clients get
    spawns: list[Point]
    regions: list[Region]
    packed_regions: bytes  # solid i is region i
    notes: list[Note] = field(default_factory=list, compare=False)
    objects: list[LevelObject] = field(default_factory=list)
    spawn_heights: list[float] = field(default_factory=list)  # the z of each, on a mesh level
    art: Art | None = field(default=None, compare=False)

    @classmethod
    def of(cls, plan: Plan) -> "Level":
        """Pack an importer's plan. Raises LevelError if it is past the limits."""
        outlines = [Wall(region.points) for region in plan.regions]
        packed = pack(plan)
        land = Geometry.unpack(packed) if plan.objects else PLANE
        objects = [
            replace(each, z=ground_at(land, *each.point)[0]) if each.z is None else each
            for each in plan.objects
        ]
        if plan.triangles is not None:
            objects = [replace(each, names_floor=True) for each in objects]
        places = plan.spawns, plan.regions, pack(Plan(outlines))
        return cls(packed, *places, plan.notes, objects, plan.spawn_heights, plan.art)

    @property
    def hash(self) -> bytes:
        """The SHA-256 of the walls and ground, by which clients know which level they have."""
        return bytes(PREFIX.unpack_from(self.packed)[2])

    def looks_like(self, other: "Level | None") -> bool:
        """Whether the two are equal in their art too, which `==` leaves out."""
        if self is other:
            return True
        if other is None or self != other or (self.art is None) != (other.art is None):
            return False
        return all(map(np.array_equal, self.art or (), other.art or ()))

    @cached_property
    def geometry(self) -> Geometry:
        """The walls and ground, as the collision kernels take them."""
        return Geometry.unpack(self.packed)

    @cached_property
    def region_shapes(self) -> Geometry:
        """The regions' outlines as solids, for finding which regions a point is in."""
        return Geometry.unpack(self.packed_regions)

    @cached_property
    def as_json(self) -> dict[str, Any]:
        """The level as JSON data, which is how a recording stores it."""
        regions = [
            {key: value for key, value in asdict(region).items() if value is not None}
            for region in self.regions
        ]
        objects = {"objects": [vars(each) for each in self.objects]} if self.objects else {}
        heights = {"spawn_heights": self.spawn_heights} if self.spawn_heights else {}
        data = {"packed": _to_text(self.packed), "spawns": self.spawns, "regions": regions}
        if self.art and len(self.art.triangles) <= MAX_RECORDED_ART:
            data["art"] = _to_text(np.rec.fromarrays(self.art, _ART_ROW).tobytes())
        return data | objects | heights

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Level":
        """The reverse of `as_json`. The limits on what it holds apply again."""
        packed, art = _from_text(data["packed"]), None
        if "art" in data:
            rows = np.frombuffer(_from_text(data["art"]), _ART_ROW)
            art = Art(*(rows[name].copy() for name in Art._fields))
        bounded = BoundedPlan()
        for point in data["spawns"]:
            bounded.add_spawn(tuple(point))  # a list would equal no (x, y), and lose its height
        for region in data["regions"]:
            bounded.add_region(Region(**region))
        for each in data.get("objects", ()):
            bounded.add_object(LevelObject(**each | {"point": tuple(each["point"])}))
        heights = [float(z) for z in data.get("spawn_heights", ())]
        return replace(cls.of(bounded.plan), packed=packed, spawn_heights=heights, art=art)


def _to_text(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 1)).decode()


def _from_text(text: str) -> bytes:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text), MAX_PACKED_BYTES)
    except zlib.error as error:
        raise ValueError(str(error)) from None
