"""10,000 monsters fight 1,000 players, with 20,000 effects running: what each tick costs.

Usage: python profiling/monsters.py town | mesh [SECONDS]
"""

import sys
import time
from collections import defaultdict
from typing import Any

import numpy as np
from navigation import CpuTimes, hills, houses

from ecs.entities import Array
from ecs_server import Game, Identity, Pace, World
from ecs_server.app.loopback import LoopbackCrowd
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Plan
from ecs_server.modules import combat, effects
from ecs_server.modules.inventory import Loot
from ecs_server.modules.monsters import Mode, Monster, MonsterState
from ecs_server.runtime.bundle import GameBundle
from net.protocol.packets import PacketCodec

PLAYERS, ACROSS, SETTLING_SECONDS = 1000, 80_000, 15
PACKS = {"wolf": 7000, "spider": 2000, "archer": 1000}
RENEW_TICKS = 301  # just after the effects below have expired
LASTING = "bleeding", "mending", "thick_hide"

SETTINGS: dict[str, Any] = {
    "combat": {"health": 200, "damage": 30, "arc_degrees": 360.0, "friendly_fire": False},
    "inventory": {"light_loot": True},
    "effects": {
        "bleeding": {"seconds": 10, "damage": 1},
        "mending": {"seconds": 10, "heal": 1},
        "thick_hide": {"seconds": 10, "add": {"armour": 10}},
        "venom": {"seconds": 4, "damage": 2, "multiply": {"speed": 0.8}, "harmful": True},
    },
    "projectiles": {"arrow": {"speed": 2500, "seconds": 0.6, "damage": 8}},
    "loot_tables": {
        "beast": {"items": {"coin": {"chance": 0.8, "up_to": 9}, "potion": {"chance": 0.2}}}
    },
    "prefabs": {
        "wolf": {
            "character": True,
            "Health": {"maximum": 100},
            "Pace": {"speed_scale": 1.2},
            "Monster": {"loot": "beast", "respawn_seconds": 5},
        },
        "spider": {"extends": "wolf", "Monster": {"effect": "venom"}},
        "archer": {"extends": "wolf", "Monster": {"projectile": "arrow", "attack_range": 800}},
    },
}

game = Game()


@game.system("before_movement")
def renew_effects(world: World) -> None:
    """Everyone has two effects that tick, and half have a third. Each expires, and comes again."""
    ids = world.query(Pace).ids[world.tick % RENEW_TICKS :: RENEW_TICKS]
    for name, step in zip(LASTING, (1, 1, 2), strict=True):
        effects.apply(world, ids[::step], name)


def flat_town(across: float) -> Level:
    """With no spawn point, so that the dead players come back all over it."""
    return Level.of(Plan(houses(across)))


def hill_town(across: float) -> Level:
    """The town as a mesh: its houses stand on hills, of triangles 400 UU wide."""
    samples = round(across / 400) + 1
    line = np.linspace(-across / 2, across / 2, samples)
    heights = hills(samples, 400, 0.15)
    points = np.dstack([*np.meshgrid(line, line), heights])
    quads = [np.stack([points[:-1, :-1], points[:-1, 1:], points[1:, 1:], points[1:, :-1]], axis=2)]
    ends = np.reshape(town_walls(across), (-1, 2, 2))
    column, row = np.rint((ends.mean(axis=1) + across / 2) / 400).astype(int).T
    sides = heights[row, column][:, None, None] + np.array([[-200], [-200], [400], [400]])
    quads.append(np.concatenate([ends[:, [0, 1, 1, 0]], sides], axis=2))
    corners = np.concatenate([each.reshape(-1, 4, 3) for each in quads])
    return Level.of(Plan(triangles=corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)))


def town_walls(across: float) -> Array:
    """Both ends of each."""
    points = np.array([wall.points for wall in houses(across)])
    return np.stack([points[:, :-1], points[:, 1:]], axis=2)


