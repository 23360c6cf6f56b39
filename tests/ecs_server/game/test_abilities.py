"""Abilities as a game and a designer meet them."""

import re
from contextlib import closing

import numpy as np
import pytest

from ecs_server import AbilityUsed, Game, Motion, Pace, Section, setting
from ecs_server.app.assembly import build_offline
from ecs_server.cli import main
from ecs_server.game.schema import schema_of
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Plan
from ecs_server.modules import effects
from ecs_server.recording.replayer import Replayer
from ecs_server.runtime.bundle import GameBundle
from ecs_server.testing import Playtest
from net.protocol import wire
from tests.support.abilities import ABILITIES, BUTTONS, with_changes
from tests.support.levels import box
from tests.support.paths import ROOT
from tests.support.rig import Rig, Wire, record

SKETCH = "[abilities.dash]\nbutton = 2\nspeed = 2500.0\nseconds = 0.2\ncooldown_seconds = 1.0\n"


def playtest(game=None, changes=None, **options):
    return Playtest(game, {"abilities": ABILITIES | (changes or {})}, **options)


def tap(test, player, name, then=0.4, **aim):
    player.hold(0, 0, buttons=BUTTONS[name], **aim)
    test.tick()
    player.hold(0, 0, **aim)
    test.run(then)


@pytest.mark.parametrize("fps", [21, 30, 144])
def test_a_dash_covers_its_speed_times_its_seconds_at_any_frame_rate(fps):
    rig = Rig(compact=True, abilities=ABILITIES)
    player = rig.join(0)
    player.play(0, 0, fps, yaw=-135, buttons=BUTTONS["dash"])
    rig.run(1.5)  # a held button does not repeat it
    assert player.truth[1:3] == pytest.approx([-500 / 2**0.5] * 2, abs=0.01)


def test_charges_cooldowns_and_stamina_limit_uses():
    with playtest(changes=with_changes("channel", cost=60.0)) as test:
        ada = test.join("Ada", at=(0, 0))
        for _ in range(3):
            tap(test, ada, "blink", then=0.1)
        assert ada.me.x == 1200
        test.run(0.6)
        tap(test, ada, "blink")
        assert ada.me.x == 1800
        tap(test, ada, "channel")
        assert not test.world.can_use_ability(ada.character, "channel")[0]
        assert test.world.stamina(ada.character)[0] == pytest.approx(ada.abilities.stamina)
        test.world.set_stamina(ada.character, 1000)
        test.world.reset_cooldown(ada.character, "blink")
        test.run(0.2)
        assert (ada.abilities.stamina, ada.abilities.by_name["blink"].charges) == (100, 2)


def test_a_double_jump_works_only_in_the_air_and_once_between_landings():
    with playtest() as test:
        ada, uses = test.join("Ada"), []
        ada.abilities.on_use(uses.append)
        for expected in 1, 2:
            tap(test, ada, "double_jump", then=0.1)
            assert (len(uses), ada.me.z) == (expected - 1, 0)
            ada.hold(0, 0, buttons=1)
            test.run(0.2)
            for _ in range(3):
                tap(test, ada, "double_jump", then=0.1)
            test.run(1)
            assert len(uses) == expected


def test_a_blink_crosses_a_gap_that_a_dash_falls_into():
    rig = Rig(compact=True, abilities=ABILITIES)
    platforms = [box(x, -200, 300, 400, height=300.0) for x in (-200, 550)]
    rig.set_levels({MAIN: Level.of(Plan(platforms))})
    for name, z in ("blink", 300), ("dash", 0):
        player = rig.join(0)
        rig.world[Motion].position[player.entity.row, 2] = 300
        player.play(0, buttons=BUTTONS[name])
        rig.run(1.5)
        assert player.truth.z == z


