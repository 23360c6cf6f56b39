"""What the settings look like from outside: `check`, the schemas, and secrets in messages."""

import tomllib

import pytest

from ecs.settings import Settings
from ecs_server.config import effective_toml, json_schema
from ecs_server.config.panel import panel_schema
from tests.ecs_server.config.test_config import Game, loaded, problems


def test_the_effective_settings_load_as_themselves():
    text = '[shop]\ngreeting = "é\\u001b\\u007f\\"\\n"\n[shop.items."long sword"]\nprice = 3'
    settings = loaded(text, "movement.max_acceleration=1e-7", model=Game)
    assert loaded(effective_toml(settings), model=Game) == settings


def test_the_effective_settings_hide_secrets():
    settings = loaded("", "web.token=hunter2")
    text = effective_toml(settings)
    assert "hunter2" not in text
    assert "# token is set" in text
    assert tomllib.loads(text) == settings.without_secrets()


@pytest.mark.parametrize(
    "line",
    [
        "token = hunter2",
        'token = "hunter2',
        "token = \u201chunter2\u201d",
        'token = ["hunter2"]',
        'token "hunter2"',
        "Token: hunter2",
        "tokn = hunter2",
        'token = "hunter2"\ntoken = "hunter2"',
        '[aoi]\ntoken = "hunter2',
    ],
)
def test_a_mistyped_secret_is_not_quoted(line):
    found = problems(f"[web]\n{line}")
    assert found[0].startswith("config.toml:")
    assert "hunter2" not in str(found)


@pytest.mark.parametrize(
    "override",
    ["web.tokn=hunter2", "token=hunter2", "web.token:hunter2", 'web={token="hunter2",port=-1}'],
)
def test_a_mistyped_secret_in_an_override_is_not_quoted(override):
    assert "hunter2" not in str(problems("", override))


@pytest.mark.parametrize("section", ["network", "metrics", "websocket", "web"])
def test_an_empty_host_is_refused(section):
    [problem] = problems(f'[{section}]\nhost = " "')
    assert problem.startswith(f"config.toml:2: {section}.host: is empty")
    assert "is empty" in problems("", f"{section}.host=")[0]


@pytest.mark.parametrize("port", [7777, 9108])
def test_an_enabled_websocket_needs_its_own_port(port):
    text = f"[websocket]\nport = {port}"
    assert loaded(text).websocket.port == port
    [problem] = problems(text, "websocket.enabled=true")
    assert problem.startswith("config.toml:2: websocket.port: ")
    assert problem.endswith(f"except {port}")


def test_the_json_schema_covers_a_games_tables():
    shop = json_schema(Game)["properties"]["shop"]
    assert shop["additionalProperties"] is False
    assert shop["properties"]["mood"]["enum"] == ["kind", "rude"]
    assert shop["properties"]["items"]["additionalProperties"]["properties"]["price"] == {
        "description": "Cost (gold)",
        "type": "integer",
        "minimum": 0,
        "maximum": 1000,
    }


def test_the_panel_has_every_plain_key_in_order_and_no_secret():
    panel = panel_schema(Game)
    assert list(panel) == [*Settings.model_fields, "shop"]
    assert list(panel["shop"]["keys"]) == ["greeting", "mood", "hours"]
    assert "token" not in panel["web"]["keys"]
    assert panel["simulation"]["keys"].pop("on_system_error")["choices"] == ["stop", "disable"]
    assert panel["simulation"]["keys"].pop("search_budget")["type"] == "integer"
    assert panel["simulation"] == {
        "description": "The server's clock, and the game that it runs.",
        "keys": {
            "tick_rate": {
                "type": "integer",
                "default": 30,
                "minimum": 1,
                "maximum": 1000,
                "unit": "Hz",
                "description": "Ticks a second",
                "restart": False,
            }
        },
    }
