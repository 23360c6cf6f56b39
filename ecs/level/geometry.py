"""A level's walls and ground, in the packed form that the server and every client walk on.

docs/reference/level-format.md gives the layout.
"""

from struct import Struct
from typing import NamedTuple

import numpy as np

from ecs.arrays import Array
from ecs.level.doors import NO_DOORS, Doors
from ecs.level.mesh import NO_MESH, Mesh
from ecs.level.sections import MAX_MAGNITUDE, Sections

MAGIC, VERSION, MESH_VERSION = b"ECSL", 1, 2
HASH_BYTES = 16
PREFIX = Struct(f"<4sI{HASH_BYTES}s")  # the hash covers all that follows it
COUNTS = Struct("<8I")  # segments, solids, grid size (2), items, ground size (2), doors
PLACES = Struct("<8d")  # grid x, y and cell; ground x, y, spacing, z and z step
SOLID = np.dtype([("first", "<u4"), ("count", "<u4"), ("top", "<f4")])
AX, AY, BX, BY, TOP = range(5)  # the columns of `Geometry.segments`


class Geometry(NamedTuple):
    """One level's collision data, as arrays that kernels read.

    A segment is one straight wall, and a solid is a closed shape of segments. A grid lists those
    that touch each cell, and a heightmap gives the ground. A mesh level has triangles, and neither
    segments nor solids.
    """

    segments: Array  # (segments, 5) UU: x and y of both ends, then the top's z (inf: a full wall)
    solid_spans: Array  # (solids, 2) the first segment and the count, of each closed shape
    solid_tops: Array  # (solids,) UU: the z of each one's top
    grid_x: float  # UU; the grid's lowest corner
    grid_y: float  # UU
    grid_cell: float  # UU; the side of a cell
    grid_width: int  # cells
    grid_height: int  # cells
    # (2 * grid_width * grid_height + 1,) offsets into `items`. Cell c has the segments
    # items[cells[2c]:cells[2c + 1]], and the solids items[cells[2c + 1]:cells[2c + 2]].
    cells: Array
    items: Array  # (listed,) numbers of segments and of solids
    ground_x: float  # UU; where the first height sample is
    ground_y: float  # UU
    ground_spacing: float  # UU between samples
    ground_z: float  # UU; the z of a sample of 0
    ground_z_step: float  # UU for each unit of a sample
    heights: Array  # (rows, columns) uint16; empty for flat ground at `ground_z`
    mesh: Mesh
    doors: Doors

    def with_doors(self, open_doors: Array) -> "Geometry":
        """The same level with another `Doors.open`. Nothing is copied."""
        return self._replace(doors=self.doors._replace(open=open_doors))

    @classmethod
    @np.errstate(invalid="ignore")  # widening a signalling NaN would warn
    def unpack(cls, packed: bytes) -> "Geometry":
        """Read a packed level. Raises ValueError for a bad index, since kernels check none."""
        sections = Sections(packed)
        magic, version, _ = sections.fields(PREFIX) if len(packed) >= PREFIX.size else (b"", 0, 0)
        if magic != MAGIC or version not in (VERSION, MESH_VERSION):
            raise ValueError(f"not a packed level of version {VERSION} or {MESH_VERSION}")
        segments, solids, width, height, items, columns, rows, doors = sections.fields(COUNTS)
        places, take = sections.fields(PLACES), sections.array
        ends, shapes = take("<f4", 5 * segments).reshape(-1, 5), take(SOLID, solids)
        cells, listed = take("<u4", 2 * width * height + 1), take("<u4", items)
        heights = take("<u2", rows * columns).reshape(rows, columns)
        mesh = Mesh.read(sections) if version == MESH_VERSION else NO_MESH
        parts = segments, solids, len(mesh.triangles)
        grid_x, grid_y, grid_cell, ground_x, ground_y, spacing, z, z_step = places
        geometry = cls(
            segments=ends.astype(np.float64),
            solid_spans=np.column_stack([shapes["first"], shapes["count"]]).astype(np.int64),
            solid_tops=shapes["top"].astype(np.float64),
            grid_x=grid_x,
            grid_y=grid_y,
            grid_cell=grid_cell,
            grid_width=width,
            grid_height=height,
            cells=cells.astype(np.int32),
            items=listed.astype(np.int32),
            ground_x=ground_x,
            ground_y=ground_y,
            ground_spacing=spacing,
            ground_z=z,
            ground_z_step=z_step,
            heights=heights,
            mesh=mesh,
            doors=Doors.read(sections, doors, parts) if doors else NO_DOORS,
        )
        if not (all(abs(each) <= MAX_MAGNITUDE for each in places) and geometry._is_consistent()):
            raise ValueError("the packed level contradicts itself")
        return geometry

    def _is_consistent(self) -> bool:
        sizes: Array = np.diff(self.cells.astype(np.int64))  # 32 bits could wrap into huge sizes
        if self.cells[0] != 0 or self.cells[-1] != len(self.items) or (sizes < 0).any():
            return False
        limits = np.repeat(np.resize([len(self.segments), len(self.solid_tops)], len(sizes)), sizes)
        tops = np.append(self.segments[:, TOP], self.solid_tops)
        return bool(
            ((self.items >= 0) & (self.items < limits)).all()
            and (self.solid_spans.sum(axis=1) <= len(self.segments)).all()
            and (np.abs(self.segments[:, :TOP]) <= MAX_MAGNITUDE).all()
            and ((np.abs(tops) <= MAX_MAGNITUDE) | (tops == np.inf)).all()
            and min(self.grid_width, self.grid_height, self.grid_cell, self.ground_spacing) >= 1
            and (self.heights.shape == (0, 0) or min(self.heights.shape) >= 2)
            and not (len(self.mesh.triangles) and len(tops))
        )


PLANE = Geometry.unpack(
    PREFIX.pack(MAGIC, VERSION, b"")
    + COUNTS.pack(0, 0, 1, 1, 0, 0, 0, 0)
    + PLACES.pack(0, 0, 1, 0, 0, 1, 0, 0)
    + bytes(12)
)
