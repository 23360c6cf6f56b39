"""One ability of each kind, for tests."""

ABILITIES = {
    "dash": {"button": 2, "speed": 2500.0, "seconds": 0.2, "cooldown_seconds": 1.0},
    "leap": {"button": 3, "speed": 900.0, "up_speed": 500.0, "where": "ground", "cost": 12.5},
    "blink": {"button": 4, "distance": 600.0, "charges": 2, "cooldown_seconds": 0.9, "cost": 7.0},
    "double_jump": {"button": 5, "up_speed": 420.0, "where": "air"},
    "channel": {"button": 6, "cast_seconds": 0.3, "cast_speed_scale": 0.4, "cost": 3.0},
    "charge": {
        "button": 7,
        "cast_seconds": 0.25,
        "cast_speed_scale": 0.0,
        "speed": 1800.0,
        "seconds": 0.11,
        "direction": "facing",
        "cooldown_seconds": 0.7,
    },
}
BUTTONS = {name: 1 << table["button"] for name, table in ABILITIES.items()}


def with_changes(name, **keys):
    """For `configure`, which replaces a table whole."""
    return {name: ABILITIES[name] | keys}


def without(settings, *names):
    """The settings with these abilities removed."""
    values = settings.model_dump()
    values["abilities"] = {k: v for k, v in values["abilities"].items() if k not in names}
    return settings.model_validate(values)
