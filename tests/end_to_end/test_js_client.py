"""The JavaScript client in Node: against the Python code that it mirrors, and a real server."""

import json
import re
import subprocess
from contextlib import ExitStack
from random import Random

import numpy as np
import pytest
from pydantic.alias_generators import to_camel

from ecs.components import SPRINT, Motion, Pace
from ecs.level.geometry import PLANE
from ecs.settings import Settings
from ecs_server.client.stream import StreamDecoder
from net.protocol import wire
from net.protocol.wire import SharedSettings
from systems.physics.body import Body
from systems.physics.stepping import step
from systems.physics.walking import Gait
from tests.support.paths import ROOT
from tests.support.rig import Player, Rig, Wire
from tests.support.running import RunningServer, eventually
from tests.support.trajectories import SETUPS, STEPS, WALKERS, trajectories
from tests.support.uneven_frames import SETUPS as FRAME_SETUPS
from tests.support.uneven_frames import uneven_frames

SCRIPTS = ROOT / "tests/clients/js"
DEFAULTS = SharedSettings.of(Settings())
WEBSOCKET = ("websocket.enabled=true", "websocket.port=0")
# So generous that a stalled machine does not cause a correction.
PATIENT = ("movement.input_timeout_ms=2000", "movement.max_catch_up_ms=5000")


@pytest.fixture(scope="module")
def node_command(program):
    return [program("node"), "--experimental-websocket"]


