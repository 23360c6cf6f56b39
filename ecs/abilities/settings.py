"""An `[abilities.NAME]` table of config.toml."""

from typing import Literal

from ecs.settings import Section, Settings, setting

MAX_RECHARGE_SECONDS = 3600  # of all of an ability's charges together


class AbilitySettings(Section):
    """Something that a character does at the press of a button, predicted by its client."""

    button: int | None = setting(
        None, "The bit of `buttons`, from 2 up; with none, only the server starts it", (0, 15)
    )
    everyone: bool = setting(True, "Every player has it; otherwise the game grants it")
    where: Literal["anywhere", "ground", "air"] = setting("anywhere", "Where it can be started")
    once_in_air: bool | None = setting(
        None, "It needs a landing between uses in the air; unset, that is so if it has an up_speed"
    )
    cooldown_seconds: float = setting(
        0.0, "Time for a charge to return; 0.05 is the least", (0, MAX_RECHARGE_SECONDS), "s"
    )
    charges: int = setting(1, "Uses that can be saved up", (1, 100))
    cost: float = setting(0.0, "Stamina that a use takes", (0, 1e6))
    cast_seconds: float = setting(0.0, "Time from the press until it takes effect", (0, 60), "s")
    cast_speed_scale: float = setting(
        1.0, "Multiplies the speed limit during the cast: 0 roots, 0.5 slows", (0, 10)
    )
    direction: Literal["stick", "facing"] = setting(
        "stick", "Which way it goes; a released stick counts as facing"
    )
    speed: float = setting(0.0, "Horizontal speed that it gives", (0, 20_000), "UU/s")
    seconds: float = setting(0.0, "How long that speed is held; 0 is one push", (0, 60), "s")
    up_speed: float = setting(0.0, "Upward speed that it gives", (0, 4000), "UU/s")
    distance: float = setting(0.0, "How far it blinks, in no time", (0, 5000), "UU")
    projectile: str = ""  # the server's subclass checks these two names
    effect: str = ""


def abilities_in(settings: Settings) -> dict[str, AbilitySettings]:
    """The `[abilities.NAME]` tables by name. Empty if a game has its own `[abilities]` section."""
    tables = getattr(settings, "abilities", None)
    if not isinstance(tables, dict):
        return {}
    return {name: each for name, each in tables.items() if isinstance(each, AbilitySettings)}
