"""Which way each NPC should lean, to keep clear of the others."""

import math
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper
from systems.navigation.graph import Struct, whole
from systems.navigation.lookup import clamp, length
from systems.navigation.orders import ARRIVED, CHARACTER
from systems.navigation.walkers import Walkers

AHEAD_SECONDS = 0.4  # how far off a meeting is avoided
MAX_NEIGHBOURS = 16  # looked at in each of three rows of cells
FEW, CROWD_PUSH = 2, 0.7  # with more neighbours than the first, a push is at most the second
CELL_SPACINGS = 2.0  # the side of a cell

NEIGHBOUR = np.dtype(
    [
        *((name, "f4") for name in ("x", "y", "z", "vx", "vy")),
        *((name, "i4") for name in ("space", "row")),
        ("gathering", "i4"),  # if it rests at its goal, a number for that goal; else -1
    ]
)


class NpcGrid(NamedTuple):
    """The NPCs, sorted into a hashed grid."""

    neighbours: Array  # (n,) NEIGHBOUR
    first: Array  # (a power of two + 3,) cell c has neighbours[first[c + 1]:first[c + 2]]
    gathered: Array  # (that power of two, 2) how many rest at each goal, and how many have arrived
    spacing: float  # UU that they keep between their axes
    height: float  # UU; those further above or below are on another floor


@helper
def sort_crowd(crowd: NpcGrid, walkers: Walkers) -> None:
    crowd.first[:] = 0
    crowd.gathered[:] = 0
    position, velocity = walkers.position, walkers.velocity
    for row in walkers.rows:
        crowd.first[_cell(crowd, position[row, 0], position[row, 1], walkers.spaces[row]) + 1] += 1
    for cell in range(1, len(crowd.first)):
        crowd.first[cell] += crowd.first[cell - 1]
    for row in walkers.rows:
        cell = _cell(crowd, position[row, 0], position[row, 1], walkers.spaces[row]) + 1
        crowd.first[cell] -= 1
        each, order = crowd.neighbours[crowd.first[cell]], walkers.orders[row]
        each.x, each.y, each.z = position[row, 0], position[row, 1], position[row, 2]
        each.vx, each.vy = velocity[row, 0], velocity[row, 1]
        each.space, each.row, each.gathering = walkers.spaces[row], row, -1
        if order.status == ARRIVED or order.held:
            each.gathering = gathering_of(crowd, order)
            crowd.gathered[each.gathering, 0] += 1
            crowd.gathered[each.gathering, 1] += order.status == ARRIVED


@helper
def _cell(crowd: NpcGrid, x: float, y: float, space: int) -> int:
    """Cells that follow one another in x do so here too, but for where the table wraps."""
    side = CELL_SPACINGS * crowd.spacing
    column, line = whole(np.floor(x / side)), whole(np.floor(y / side))
    return int((column + line * 40_503 + space * 7_919) & (len(crowd.gathered) - 1))


@helper
def gathering_of(crowd: NpcGrid, order: Struct) -> int:
    """The same for all who have one goal, and seldom for others."""
    key = whole(order.target_id)
    if order.goal_kind < CHARACTER:
        key = whole(order.asked_x) * 73_856_093 + whole(order.asked_y) * 19_349_663
    return int((key + order.space * 7_919) & (len(crowd.gathered) - 1))


@helper
def lean(
    crowd: NpcGrid, walkers: Walkers, row: int, vx: float, vy: float
) -> tuple[float, float, bool]:
    """A push for one that wants this velocity, and whether it meets a gathering at its goal."""
    order, spacing, space = walkers.orders[row], crowd.spacing, walkers.spaces[row]
    x, y, z = walkers.position[row, 0], walkers.position[row, 1], walkers.position[row, 2]
    speed, gathering = length(vx, vy), gathering_of(crowd, order)
    target = order.target_row if order.goal_kind == CHARACTER else -1
    ahead = 1.3 * spacing / speed if speed > 0 else 0.0
    push_x, push_y, is_blocked, near = 0.0, 0.0, False, 0
    for line in range(-1, 2):
        look_y = y + vy * ahead + line * CELL_SPACINGS * spacing
        cell = _cell(crowd, x + vx * ahead, look_y, space)
        first, end = crowd.first[cell], crowd.first[cell + 3]
        for index in range(first, end, (end - first) // MAX_NEIGHBOURS + 1):
            other = crowd.neighbours[index]
            if other.space != space or abs(other.z - z) > crowd.height:
                continue
            if other.row == row or other.row == target:
                continue
            dx, dy = np.float64(other.x - x), np.float64(other.y - y)
            squared = dx * dx + dy * dy
            near += int(squared < 4 * spacing * spacing)
            if speed == 0:
                if other.gathering >= 0 and squared < 0.8 * spacing * spacing:
                    away_x, away_y = _apart(dx, dy, spacing, row, other.row)
                    push_x, push_y = push_x + away_x, push_y + away_y
            else:
                if squared < spacing * spacing:
                    away_x, away_y = _apart(dx, dy, spacing, row, other.row)
                    if vx * other.vx + vy * other.vy <= 0:
                        # It queues only behind those that go its way.
                        back = (away_x * vx + away_y * vy) / (speed * speed)
                        away_x, away_y = away_x - vx * back, away_y - vy * back
                    push_x, push_y = push_x + 2 * away_x, push_y + 2 * away_y
                away_x, away_y = _aside(dx, dy, vx - other.vx, vy - other.vy, spacing)
                push_x, push_y = push_x + away_x, push_y + away_y
            if other.gathering == gathering and squared < 2 * spacing * spacing:
                is_blocked |= dx * (order.goal_x - x) + dy * (order.goal_y - y) > 0
    if speed > 0 and near > FEW:  # in a crowd, a sharp turn only meets someone else
        size = max(length(push_x, push_y) / CROWD_PUSH, 1.0)
        push_x, push_y = push_x / size, push_y / size
    return push_x, push_y, is_blocked


@helper
def _apart(dx: float, dy: float, spacing: float, row: int, other: int) -> tuple[float, float]:
    """Away from one that is too near. Two on one spot part in a direction that their rows give."""
    distance = length(dx, dy)
    if distance < 1:
        sign = 1.0 if row < other else -1.0
        dx, dy = (row + other) % 7 - 3.5, (row * other) % 5 - 2.5
        return sign * dx / length(dx, dy), sign * dy / length(dx, dy)
    strength = (1 - distance / spacing) / distance
    return -dx * strength, -dy * strength


@helper
def _aside(dx: float, dy: float, vx: float, vy: float, spacing: float) -> tuple[float, float]:
    """Sideways from where it would pass another, which it nears at (vx, vy)."""
    closing, squared = dx * vx + dy * vy, vx * vx + vy * vy
    if closing <= 0 or closing >= AHEAD_SECONDS * squared:
        return 0.0, 0.0
    speed = math.sqrt(squared)
    miss = (vx * dy - vy * dx) / speed  # positive if the other passes on its left
    if abs(miss) >= spacing:
        return 0.0, 0.0
    strength = clamp(2 - 2 * abs(miss) / spacing, 0.0, 1.0) * (
        1 - 0.5 * closing / squared / AHEAD_SECONDS
    )
    # Head on, both keep to the same hand, which also sorts two crowds into lanes.
    strength *= (1.5 if miss > -0.2 * spacing else -1.5) / speed
    return vy * strength, -vx * strength
