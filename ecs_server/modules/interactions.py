"""Things that a player walks up to and uses: a lever, a shop, a quest giver. And lines of status.

The server remembers no open dialog. For each choice it makes the dialog again, and so a player can
choose only what is on offer at that moment, on any node, and across a reload or a restart.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable
from typing import Any

from ecs_server import (
    CallFailed,
    Character,
    CharacterGone,
    Game,
    LightEntity,
    Refused,
    Section,
    World,
    setting,
)
from ecs_server.modules.catalogs import announce
from ecs_server.modules.inventory import is_dead, within_reach

__all__ = [
    "Dialog",
    "DialogShown",
    "Interact",
    "InteractResult",
    "Interaction",
    "InteractionCatalog",
    "StatusLine",
    "game",
]

game = Game()


@game.tables("interactions")
class Interaction(Section):
    """Lets players use the entities of one kind. The table's name is that kind."""

    prompt: str = setting("Use", "What a client shows beside the key")
    reach: float = setting(300.0, "Farthest that a player can use it from", (0, 100_000), "UU")

    @classmethod
    def problems_of_all(cls, settings: Any) -> Iterator[str]:
        """The catalog must fit in a packet."""
        texts = (kind + each.prompt for kind, each in settings.interactions.items())
        size = 16 + sum(12 + len(text.encode()) for text in texts)
        if size > (most := settings.network.max_packet_size):
            yield f"interactions: they take {size} bytes, and network.max_packet_size is {most}"


@game.packet(190)
@dataclass(frozen=True)
class Interact:
    """Use an entity, or with a `choice`, pick that label in its dialog."""

    request: int
    target: int
    choice: str


@game.packet(191)
@dataclass(frozen=True)
class InteractResult:
    """The answer to `Interact`. It comes after the dialog, if there is one."""

    request: int
    ok: bool
    message: str


@game.packet(192)
@dataclass(frozen=True)
class DialogShown:
    """A dialog for the client to show, in place of any other."""

    target: int
    title: str
    text: str
    choices: list[str]


@game.packet(193)
@dataclass(frozen=True)
class InteractionCatalog:
    """The kinds of entity that can be used."""

    kinds: list[str]
    prompts: list[str]
    reaches: list[float]


@game.packet(194)
@dataclass(frozen=True)
class StatusLine:
    """A line that the client shows until the next with this key. An empty text removes it."""

    key: str
    text: str


@dataclass
class Dialog:
    """A text, and what the player can choose."""

    title: str
    text: str = ""
    choices: dict[str, Callable[[], Any]] = field(default_factory=dict)

    def offer(self, label: str, action: Callable[..., Any], *arguments: Any) -> None:
        """Add a choice that runs `action(*arguments)`, async or not. It may return a message."""
        if not label or label in self.choices:
            raise ValueError(f"each choice needs a label of its own, and {label!r} is not one")
        self.choices[label] = partial(action, *arguments)


class Interacting(set[int]):
    """The players whose request is under way, so that a double click cannot choose twice."""

    per_node = True


@game.on_vetoed(Interact)
def refuse_interaction(world: World, player: Character, order: Interact, text: str) -> None:
    player.send(InteractResult(order.request, False, text))


@game.on(Interact)
async def interact(world: World, player: Character, order: Interact) -> None:
    """Whatever the game's function does, the client gets one result."""
    busy = world.state(Interacting)
    if player.id in busy:
        refuse_interaction(world, player, order, "one thing at a time")
        return
    busy.add(player.id)
    ok, message = False, "the server could not do that"
    try:
        ok, message = True, await _carry_out(world, player, order)
    except Refused as refusal:
        message = str(refusal)
    except CharacterGone:
        message = "it is gone"
    except CallFailed:
        message = "the store or another node did not answer"
    finally:
        busy.discard(player.id)
        player.send(InteractResult(order.request, ok, message))


async def _carry_out(world: World, player: Character, order: Interact) -> str:
    target = _usable(world, player, order.target)
    if not (provider := world.provider(name := f"interactions.{target.kind}")):
        raise LookupError(f'[{name}] needs a function with @game.provides("{name}")')
    use = partial(provider, world, player, target)
    outcome = await _result_of(use)
    if order.choice and isinstance(outcome, Dialog):
        if order.choice not in outcome.choices:
            _show(player, order.target, outcome)
            raise Refused("that is not on offer now")
        message = await _result_of(outcome.choices[order.choice])
        try:
            _show(player, order.target, await _result_of(use))
        except (Refused, CallFailed, CharacterGone):  # the choice was carried out all the same
            _show(player, order.target, Dialog(outcome.title))
        outcome = message
    else:
        _show(player, order.target, outcome)
    return outcome if isinstance(outcome, str) else ""


def _usable(world: World, player: Character, target_id: int) -> Character | LightEntity:
    if is_dead(world, player):
        raise Refused("you are dead")
    target = world.entity(target_id)
    table = world.settings.interactions.get(target.kind) if target else None
    # One answer for all causes, so that it tells nothing of what the player cannot see.
    if not (table and (target := within_reach(world, player, target_id, table.reach))):
        raise Refused("there is nothing like that within reach")
    return target


async def _result_of(function: Callable[[], Any]) -> Any:
    result = function()
    return await result if isawaitable(result) else result


def _show(player: Character, target: int, outcome: object) -> None:
    if isinstance(outcome, Dialog):
        player.send(DialogShown(target, outcome.title, outcome.text, [*outcome.choices]))


def _catalog(world: World) -> InteractionCatalog:
    tables: dict[str, Interaction] = world.settings.interactions
    prompts, reaches = [t.prompt for t in tables.values()], [t.reach for t in tables.values()]
    return InteractionCatalog([*tables], prompts, reaches)


announce(game, _catalog)
