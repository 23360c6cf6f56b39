"""What a game can declare and do, seen from its clients."""

import asyncio

import numpy as np
import pytest

from ecs_server import (
    CallFailed,
    CharacterGone,
    Component,
    Entered,
    Game,
    Left,
    Motion,
    Notice,
    Pace,
    Section,
    Visibility,
    column,
    setting,
)
from ecs_server.game.definition import GameError
from ecs_server.testing import Playtest
from net.protocol import wire
from tests.support.rig import Rig, Wire


@pytest.fixture
def game():
    return Game()


def declare_ask(game):
    @game.packet(2000)
    class Ask:
        text: str

    return Ask


def texts(player):
    return [notice.text for notice in player.received(Notice)]


def test_columns_reach_viewers_or_the_owner_alone_with_names_and_kinds(game):
    @game.component
    class Purse(Component):
        level = column(np.uint8, default=1, replicate="viewers")
        coins = column(np.int32, 2, replicate="owner")
        luck = column(np.float32)

    test = Playtest(game)
    ada, bob = test.join("Ada"), test.join("Böb 🐺")
    wolf = test.world.spawn("wolf", 0, 0, name="Fang")
    ada.character[Purse].coins = 5, -7
    test.world[Purse].level += 2
    test.run(0.2)

    def purse(viewer, character):
        columns = viewer.characters[character.id].columns
        return {name: value for name, value in columns.items() if name.startswith("Purse")}

    assert purse(ada, ada.me) == {"Purse.level": 3, "Purse.coins": [5, -7]}
    assert purse(bob, ada.me) == purse(bob, wolf) == {"Purse.level": 3}
    labels = {(each.kind, each.name) for each in ada.characters.values()}
    assert labels == {("player", "Ada"), ("player", "Böb 🐺"), ("wolf", "Fang")}


@pytest.mark.parametrize("budget", [128, 1200])
def test_large_columns_and_names_converge_over_a_bad_link(game, budget):
    @game.component
    class Look(Component):
        dye = column(np.uint8, 128, replicate="viewers")
        bag = column(np.uint8, 512, replicate="owner")

    rig = Rig(compact=True, game=game, replication={"cycle_budget_bytes": budget})
    player, world = rig.join(0), rig.parts.world
    crowd = [world.spawn("k" * 16, x, 0, name="n" * 64) for x in range(12)]
    player.udp_up = player.udp_down = Wire(delay=0.2, jitter=0.2, loss=0.4, duplication=0.2)
    for tick in range(100):
        rig.random.choice(crowd)[Look].dye[tick] = world[Look].bag[0, tick] = tick
        rig.tick()
    player.udp_up = player.udp_down = Wire()
    rig.run(4)
    known = player.session.characters
    assert all(known[each.id].columns["Look.dye"] == each[Look].dye.tolist() for each in crowd)
    assert known[player.id].columns["Look.bag"] == world[Look].bag[0].tolist()
    assert len(player.datagrams[-1]) <= 48


def test_systems_run_in_their_phases_and_see_presses_in_input_order(game):
    seen = []

    @game.system("after_movement")
    def after(world):
        seen.extend(("after", int(row)) for row in world.presses(4))

    @game.system("before_movement")
    def before(world):
        seen.append("before")

    rig = Rig(game=game)
    player = rig.join()
    for buttons in (16, 16, 0, 16 | 1, 1):
        player.session.move(rig.now, 0.004, 1, 0, buttons=buttons)
    seen.clear()
    rig.tick()
    rig.tick()
    assert seen == ["before", ("after", 0), ("after", 0), "before"]


