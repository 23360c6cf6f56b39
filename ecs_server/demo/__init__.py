"""What the `demo` command opens on: a level, the script that makes it, and a small game."""

from pathlib import Path

DEMO_GAME = "ecs_server.demo.game"
DEMO_MESH = Path(__file__).with_name("valley.obj")
