"""A Playtest whose level places wolves."""

import json
from pathlib import Path

from ecs_server.levels.loading import load_levels
from ecs_server.modules.combat import Health
from ecs_server.modules.inventory import Loot
from ecs_server.modules.monsters import Mode, MonsterState
from ecs_server.runtime.events import LevelsChanged
from ecs_server.testing import Playtest

FAR_CORNER = -3500, -3500
WOLF = {"character": True, "Health": {"maximum": 60}}
WALL = {"points": [[280, -400], [320, -400], [320, 400], [280, 400]]}


def wolf_at(x=0, y=0, key="wolf", **more):
    return {"id": key, "class": "wolf", "position": [x, y], **more}


def write_level(file, objects, walls=()):
    level = {"ecs_level": 1, "spawns": [FAR_CORNER], "objects": objects, "walls": [*walls]}
    file.write_text(json.dumps(level))


class Den(Playtest):
    """Unless told otherwise, one wolf stands guard at the origin and faces along x."""

    def __init__(
        self, folder, monster=None, objects=None, walls=(), game=None, more=None, **options
    ):
        self.file = folder / "den.json"
        write_level(self.file, [wolf_at()] if objects is None else objects, walls)
        settings = {
            "map": {"file": str(self.file)},
            "world": {"half_extent": 4000.0},
            "prefabs": {
                "wolf": WOLF | {"Monster": {"wander_radius": 0} | (monster or {})},
                "stop": {"PatrolPoint": {}},
            },
        }
        super().__init__(game, _merged(settings, more or {}), **options)
        self.tick()

    @property
    def wolf(self):
        return self.world.placed("wolf")

    @property
    def mode(self):
        return Mode(self.wolf[MonsterState].mode)

    def until(self, mode):
        """Returns how long it took."""
        began = self.world.now
        self.run_until(lambda: self.mode == mode)
        return self.world.now - began

    def visitor(self, x, y=0, name="Ada", **options):
        player = self.join(name, **options)
        player.character.teleport(x, y)
        return player

    def save_level(self, objects, walls=()):
        write_level(self.file, objects, walls)
        self._parts.runtime.dispatch(LevelsChanged(load_levels(self.world.settings, Path())))


def health_of(character):
    return character[Health].points


def piles_in(world):
    """(item, count) of each."""
    loot = world.query(Loot)[Loot]
    return [pile for pile in zip(loot.item.tolist(), loot.count.tolist(), strict=True) if pile[1]]


def _merged(base, more):
    both = {k: _merged(base[k], more[k]) for k in base if isinstance(base[k], dict) and k in more}
    return base | more | both
