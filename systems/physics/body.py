"""The capsule that every character has, and a character's state."""

import math
from typing import NamedTuple

import numpy as np

from ecs.kernels import helper

SKIN = 0.25  # UU kept from walls, so that rounding to 32 bits never lands inside one
STRIDE = 32.0  # UU; a longer move is made in pieces, so that it cannot skip a ledge or a slope
MAX_STRIDES = 1024
TERMINAL_SPEED = 4000.0  # UU/s
BARELY_FALLING = -0.0009765625  # UU/s; stands in for a vertical velocity of zero in the air

State = tuple[float, float, float, float, float, float]  # x, y, z in UU, then UU/s of each
Slide = tuple[float, float, float, float]  # x and y in UU, then UU/s of each


class Body(NamedTuple):
    """The capsule that every character has, with the gravity and the edge of its world."""

    radius: float  # UU
    step_height: float  # UU; the highest ledge that is walked onto
    walkable_slope: float  # rise over run
    gravity_z: float  # UU/s^2, negative
    half_extent: float  # UU from the origin to the world's edge
    height: float = 176.0  # UU; it matters only on mesh levels


@helper
def height_of(body: Body) -> float:
    """The capsule's height, which is at least its width."""
    return max(body.height, 2 * (body.radius + SKIN))


@helper
def within_world(body: Body, slide: Slide) -> Slide:
    """Stop at the world's edge."""
    x, y, vx, vy = slide
    if abs(x) > body.half_extent:
        x, vx = math.copysign(body.half_extent, x), 0.0
    if abs(y) > body.half_extent:
        y, vy = math.copysign(body.half_extent, y), 0.0
    return x, y, vx, vy


@helper
def rounded(value: float) -> float:
    """To the nearest float32, which is what columns and snapshots hold."""
    return float(np.float64(np.float32(value)))
