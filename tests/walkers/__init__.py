"""Random walkers on mesh levels, and a judge of their paths. See `python -m tests.walkers -h`."""
