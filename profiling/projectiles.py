"""What 10,000 live projectiles add to the tick of field at 5,000, and what viewers are sent.

Usage: python profiling/projectiles.py

Random players shoot, as abilities would: with lag to make up for, and a predicted shot to match.
Harmless ones hit and end, and straight ones also deal damage. Of the mixed, two in ten fall and
burst, and one homes.
"""

import sys
from statistics import median

import numpy as np
from checkouts import median_tick, start_crowd, tick_seconds
from release import released_checkout

from ecs_server import Game, Identity, Motion, World
from ecs_server.app.loopback import LoopbackCrowd
from ecs_server.modules import projectiles
from ecs_server.runtime.bundle import GameBundle

LIVE, PLAYERS, ROUNDS, LAG_TICKS = 10_000, 5000, 12, 9
BOLT = {"speed": 1500, "seconds": 2, "damage": 1}
KINDS = {
    "bolt": BOLT,
    "blank": BOLT | {"damage": 0},
    "grenade": BOLT | {"speed": 1200, "gravity": 980, "blast_radius": 300, "blast_damage": 1},
    "seeker": BOLT | {"homing_degrees": 120},
}
RISE = {"blank": 0.0, "bolt": 0.0, "grenade": 1.0, "seeker": 0.0}
MIXES = {
    "harmless": {"blank": 1.0},
    "straight": {"bolt": 1.0},
    "mixed": {"bolt": 0.7, "grenade": 0.2, "seeker": 0.1},
}


def shooting_crowd(mix: dict[str, float]) -> LoopbackCrowd:
    """Players who keep LIVE projectiles in the air, while `mix` is not empty."""
    game = Game()

    @game.system("after_movement", before="fly_projectiles")
    def shoot(world: World) -> None:
        wanted = min(LIVE - len(world.flights), LIVE // 25)
        for name, share in mix.items():
            rows = world.random.integers(PLAYERS, size=round(wanted * share))
            yaw = np.radians(world[Motion].yaw[rows])
            aims = np.column_stack([np.cos(yaw), np.sin(yaw), np.full(len(rows), RISE[name])])
            starts, ids = world[Motion].position[rows] + (0, 0, 110), world[Identity].id[rows]
            seen = world.tick - LAG_TICKS
            projectiles.launch(world, name, starts, aims, sources=ids, seen_ticks=seen, uses=1)

    bundle = GameBundle(game)
    settings = bundle.settings_model().changed(projectiles=KINDS, combat={"health": 60_000})
    return LoopbackCrowd("field", PLAYERS, True, bundle, settings)


def count_bytes(crowd: LoopbackCrowd, name: str) -> None:
    traffic, flights = crowd.parts.traffic, crowd.parts.flights
    sent, launched = traffic.projectile_bytes, flights.launched
    dropped, live = traffic.projectile_notes_dropped, []
    for _ in range(30):
        crowd.run(1)
        live.append(len(flights))
    print(
        f"{name}: {min(live):,} live at least, {flights.launched - launched:,} launches a second, "
        f"{(traffic.projectile_bytes - sent) / PLAYERS:,.0f} bytes a viewer-second, "
        f"{traffic.projectile_notes_dropped - dropped} notes dropped"
    )


def count_bytes_in_flight() -> None:
    """With nobody to hit and nobody walking, nothing begins or ends for a viewer."""
    bundle = GameBundle()
    settings = bundle.settings_model().changed(
        projectiles={"slow": {"speed": 300, "seconds": 10}},
        movement={"max_walk_speed": 0, "min_analog_walk_speed": 0},
    )
    crowd = LoopbackCrowd("field", PLAYERS, True, bundle, settings)
    world, traffic = crowd.parts.world, crowd.parts.traffic
    edge = crowd.settings.world.spawn_half_extent
    starts = world.random.uniform((-edge, -edge, 300), (edge, edge, 900), (LIVE, 3))
    projectiles.launch(world, "slow", starts, (1, 0, 0))
    crowd.run(45)
    at_launch = traffic.projectile_bytes
    crowd.run(150)
    print(
        f"{len(world.flights):,} long flights: {at_launch / PLAYERS:,.0f} bytes a viewer at first, "
        f"and {traffic.projectile_bytes - at_launch} in the next 5 s"
    )


def main() -> None:
    crowds = {name: shooting_crowd(mix) for name, mix in MIXES.items()}
    bare = LoopbackCrowd("field", PLAYERS, True, GameBundle())
    for crowd in bare, *crowds.values():
        crowd.run(150)
    with start_crowd(released_checkout(), "field", str(PLAYERS)) as old:
        rounds = np.array(
            [
                (tick_seconds(old), *map(median_tick, (bare, *crowds.values())))
                for _ in range(ROUNDS)
            ]
        )
    released, without = rounds[:, 0], rounds[:, 1]
    print(f"ms a tick: 0.1.0 {1e3 * median(released):.2f}, today {1e3 * median(without):.2f}")
    for name, ticks in zip(crowds, rounds.T[2:], strict=True):
        added = ticks - without
        print(
            f"{name} adds {median(added / released):.2f} of 0.1.0's, {1e3 * median(added):.2f} ms"
        )
        count_bytes(crowds[name], name)
    count_bytes_in_flight()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(__doc__)
    main()
