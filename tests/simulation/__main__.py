"""Runs seeds, and prints how to repeat each one that fails."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.simulation.abilities import AbilityRun
from tests.simulation.brawl import Brawl
from tests.simulation.crowd import Crowd
from tests.simulation.dialogs import DialogRun
from tests.simulation.hunt import Hunt
from tests.simulation.logins import LoginRun
from tests.simulation.meddler import Meddled
from tests.simulation.meshes import MeshRun
from tests.simulation.modifiers import EffectsRun
from tests.simulation.reloads import CodeRun
from tests.simulation.restarts import Restarts
from tests.simulation.roaming import Roaming
from tests.simulation.run import simulate
from tests.simulation.saved_world import SavedWorld
from tests.simulation.volley import Volley


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=_at_least(1), default=20, help="how many to run")
    parser.add_argument("--first", type=_at_least(0), default=0, help="the first seed")
    parser.add_argument("--jobs", type=_at_least(1), default=1, help="processes to run them in")
    parser.add_argument("--crowd", type=_at_least(8), help="overload it with this many players")
    parser.add_argument("--saving", action="store_true", help="kill nodes under transactions")
    parser.add_argument("--meshes", action="store_true", help="play on meshes, with doors")
    parser.add_argument("--navigation", action="store_true", help="give NPCs random orders")
    parser.add_argument("--effects", action="store_true", help="apply and remove random effects")
    parser.add_argument("--projectiles", action="store_true", help="shoot among walls and doors")
    parser.add_argument("--abilities", action="store_true", help="use abilities on a bad link")
    parser.add_argument("--monsters", action="store_true", help="meddle with fighting monsters")
    parser.add_argument("--sealed", action="store_true", help="replay, alter and forge datagrams")
    parser.add_argument("--logins", action="store_true", help="revoke sessions during logins")
    parser.add_argument("--restarts", action="store_true", help="restart under transactions")
    parser.add_argument("--code", action="store_true", help="reload the game's code at random")
    parser.add_argument("--resuming", action="store_true", help="cut players off, and move them")
    parser.add_argument("--dialogs", action="store_true", help="make choices in dialogs")
    parser.add_argument("--trace", action="store_true", help="print each event and each digest")
    options = parser.parse_args(arguments)
    if options.trace and options.jobs > 1:
        parser.error("--trace needs --jobs 1, or the runs' events would mix")

    seeds = range(options.first, options.first + options.seeds)
    failed, seen = [], Counter()
    kind, flags = None, ""
    if options.crowd:
        kind, flags = partial(Crowd, size=options.crowd), f" --crowd {options.crowd}"
    elif options.abilities:
        kind, flags = AbilityRun, " --abilities"
    elif options.saving:
        kind, flags = SavedWorld, " --saving"
    elif options.restarts:
        kind, flags = Restarts, " --restarts"
    elif options.meshes:
        kind, flags = MeshRun, " --meshes"
    elif options.effects:
        kind, flags = EffectsRun, " --effects"
    elif options.navigation:
        kind, flags = Hunt, " --navigation"
    elif options.projectiles:
        kind, flags = Volley, " --projectiles"
    elif options.code:
        kind, flags = CodeRun, " --code"
    elif options.resuming:
        kind, flags = Roaming, " --resuming"
    elif options.monsters:
        kind, flags = Brawl, " --monsters"
    elif options.sealed:
        kind, flags = Meddled, " --sealed"
    elif options.logins:
        kind, flags = LoginRun, " --logins"
    elif options.dialogs:
        kind, flags = DialogRun, " --dialogs"
    run = partial(simulate, trace=options.trace, kind=kind)
    for outcome in _outcomes(run, seeds, options.jobs):
        seen += outcome.seen
        if options.trace:
            print(f"seed {outcome.seed} has the digest {outcome.digest}")
        if outcome.broken:
            failed.append(outcome.seed)
            print(outcome.report(flags), flush=True)
    print("seen:", ", ".join(f"{name} {count}" for name, count in sorted(seen.items())))
    print(f"{len(seeds) - len(failed)} of {len(seeds)} seeds passed")
    if failed:
        print("failed:", *failed)
    return int(bool(failed))


def _outcomes(run, seeds, jobs):
    if jobs == 1:
        yield from map(run, seeds)
    else:
        with ProcessPoolExecutor(jobs) as pool:
            yield from pool.map(run, seeds)


def _at_least(least):
    def whole_number(text):
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}, not {text}")
        return int(text)

    return whole_number


if __name__ == "__main__":
    sys.exit(main())