def test_a_game_grants_and_revokes_for_each_character():
    with playtest(changes=with_changes("blink", everyone=False)) as test:
        ada, bob = (test.join(name, at=(0, 0)) for name in ("Ada", "Bob"))
        test.world.grant_ability(ada.character, "blink")
        test.world.revoke_ability(ada.character, "dash")
        test.run(0.2)
        for player, blinks in (ada, True), (bob, False):
            assert test.world.has_ability(player.character, "blink")[0] == blinks
            assert player.abilities.by_name["dash"].granted != blinks
            tap(test, player, "blink")
            tap(test, player, "dash")
            assert player.character.position[0] == pytest.approx(600 if blinks else 500)
        with pytest.raises(KeyError, match="did you mean dash"):
            test.world.grant_ability(ada.character, "dsah")


@pytest.mark.parametrize("act", ["none", "stun", "teleport", "interrupt", "knock back", "silence"])
def test_what_cancels_a_cast(act):
    game, used = Game(), []
    game.on(AbilityUsed)(lambda world, user, event: used.append(event))
    with playtest(game) as test:
        ada = test.join("Ada", at=(0, 0))
        tap(test, ada, "channel", then=0.1, pitch=-30)
        assert test.world.active_ability(ada.character)[0] == test.world.ability_names.index(
            "channel"
        )
        match act:
            case "stun":
                ada.character[Pace].speed_scale = 0
            case "teleport":
                ada.character.teleport(50, 0)
            case "interrupt":
                test.world.interrupt_ability(ada.character)
            case "knock back":
                ada.character.knock_back(100, 0)
            case "silence":
                ada._controls = None
        test.run(1)
        completes = act in ("none", "knock back", "silence")
        assert [(each.name, each.pitch) for each in used] == [("channel", -30)] * completes
        assert ada.abilities.active is None


def test_npcs_use_abilities_the_way_that_they_are_told_to_face():
    with playtest(changes=with_changes("charge", button=None, everyone=False)) as test:
        world = test.world
        rows = [world.spawn("wolf", x=0, y=0).row for _ in range(2)]
        assert world.use_ability(rows, "charge", yaw=[90, 540], pitch=10, target=7).all()
        test.run_until(lambda: len(world.ability_uses("charge")))
        uses = world.ability_uses()
        assert (uses.yaw.tolist(), uses.target.tolist(), uses.use.tolist()) == (
            [90, -180],
            [7, 7],
            [0, 0],
        )
        assert not world.use_ability(rows, "charge").any()
        test.run(0.3)
        places = [world.character(row).position[:2] for row in rows]
        assert np.allclose(places, [(0, 198), (-198, 0)], atol=0.01)


def test_an_ability_applies_its_effect_to_its_user():
    settings = {
        "effects": {"haste": {"seconds": 5.0}},
        "abilities": with_changes("dash", effect="haste"),
    }
    with Playtest(None, settings) as test:
        ada = test.join("Ada")
        tap(test, ada, "dash")
        assert effects.stacks(test.world, [ada.character.row], "haste").tolist() == [1]


def test_logging_in_again_keeps_timers_stamina_and_grants_even_of_an_absent_ability(tmp_path):
    store = f"sqlite:///{tmp_path}/world.db"
    changes = with_changes("blink", everyone=False, cooldown_seconds=60.0, cost=90.0)
    with playtest(changes=changes, store=store) as test:
        ada = test.join("Ada")
        test.world.grant_ability(ada.character, "blink")
        tap(test, ada, "blink")
    with Playtest(None, {"abilities": {"other": {}}}, store=store) as test:
        assert test.join("Ada").abilities.stamina < 50
    with Playtest(None, {"abilities": changes}, store=store) as test:
        blink = test.join("Ada").abilities.by_name["blink"]
        assert (blink.granted, blink.charges) == (True, 1)
        assert 58 < blink.seconds_to_charge < 60


def test_a_viewer_on_another_node_sees_a_use(tmp_path):
    with playtest(nodes=2, store=f"sqlite:///{tmp_path}/world.db") as test:
        ada, bob = test.join("Ada", at=(0, 0), node=0), test.join("Bob", at=(0, 100), node=1)
        test.run_until(lambda: ada.me.id in bob.others)
        tap(test, ada, "charge", then=0)
        seen = test.run_until(lambda: bob.ability_used_by(ada.me.id))
        assert seen == ("charge", "casting", 1)
        test.run_until(lambda: not bob.ability_used_by(ada.me.id))


