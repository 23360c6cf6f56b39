"""The quick set: a few seeds pass, a seed repeats, and planted bugs are caught."""

import functools
import os
import shlex
import subprocess
import sys

import pytest

from tests.simulation import planted
from tests.simulation.__main__ import main
from tests.simulation.abilities import AbilityRun
from tests.simulation.brawl import Brawl
from tests.simulation.crowd import Crowd
from tests.simulation.dialogs import DialogRun
from tests.simulation.hunt import Hunt
from tests.simulation.meddler import Meddled
from tests.simulation.meshes import MeshRun
from tests.simulation.modifiers import EffectsRun
from tests.simulation.reloads import CodeRun
from tests.simulation.restarts import Restarts
from tests.simulation.roaming import Roaming
from tests.simulation.run import simulate
from tests.simulation.saved_world import SavedWorld

QUICK_SEEDS = 3, 4, 5  # guests; accounts; accounts, with the wire's tick and clock wrapping
# Any change to the traffic reshuffles the runs, so a bug is not tied to one seed.
HUNTING_SEEDS = range(5, 65)

unspoilt = functools.cache(simulate)


@pytest.mark.parametrize("seed", QUICK_SEEDS)
def test_every_invariant_holds(seed):
    outcome = unspoilt(seed)
    assert not outcome.broken, outcome.report()


def test_the_quick_seeds_play_every_kind_of_client():
    seen = {name for seed in QUICK_SEEDS for name in +unspoilt(seed).seen}
    assert seen >= {"guest", "account", "compact", "version 1", "InventoryResult", "converged"}
    assert seen >= {"Flash", "leaderboard"}
    assert len({unspoilt(seed).digest for seed in QUICK_SEEDS}) == len(QUICK_SEEDS)


@pytest.mark.slow
def test_a_seed_gives_the_same_run_in_another_process(pytestconfig):
    printed = subprocess.run(
        [sys.executable, "-m", "tests.simulation", "--first", "4", "--seeds", "1", "--trace"],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"PYTHONHASHSEED": "random"},
        capture_output=True,
        text=True,
    )
    assert f"seed 4 has the digest {unspoilt(4).digest}\n" in printed.stdout, printed.stderr
    assert printed.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    assert planted.BUGS[bug] in (simulate(seed).broken for seed in HUNTING_SEEDS)


def test_every_invariant_holds_under_a_meddler():
    outcome = simulate(3, kind=Meddled)
    assert not outcome.broken, outcome.report(" --sealed")
    assert {*+outcome.seen} >= {"replayed", "forged", "unknown_key", "opened from the server"}


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.SEALING_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_sealing_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    broken = (simulate(seed, kind=Meddled).broken for seed in HUNTING_SEEDS)
    assert planted.SEALING_BUGS[bug] in broken


def test_every_invariant_holds_through_reloads_of_the_code():
    outcome = simulate(4, kind=CodeRun)
    assert not outcome.broken, outcome.report(" --code")
    assert outcome.seen["reload_code"] > outcome.seen["refused code"]


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.CODE_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_reloading_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    broken = (simulate(seed, kind=CodeRun).broken for seed in HUNTING_SEEDS)
    assert planted.CODE_BUGS[bug] in broken


def test_every_invariant_holds_with_effects():
    outcome = simulate(4, kind=EffectsRun)
    assert not outcome.broken, outcome.report(" --effects")
    assert outcome.seen["effect shown"]


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.EFFECTS_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_effects_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    broken = (simulate(seed, kind=EffectsRun).broken for seed in HUNTING_SEEDS)
    assert planted.EFFECTS_BUGS[bug] in broken


def test_every_invariant_holds_with_dialogs():
    outcome = simulate(4, kind=DialogRun)
    assert not outcome.broken, outcome.report(" --dialogs")
    assert outcome.seen["InteractResult"]


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.DIALOG_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_dialogs_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    broken = (simulate(seed, kind=DialogRun).broken for seed in HUNTING_SEEDS)
    assert planted.DIALOG_BUGS[bug] in broken


def test_every_invariant_holds_on_meshes_with_doors():
    outcome = simulate(3, kind=MeshRun)
    assert not outcome.broken, outcome.report(" --meshes")
    assert all(outcome.seen[each] for each in ("mesh", "move_door", "converged"))


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.MESH_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_doors_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    assert planted.MESH_BUGS[bug] in (simulate(seed, kind=MeshRun).broken for seed in HUNTING_SEEDS)


