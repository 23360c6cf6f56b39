"""Doors, on both kinds of level."""

import numpy as np
import pytest

from ecs_server import Game, Motion
from ecs_server.admin.commands import DoorCommand, TeleportCommand
from ecs_server.admin.errors import AdminError
from ecs_server.admin.world_commands import WorldCommands
from ecs_server.app.assembly import build_offline
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Door, Plan, Wall
from ecs_server.recording.replayer import Replayer
from ecs_server.runtime.bundle import GameBundle
from ecs_server.runtime.events import LevelsChanged
from net.protocol import wire
from tests.support.cluster_rig import Cluster
from tests.support.levels import box
from tests.support.meshes import block, bridge_plan, flat, mesh_plan
from tests.support.rig import Player, Rig, record

WALLS = [box(1000, -3000, 40, 2900), box(1000, 100, 40, 2900)]
PLANS = {
    "mesh": bridge_plan(),
    "solid": Plan([*WALLS, box(1010, -100, 20, 200, door=1)], doors=[Door("gate")]),
    "line": Plan([*WALLS, Wall([(1020, -100), (1020, 100)], False, door=1)], doors=[Door("gate")]),
}
each_kind = pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)


def world_on(plan, rig):
    rig.set_levels({MAIN: (level := Level.of(plan)), "copy": level})
    return rig.parts.world


@each_kind
def test_a_door_blocks_walking_and_sight_until_it_opens_in_that_space(plan):
    world = world_on(plan, rig := Rig())
    rats = [world.spawn("rat", 800, 0, space=space) for space in (0, 1)]
    world.steer([each.row for each in rats], (1, 0))
    rig.run(1.5)
    assert all(970 < each.position[0] < 990 for each in rats)
    world.open_door("gate", 1)
    rig.run(1)
    assert rats[0].position[0] < 990 < 1100 < rats[1].position[0]
    assert (world.doors(0), world.doors(1)) == ({"gate": False}, {"gate": True})
    assert world.in_sight([(900, 0, 90)] * 2, (1100, 0, 90), [0, 1]).tolist() == [False, True]


@each_kind
def test_a_closing_door_moves_each_character_out_on_its_own_side(plan):
    world = world_on(plan, rig := Rig())
    world.open_door("gate")
    rats = [world.spawn("rat", x, y) for x in (990, 1015, 1025, 1050) for y in (-60, 0, 60)]
    jumper = world.spawn("rat", 960, 0)
    world.steer([jumper.row], (0, 0))
    world[Motion].velocity[jumper.row, 2] = 400
    rig.tick()
    aloft = jumper.position
    world.close_door("gate")
    x = np.array([each.position[0] for each in rats])
    assert ((x[:6] > 930) & (x[:6] <= 986)).all()
    assert ((x[6:] >= 1054) & (x[6:] < 1110)).all()
    assert jumper.position == aloft
    assert aloft[2] > 0


def test_nobody_is_left_inside_a_thick_door_or_put_beyond_the_corridor():
    corridor = block((-900, 900), (60, 70), (0, 300)) + block((-900, 900), (-70, -60), (0, 300))
    slab = block((-300, 300), (-65, 65), (-5, 300))
    world = world_on(mesh_plan(flat() + corridor, doors={"slab": slab}), Rig())
    world.open_door("slab")
    rat = world.spawn("rat", 50, 0)
    world.close_door("slab")
    assert rat.position[0] >= 334
    assert abs(rat.position[1]) <= 26


@pytest.mark.parametrize(
    "plan",
    [
        mesh_plan(flat(), doors={"hatch": block((-200, 200), (-200, 200), (20, 40))}),
        Plan([box(-200, -200, 400, 400, height=40, door=1)], doors=[Door("hatch")]),
    ],
)
def test_whoever_stands_on_a_door_falls_when_it_opens(plan):
    world = world_on(plan, rig := Rig())
    rat = world.spawn("rat", 0, 0, z=40)
    rig.run(0.5)
    assert rat.position == (0, 0, 40)
    world.open_door("hatch")
    rig.run(1)
    assert rat.position == (0, 0, 0)
    world.close_door("hatch")
    assert rat.position == (0, 0, 40)


