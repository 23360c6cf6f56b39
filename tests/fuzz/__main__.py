"""Fuzzes the server's parsers: python -m tests.fuzz [--seed S] [--scale K] [--only NAME]"""

import argparse
import os
import sys
from tempfile import TemporaryDirectory


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of cases")
    parser.add_argument("--only", action="append", default=[], metavar="NAME")
    parser.add_argument("--cache", metavar="FOLDER", help="keep kernels here; else they start cold")
    arguments = parser.parse_args()
    with TemporaryDirectory() as cold:
        # numba reads these as it is imported. Optimizing would only slow the compiling.
        switches = {"BOUNDSCHECK": "1", "OPT": "0", "CACHE_DIR": arguments.cache or cold}
        os.environ.update({f"NUMBA_{name}": value for name, value in switches.items()})
        from tests.fuzz.campaign import run_campaign

        return run_campaign(arguments.seed, arguments.scale, arguments.only)


sys.exit(main())
