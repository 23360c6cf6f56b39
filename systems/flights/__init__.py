"""Kernels that fly projectiles. `ecs_server/game/flights.py` drives them."""
