"""Walks NPCs to their goals. No kernel is imported until a game first navigates."""
