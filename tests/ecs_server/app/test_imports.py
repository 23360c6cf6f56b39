"""A server pays in memory and starting time for all that it imports."""

import subprocess
import sys

from tests.support.paths import ROOT

OPTIONAL = {"trimesh", "PIL", "jwt", "nats", "tomlkit", "ecs_server.levels.tiled"}


def test_a_plain_server_does_not_import_what_only_options_need():
    code = "import sys, ecs_server.app.startup; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "ecs_server.app.server" in imported
    assert not OPTIONAL & set(imported)
