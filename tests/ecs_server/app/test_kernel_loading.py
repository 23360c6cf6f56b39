"""Which kernels a server loads, and how those that are not in the cache get compiled."""

import os
import subprocess
import sys

import pytest

from ecs_server.app.kernel_loader import features_of
from ecs_server.app.warm_up import Feature
from ecs_server.runtime.bundle import GameBundle

KERNELS = """
from ecs.kernels import kernel

@kernel
def advance(turn) -> int:
    return turn + 1

@kernel
def double(number) -> int:
    return 2 * number

@kernel
def broken() -> int:
    return object()

def scene():
    turn = 0
    while turn < 3:  # on pretended results, this would never end
        turn = advance(turn)
    assert double(turn) == 6
"""
LOAD = """
import logging, sys
import sample
from ecs.kernels import before_compiling
from ecs_server.app import kernel_pool

logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout)
kernel_pool.REPORT_SECONDS = 0
before_compiling(lambda: print("compiling here"))
kernel_pool.load_kernels([sample.scene])
print(sample.double(21))
try:
    kernel_pool.load_kernels([sample.broken])
except Exception as error:
    print(type(error).__name__)
"""


@pytest.mark.parametrize(
    ("changes", "has_game", "extra"),
    [
        ({}, False, set()),
        ({}, True, {Feature.LIGHT_ENTITIES, Feature.UNRELIABLE}),
        ({"inventory": {"light_loot": True}}, False, {Feature.LIGHT_ENTITIES}),
        ({"map": {"heightmap": "hills.r16"}}, False, {Feature.LEVELS}),
        (
            {"map": {"levels": {"a": {"file": "a.tmx"}}}},
            False,
            {Feature.LEVELS, Feature.TILED_MAPS},
        ),
        ({"cluster": {"nats_url": "nats://a"}}, False, {Feature.CLUSTER, Feature.LIGHT_ENTITIES}),
    ],
)
def test_only_what_the_settings_use_is_loaded(changes, has_game, extra):
    settings = GameBundle().settings_model().changed(**changes)
    assert features_of(settings, has_game) == {Feature.CORE} | extra


@pytest.mark.slow
def test_workers_compile_with_progress_even_without_a_cache_and_errors_are_raised_here(tmp_path):
    (tmp_path / "sample.py").write_text(KERNELS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "sample.py/unwritable")}
    command = [sys.executable, "-c", LOAD]
    lines = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()
    assert lines[1:4] == ["compiling kernels: 1 of 1 done", "compiling kernels: 2 of 2 done", "42"]
    assert lines[5:] == ["compiling here", "TypingError"]
