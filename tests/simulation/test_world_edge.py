"""The world's edge may lie in a wall."""

from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Plan
from tests.levels import box
from tests.rig import Rig

WALL_ON_THE_EDGE = {MAIN: Level.of(Plan([box(800, -300, 400, 600)]))}
SHRUNKEN = {"half_extent": 1000}


def is_inside_and_clear_of_the_wall(state):
    return state.x <= 800 - 34 or (state.x <= 1000 and abs(state.y) >= 300 + 34)


def test_a_shrinking_world_pulls_nobody_into_a_wall():
    rig = Rig()
    rig.core.realm.set_levels(WALL_ON_THE_EDGE)
    player = rig.join(2000)
    rig.configure(world=SHRUNKEN)
    rig.run(0.5)
    assert is_inside_and_clear_of_the_wall(player.truth)


def test_a_character_saved_beyond_the_edge_does_not_return_in_a_wall():
    rig, seated = Rig(world=SHRUNKEN), []
    rig.core.realm.set_levels(WALL_ON_THE_EDGE)
    saved = {"space": 0, "position": [2000, 0, 0], "yaw": 0, "columns": {}, "document": {}}
    rig.core.realm.tell({"event": "join", "name": "Ada", "saved": saved}, seated.append)
    rig.run(0.5)
    assert is_inside_and_clear_of_the_wall(rig.truth(seated[0]))
