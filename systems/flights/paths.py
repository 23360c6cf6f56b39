"""Plans a flight's leg against the level once, so that no tick has to sweep it again."""

import math

import numpy as np

from ecs.components import NOBODY
from ecs.entities import Array
from ecs.flights import (
    CLAIM,
    CLAIM_BYTES,
    ENDS_AT_WALL,
    FALLING_BYTES,
    LAUNCH,
    LOG_SIZE,
    STRAIGHT_BYTES,
    TURN,
    TURNING_BYTES,
    FlightTable,
    log_leg,
    wire_time,
)
from ecs.kernels import helper, kernel, subroutine
from systems.physics.mesh_rays import MISS
from systems.physics.sweeps import along, first_block, scaled
from systems.physics.triangles import Point, dot, minus

MAX_STRUCK = 16  # characters, by one flight
SAG = 1.0  # UU; a curve is swept as chords that stray no further from it
STAND_OFF = 1.0  # UU before a wall, where a flight ends, so that its blast starts outside
ON_COURSE = math.radians(2)  # a homing flight that points this near its target does not turn

# What only the server knows of a flight. It has the same index as the leg.
FLIGHT = np.dtype(
    [
        ("source", "u8"),
        ("target", "u8"),  # that it homes on, or 0
        ("expires", "f8"),  # tick
        ("radius", "f4"),  # UU
        ("turn_rate", "f4"),  # radians a tick
        ("end", "f4", 3),  # UU; of the leg
        ("walls", "i4"),  # its space's entry in the table of levels
        ("use", "u4"),  # of an ability, by which the shooter's client knows it
        ("pierces", "i2"),  # characters that it may pass through
        ("struck", "i2"),  # characters so far
    ]
)


@helper
def point_of(values: Array) -> Point:
    """Three numbers of any type, in 64 bits."""
    return np.float64(values[0]), np.float64(values[1]), np.float64(values[2])


@helper
def store(values: Array, point: Point) -> None:
    """The reverse of `point_of`."""
    values[0], values[1], values[2] = point


@helper
def position_at(leg: np.void, age: float) -> Point:
    """Where a leg is, `age` ticks after its start."""
    x, y, z = along(point_of(leg["origin"]), point_of(leg["velocity"]), age)
    place = x, y, z + leg["gravity"] * age * age / 2
    span = leg["turn_ticks"]
    if span:
        turned = age * age / (2 * span) if age < span else age - span / 2
        place = along(place, point_of(leg["turn"]), turned)
    return place


@kernel
def find_positions(legs: Array, tick: float, positions: Array) -> None:
    """Fill `positions`, (n, 3)."""
    for index in range(len(legs)):
        store(positions[index], position_at(legs[index], tick - legs[index]["start"]))


@kernel
def plan_launches(table: FlightTable, flights: Array, first: int, walls: Array) -> None:
    """Sweep and announce the flights from `first` on, whose first figures are filled in."""
    for index in range(first, table.counts[0]):
        leg = table.legs[index]
        _plan(leg, flights[index], walls, LAUNCH)
        if leg["shooter"] != NOBODY:
            claim = table.log[log_leg(table, index) % LOG_SIZE]
            claim["size"], claim["what"] = CLAIM_BYTES, CLAIM
            claim["time"] = flights[index]["use"]
        _announce(table, index)


