"""What the `demo` command opens on: a level, the script that makes it, and a small game."""