def test_a_recording_replays_uses_with_their_aim_through_a_reload(tmp_path):
    game, used = Game(), []
    game.on(AbilityUsed)(lambda world, user, event: used.append(event))
    rig = Rig(compact=True, start=False, game=game, abilities=ABILITIES)
    recorder, player = record(rig.parts, tmp_path / "run"), rig.join()
    player.udp_up = player.tcp = Wire(delay=0.1)
    rig.configure(abilities=with_changes("blink", distance=100.0))
    player.session.move(rig.now, 0.03, 0, 0, 0, BUTTONS["blink"], pitch=45)
    rig.run(0.5)
    recorder.close()
    with closing(Replayer(tmp_path / "run", GameBundle(game), build_offline)) as replay:
        while replay.step():
            pass
    assert replay.first_difference is None
    assert used == [used[0]] * 2 and used[0].pitch == 45


def test_without_abilities_nothing_of_them_is_sent_until_a_reload_adds_one():
    rig = Rig(compact=True)
    player = rig.join(0)
    player.play(1)
    rig.run(0.5)
    assert not any(each[17] & 16 for each in player.datagrams if each[2] == wire.S_STREAM)
    assert not player.received(wire.S_ABILITY_RULES) and not player.session.predictor.aims()
    corrections = player.session.predictor.corrections
    rig.configure(abilities=ABILITIES)
    rig.run(0.2)
    player.play(1, buttons=BUTTONS["blink"])
    rig.run(0.3)
    assert player.truth.x > 800 and player.session.predictor.corrections == corrections


def test_abilities_change_no_schema_and_a_games_own_section_of_that_name_stands():
    bundle, game = GameBundle(), Game()
    plain = bundle.settings_model()
    assert schema_of(bundle.game(plain)) == schema_of(
        bundle.game(plain.changed(abilities=ABILITIES))
    )

    @game.settings("abilities")
    class Own(Section):
        most: int = setting(3, "How many")

    with Playtest(game) as test:
        assert (test.world.settings.abilities.most, test.join("Ada").abilities.by_name) == (3, {})


@pytest.mark.parametrize(
    ("more", "line", "said"),
    [
        ("[abilities.roll]\nbutton = 2", 7, "2 is already the button of dash"),
        ("[abilities.hop]\nbutton = 0", 7, "0 is the button of jump"),
        ("[abilities.run]\nbutton = 1", 7, "1 is the button of sprint"),
        ('effect = "hast"\n[effects.haste]', 6, "did you mean haste"),
        ('projectile = "bolt"', 6, '"bolt" is not one of'),
        ("cooldown = 2", 6, "did you mean abilities.dash.cooldown_seconds"),
        ("cost = 500", 6, "can never be paid"),
    ],
)
def test_check_refuses_with_file_and_line(tmp_path, capsys, more, line, said):
    (path := tmp_path / "config.toml").write_text(SKETCH + more + "\n")
    assert main(["check", "--config", str(path)]) != 0
    assert re.search(f"config.toml:{line}: .*{said}", "".join(capsys.readouterr()))


def test_tune_reports_the_guides_abilities_and_its_game_runs(tmp_path, capsys):
    page = (ROOT / "docs/guides/abilities.md").read_text("utf-8")
    (path := tmp_path / "config.toml").write_text(
        "".join(re.findall(r"```toml\n(.*?)```", page, re.S))
    )
    (other := tmp_path / "other.toml").write_text(SKETCH.replace("0.2", "0.1"))
    assert main(["tune", "--config", str(path), "--against", str(other)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "dash: distance 500.0 UU 250.0 UU +250.0 UU" in printed
    assert "blink: distance 600.0 UU blink" in printed and "double_jump: height 180.0" in printed
    assert "leap: time to recover 1.250 s" in printed and "take effect 0.600 s" in printed

    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    with Playtest(names["game"], {"abilities": {"slam": {"button": 6, "everyone": False}}}) as test:
        ada, bob = test.join("Ada", at=(0, 0)), test.join("Bob", at=(100, 0))
        tap(test, ada, "channel")  # the same button
        assert bob.character.position[1] > 50
