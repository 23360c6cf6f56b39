"""Refuses a reload whose prefabs need a module that the server was started without."""

from collections.abc import Iterator

from ecs.entities import specs_of
from ecs.settings import Settings
from ecs_server.config.prefabs import tables_of
from ecs_server.config.problems import ConfigError
from ecs_server.game.definition import Game
from ecs_server.modules import ON_DEMAND


def check_modules_run(settings: Settings, game: Game) -> None:
    """Raises ConfigError, with the first key that needs one. `game` is all that runs."""
    for key in _needing_others(settings, game):
        raise ConfigError([f"{key}: this switches a module on, which takes a restart"])


def _needing_others(settings: Settings, game: Game) -> Iterator[str]:
    components = {name for each in ON_DEMAND.values() for name in each.components}
    sections = {name for each in ON_DEMAND.values() for name in each.table_kinds}
    sections -= game.table_kinds.keys()
    for name, table in tables_of(settings).items():
        for key, values in table.items():
            if kind := game.components.get(key):
                for column, value in values.items():
                    if value and getattr(specs_of(kind)[column], "tables", "") in sections:
                        yield f"prefabs.{name}.{key}.{column}"
            elif key in components:
                yield f"prefabs.{name}.{key}"