class Fight:
    """The players run about, and twice a second each swings at a monster that is in its reach."""

    def __init__(self, level: Level) -> None:
        bundle = GameBundle(game)
        settings = bundle.settings_model().changed(**SETTINGS)
        self.crowd = LoopbackCrowd("field", PLAYERS, True, bundle, settings, {MAIN: level})
        self.world = world = self.crowd.parts.world
        self.crowd.core.configure(world.settings.changed(world={"spawn_half_extent": ACROSS / 2}))
        self._codec = PacketCodec(combat.game.packets[combat.Attack])
        while not world.is_navigation_ready():
            self.crowd.run(1)
        for player, (x, y, z) in zip(
            world.characters(world.players()), self._places(PLAYERS), strict=True
        ):
            player.teleport(x, y, z=z)
        for name, count in PACKS.items():
            world.create(name, self._places(count), yaw=world.random.uniform(-180, 180, count))

    def _places(self, count: int) -> Array:
        return self.world.on_floor(self.world.random.uniform(-0.49, 0.49, (count, 2)) * ACROSS)

    def _swings(self) -> list[tuple[Any, bytes]]:
        """The clients' work, which is not timed."""
        world, sessions = self.world, self.crowd.parts.sessions
        players = world.players().rows[world.tick % 16 :: 16]
        prey = combat.can_be_hit(world) & ~world[Identity].is_player
        ours, theirs = world.neighbours(players, world.settings.combat.range, among=prey)
        targets = dict(zip(ours.tolist(), world[Identity].id[theirs].tolist(), strict=True))
        packets = {
            row: combat.Attack(world.tick, each, world.tick) for row, each in targets.items()
        }
        return [(sessions.by_row[k], self._codec.encode(vars(v), 1024)) for k, v in packets.items()]

    def tick(self, timer: CpuTimes) -> None:
        inputs, swings = self.crowd.next_inputs(), self._swings()
        with timer("whole tick"):
            for connection, data in swings:
                self.crowd.parts.sessions.receive(connection, data, self.crowd.now)
            self.crowd.tick(inputs, timer)


def measure(level: Level, seconds: float) -> None:
    fight = Fight(level)
    world, ticks, times = fight.world, round(seconds * 30), CpuTimes()
    for _ in range(SETTLING_SECONDS * 30):
        fight.tick(CpuTimes())
    rows, modes = world.query(Monster).rows, np.zeros(len(Mode))
    counts = defaultdict[str, Any](int)
    running, began = [], time.perf_counter()
    for tick in range(ticks):
        before = world[MonsterState].mode[rows]
        fight.tick(times)
        after, hits = world[MonsterState].mode[rows], combat.last_hits(world)
        modes += np.bincount(after, minlength=len(Mode))
        on_players = world[Identity].is_player[world.rows_of(hits.targets)]
        is_blow = (hits.causes == "melee") | (hits.causes == "arrow")
        counts["blows and arrows on players"] += np.sum(is_blow & on_players)
        counts["blows on monsters"] += np.sum(is_blow & ~on_players)
        counts["deaths of players"] += np.sum(hits.killed & on_players)
        counts["deaths of monsters"] += np.sum((after == Mode.DEAD) & (before != Mode.DEAD))
        counts["respawns"] += np.sum((after != Mode.DEAD) & (before == Mode.DEAD))
        if tick % 30 == 0:
            everyone = world.query(Pace)
            running.append(
                sum(effects.stacks(world, everyone, name).sum() for name in SETTINGS["effects"])
            )
    wall = time.perf_counter() - began
    print(", ".join(f"{each.name.lower()} {modes[each] / modes.sum():.1%}" for each in Mode))
    print("a second:", ", ".join(f"{count / seconds:,.0f} {k}" for k, count in counts.items()))
    piles = len(world.query(Loot, without=Pace))
    print(f"{min(running):,} to {max(running):,} effects running, and {piles:,} piles")
    print(f"{'CPU ms a tick':<22}{'p50':>7}{'p99':>7}{'most':>7}")
    for phase, readings in times.seconds.items():
        p50, p99, most = np.percentile(readings, (50, 99, 100)) * 1000
        if p99 > 0.5:
            print(f"{phase:<22}{p50:>7.2f}{p99:>7.2f}{most:>7.2f}")
    whole = np.array(times.seconds["whole tick"]) * 1000
    print(f"the mean is {whole.mean():.1f} ms, and {np.mean(whole > 1000 / 30):.1%} are over 33.3")
    print(f"{ticks / wall:.1f} ticks a second by the clock, with the clients' work and this tally")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["town" | "mesh" as name, *more] if len(more) < 2:
            measure(
                (flat_town if name == "town" else hill_town)(ACROSS), float(more[0]) if more else 60
            )
        case _:
            sys.exit(__doc__)
