"""How the `[abilities.NAME]` tables must fit each other and the rest of the settings."""

from collections.abc import Iterator
from typing import Annotated

from ecs.abilities.rules import MAX_ABILITIES
from ecs.abilities.settings import MAX_RECHARGE_SECONDS, AbilitySettings, abilities_in
from ecs.settings import Settings, setting
from ecs_server.config.tables import NameIn

TAKEN_BUTTONS = "jump", "sprint"


class Ability(AbilitySettings):
    """Something that a character does at the press of a button, predicted by its client."""

    projectile: Annotated[str, NameIn("projectiles")] = setting(
        "", "A projectile to launch when it takes effect"
    )
    effect: Annotated[str, NameIn("effects")] = setting("", "An effect to apply to its user then")

    def problems(self, settings: Settings) -> Iterator[str]:
        """Each as "key: cause"."""
        if self.button is not None and self.button < len(TAKEN_BUTTONS):
            taken = TAKEN_BUTTONS[self.button]
            yield f"button: {self.button} is the button of {taken}; allowed: 2 to 15"
        if self.seconds and not self.speed:
            yield "seconds: there is no speed to hold for that long; a cast takes cast_seconds"
        if self.cast_speed_scale != 1 and not self.cast_seconds:
            yield "cast_speed_scale: it applies during a cast, and there is no cast_seconds"
        if self.cost > (most := settings.movement.max_stamina):
            yield f"cost: {self.cost:g} can never be paid, since movement.max_stamina is {most:g}"
        if self.charges * self.cooldown_seconds > MAX_RECHARGE_SECONDS:
            yield f"charges: all of them must return within {MAX_RECHARGE_SECONDS} s"

    @classmethod
    def problems_of_all(cls, settings: Settings) -> Iterator[str]:
        """Each as "abilities.NAME.key: cause"."""
        tables = abilities_in(settings)
        if len(tables) > MAX_ABILITIES:
            extra = [*tables][MAX_ABILITIES]
            yield f"abilities.{extra}: there may be at most {MAX_ABILITIES} abilities"
        owners: dict[int, str] = {}
        for name, table in tables.items():
            if (
                table.button is not None
                and (first := owners.setdefault(table.button, name)) != name
            ):
                yield f"abilities.{name}.button: {table.button} is already the button of {first}"
