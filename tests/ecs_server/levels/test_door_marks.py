"""Doors in Tiled maps and JSON levels."""

import pytest

from ecs_server.levels.json_level import import_json_level
from ecs_server.levels.level import Level
from ecs_server.levels.plan import Door, LevelError
from tests.ecs_server.levels.test_tiled import objects, plan_of, tiled, tiles

SHAPE = {"x": 0, "y": 0, "width": 100, "height": 20}
LINE = [[0, 0], [100, 0]]


def having(**values):
    return {"properties": [{"name": name, "value": value} for name, value in values.items()]}


@pytest.mark.parametrize("walls", ["walls", "collision"])
def test_objects_and_layers_with_the_property_are_doors(walls):
    plan = plan_of(
        tiled(
            objects(walls, SHAPE, SHAPE | having(ecs_door="gate")),
            objects("things", SHAPE | {"name": "gate"} | having(ecs_door=True, height=70)),
            objects("cells", SHAPE, SHAPE | having(ecs_door=False), **having(ecs_door="")),
            tiles([1, 1], name="bars", **having(ecs_door="grate", ecs_door_open=True)),
        )
    )
    assert plan.doors == [Door("gate"), Door("cells"), Door("grate", True)]
    assert [wall.door for wall in plan.walls] == [0, 1, 1, 2, 3]
    assert (plan.walls[2].height, len(plan.regions)) == (70, 1)
    assert list(Level.of(plan).geometry.doors.names) == ["gate", "cells", "grate"]


def test_the_class_door_and_a_property_door_mean_what_they_did():
    door = SHAPE | {"name": "inn", "type": "door"} | having(door="inn", open=True)
    plan = plan_of(tiled(objects("walls", door), objects("doors", door)))
    assert (plan.doors, [wall.door for wall in plan.walls]) == ([], [0])
    assert [region.kind for region in plan.regions] == ["door"]


@pytest.mark.parametrize(
    ("shape", "cause"),
    [(SHAPE, "a door needs a name"), ({"name": "a", "x": 0, "y": 0, "point": True}, "a point")],
)
def test_a_door_needs_a_name_and_an_outline(shape, cause):
    with pytest.raises(LevelError, match=f"object 7: {cause}"):
        plan_of(tiled(objects("things", shape | {"id": 7} | having(ecs_door=True))))


def test_a_json_levels_walls_may_be_doors():
    walls = [{"points": LINE} | keys for keys in ({}, {"door": "a"}, {"door": "b", "open": True})]
    plan = import_json_level({"ecs_level": 1, "walls": walls})
    assert plan.doors == [Door("a"), Door("b", True)]
    assert [wall.door for wall in plan.walls] == [0, 1, 2]
    with pytest.raises(LevelError, match=r"walls\.0: only a door can be open"):
        import_json_level({"ecs_level": 1, "walls": [{"points": LINE, "open": True}]})
