"""What a game can do on a level with floors above floors."""

import numpy as np
import pytest

from ecs_server import FellOut, Game, Motion, Prefab, RegionEntered, RegionLeft
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Region
from tests.support.levels import ground_of
from tests.support.meshes import block, bridge_plan, flat, mesh_plan
from tests.support.rig import Rig


def load(rig, plan, **named):
    rig.set_levels({name: Level.of(each) for name, each in {MAIN: plan, **named}.items()})
    return rig.parts.world


@pytest.mark.parametrize(
    ("z", "floor"), [(None, 0), (0, 0), (150, 0), (260, 300), (300, 300), (5000, 300), (-900, 0)]
)
def test_z_names_the_floor(z, floor):
    world = load(Rig(), bridge_plan())
    assert world.spawn("rat", 0, 0, z=z).position == (0, 0, floor)
    assert world.on_floor([(0, 0)], z=z).tolist() == [[0, 0, floor]]
    (rat := world.spawn("rat", -1000, 0)).teleport(0, 0, z=z)
    assert rat.position == (0, 0, floor)
    if z is not None:
        (made,) = world.create(Prefab("rat", character=True), (0, 0, z))
        assert world.find(made).position == (0, 0, floor)


def test_without_z_a_teleport_keeps_its_floor_unless_it_goes_to_a_spawn_point():
    world = load(Rig(), bridge_plan(spawns=[(10, 20, 0)]))
    (rat := world.spawn("rat", 0, 0, z=300)).teleport(0, 500)
    assert rat.position == (0, 500, 300)
    rat.teleport(*world.spawn_point())
    assert rat.position == (10, 20, 0)
    with pytest.raises(ValueError, match="z=nan is not finite"):
        rat.teleport(0, 0, z=float("nan"))
    assert rat.position == (10, 20, 0)


def test_an_arrival_is_not_left_in_a_wall_in_a_box_or_over_nothing():
    hut = block((-200, 200), (-200, 200), (-5, 400))
    world = load(Rig(), mesh_plan(flat() + hut, spawns=[(-1000, 0, 0), (2000, 0, 0)]))
    assert world.spawn("rat", 0, 0).position == (0, 0, 400)
    assert world.spawn("rat", 0, 0, z=0).position == (0, 0, 0)  # a cell, if the game says so
    x, _, z = world.spawn("rat", 210, 0).position
    assert 234 <= x < 250
    assert z == 0
    assert world.spawn("rat", 3200, 0).position[0] < 3034
    assert world.spawn("rat", 50_000, 0).position == (2000, 0, 0)


def test_a_reload_moves_only_those_that_no_longer_fit():
    world = load(rig := Rig(), mesh_plan(flat()))
    places = (0, 0), (700, 0), (1200, 0), (2000, 0)
    boxed, on_step, over_pit, free = (world.spawn("rat", *each) for each in places)
    ground = block((-3000, 1000), (-3000, 3000), (-50, 0)) + block((1400, 3000), (-99, 99), (-9, 0))
    new = block((-100, 300), (-300, 300), (0, 500)) + block((600, 800), (-99, 99), (0, 30))
    load(rig, mesh_plan(ground + new + flat(-400)))
    assert -160 < boxed.position[0] <= -134
    assert (on_step.position, free.position) == ((700, 0, 30), (2000, 0, 0))
    rig.run(2)
    assert over_pit.position == (1200, 0, -400)


def test_whoever_falls_out_is_put_back_and_the_game_is_told():
    game, falls = Game(), []
    game.on(FellOut)(lambda world, rat, event: falls.append((rat.position, event.x > 500)))
    world = load(rig := Rig(game=game), mesh_plan(flat(reach=500), spawns=[(7, 8, 0)]))
    world.steer([world.spawn("rat", 400, 0).row], (1, 0))
    rig.run_until(lambda: falls)
    assert falls == [((7, 8, 0), True)]
    assert rig.parts.falls.count == 1


def test_a_mesh_may_stand_on_a_heightmap():
    hill = ground_of(lambda x, y: np.clip(x, 0, 1000) / 5)
    deck = block((500, 3000), (-200, 200), (90, 130))
    world = load(rig := Rig(), mesh_plan(deck, ground=hill))
    world.steer([(rat := world.spawn("rat", -500, 0)).row], (1, 0))
    heights = {}
    while rat.position[0] < 1500:
        rig.tick()
        heights[rat.position[0] // 50 * 50] = rat.position[2]
    assert (heights[-200], heights[550], heights[1200]) == (0, 130, 200)


def test_sight_and_reach_stop_at_floors():
    world = load(Rig(), bridge_plan())
    starts = [(0, 0, 90), (0, 0, 0), (0, 0, 300), (-900, 0, 90), (0, 0, 90)]
    ends = [(0, 0, 390), (500, 0, 0), (0, 700, 300), (900, 0, 90), (2000, 500, 90)]
    assert world.in_sight(starts, ends).tolist() == [False, True, True, True, False]
    below, above = world.spawn("rat", 0, 0), world.spawn("rat", 0, 0, z=300)
    assert not below.can_reach(above.position, 1000)
    assert above.can_reach((100, 0, 300), 100)
    assert len(world.neighbours([below.row], 299)[1]) == 0
    assert world.neighbours([below.row], 300)[1].tolist() == [above.row]


def test_a_region_holds_only_those_within_its_heights():
    game, heard = Game(), []
    for kind in RegionEntered, RegionLeft:
        game.on(kind)(lambda _, rat, event: heard.append((type(event), event.name)))
    square = [(-200, -200), (200, -200), (200, 200), (-200, 200)]
    regions = [Region("under", square, low=0, high=300), Region("on", square, low=301, high=310)]
    world = load(rig := Rig(game=game), bridge_plan(regions=regions))
    rat = world.spawn("rat", 0, 0)
    rig.tick()
    rat.teleport(0, 0, z=300)
    rig.tick()
    assert heard == [(RegionEntered, "under"), (RegionLeft, "under"), (RegionEntered, "on")]


@pytest.mark.parametrize("crowd", [0, 450])
def test_views_count_height_on_a_mesh_level(crowd):
    rig = Rig(compact=True, aoi={"enter_radius": 1000.0, "leave_radius": 1200.0})
    world = load(rig, mesh_plan(flat() + flat(900) + flat(1300)))
    (player := world.find((client := rig.join()).id)).teleport(0, 0, z=0)
    rats = [world.spawn("rat", 0, 0, z=z) for z in (900, 1300)]
    lamps = world.create(Prefab("lamp"), [(0, 0, 900), (0, 0, 1300)]).tolist()
    for _ in range(crowd):
        world.spawn("rat", 0, 900, z=1300)

    def seen():
        rig.run(0.5)
        return set(client.sees)

    assert seen() == {rats[0].id, lamps[0]}
    rats[0].teleport(0, 0, z=1300)
    world.entity(lamps[0])[Motion].position = (0, 0, 1300)
    assert seen() == set()
    player.teleport(0, -900, z=1300)
    assert seen() == {*lamps, *(each.id for each in rats)}