@pytest.fixture(scope="module")
def node(node_command):
    """Runs Node, which must succeed and exit by itself, and gives what it printed."""

    def run(*arguments, stdin=""):
        command = [*node_command, *arguments]
        done = subprocess.run(
            command, input=stdin, cwd=ROOT, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def ask(node):
    return lambda script, question: json.loads(node(SCRIPTS / script, stdin=json.dumps(question)))


def url_of(server):
    return eventually(lambda: re.search(r"WebSocket players at (ws://\S+)", server.log))[1]


@pytest.fixture(scope="module")
def url():
    with RunningServer(
        *WEBSOCKET,
        "movement.max_walk_speed=650",
        "movement.max_acceleration=3000",
        *PATIENT,
        "network.idle_timeout_ms=3000",
        "world.spawn_half_extent=100",
        "combat.damage=60",
        "combat.cooldown_seconds=0",
        "combat.respawn_seconds=0.3",
        flags=["--game", SCRIPTS / "probe_game.py"],
    ) as server:
        yield url_of(server)


def bits(*values):
    return np.array(values, np.float64).tobytes().hex()


def trip(settings, start, legs, pace=1):
    camel_case = {to_camel(key): value for key, value in settings._asdict().items()}
    return {"settings": camel_case, "start": start, "legs": legs, "pace": pace}


def test_the_step_walks_each_case_to_the_bit(ask):
    cases = json.loads((ROOT / "tests/movement-cases.json").read_text())
    trips = [
        trip(DEFAULTS._replace(**case["settings"]), [0, 0, 0, 0], case["legs"]) for case in cases
    ]
    assert ask("step.mjs", trips) == [
        [bits(*leg["position"], *leg["velocity"]) for leg in case["legs"]] for case in cases
    ]


def test_the_step_equals_the_servers_on_random_states_and_settings(ask):
    random = Random(1)

    def often_zero(low, high):
        return random.uniform(low, high) if random.random() < 0.85 else 0.0

    def pair(reach):
        return np.float32([[often_zero(-reach, reach)], [often_zero(-reach, reach)]]).astype(float)

    trips, expected = [], []
    for _ in range(5000):
        settings = DEFAULTS._replace(
            max_walk_speed=often_zero(0, 1000),
            max_acceleration=often_zero(0, 4000),
            braking_deceleration_walking=often_zero(0, 4000),
            ground_friction=often_zero(0, 40),
            braking_friction_factor=often_zero(0, 4),
            min_analog_walk_speed=often_zero(0, 250),
            input_dead_zone=often_zero(0, 0.5),
            max_delta_seconds=random.uniform(0.03, 0.1),
            half_extent=random.uniform(900, 1500),
        )
        position, velocity, move = pair(1000), pair(random.choice([15, 300, 1000])), pair(1.2)
        duration_us = random.randint(1000, 65_535)
        dt = min(duration_us / 1e6, settings.max_delta_seconds)
        leg = {"repeat": 1, "move": move.ravel().tolist(), "duration_us": duration_us}
        pace = random.choice([1, often_zero(0, 3)])
        trips.append(trip(settings, np.append(position, velocity).tolist(), [leg], pace))
        state = *np.append(position, 0).tolist(), *np.append(velocity, 0).tolist()
        body = Body(34, 45, 1, -980, settings.half_extent)
        after = step(PLANE, body, Gait.of(settings), state, leg["move"], 0, pace, dt)
        expected.append([bits(*np.array([*after[:2], *after[3:5]], np.float32))])
    assert ask("step.mjs", trips) == expected


def test_it_repeats_the_shared_trajectories_to_the_bit(ask):
    assert ask("trajectories.mjs", trajectories().hex()) == len(SETUPS) * WALKERS * STEPS


def churn(rig, crowd, ticks):
    """Jostle a crowd, and replace one of it now and then."""
    motion, random = rig.world[Motion], rig.random
    for tick in range(ticks):
        for entity in random.sample(crowd, len(crowd) // 2):
            motion.position[entity.row] += [random.uniform(-60, 60) for _ in range(3)]
            motion.velocity[entity.row] = [random.uniform(-500, 500) for _ in range(3)]
            motion.yaw[entity.row] = random.uniform(-180, 179)
        if tick % 4 == 0:
            rig.parts.world.character(random.choice(crowd).row).teleport(0, 100)
            rig.parts.registry.despawn(crowd.pop(random.randrange(len(crowd))))
            crowd.append(rig.npc(random.uniform(-500, 500)))
        rig.tick()


def wrapping_rig(**settings):
    """Its ticks and times wrap about two seconds in."""
    return Rig(first_tick=2**32 - 70, now=2**32 / 1000 - 2, compact=True, **settings)


def comparable(news):
    same = ("tick", "sequence", "owner", "entered", "updated", "labels")
    unordered = {"left": sorted(news.left), "teleported": sorted(news.teleported)}
    return {name: getattr(news, name) for name in same} | unordered


@pytest.mark.parametrize(("budget", "delay"), [(1200, 0.2), (128, 0.2), (1200, 1.5)])
def test_the_decoder_agrees_with_pythons_and_drops_what_is_cut_short(ask, budget, delay):
    rig = wrapping_rig(
        replication={"cycle_budget_bytes": budget},
        aoi={"enter_radius": 500, "leave_radius": 520, "max_visible": 20},
    )
    player, crowd = rig.join(0), [rig.npc(x) for x in range(0, 600, 20)]
    player.udp_up = player.udp_down = Wire(delay, jitter=0.15, loss=0.2, duplication=0.2)
    churn(rig, crowd, 300)

    bodies = [each[4:] for each in player.datagrams if each[2] == wire.S_STREAM]
    decoder = StreamDecoder()
    decoded = [decoder.decode(wire.Reader(body)) for body in bodies]
    assert None in decoded
    assert any(news.left and news.entered and news.updated for news in decoded if news)
    assert any(news.teleported for news in decoded if news)
    expected = [news and comparable(news) for news in decoded]
    assert ask("decode.mjs", [body.hex() for body in bodies]) == json.loads(json.dumps(expected))


def record(session):
    """From now on, note what a session is told, and what it shows after each frame."""
    calls, frames = [], []

    def noting(receive):
        def note(message, now):
            calls.append({"now": now * 1000, "message": message.hex()})
            receive(message, now)

        return note

    def move(now, seconds, x, y, *_, move=session.move):
        buttons = SPRINT if 40 < len(frames) < 150 else 0
        calls.append({"now": now * 1000, "frame": [15.625, x, y, 0, buttons]})
        move(now, 1 / 64, x, y, 0, buttons)  # exact in seconds and in milliseconds
        predictor = session.predictor
        frames.append((predictor.state, predictor.corrections, session.others(now)))

    session.receive_stream = noting(session.receive_stream)
    session.receive_datagram = noting(session.receive_datagram)
    session.move = move
    return calls, frames


def test_it_shows_what_the_python_client_does_through_corrections_and_new_settings(ask):
    rig = wrapping_rig(world={"spawn_half_extent": 0})
    player, crowd = Player(rig), [rig.npc(x) for x in range(0, 600, 100)]
    calls, expected = record(player.session)
    rig.run_until(lambda: player.session.bound)
    player.udp_up = player.udp_down = Wire(delay=0.1, jitter=0.06, loss=0.1)
    player.play(1, fps=64)
    churn(rig, crowd, 25)
    rig.world[Pace].speed_scale[:] = 0.3
    churn(rig, crowd, 20)
    rig.world[Pace].speed_scale[:] = 1
    player.place(-500, 500)
    rig.configure(movement={"max_walk_speed": 800})
    churn(rig, crowd, 90)

    frames = ask("replay.mjs", calls)
    for frame, (me, corrections, others) in zip(frames, expected, strict=True):
        assert (frame["me"], frame["corrections"]) == (list(me), corrections)
        np.testing.assert_allclose(sorted(frame["others"]), sorted(others.values()), atol=0.01)
    last = frames[-1]
    assert (last["revision"], last["me"][4]) == (2, 800)
    assert last["corrections"] and last["others"]


@pytest.mark.parametrize("setup", FRAME_SETUPS)
def test_it_cuts_frames_of_any_length_as_the_python_client_does(ask, setup):
    welcome, frames, sent = uneven_frames(setup)
    question = {"messages": [each.hex() for each in welcome], "frames": frames}
    assert ask("inputs.mjs", question) == [each.hex() for each in sent]


@pytest.mark.parametrize("script", ["client.test.mjs", "levels.test.mjs", "packets.test.mjs"])
def test_the_api_on_a_fake_socket(node, script):
    node(SCRIPTS / script)


@pytest.mark.parametrize("scene", ["schema", "pace", "teleport", "chat", "combat", "inventory"])
def test_it_plays_a_game_and_the_standard_modules(node, url, scene):
    node(SCRIPTS / "game.mjs", scene, url)


def test_it_walks_over_a_bad_link_with_no_correction_and_is_seen(node, url):
    node(SCRIPTS / "play.mjs", "walk", url)


def test_it_fetches_a_level_and_jumps_about_on_it_with_no_correction(node, tmp_path):
    platform = {"points": [[200, -900], [700, -900], [700, 900], [200, 900]], "height": 60}
    wall = {"points": [[500, -900], [500, 900]]}
    level = {"ecs_level": 1, "walls": [platform, wall], "spawns": [[0, 0]]}
    (tmp_path / "level.json").write_text(json.dumps(level))
    bumps = np.random.default_rng(1).integers(32_758, 32_778, (127, 127))
    bumps.astype("<u2").tofile(tmp_path / "ground.r16")
    settings = "map.file=level.json", "map.heightmap=ground.r16", "movement.air_control=0.5"
    with RunningServer(*WEBSOCKET, *PATIENT, *settings, cwd=tmp_path) as server:
        node(SCRIPTS / "play.mjs", "climb", url_of(server))


def test_a_hidden_tab_stays_connected_and_resumes(node, url):
    node(SCRIPTS / "play.mjs", "hide", url)


def test_a_refusal_gives_its_reason(node, url):
    node(SCRIPTS / "play.mjs", "refuse", url)


def test_it_feels_a_saved_setting_and_is_told_of_a_shutdown(node_command, tmp_path):
    with ExitStack() as cleanup:
        with RunningServer(*WEBSOCKET, cwd=tmp_path) as server:
            command = [*node_command, SCRIPTS / "play.mjs", "outstay", url_of(server)]
            player = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            cleanup.callback(player.kill)
            assert player.stdout.readline() == b"joined\n"
            (tmp_path / "config.toml").write_text("[movement]\nmax_walk_speed = 200.0\n")
            assert player.stdout.readline() == b"felt it\n"
        assert player.wait(20) == 0


def test_the_example_in_the_docs_runs(node, url):
    example = re.search(
        r"```js\n(.*?)```", (ROOT / "docs/reference/javascript.md").read_text(), re.S
    )[1]
    default_url = f"ws://127.0.0.1:{Settings().websocket.port}/"
    assert default_url in example
    printed = node("--input-type=module", stdin=example.replace(default_url, url))
    assert re.fullmatch(r"the client left the game at x = -?\d+, with \d+ in view\n", printed)
