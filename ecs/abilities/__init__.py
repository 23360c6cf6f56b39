"""Abilities as data: their settings, the rules made from those, and each character's state."""