def test_npcs_keep_walking_as_steered_and_neighbours_match_brute_force(game):
    test = Playtest(game)
    world = test.world
    spots = np.random.default_rng(1).uniform(-900, 900, (80, 2))
    herd = [world.spawn("deer", x, y, space=n % 2) for n, (x, y) in enumerate(spots)]
    world.steer([each.row for each in herd[:40]], (0, 1))
    test.run(1)
    herd.pop().despawn()
    assert herd[0][Motion].velocity.tolist() == [0, 500, 0]
    assert herd[0][Motion].yaw == 90

    expected = {
        (a.row, b.row)
        for a in herd[::3]
        for b in herd
        if a != b
        and a.space == b.space
        and np.linalg.norm(np.subtract(a.position, b.position)) <= 400
    }
    assert (
        set(zip(*world.neighbours([each.row for each in herd[::3]], 400), strict=True)) == expected
    )
    assert expected


def test_every_field_type_makes_the_round_trip(game):
    @game.packet(1024)
    class All:
        count: int
        weight: float
        flag: bool
        words: list[str]

    game.on(All)(lambda world, player, packet: player.send(packet))
    test = Playtest(game)
    player, packet = test.join("Ada"), All(-(2**53) + 1, 0.1, True, ["", "日本語"])
    player.send(packet)
    test.tick()
    assert player.received(All) == [packet]


@pytest.mark.parametrize(
    ("packet_id", "body"), [(2000, b"\x05\0ab"), (2000, b"\x01\0\xff"), (64, b"\0\0"), (2001, b"")]
)
def test_a_malformed_or_unasked_game_packet_is_a_protocol_error(game, packet_id, body):
    game.on(declare_ask(game))(lambda *_: pytest.fail("it reached the game"))
    rig = Rig(game=game)
    player = rig.join()
    player.send_stream(wire.packet(packet_id, body))
    rig.tick()
    assert player.session.ended.reason == wire.Reason.PROTOCOL_ERROR


def test_a_flood_of_game_packets_hits_the_rate_limit_and_steady_use_does_not(game):
    Ask = declare_ask(game)
    game.on(Ask)(lambda *_: None)
    test = Playtest(game)
    steady, flooder = test.join("Ada"), test.join("Bob")
    for _ in range(300):
        flooder.send(Ask(""))
    for _ in range(300):
        steady.send(Ask(""))
        test.tick()
    assert (steady.ended, flooder.ended.reason) == (None, wire.Reason.RATE_LIMIT)


def test_a_client_built_for_another_schema_is_told_on_entry(game):
    rig = Rig(game=game, network={"max_packet_size": 256})
    right = rig.join(schema_hash=rig.join().session.schema.hash)
    wrong = type(right)(rig, schema_hash="0123")
    rig.tick()
    assert "another schema" in str(wrong.session.ended)


def test_sending_to_one_to_viewers_and_to_all(game):
    test = Playtest(game)
    ada, near, far = test.join("Ada", (0, 0)), test.join("Bob", (99, 0)), test.join("Cy", (9000, 0))
    test.run(0.2)
    ada.character.send(Notice("one"))
    ada.character.send_to_viewers(Notice("viewers"))
    test.world.announce("all")
    test.run(0.1)
    assert texts(ada) == ["one", "viewers", "all"]
    assert (texts(near), texts(far)) == (["viewers", "all"], ["all"])


def test_mail_for_someone_who_left_does_not_reach_the_rows_next_owner(game):
    test = Playtest(game, {"replication": {"notify_interval_ms": 1000}})
    ada = test.join("Ada")
    test.world.broadcast(Notice("for Ada"), [ada.character.row])
    ada.disconnect()
    assert texts(test.join("Bob")) == []


def test_handlers_await_slow_work_while_ticks_go_on(game):
    Ask = declare_ask(game)

    async def shout(text):
        await asyncio.sleep(0)
        return text.upper()

    @game.on(Ask)
    async def answer(world, player, ask):
        await world.sleep(0.5)
        player.send(Notice(await world.call(shout, ask.text)))
        try:
            await world.call(int, ask.text)
        except CallFailed as error:
            player.send(Notice(str(error)[:10]))

    test = Playtest(game)
    player = test.join("Ada")
    player.send(Ask("hi"))
    test.run(0.4)
    assert texts(player) == []
    test.run(0.4)
    assert texts(player) == ["HI", "ValueError"]


