"""Finds the characters that flights touch, and ends the flights that are over."""

import math

import numpy as np

from ecs.entities import Array
from ecs.flights import (
    ENDS_AT_WALL,
    HIT_BYTES,
    LOG_SIZE,
    PIERCE,
    STRIKE,
    FlightTable,
    log_leg,
    wire_time,
)
from ecs.kernels import helper, kernel, subroutine
from systems.flights.paths import point_of, position_at, store
from systems.flights.targets import CELL, Moments, cells_along, moment_of, nearest_on_axis
from systems.physics.mesh_rays import MISS
from systems.physics.sweeps import along, first_block
from systems.physics.triangles import Point, dot, minus
from systems.spatial.grid import cell_index

CONTACT = np.dtype([("index", "i8"), ("tick", "f8"), ("target", "u8"), ("position", "f8", 3)])
IMPACT = np.dtype(
    [
        ("id", "u4"),
        ("kind", "u2"),
        ("ended", "?"),
        ("on_level", "?"),
        ("source", "u8"),
        ("target", "u8"),
        ("position", "f8", 3),
        ("space", "i4"),
        ("tick", "f8"),
    ],
    align=True,
)


@kernel
def find_contacts(
    table: FlightTable,
    flights: Array,
    first_new: int,
    moments: Moments,
    walls: Array,
    contacts: Array,
    is_over: Array,
) -> int:
    """Count the capsules that flights met in this tick, and list those that fit in `contacts`.

    Flights from `first_new` on are followed from their start, which may be in the past. `is_over`
    marks those whose leg has run out.
    """
    count, now = 0, moments.last_tick
    newest = moment_of(moments, now)
    for index in range(table.counts[0]):
        leg, flight = table.legs[index], flights[index]
        start, duration = leg["start"], np.float64(leg["duration"])
        is_over[index] = start + duration <= now
        if leg["is_copy"]:
            continue
        for tick in range(now if index < first_new else math.floor(start) + 1, now + 1):
            early, late = max(tick - 1 - start, 0.0), min(tick - start, duration)
            if late < early:
                break
            at = newest if tick == now else moment_of(moments, tick)
            begin = position_at(leg, early)
            line = minus(position_at(leg, late), begin)
            span, reach = max(abs(line[0]), abs(line[1])), flight["radius"] + moments.radius
            pieces = int(span * (1 / CELL)) + 1
            part = 1 / pieces
            around = reach + moments.longest_step[at] + span * part / 2
            for piece in range(pieces):
                x, y, _ = along(begin, line, (piece + 0.5) * part)
                left, right = cells_along(moments, x - around, x + around)
                first, last = cells_along(moments, y - around, y + around)
                for down in range(first, last):
                    across = left
                    while across < right:  # twice only where the table wraps
                        cell = cell_index(moments, across, down, leg["space"])
                        run = min(right - across, moments.side - (cell & (moments.side - 1)))
                        across += run
                        low, high = moments.starts[at, cell], moments.starts[at, cell + run]
                        for entry in range(np.uint32(low), np.uint32(high)):
                            target = moments.targets[at, entry]
                            if max(abs(target["feet"][0] - x), abs(target["feet"][1] - y)) > around:
                                continue
                            times = start + early - tick, start + late - tick
                            share = _meet(moments, walls, leg, flight, target, begin, line, times)
                            if share <= 1 and min(int(share * pieces), pieces - 1) == piece:
                                if count < len(contacts):
                                    contact = contacts[count]
                                    contact["index"], contact["target"] = index, target["id"]
                                    contact["tick"] = start + early + (late - early) * share
                                    store(contact["position"], along(begin, line, share))
                                count += 1
    return count