@kernel
def change_courses(
    table: FlightTable,
    flights: Array,
    indexes: Array,
    aims: Array,
    tick: float,
    turn_ticks: float,
    walls: Array,
) -> None:
    """Start a new leg for each of `indexes` that needs one.

    `aims`, (n, 3) UU, is what each turns towards. With NaN, it is the level that has changed.
    """
    for number, index in enumerate(indexes):
        leg, flight, aim = table.legs[index], flights[index], point_of(aims[number])
        age, span = tick - leg["start"], 1.0 * leg["turn_ticks"]
        turned = min(age / span, 1.0) if span else 0.0
        place, turn = position_at(leg, age), point_of(leg["turn"])
        x, y, z = along(point_of(leg["velocity"]), turn, turned)
        velocity = x, y, z + leg["gravity"] * age
        is_level = math.isnan(aim[0])
        if is_level:
            turn, span = scaled(turn, 1 - turned), span * (1 - turned)
        else:
            span = turn_ticks
            turn = _turn_towards(velocity, minus(aim, place), flight["turn_rate"] * span)
            if dot(turn, turn) == 0:
                continue
        changed = table.log[table.counts[1] % LOG_SIZE]  # spare, until it is logged
        table.log[table.counts[1] % LOG_SIZE] = leg
        store(changed["origin"], place)
        store(changed["velocity"], velocity)
        store(changed["turn"], turn)
        changed["start"], changed["turn_ticks"] = tick, span
        _plan(changed, flight, walls, TURN)
        if not is_level or abs(changed["duration"] + age - leg["duration"]) > 0.05:
            for corner in range(4):
                changed["old_line"][corner] = leg["line"][corner]
            table.legs[index] = changed
            _announce(table, index)


@helper
def _turn_towards(velocity: Point, gap: Point, most: float) -> Point:
    """The change that turns a velocity by up to `most` radians, and keeps its speed."""
    speed = math.sqrt(dot(velocity, velocity))
    if speed == 0:
        return 0.0, 0.0, 0.0
    ahead = dot(gap, velocity) / speed
    aside = along(gap, velocity, -ahead / speed)
    width = math.sqrt(dot(aside, aside))
    angle = math.atan2(width, ahead)
    if angle < ON_COURSE:
        return 0.0, 0.0, 0.0
    if width < 1e-6:  # straight behind, so either way will do
        aside = -velocity[1], velocity[0] + 1e-6, 0.0
        width = math.sqrt(dot(aside, aside))
    angle = min(angle, most, math.pi / 2)
    return along(scaled(velocity, math.cos(angle) - 1), aside, speed * math.sin(angle) / width)


@subroutine
def _plan(leg: np.void, flight: np.void, walls: Array, what: int) -> None:
    """Find when and where the leg ends, if it strikes nobody."""
    left, turn = flight["expires"] - leg["start"], point_of(leg["turn"])
    age, place, span = 0.0, point_of(leg["origin"]), np.float64(leg["turn_ticks"])
    while age < left:
        is_turning = age < span
        pull = abs(leg["gravity"]) + (math.sqrt(dot(turn, turn)) / span if is_turning else 0.0)
        later = min(span if is_turning else left, left)
        later = min(later, age + math.sqrt(8 * SAG / pull)) if pull else later
        ahead = position_at(leg, later)
        share = first_block(walls, flight["walls"], place, ahead)
        if share != MISS:
            chord = minus(ahead, place)
            length = max(math.sqrt(dot(chord, chord)), 1e-9)
            share = max(share - STAND_OFF / length, 0.0)
            age, place = age + (later - age) * share, along(place, chord, share)
            what |= ENDS_AT_WALL
            break
        age, place = later, ahead
    store(flight["end"], place)
    leg["what"], leg["duration"], leg["time"] = what, age, wire_time(leg["start"])
    leg["size"] = TURNING_BYTES if span else FALLING_BYTES if leg["gravity"] else STRAIGHT_BYTES
    line = leg["line"]
    line[0], line[1], line[2], line[3] = leg["origin"][0], leg["origin"][1], place[0], place[1]


@helper
def _announce(table: FlightTable, index: int) -> None:
    table.logged[index], line = log_leg(table, index), table.legs[index]["line"]
    table.circles[0, index] = (line[0] + line[2]) / 2
    table.circles[1, index] = (line[1] + line[3]) / 2
    table.circles[2, index] = math.hypot(line[2] - line[0], line[3] - line[1]) / 2
    for each in range(4):
        table.lines[index, each] = line[each]
