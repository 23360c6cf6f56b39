"""What each NPC has been told, and how far it has got. This module has no kernel."""

from typing import NamedTuple

import numpy as np

from ecs.entities import Array, column

# `status`. One that was STOPPED is still walked around.
UNUSED, MOVING, ARRIVED, NO_WAY, STOPPED = range(5)
# `news`, for the game to hear: an arrival, or why there is no way.
NO_NEWS, HAS_ARRIVED, UNREACHABLE, TARGET_GONE, STUCK = range(5)
# `search`. One that is too long to finish at once is queued again, and runs over several ticks.
NO_SEARCH, QUEUED, QUEUED_LONG, RUNNING_LONG = range(4)
# `goal_kind`
PLACE, PLACE_ON_ANY_FLOOR, CHARACTER, LIGHT_ENTITY = range(4)
# In place of a `target_row`: the target has left its row, or it is nowhere to be found.
LOST, GONE = -2, -1
# A waypoint's `kind`. From a TAKE_OFF to its LANDING is a hop.
CORNER, CORNER_BY_LEDGE, TAKE_OFF, LANDING = range(4)

MAX_WAYPOINTS = 24  # held at once; a longer way is searched again on reaching the last


def _fields(dtype: str, names: str) -> list[tuple[str, str]]:
    return [(name, dtype) for name in names.split()]


ORDER = np.dtype(
    [
        # Where it is among the areas. Whoever is chased has these too.
        *_fields("i8", "bake area"),  # `area` is of the bake with that number
        *_fields("f8", "x y z"),
        *_fields("u1", "status news search goal_kind"),
        ("goal_moved", "?"),  # `goal_area` is yet to be found
        ("direct", "?"),  # a straight line leads to the goal
        ("held", "?"),  # by others that have gathered around its target
        ("falling", "?"),
        # What the game asked for. `speed` is a share of the top speed.
        ("target_id", "u8"),
        *_fields("i4", "target_row space"),
        *_fields("f8", "asked_x asked_y asked_z within speed"),
        # The walkable point for that, and what it was when the way was found.
        ("goal_area", "i8"),
        *_fields("f8", "goal_x goal_y goal_z end_x end_y end_z"),
        # The way. It is on the line from `from_` to waypoint `next`, and heads for `aim_`.
        *_fields("i2", "next count look_in strikes"),
        ("doors", "i8"),  # their digest when it last looked
        *_fields("f8", "from_x from_y aim_x aim_y"),
        *_fields("f8", "push_x push_y"),  # away from its neighbours
        *_fields("f8", "anchor_x anchor_y still_seconds"),  # how long it has been near that point
    ],
    align=True,
)
WAYPOINT = np.dtype([*_fields("f4", "x y z left"), ("kind", "i4")])  # `left` is UU to the goal


class Navigating(NamedTuple):
    """Added to the characters when a game first uses navigation. Never sent, saved or summed."""

    order: Array = column(ORDER)
    path: Array = column(WAYPOINT, MAX_WAYPOINTS, default=None)
