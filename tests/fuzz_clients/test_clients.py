"""One round of fuzzing."""

import pytest

from tests.clients.drivers import all_drivers
from tests.fuzz_clients.__main__ import campaign


@pytest.mark.slow
def test_a_round_of_fuzzing_finds_nothing_and_gets_past_the_first_checks(program):
    with all_drivers(program) as drivers:
        counts, failures = campaign([0], drivers)
    assert not failures, failures[0]
    assert min(counts["S_Stream applied"], counts["S_Stream dropped"], counts["Casts read"]) > 200
    for family in ("welcome", "level", "mesh", "schema", "packets", "types", "session"):
        assert counts[f"{family} cases that played on"] and counts[f"{family} cases that ended"]
