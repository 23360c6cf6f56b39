"""Projectiles of every kind among walls, moving doors and walkers, watched over bad links."""

import hashlib
import math
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from ecs_server import Game
from ecs_server.app.assembly import build_offline
from ecs_server.levels.level import MAIN
from ecs_server.modules import combat, projectiles
from ecs_server.recording.replayer import Replayer
from ecs_server.runtime.bundle import GameBundle
from tests.simulation.meshes import DOORS, DoorArena
from tests.simulation.violation import Violation
from tests.support.rig import Rig, Wire, record

STORM_SECONDS, CALM_SECONDS, EXTENT = 5, 4, 1000
INSIDE = 1.5  # UU; a curve may stray this far from the chords that were swept
KINDS = {
    "bolt": {"speed": 900, "damage": 1},
    "drill": {"speed": 300, "seconds": 2, "damage": 1, "pierce": 3},
    "ray": {"hitscan_range": 2000, "damage": 1, "pierce": 1},
    "lob": {"speed": 500, "gravity": 980, "blast_radius": 200, "blast_damage": 2},
    "seeker": {"speed": 600, "homing_degrees": 150, "area_seconds": 1, "area_damage": 1},
}
game = Game()


class Shots:
    def __init__(self):
        self.hits, self.ends, self.doors_moved_at = Counter(), {}, 0


@game.on_start
def set_up_walkers(world):
    for x, y in world.random.uniform(-EXTENT, EXTENT, (20, 2)).tolist():
        combat.give_health(walker := world.spawn("walker", x, y), 1000)
        world.steer(walker.row, world.random.uniform(-0.3, 0.3, 2))


@game.system("before_movement")
def shoot(world):
    """It draws from the world, so that a replay does the same."""
    random = world.random
    if world.now < STORM_SECONDS:
        start = random.uniform((-EXTENT, -EXTENT, 80), (EXTENT, EXTENT, 180))
        aim, ago = random.uniform(-1, 1, 3) * (1, 1, 0.1), random.integers(9)
        name = str(random.choice([*KINDS]))
        projectiles.launch(world, name, start, aim, seen_ticks=world.tick - ago)
        if random.random() < 0.1:
            door = str(random.choice(DOORS))
            (world.close_door if world.is_door_open(door) else world.open_door)(door)
            world.state(Shots).doors_moved_at = world.tick


@game.hook(projectiles.Impacts)
def note_impacts(world, impacts):
    shots = world.state(Shots)
    columns = impacts.ids, impacts.targets, impacts.positions, impacts.ended
    for number, target, place, ended in zip(*(each.tolist() for each in columns), strict=True):
        shots.hits[number, target] += bool(target)
        shots.ends |= {number: place} if ended else {}


class Volley(Rig):
    """No flight enters a wall or hits twice, all see each end where it was, and it replays."""

    def __init__(self, seed, database, trace):
        super().__init__(
            seed,
            first_tick=2**32 - 80 if seed % 5 == 0 else 0,
            compact=True,
            start=False,
            game=game,
            projectiles=KINDS,
            combat={"enabled": True, "health": 1000},
            aoi={"enter_radius": 20_000.0, "leave_radius": 21_000.0},
        )
        self._shots, self._began = self.parts.world.state(Shots), self.now
        self.seen, self._shown, self._places = Counter(), defaultdict(list), {}
        self._folder = tempfile.TemporaryDirectory(prefix="ecs-volley-")
        self._recording = Path(self._folder.name, "volley.rec")
        self._recorder = record(self.parts, self._recording)
        self.arena = DoorArena(self.random)
        self.set_levels({MAIN: self.arena.level})
        self.start_game()

    @property
    def age(self):
        return self.now - self._began

    def storm(self):
        for _ in range(2):
            self.join()
        self._first_id = self.parts.flights.launched + 4  # before it, they may not have been there
        for player in self.players:
            player.udp_up = player.udp_down = Wire(
                0.075, 0.03, self.random.choice([0.05, 0.2]), 0.05
            )
            player.play(self.random.uniform(-0.3, 0.3), self.random.uniform(-0.3, 0.3))
        self.run(STORM_SECONDS)

    def calm(self):
        for player in self.players:
            player.udp_up = player.udp_down = Wire()
        self.run(CALM_SECONDS)
        if twice := [each for each, count in self._shots.hits.items() if count > 1]:
            raise Violation("hits", f"projectile {twice[0][0]} hit one character twice")
        self.seen.update(hit=self._shots.hits.total(), ended=len(self._shots.ends))
        for player in self.players:
            if flying := player.session.projectiles(self.now).flying:
                raise Violation("impacts", f"{flying[0]} hangs in the air")
            for number, place in self._shots.ends.items():
                shown = self._shown[player, number]
                ends = [each for each in shown if each.ended]
                # A late hit or turn follows the end that the client had expected.
                is_right = ends and math.dist(ends[-1].position, place) < 3
                hits = [each for each in shown if each.hit == "character"]
                if number >= self._first_id and not (is_right and len({*hits}) == len(hits)):
                    raise Violation("impacts", f"one that ended at {place} was shown as {shown}")
                self.seen["shown"] += 1
                self.seen["shown ending twice"] += len(ends) > 1

    def empty(self):
        self._recorder.close()
        replayer = Replayer(self._recording, GameBundle(game), build_offline)
        while replayer.step():
            pass
        replayer.close()
        if replayer.first_difference or replayer.parts.world.state(Shots).ends != self._shots.ends:
            raise Violation("replay", f"it differs, from tick {replayer.first_difference}")

    def close(self):
        self._recorder.close()
        self.parts.simulation.close()
        self._folder.cleanup()

    def digest(self):
        return hashlib.sha256(repr(self._shots.ends).encode()).hexdigest()[:16]

    def tick(self):
        super().tick()
        for player in self.players:
            for impact in (
                player.session.projectiles(self.now).impacts if player.session.bound else ()
            ):
                self._shown[player, impact.id].append(impact)
        ids, _, positions, _ = self.parts.world.flights.live()
        before, self._places = self._places, dict(zip(ids.tolist(), positions, strict=True))
        if self.world.tick > self._shots.doors_moved_at:  # a door counts from the next tick
            for number in before.keys() & self._places:
                self._check_walls(before[number], self._places[number])

    def _check_walls(self, start, end):
        is_open = [*map(self.parts.world.is_door_open, DOORS)]
        for index, block in enumerate(self.arena.all):
            if (index < len(DOORS) and is_open[index]) or not block.distance(*start[:2]):
                continue
            low, high = self.arena.bottoms[block] + INSIDE, block.height - INSIDE
            core = block._replace(
                half_width=block.half_width - INSIDE, half_depth=block.half_depth - INSIDE
            )
            if (
                core.distance(*start[:2]) < 60
                and low < min(start[2], end[2]) <= max(start[2], end[2]) < high
            ):
                self.seen["near a wall"] += 1
                if not all(core.distance(x, y) for x, y, _ in np.linspace(start, end, 40).tolist()):
                    raise Violation("walls", f"one flew from {start} to {end}, into {block}")