def test_a_handler_that_raises_costs_only_that_request(game, caplog):
    @game.on(declare_ask(game))
    async def answer(world, player, ask):
        if ask.text == "foreign":
            await asyncio.sleep(0)
        player.send(Notice(str(10 // int(ask.text))))

    rig, heard = Rig(game=game), []
    player = rig.join()
    player.session.on_packet = heard.append
    for text in ("foreign", "0", "0", "5"):
        player.session.send("Ask", {"text": text})
    rig.tick()
    assert [packet.text for packet in heard] == ["2"]
    assert rig.parts.tasks.failures == 3
    assert caplog.text.count("failed on Ask for <Character") == 2  # the repeat is not logged
    assert "world.call" in caplog.text


def test_enter_and_leave_are_told_and_a_kept_handle_goes_stale(game):
    log = []
    game.on(Entered)(lambda world, player, event: log.append((player.name, event.first_time)))
    game.on(Left)(lambda world, player, event: log.append((player.name, player.position[0])))
    test = Playtest(game)
    ada = test.join("Ada", (5, 0))
    kept = ada.character
    kept.kick("bye")
    assert test.join("Bob").character.row == kept.row
    assert log == [("Ada", True), ("Ada", 5), ("Bob", True)]
    assert (ada.ended.reason, str(ada.ended)) == (wire.Reason.KICKED, "bye")
    with pytest.raises(CharacterGone):
        kept.teleport(0, 0)


def test_a_system_spawns_through_later_and_viewers_see_one_entry(game):
    @game.system("after_movement")
    def hatch(world):
        if world.tick == 11:
            with pytest.raises(RuntimeError, match="later"):
                world.spawn("egg", 0, 0)
            world.later(0, world.spawn, "egg", 0, 0)

    rig = Rig(game=game, replication={"notify_interval_ms": 1})
    player = rig.join(0)
    rig.run(1)
    assert len(player.received(wire.S_VIEW_NOTIFY)) == len(player.sees) == 1


def test_a_games_section_reloads(game):
    @game.settings("dash")
    class Dash(Section):
        speed: float = setting(900.0, "Speed of a dash", (0, 5000), "UU/s")

    game.on_reload(lambda world: world.announce(f"{world.settings.dash.speed:g}"))
    test = Playtest(game)
    player = test.join("Ada")
    test.configure({"dash": {"speed": 1200}})
    test.run(0.1)
    assert texts(player) == ["1200"]


def test_spaces_stealth_and_parties_decide_who_is_seen(game):
    test = Playtest(game, {"aoi": {"max_visible": 2}})
    ada, bob, cy = (test.join(name, (0, 0)) for name in ("Ada", "Bob", "Cy"))

    def seen_by(player):
        test.run(0.2)
        return {player.characters[each].name for each in player.others}

    bob.character.teleport(0, 0, space=7)
    assert (seen_by(ada), seen_by(bob)) == ({"Cy"}, set())
    bob.character.teleport(0, 0, space=0)
    bob.character[Visibility].concealed = cy.character[Visibility].detects = 4
    assert (seen_by(ada), seen_by(cy)) == ({"Cy"}, {"Ada", "Bob"})

    for x in range(1, 5):
        test.world.spawn("crowd", x, 0)
    bob.character.teleport(90_000, 0)
    test.run(0.2)
    ada.character[Visibility].party = bob.character[Visibility].party = 1
    assert all("Bob" in seen_by(ada) for _ in range(5))
    assert seen_by(bob) == {"Ada"}
    bob.character[Visibility].party = 2
    assert "Bob" not in seen_by(ada)


def test_a_height_in_place_of_a_teleports_space_gets_a_warning_at_the_callers_line(game):
    ada = Playtest(game).join("Ada", (0, 0)).character
    with pytest.warns(UserWarning, match="give a height as z=") as warned:
        ada.teleport(5, 5, 0)
        ada.teleport(*ada.position)
    assert [each.filename for each in warned] == [__file__]


def test_viewers_snap_to_a_teleport(game):
    test = Playtest(game)
    ada, bob = test.join("Ada", (0, 0)), test.join("Bob", (0, 0))
    test.run(0.5)
    bob.character.teleport(2000, 0)
    shown = set()
    for _ in range(20):
        test.tick()
        shown.add(ada.others[bob.me.id].x)
    assert shown <= {0, 2000}
    assert 2000 in shown


def test_sprints_slows_roots_and_knock_backs_are_predicted():
    rig = Rig(compact=True, world={"spawn_half_extent": 0})
    player = rig.join()
    character, predictor = rig.parts.world.character(0), player.session.predictor
    player.udp_up = player.udp_down = Wire(delay=0.1)

    def top_speed(buttons=0):
        for _ in range(45):
            player.session.move(rig.now, 1 / 30, 1, 0, buttons=buttons)
            rig.tick()
        assert predictor.state.velocity_x == player.truth.velocity_x
        return player.truth.velocity_x

    assert (top_speed(buttons=2), top_speed(), predictor.corrections) == (750, 500, 0)
    character[Pace].speed_scale = 0.5
    assert (top_speed(), top_speed(buttons=2), predictor.corrections) == (250, 375, 1)
    character[Pace].speed_scale = 0
    assert top_speed() == 0
    rooted_at = player.truth.x
    character.knock_back(0, 2000)
    assert top_speed() == 0
    assert player.truth.y > 200
    assert player.truth.x < rooted_at + 100
    assert predictor.corrections == 3


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda game: game.system("sometime"), "before_movement"),
        (lambda game: game.packet(7), "1024"),
        (lambda game: [declare_ask(game), declare_ask(game)], "clash"),
        (lambda game: game.settings("movement")(Section), "taken"),
        (
            lambda game: game.component(
                type("Big", (Component,), {"x": column("f8", 17, replicate="viewers")})
            ),
            "limit is 128",
        ),
    ],
)
def test_a_wrong_declaration_says_why(game, declare, cause):
    with pytest.raises(GameError, match=cause):
        declare(game)


