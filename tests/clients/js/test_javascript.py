"""What only the JavaScript client has: its promises, listeners, modules and timers."""

import re
import subprocess

import pytest

from ecs.settings import Settings
from tests.support.paths import ROOT

SCRIPTS = ROOT / "tests/clients/js"


@pytest.fixture
def node(program):
    """Runs Node, which must succeed and exit by itself, and gives what it printed."""

    def run(*arguments, stdin=""):
        command = [program("node"), "--experimental-websocket", *arguments]
        done = subprocess.run(
            command, input=stdin, cwd=ROOT, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("script", ["client.test.mjs", "levels.test.mjs", "packets.test.mjs"])
def test_the_api_on_a_fake_socket(node, script):
    node(SCRIPTS / script)


def test_the_api_on_a_real_server(node, server):
    node(SCRIPTS / "game.mjs", server.url)


def test_the_example_in_the_docs_runs(node, server):
    page = (ROOT / "docs/reference/javascript.md").read_text()
    example = re.search(r"```js\n(.*?)```", page, re.S)[1]
    default_url = f"ws://127.0.0.1:{Settings().websocket.port}/"
    assert default_url in example
    printed = node("--input-type=module", stdin=example.replace(default_url, server.url))
    assert re.fullmatch(r"the client left the game at x = -?\d+, with \d+ in view\n", printed)