def test_states_outlast_a_reload_by_name_but_not_a_change_of_level():
    world = world_on(PLANS["mesh"], rig := Rig())
    world.set_level(1, "copy")
    for space in 0, 1:
        world.open_door("gate", space)
    rat = world.spawn("rat", 1020, 0)
    gate = block((1010, 1030), (-100, 100), (0, 500))
    world_on(mesh_plan(flat(), doors={"new": block((0, 9), (0, 9), (0, 9)), "gate": gate}), rig)
    world.set_level(1, "copy")
    assert world.doors(0) == world.doors(1) == {"new": False, "gate": True}
    assert rat.position == (1020, 0, 0)
    world.set_level(1, "")
    assert not world.is_door_open("gate", 1)
    with pytest.raises(KeyError, match="space 0 has no door 'Gate'; it has 'new', 'gate'"):
        world.open_door("Gate")


def test_a_client_is_told_of_its_own_spaces_doors():
    world = world_on(PLANS["solid"], rig := Rig(compact=True))
    world.open_door("gate", 1)
    player = rig.join()

    def told():
        rig.run(0.2)
        return [body[16:] for body in player.received(wire.S_DOORS)]

    assert told() == []
    world.find(player.id).teleport(0, 0, 1)
    assert told() == [b"\1\0\1"]
    world.open_door("gate", 2)
    world.find(player.id).teleport(0, 0, 0)
    assert told() == [b"\1\0\1", b"\1\0\0"]


@pytest.mark.parametrize("joins_first", [False, True])
def test_a_client_that_cannot_read_meshes_is_told_so(joins_first):
    rig = Rig()
    if not joins_first:
        world_on(PLANS["mesh"], rig)
    old, plain = (Player(rig, enter=False) for _ in range(2))
    old.session.receive_stream = plain.session.receive_stream = lambda *_: None
    old.send_stream(wire.enter_game("old", flags=wire.FLAG_COMPACT))
    plain.send_stream(wire.enter_game("plain"))
    rig.run(0.1)
    world_on(PLANS["mesh"], rig)
    rig.run(0.2)
    assert old.received(wire.S_DISCONNECT) == [
        b"\2\0" + wire.text("this client is too old for mesh levels; update it")
    ]
    assert not plain.closed  # it asks for no level, and so is only told where it is


def test_an_operators_moves_are_checked_and_replayed(tmp_path):
    rig = Rig(start=False)
    recorder = record(rig.parts, path := tmp_path / "doors.rec")
    world, player = world_on(PLANS["mesh"], rig), rig.join(name="Ada")
    admin = WorldCommands(world, rig.parts.players, rig.parts.runtime.dispatch)
    assert admin.teleport(TeleportCommand("Ada", 0, 5, z=300)).text.endswith(
        "(0, 5, 300) in space 0"
    )
    admin.door(DoorCommand("gate", "open"))
    player.play(1)
    rig.run(3)
    assert player.truth.x > 1100
    for command, cause in (
        (DoorCommand("gate", "ajar"), "open or closed, and not 'ajar'"),
        (DoorCommand("hatch", "open"), "no door 'hatch'"),
        (DoorCommand("gate", "open", 2**40), "space"),
    ):
        with pytest.raises(AdminError, match=cause):
            admin.door(command)
    recorder.close()
    replayer = Replayer(path, GameBundle(), build_offline)
    while replayer.step():
        pass
    assert (replayer.ticks, replayer.first_difference) == (rig.world.tick, None)


def test_every_node_comes_to_agree_on_a_door():
    def with_level(node):
        node.parts.runtime.dispatch(LevelsChanged({MAIN: Level.of(PLANS["solid"])}))
        return node.world

    with Cluster(2, Game()) as cluster:
        first, second = map(with_level, cluster.nodes)
        second.open_door("gate")
        cluster.run(0.1)
        assert first.is_door_open("gate")
        rat = first.spawn("rat", 1015, 0)
        second.close_door("gate")
        for world in first, second:  # at the same moment
            world.open_door("gate", 7)
        first.close_door("gate", 7)
        second.open_door("gate", 8)
        cluster.run(0.1)
        assert rat.position[0] <= 976
        late = with_level(cluster.add())
        cluster.run(1.5)
        doors = [[each.doors(space) for space in (0, 7, 8)] for each in (first, second, late)]
        assert doors[0] == doors[1] == doors[2]
        assert (doors[0][0], doors[0][2]) == ({"gate": False}, {"gate": True})
