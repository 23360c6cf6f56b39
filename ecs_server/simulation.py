"""The world and its systems, with no network at all."""

import random
import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ecs.components import (
    BUILT_IN,
    MAX_KIND_BYTES,
    MAX_NAME_BYTES,
    Identity,
    InputQueue,
    Label,
    Motion,
    Ownership,
)
from ecs.schedule import Schedule, System, Timer, untimed
from ecs.settings import Settings
from ecs.world import Entity, Life, World
from systems.aoi import AoI
from systems.input_timeout import InputTimeout
from systems.mirrors import PlaceMirrors
from systems.movement import Movement
from systems.records import Field, PackRecords
from systems.replication import Replication


class Additions(NamedTuple):
    """What a game adds to the built-in world."""

    components: Sequence[type] = ()
    before_movement: Sequence[System] = ()
    after_movement: Sequence[System] = ()
    public: Sequence[Field] = ()  # replicated to viewers
    private: Sequence[Field] = ()  # to the owner alone


class Origin(NamedTuple):
    """All that makes one run differ from another that is told the same things."""

    seed: int
    first_tick: int = 0
    first_character_id: int = 1 << 40  # accounts' characters have the ids below

    @classmethod
    def fresh(cls, unix_time: float) -> "Origin":
        # Ids follow the wall clock, so that a restart never hands one out again.
        return cls(secrets.randbits(63), 0, int(unix_time * 1e6))


class Simulation:
    def __init__(
        self, settings: Settings, origin: Origin | None = None, additions: Additions | None = None
    ) -> None:
        self.origin = origin = origin or Origin(seed=0)
        additions = additions or Additions()
        self.world = world = World(settings, origin.first_tick)
        world.add(*BUILT_IN, *additions.components)
        self.movement, self.replication = Movement(), Replication()
        self.records = PackRecords(world, additions.public, additions.private)
        in_cluster = bool(settings.cluster.nats_url)
        systems = (
            InputTimeout(),
            *([PlaceMirrors()] if in_cluster else []),
            *additions.before_movement,
            self.movement,
            *additions.after_movement,
            *([PlaceMirrors()] if in_cluster else []),
            self.records,
            self.replication,
            AoI(),
        )
        self._schedule = Schedule(world, systems)
        self.rows_by_id: dict[int, int] = {}  # without mirrors, which come and go in bulk
        self._random = random.Random(origin.seed)
        self._next_id = origin.first_character_id
        self._started = False

    def spawn(self, kind: str = "", name: str = "", character_id: int | None = None) -> Entity:
        """A new character, at rest somewhere in the spawn square."""
        label = _sized(kind, MAX_KIND_BYTES, "kind") + _sized(name, MAX_NAME_BYTES, "name")
        world = self.world
        if character_id is None:
            character_id, self._next_id = self._next_id, self._next_id + 1
        elif (mirror := self.mirror_of(character_id)) is not None:
            world.destroy(world.entity_at(mirror))  # the account has moved here
        row = (entity := world.create()).row
        self.rows_by_id[character_id], world[Identity].id[row] = row, character_id
        world[Label].data[row, : len(label)] = np.frombuffer(label, np.uint8)
        world[Label].size[row] = len(label)
        world[Motion].position[row, :2] = self.somewhere(world.settings.world.spawn_half_extent)
        world[InputQueue].last_input_at[row] = world.now
        return entity

    def mirror_of(self, character_id: int) -> int | None:
        world = self.world
        if len(world) == len(self.rows_by_id) or not 0 < character_id < 1 << 64:
            return None
        rows = np.flatnonzero(world[Identity].id == np.uint64(character_id))
        rows = rows[world[Ownership].remote[rows] & world[Life].alive[rows]]
        return int(rows[0]) if len(rows) else None

    def somewhere(self, half_extent: float) -> tuple[float, float]:
        x, y = (half_extent * (2 * self._random.random() - 1) for _ in range(2))
        return x, y

    def despawn(self, entity: Entity) -> None:
        if entity in self.world:
            del self.rows_by_id[int(self.world[Identity].id[entity.row])]
            self.world.destroy(entity)

    def label(self, row: int) -> tuple[str, str]:
        """A character's kind and name."""
        data = self.world[Label].data[row, : self.world[Label].size[row]].tobytes()
        kind, name = data[1 : 1 + data[0]], data[2 + data[0] :]
        return kind.decode(errors="replace"), name.decode(errors="replace")

    def step(self, now: float, timer: Timer = untimed) -> None:
        world = self.world
        world.tick += 1
        world.elapsed = now - world.now if self._started else 0.0
        world.now, self._started = now, True
        self._schedule.run(timer)
        world.finished_tick = world.tick

    def close(self) -> None:
        self._schedule.close()


def _sized(text: str, most: int, what: str) -> bytes:
    if len(encoded := text.encode()) > most:
        raise ValueError(f"a {what} is at most {most} bytes, and {text!r} is longer")
    return bytes([len(encoded)]) + encoded
