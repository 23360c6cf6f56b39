"""The demo's game: a gate that opens and closes, and guards who march over the bridge and under it.

It sends nothing of its own, so a client needs to know nothing of it.
"""

import numpy as np

from ecs.components import Motion, Pace
from ecs_server.game.components import Component, column
from ecs_server.game.definition import Game
from ecs_server.game.world import World

GATE_SECONDS = 6
CORNER_RADIUS = 120.0  # UU; a guard this near its next corner turns to the one after
# Up the stairs, over the bridge, down the ramp, through the tunnel, and back under the bridge.
ROUTE = 100.0 * np.array(
    [(-14, 16), (-14, -6.5), (14, -6.5), (14, 15), (22, 10), (22, -19), (0, -19), (0, 11)]
)

game = Game()


@game.component
class Patrol(Component):
    """Which corner of the route a guard is making for."""

    is_guard = column(np.bool_)
    corner = column(np.uint8)


@game.on_start
def post_guards(world: World) -> None:
    """Three set out from each corner."""
    for corner, (start, end) in enumerate(zip(np.roll(ROUTE, 1, axis=0), ROUTE, strict=True)):
        for share in 0.0, 0.08, 0.16:
            x, y = start + share * (end - start)
            row = world.spawn("guard", x, y, name="guard").row
            world[Patrol].is_guard[row], world[Patrol].corner[row] = True, corner
            world[Pace].speed_scale[row] = 0.6


@game.system("before_movement")
def march(world: World) -> None:
    """Steer each guard at its next corner."""
    patrol = world[Patrol]
    rows = np.flatnonzero(patrol.is_guard & world.alive)
    ahead = ROUTE[patrol.corner[rows]] - world[Motion].position[rows, :2]
    distances = np.linalg.norm(ahead, axis=1)
    patrol.corner[rows] = (patrol.corner[rows] + (distances < CORNER_RADIUS)) % len(ROUTE)
    world.steer(rows, ahead / np.maximum(distances, 1)[:, None])


@game.system("before_movement", every=GATE_SECONDS)
def swing_gate(world: World) -> None:
    """Open each door that is closed, and close each that is open."""
    for name, is_open in world.doors().items():
        (world.close_door if is_open else world.open_door)(name)
