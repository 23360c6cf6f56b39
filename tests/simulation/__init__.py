"""A seeded simulator: the real core and real clients, through faults, on a fake clock."""
