"""Seeded mutation fuzzing of what the Python, JavaScript and C clients parse."""
