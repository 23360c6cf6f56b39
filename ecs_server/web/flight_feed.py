"""Projectiles and areas, for Watch.

A frame with a `view`, of a game that has projectiles, gets the field `projectiles`:

kinds  [{number, name, radius, blast_radius, hitscan_range}]
notes  in base64, as in docs/reference/projectile-stream.md: those of the last two seconds, and the
       legs that are being flown. The page ignores what it has had already.
areas  [{name, x, y, z, radius}]
"""

from base64 import b64encode
from typing import Any

import numpy as np

from ecs.components import Identity, Motion
from ecs.entities import Array, EntityStore, Life
from ecs.flights import LOG_SIZE, NOTE, FlightTable, PublishedFlights
from ecs_server.game.storage.tables import LightTable
from ecs_server.modules.projectiles.definition import Area, Projectile, number_of

MOST_NOTES = 500  # recent ones in a frame; and as many legs, and as many areas
SEARCHED_NOTES = 4096
RECENT_SECONDS = 2  # a shot may start a second in the past, and the page may be a second late
HEAD = bytes(2)  # the epoch and the flags


class FlightFeed:
    """Reads flights and areas, and changes nothing that a game or a replay could notice."""

    def __init__(
        self, flights: PublishedFlights, entities: EntityStore, lights: LightTable
    ) -> None:
        self._flights, self._entities, self._lights = flights, entities, lights

    def fields(self, space: int) -> dict[str, Any]:
        """What this adds to a frame: nothing, in a game without projectiles."""
        if (table := self._flights.table) is None:
            return {}
        tables = getattr(self._entities.settings, "projectiles", None)
        shown = {"radius", "blast_radius", "hitscan_range"}
        kinds = [
            {"number": number_of(name), "name": name} | each.model_dump(include=shown)
            for name, each in (tables.items() if isinstance(tables, dict) else ())
            if isinstance(each, Projectile)
        ]
        names = {kind["number"]: kind["name"] for kind in kinds}
        notes = b64encode(HEAD + _on_the_wire(self._notes(table, space))).decode()
        areas = self._areas(space, names)
        return {"projectiles": {"kinds": kinds, "notes": notes, "areas": areas}}

    def _notes(self, table: FlightTable, space: int) -> Array:
        live, logged = table.counts.tolist()
        rate = self._entities.settings.simulation.tick_rate
        last = table.log[np.arange(max(logged - SEARCHED_NOTES, 0), logged) % LOG_SIZE]
        is_recent = last["start"] >= self._entities.tick - RECENT_SECONDS * rate
        recent = last[is_recent & (last["space"] == space)][-MOST_NOTES:]
        flying = np.flatnonzero(table.legs["space"][:live] == space)[:MOST_NOTES]
        return np.concatenate([recent, table.legs[flying]])

    def _areas(self, space: int, names: dict[int, str]) -> list[dict[str, Any]]:
        table, lights = self._lights, self._lights.entities
        if Area not in table.pools:
            return []
        here = lights[Life].alive & (lights[Identity].space == space)
        rows = np.flatnonzero(here & table.has(Area, slice(None)))[:MOST_NOTES]
        places = table.places(Area, rows)
        kinds, radii = (table.column(Area, name)[places].tolist() for name in ("kind", "radius"))
        positions = lights[Motion].position[rows].tolist()
        return [
            {"name": names.get(kind, ""), "x": x, "y": y, "z": z, "radius": radius}
            for kind, radius, (x, y, z) in zip(kinds, radii, positions, strict=True)
        ]


def _on_the_wire(notes: Array) -> bytes:
    """The first `size` bytes of each."""
    whole = notes.view(np.uint8).reshape(len(notes), NOTE.itemsize)
    return bytes(whole[np.arange(NOTE.itemsize) < notes["size"][:, None]])
