"""Kernels that bake a level's walkable areas, search them, and steer NPCs along the way."""
