"""Where the characters were on each of the last ticks, sorted into cells for flights to search."""

import math
from typing import NamedTuple

import numpy as np

from ecs.components import Identity, Motion, Pace
from ecs.entities import Array, EntityStore, Life
from ecs.kernels import helper, kernel
from systems.flights.paths import point_of
from systems.physics.mesh_rays import MISS
from systems.physics.sweeps import first_block
from systems.physics.triangles import Point, dot, minus
from systems.spatial.grid import cell_index

CELL = 256.0  # UU
LONGEST_STEP = 200.0  # UU in a tick; a character that went further did not pass what lies between
MAX_MOMENTS = 64

TARGET = np.dtype(
    [
        ("feet", "f4", 3),  # UU
        ("step", "f4", 3),  # UU since the tick before
        ("space", "i4"),
        ("teleports", "i4"),
        ("id", "u8"),
    ]
)
NEAR = np.dtype([("point", "i8"), ("id", "u8"), ("distance", "f8")])


class Moments(NamedTuple):
    """A ring of ticks: tick t is at t modulo its length."""

    cell_size: float  # UU
    side: int  # cells along each axis, which wrap as in spatial/grid.py
    starts: Array  # (moments, side * side + 1) cell c holds starts[c] up to starts[c + 1]
    targets: Array  # (moments, room) TARGET, in order of cell
    longest_step: Array  # (moments,) UU along x or y
    first_tick: int  # the oldest that it holds
    last_tick: int
    radius: float  # UU, of a capsule
    height: float  # UU


class TargetHistory:
    """Keeps the `Moments` of the last second."""

    def __init__(self) -> None:
        self.moments = _allocate(0, 0)
        self._latest = np.zeros(0, TARGET)  # by row

    def record(self, entities: EntityStore) -> Moments:
        """Add this tick. Other nodes' characters are in it too."""
        tick, moments, movement = entities.tick, self.moments, entities.settings.movement
        length = min(entities.settings.simulation.tick_rate + 2, MAX_MOMENTS)
        first = max(moments.first_tick, tick - length + 1)
        if entities.rows > len(self._latest) or length != len(moments.starts):
            moments, first = _allocate(length, 2 * entities.rows), tick
            self._latest = np.zeros(2 * entities.rows, TARGET)
        elif moments.last_tick != tick - 1:
            first, self._latest["id"] = tick, 0
        capsule = movement.capsule_radius, max(movement.capsule_height, 2 * movement.capsule_radius)
        self.moments = moments = Moments(*moments[:5], first, tick, *capsule)
        columns = entities[Identity], entities[Motion].position, entities[Pace].teleports
        cells = np.empty(entities.rows, np.uint32)
        record_moment(moments, entities[Life].alive, *columns, self._latest, cells)
        return moments


def _allocate(length: int, room: int) -> Moments:
    side = min(max(1 << math.isqrt(room).bit_length(), 16), 512)
    starts, targets = np.zeros((length, side**2 + 1), np.int32), np.zeros((length, room), TARGET)
    return Moments(CELL, side, starts, targets, np.zeros(length), 0, -1, 0.0, 0.0)


@kernel
def record_moment(
    moments: Moments,
    alive: Array,
    identity: Identity,
    position: Array,
    teleports: Array,
    latest: Array,
    cells: Array,
) -> None:
    """Fill the moment of `last_tick`, by a counting sort. `cells` is working memory, by row."""
    at, longest = moments.last_tick % len(moments.starts), 0.0
    starts, targets = moments.starts[at], moments.targets[at]
    starts[:] = 0
    for row in range(len(alive)):
        if alive[row]:
            target, feet = latest[row], point_of(position[row])
            step = minus(feet, point_of(target["feet"]))
            has_walked = target["id"] == identity.id[row] and target["teleports"] == teleports[row]
            has_walked &= dot(step, step) <= LONGEST_STEP**2
            for axis in range(3):
                target["feet"][axis] = feet[axis]
                target["step"][axis] = step[axis] if has_walked else 0.0
            longest = max(longest, abs(target["step"][0]), abs(target["step"][1]))
            target["id"], target["teleports"] = identity.id[row], teleports[row]
            space = identity.space[row]
            target["space"] = space
            cells[row] = cell_index(moments, cell_of(feet[0]), cell_of(feet[1]), space)
            starts[cells[row]] += 1
    total = 0
    for cell in range(len(starts)):
        total += starts[cell]
        starts[cell] = total
    for row in range(len(alive)):
        if alive[row]:
            starts[cells[row]] -= 1
            targets[np.uint32(starts[cells[row]])] = latest[row]
    moments.longest_step[at] = longest


@helper
def cell_of(coordinate: float) -> int:
    """The cell number on one axis."""
    return math.floor(coordinate * (1 / CELL))


@helper
def cells_along(moments: Moments, low: float, high: float) -> tuple[int, int]:
    """The first cell number and the one after the last, with no cell twice."""
    first = cell_of(low)
    return first, min(cell_of(high) + 1, first + moments.side)


@helper
def moment_of(moments: Moments, tick: int) -> int:
    """The place in the ring of that tick, or of the nearest that is held."""
    return min(max(tick, moments.first_tick), moments.last_tick) % len(moments.starts)


@helper
def nearest_on_axis(moments: Moments, feet: Point, z: float) -> Point:
    """The point of a capsule's axis that is nearest to a height."""
    low, high = feet[2] + moments.radius, feet[2] + moments.height - moments.radius
    return feet[0], feet[1], min(max(z, low), high)


@kernel
def list_within(
    moments: Moments,
    points: Array,
    radii: Array,
    spaces: Array,
    ticks: Array,
    walls: Array,
    numbers: Array,
    found: Array,
) -> int:
    """Count the capsules that each sphere touches with no wall between, and fill `found`, NEAR.

    `points` is (n, 3). The next three and `numbers`, into `walls`, are (n,).
    """
    count = 0
    for point in range(len(points)):
        at, centre = moment_of(moments, ticks[point]), point_of(points[point])
        reach, space = radii[point] + moments.radius, spaces[point]
        left, right = cells_along(moments, centre[0] - reach, centre[0] + reach)
        first, last = cells_along(moments, centre[1] - reach, centre[1] + reach)
        for down in range(first, last):
            for across in range(left, right):
                cell = cell_index(moments, across, down, space)
                for entry in range(moments.starts[at, cell], moments.starts[at, cell + 1]):
                    target = moments.targets[at, entry]
                    feet = point_of(target["feet"])
                    gap = minus(nearest_on_axis(moments, feet, centre[2]), centre)
                    if target["space"] != space or dot(gap, gap) > reach * reach:
                        continue
                    middle = feet[0], feet[1], feet[2] + moments.height / 2
                    if first_block(walls, numbers[point], centre, middle) == MISS:
                        if count < len(found):
                            near = found[count]
                            near["point"], near["id"] = point, target["id"]
                            near["distance"] = max(math.sqrt(dot(gap, gap)) - moments.radius, 0.0)
                        count += 1
    return count