@subroutine
def _meet(
    moments: Moments,
    walls: Array,
    leg: np.void,
    flight: np.void,
    target: np.void,
    begin: Point,
    line: Point,
    times: tuple[float, float],
) -> float:
    """The share of a line at which it touches a walking capsule. `times` are from -1 to 0."""
    if target["space"] != leg["space"] or target["id"] == flight["source"]:
        return MISS
    step, reach = point_of(target["step"]), flight["radius"] + moments.radius
    feet = along(point_of(target["feet"]), step, times[0])
    x, y, z = minus(begin, feet)
    move = along(line, step, times[0] - times[1])
    low, high = moments.radius, moments.height - moments.radius
    share = _enter((x, y, 0.0), (move[0], move[1], 0.0), reach)
    if share <= 1 and not low <= z + move[2] * share <= high:
        share = min(_enter((x, y, z - low), move, reach), _enter((x, y, z - high), move, reach))
    if share > 1:
        return MISS
    # A thick projectile must not reach through a thin wall.
    place = along(begin, line, share)
    inside = nearest_on_axis(moments, along(feet, step, (times[1] - times[0]) * share), place[2])
    return share if first_block(walls, flight["walls"], place, inside) == MISS else MISS


@helper
def _enter(start: Point, move: Point, radius: float) -> float:
    """The share of a move at which a point is first within `radius` of the origin."""
    outside, closing = dot(start, start) - radius * radius, -dot(start, move)
    if outside <= 0:
        return 0.0
    square = closing * closing - dot(move, move) * outside
    return outside / (closing + math.sqrt(square)) if closing > 0 and square >= 0 else MISS


@kernel
def settle_flights(
    table: FlightTable,
    flights: Array,
    struck: Array,
    contacts: Array,
    is_over: Array,
    impacts: Array,
) -> int:
    """Strike `contacts`, which are in order of time, and remove the flights that have ended.

    `struck` is (flights, MAX_STRUCK) ids. Returns how many `impacts` were filled.
    """
    count = 0
    for contact in contacts:
        index = contact["index"]
        leg, flight = table.legs[index], flights[index]
        is_wanted = flight["struck"] <= flight["pierces"]
        for earlier in struck[index, : flight["struck"]]:
            is_wanted &= earlier != contact["target"]
        if is_wanted:
            struck[index, flight["struck"]] = contact["target"]
            flight["struck"] += 1
            ends = flight["struck"] > flight["pierces"]
            is_over[index] |= ends
            place, note = point_of(contact["position"]), table.log[log_leg(table, index) % LOG_SIZE]
            note["size"], note["what"] = HIT_BYTES, STRIKE if ends else PIERCE
            note["start"], note["time"] = contact["tick"], wire_time(contact["tick"])
            note["duration"] = flight["struck"]  # which tells a repeat from another hit
            store(note["origin"], place)
            impact = impacts[count]
            _describe(impact, leg, flight, place, contact["tick"])
            impact["target"], impact["ended"], impact["on_level"] = contact["target"], ends, False
            count += 1
    for index in range(table.counts[0] - 1, -1, -1):
        if is_over[index]:
            leg, flight = table.legs[index], flights[index]
            if flight["struck"] <= flight["pierces"] and not leg["is_copy"]:
                impact, tick = impacts[count], leg["start"] + leg["duration"]
                _describe(impact, leg, flight, point_of(flight["end"]), tick)
                impact["target"], impact["ended"] = 0, True
                impact["on_level"] = leg["what"] & ENDS_AT_WALL != 0
                count += 1
            _remove(table, flights, struck, index)
    return count


@helper
def _describe(impact: np.void, leg: np.void, flight: np.void, place: Point, tick: float) -> None:
    impact["id"], impact["kind"], impact["space"] = leg["id"], leg["kind"], leg["space"]
    impact["source"], impact["tick"] = flight["source"], tick
    store(impact["position"], place)


@helper
def _remove(table: FlightTable, flights: Array, struck: Array, index: int) -> None:
    table.counts[0] -= 1
    last = table.counts[0]
    if index != last:
        table.legs[index], table.logged[index] = table.legs[last], table.logged[last]
        flights[index] = flights[last]
        for each in range(flights[index]["struck"]):
            struck[index, each] = struck[last, each]
        for each in range(3):
            table.circles[each, index] = table.circles[each, last]
        for each in range(4):
            table.lines[index, each] = table.lines[last, each]
