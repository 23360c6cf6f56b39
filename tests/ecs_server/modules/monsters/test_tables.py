from collections import Counter

import numpy as np
import pytest

from ecs_server import Motion, name_number
from ecs_server.app.level_checks import check_prefab_change
from ecs_server.cli import main
from ecs_server.config.problems import ConfigError
from ecs_server.modules.inventory import Loot
from ecs_server.modules.monsters import Monster, drop_from_table
from ecs_server.testing import Playtest
from tests.support.monsters import WALL, Den, piles_in, wolf_at, write_level

WOLF = "[prefabs.wolf]\ncharacter = true\n[prefabs.wolf.Monster]\n"
BEAST = "[loot_tables.beast.items]\n"


def _check(folder, text, capsys):
    (file := folder / "config.toml").write_text(text)
    code = main(["check", "--config", str(file)])
    return code, "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            WOLF + 'loot = "beest"\n' + BEAST,
            ':4: prefabs.wolf.Monster.loot: "beest" is not one of [loot_tables.NAME]; '
            "did you mean beast?",
        ),
        (WOLF + 'effect = "x"', ':4: prefabs.wolf.Monster.effect: "x" is not one of [effects.'),
        (WOLF + 'ability = "x"', ':4: prefabs.wolf.Monster.ability: "x" is not one of [abilities'),
        (WOLF + 'projectile = "x"', ':4: prefabs.wolf.Monster.projectile: "x" is not one of [pro'),
        (WOLF + "loot = 3", ":4: prefabs.wolf.Monster.loot: "),
        (WOLF + "sight_range = -1", ":4: prefabs.wolf.Monster.sight_range: -1 is negative"),
        (WOLF + "wander_radius = 5000", ":4: prefabs.wolf.Monster.wander_radius: is beyond its"),
        (WOLF + "[combat]\nenabled = false", ":3: prefabs.wolf.Monster: monsters need [combat]"),
        ("[prefabs.rat.Monster]", ":1: prefabs.rat.Monster: only a character can be a monster"),
        (
            BEAST + "coin = {}\npotoin = {}",
            ':3: loot_tables.beast.items.potoin: "potoin" is not one of [inventory.items.NAME]; '
            "did you mean potion?",
        ),
        (BEAST + "coin = {count = 5, up_to = 2}", ":2: loot_tables.beast.items.coin.up_to: is"),
        (
            BEAST + 'coin = {group = "a"}\npotion = {group = "a", chance = 0.5}',
            ":3: loot_tables.beast.items.potion.chance: those of its group add up to 1.5",
        ),
    ],
)
def test_check_names_the_file_and_the_line(tmp_path, capsys, text, message):
    code, output = _check(tmp_path, text, capsys)
    assert code and f"config.toml{message}" in output


def test_an_object_names_a_table_too(tmp_path, capsys):
    write_level(tmp_path / "bad.json", [wolf_at(properties={"loot": "beest"})])
    code, output = _check(tmp_path, '[map]\nfile = "bad.json"\n' + WOLF + BEAST, capsys)
    assert code and 'bad.json: object wolf (wolf): property loot: "beest" is not one of' in output

    more = {"loot_tables": {"60": {}}}  # a name that reads as a number stays a name
    with Den(tmp_path, objects=[wolf_at(properties={"loot": " 60"})], more=more) as den:
        assert den.wolf[Monster].loot == name_number("60")
        without = den.world.settings.model_copy(update={"loot_tables": {}})
        with pytest.raises(ConfigError, match='"60" is not one of'):
            check_prefab_change(den.world.settings, without, den._parts.levels.by_name)


@pytest.mark.parametrize("inventory", [{}, {"light_loot": True}, {"loot_prefab": "pile"}])
def test_a_table_drops_by_its_chances_and_never_behind_a_wall(tmp_path, inventory):
    items = {
        "coin": {"count": 2, "up_to": 4},
        "potion": {"chance": 0.25, "group": "prize"},
        "sword": {"chance": 0.75, "group": "prize"},
    }
    more = {
        "loot_tables": {"chest": {"items": items, "scatter": 200}},
        "inventory": inventory | {"items": {k: {"id": n + 1} for n, k in enumerate(items)}},
        "prefabs": {"pile": {"lasting": True, "Bag": {}, "Loot": {}}},
    }
    with Den(tmp_path, objects=[], walls=[WALL], more=more) as den:
        den.wait(den.world.navigation_ready())
        drop_from_table(den.world, "chest", [(240, 0, 0)] * 400)
        den.run(0.3)
        piles = Counter(piles_in(den.world))
        assert piles.keys() == {(1, 2), (1, 3), (1, 4), (2, 1), (3, 1)}
        assert piles.total() == 800 and piles[2, 1] + piles[3, 1] == 400 and 70 < piles[2, 1] < 130
        places = den.world.query(Loot)[Motion].position
        assert places[:, 0].max() < 280 and np.ptp(places[:, 1]) > 200
        with pytest.raises(KeyError, match="did you mean chest"):
            drop_from_table(den.world, "chets", [(0, 0, 0)])


def test_a_reload_that_would_switch_a_module_on_is_refused(tmp_path):
    with Playtest() as test, pytest.raises(ConfigError, match=r"wolf\.Monster: .* a restart"):
        test.configure({"prefabs": {"wolf": {"character": True, "Monster": {}}}})
    archer = {"character": True, "Monster": {"projectile": "arrow"}}
    with Den(tmp_path) as den, pytest.raises(ConfigError, match=r"projectile: .* a restart"):
        den.configure({"prefabs": {"archer": archer}, "projectiles": {"arrow": {}}})