def test_a_flood_of_broadcasts_is_rationed_in_order_and_the_excess_is_counted():
    rig, heard = Rig(), []
    player = rig.join()
    player.session.on_packet = heard.append
    for number in range(400):
        rig.parts.world.announce(f"{number:1018}")  # 1,024 bytes
    rig.run(0.1)
    assert len(heard) == 16
    rig.run(3)
    assert [int(notice.text) for notice in heard] == list(range(256))
    assert rig.parts.traffic.broadcasts_dropped == 144


def test_a_leave_handler_may_kick_someone_who_times_out_on_the_same_tick(game):
    game.on(Left)(lambda world, *_: [each.kick() for each in world.players_named("player")])
    rig = Rig(game=game)
    players = rig.join(), rig.join()
    for player in players:
        player.silent = True
        player.send_inputs()
    rig.run(16)
    assert [player.session.ended.reason for player in players] == [4, 10]


def test_a_client_rooted_on_entry_is_told(game):
    game.on(Entered)(lambda world, player, event: setattr(player[Pace], "speed_scale", 0))
    rig = Rig(game=game, compact=True)
    player = rig.join()
    rig.run(0.2)
    player.play(1)
    rig.run(1)
    assert player.session.predictor.corrections == 0


def test_a_character_that_has_gone_ends_a_systems_run_and_nothing_else(game, caplog):
    kept, ran = [], []

    @game.system("after_movement")
    def follow(world):
        ran.extend(each.position for each in kept)

    game.system("after_movement")(lambda world: ran.append("next"))
    with Playtest(game) as test:
        kept.append(test.world.spawn("wolf", 0, 0))
        kept[0].despawn()
        test.run(0.1)
    assert ran == ["next"] * 3
    assert caplog.text.count("the system follow ended early") == 1


@pytest.mark.parametrize("decorator", ["on", "on_batch"])
def test_a_handler_that_names_no_class_is_refused(decorator):
    with pytest.raises(GameError, match="needs the class"):
        getattr(Game(), decorator)(lambda world, player, packet: None)
