"""What the kernels of a tick share: the NPCs' columns, and the ends of an order."""

from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs.kernels import helper
from ecs.level.geometry import Geometry
from ecs.memory import prefetch
from systems.navigation.graph import SIDES, NavGraph, Point, Struct
from systems.navigation.orders import ARRIVED, HAS_ARRIVED, NO_SEARCH, NO_WAY, QUEUED
from systems.physics.level_table import geometry_at


class Walkers(NamedTuple):
    """The NPCs on one level, and all characters' columns, as one kernel argument."""

    rows: Array  # (n,) those whose status is not UNUSED
    orders: Array
    paths: Array
    alive: Array
    ids: Array
    spaces: Array
    position: Array
    velocity: Array
    speed_scale: Array
    level_numbers: Array  # (rows,) in `levels`
    levels: Array  # `LevelTable.entries`
    bake: int  # the number of the level's bake
    tick: int


@helper
def level_of(walkers: Walkers, row: int) -> Geometry:
    """With the doors of its space."""
    return geometry_at(walkers.levels, walkers.level_numbers[row])


@helper
def load_ahead(graph: NavGraph, walkers: Walkers, place: int) -> None:
    """On a large level, most of a tick would be spent waiting for areas to come from memory."""
    if place + 8 < len(walkers.rows):
        prefetch(walkers.orders, walkers.rows[place + 8], 1)
        row = walkers.rows[place + 4]
        area = walkers.orders[row].area
        prefetch(graph.areas, area, 1)
        prefetch(graph.first_link, SIDES * area, SIDES)
        prefetch(walkers.paths, row, 4)


@helper
def feet_of(walkers: Walkers, row: int) -> Point:
    position = walkers.position
    return np.float64(position[row, 0]), np.float64(position[row, 1]), np.float64(position[row, 2])


@helper
def goal_of(order: Struct) -> Point:
    return order.goal_x, order.goal_y, order.goal_z


@helper
def point_of(waypoint: Struct) -> Point:
    return np.float64(waypoint.x), np.float64(waypoint.y), np.float64(waypoint.z)


@helper
def ask_for_way(order: Struct) -> None:
    """It keeps to the way that it has, until the search is done."""
    if order.search == NO_SEARCH:
        order.search = QUEUED


@helper
def forget_way(order: Struct) -> None:
    order.next = order.count = order.look_in = 0
    order.direct = order.held = False


@helper
def arrive(order: Struct) -> None:
    order.status, order.news, order.search = ARRIVED, HAS_ARRIVED, NO_SEARCH
    order.push_x = order.push_y = order.still_seconds = 0.0
    order.strikes = 0


@helper
def give_up(order: Struct, reason: int) -> None:
    order.status, order.news, order.search = NO_WAY, reason, NO_SEARCH
    forget_way(order)
