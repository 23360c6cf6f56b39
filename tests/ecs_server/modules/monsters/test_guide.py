"""The examples of the guide do what it says."""

import re
import runpy
import tomllib

from ecs_server.modules.combat import Health
from ecs_server.modules.monsters import Mode, MonsterState, drop_from_table
from ecs_server.testing import Playtest
from tests.support.monsters import health_of, piles_in
from tests.support.paths import ROOT

PAGE = (ROOT / "docs/guides/monsters.md").read_text("utf-8")
TABLES = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)


def _create(world, prefab, *places, yaw=0):
    return [*map(world.find, world.create(prefab, places, yaw=yaw).tolist())]


def test_wolves_call_for_help_and_flee_when_hurt(tmp_path):
    (program := tmp_path / "guide.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.S)[1])
    guide, settings = runpy.run_path(str(program)), tomllib.loads(TABLES[0])
    settings["prefabs"]["wolf"]["Monster"] |= {"wander_radius": 0, "sight_range": 300}
    with Playtest(guide["game"], settings) as test:
        ada = test.join("Ada", (100, 0))
        wolf, near, far = _create(test.world, "wolf", (0, 0, 0), (-550, 0, 0), (-2500, 0, 0))
        test.run_until(lambda: health_of(ada.character) < 100)
        assert [each[MonsterState].target for each in (near, far)] == [ada.character.id, 0]

        wolf[Health].points = 10
        test.run(0.5)
        assert ada.characters[wolf.id].columns["MonsterState.mode"] == guide["FLEEING"]
        attacks = wolf[MonsterState].attacks
        test.run_until(lambda: wolf[MonsterState].mode == Mode.RETURNING)
        assert wolf[MonsterState].attacks == attacks and abs(complex(*wolf.position[:2])) > 150
        test.run_until(lambda: health_of(wolf) == 60)


def test_all_its_tables_fit_together():
    with Playtest(settings=tomllib.loads("".join(TABLES))) as test:
        drop_from_table(test.world, "chief", (0, 0, 0))
        assert 50 <= dict(piles_in(test.world))[2] <= 100