def test_abilities_are_predicted_on_a_bad_link_and_a_forger_gains_nothing():
    outcome = simulate(1, kind=functools.partial(AbilityRun, seconds=6, players=3))
    assert not outcome.broken, outcome.report(" --abilities")
    assert all(outcome.seen[each] for each in ("dash", "blink", "forged uses", "reload"))


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.ABILITY_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_abilities_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    kind = functools.partial(AbilityRun, seconds=8, players=3)
    assert planted.ABILITY_BUGS[bug] in (simulate(seed, kind=kind).broken for seed in range(4))


@pytest.mark.slow
def test_no_item_is_made_or_lost_as_nodes_are_killed():
    outcome = simulate(1, kind=SavedWorld)
    assert not outcome.broken, outcome.report(" --saving")
    assert all(outcome.seen[each] for each in ("acknowledged", "across nodes", "checked"))


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.SAVING_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_saving_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    outcomes = (simulate(seed, kind=SavedWorld) for seed in range(0, 120, 4))  # single servers
    assert planted.SAVING_BUGS[bug] in (each.broken for each in outcomes)


@pytest.mark.slow
@pytest.mark.parametrize("seed", QUICK_SEEDS[:2])
def test_a_crowd_past_the_budget_is_answered_in_full_and_replays_exactly(seed):
    outcome = simulate(seed, kind=functools.partial(Crowd, size=12))
    assert not outcome.broken, outcome.report(" --crowd 12")
    assert outcome.seen["ticks behind"] > 20
    assert all(outcome.seen[f"{each}Result"] for each in ("Say", "Attack", "Inventory"))


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.CROWD_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_is_caught_by_a_crowd(bug, monkeypatch):
    bug(monkeypatch)
    runs = (simulate(seed, kind=functools.partial(Crowd, size=8)) for seed in range(4, 9))
    assert planted.CROWD_BUGS[bug] in (run.broken for run in runs)


@pytest.mark.slow
def test_every_order_to_an_npc_ends_as_it_should_and_replays_exactly():
    outcome = simulate(1, kind=Hunt)
    assert not outcome.broken, outcome.report(" --navigation")
    assert all(outcome.seen[each] for each in ("arrived", "gone", "door", "certain"))


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.NAVIGATION_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_navigation_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    assert planted.NAVIGATION_BUGS[bug] in (simulate(seed, kind=Hunt).broken for seed in range(20))


@pytest.mark.slow
def test_monsters_fight_fairly_drop_once_go_home_and_replay_exactly():
    outcome = simulate(0, kind=Brawl)
    assert not outcome.broken, outcome.report(" --monsters")
    assert all(outcome.seen[each] for each in ("melee", "arrow", "deaths"))


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.MONSTER_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_monsters_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    assert planted.MONSTER_BUGS[bug] in (simulate(seed, kind=Brawl).broken for seed in range(20))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 7])
def test_sessions_go_on_through_cuts_and_drains_with_every_packet(seed):
    outcome = simulate(seed, kind=Roaming)
    assert not outcome.broken, outcome.report(" --resuming")
    assert all(outcome.seen[each] for each in ("resumes", "drain", "thefts"))


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.RESUMING_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_resuming_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    outcomes = (simulate(seed, kind=Roaming) for seed in range(20))
    assert planted.RESUMING_BUGS[bug] in (each.broken for each in outcomes)


def test_a_failure_prints_the_command_that_repeats_it(monkeypatch, capsys):
    planted.the_games_packets_are_unknown(monkeypatch)
    assert main(["--first", "7", "--seeds", "1"]) == 1
    failure, advice, *_ = capsys.readouterr().out.splitlines()
    assert failure.startswith("seed 7 failed at ")
    assert main(shlex.split(advice.partition("python -m tests.simulation")[2])) == 1
    assert failure in capsys.readouterr().out.splitlines()


@pytest.mark.slow
def test_nothing_is_made_or_lost_as_the_server_restarts():
    outcome = simulate(1, kind=Restarts)
    assert not outcome.broken, outcome.report(" --restarts")
    assert all(outcome.seen[each] for each in ("restarted", "acknowledged", "checked"))


@pytest.mark.slow
@pytest.mark.parametrize("bug", planted.RESTART_BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_in_restarting_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    assert planted.RESTART_BUGS[bug] in (simulate(seed, kind=Restarts).broken for seed in range(20))
