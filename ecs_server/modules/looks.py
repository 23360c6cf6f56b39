"""A simple shape, a colour and a size for each kind of entity, for clients that have no art yet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ecs_server import Game, Section, World, setting
from ecs_server.modules.catalogs import announce

__all__ = ["Look", "LookCatalog", "game"]

game = Game()


@game.tables("looks")
class Look(Section):
    """How the entities of one kind are drawn. The table's name is that kind."""

    shape: Literal["capsule", "beast", "box", "post", "ring", "gem"] = setting(
        "capsule", "Its shape, which plays no part in collision"
    )
    colour: str = setting("#cccccc", "Its colour, as #rrggbb")
    scale: float = setting(1.0, "Multiplies its size", (0.1, 10))

    def problems(self, settings: Any) -> Iterator[str]:
        """The colour must be one."""
        if not re.fullmatch("#[0-9a-fA-F]{6}", self.colour):
            yield f'colour: {self.colour!r} is not a colour such as "#ff8800"'

    @classmethod
    def problems_of_all(cls, settings: Any) -> Iterator[str]:
        """The catalog must fit in a packet."""
        texts = (kind + each.shape for kind, each in settings.looks.items())
        size = 16 + sum(20 + len(text.encode()) for text in texts)
        if size > (most := settings.network.max_packet_size):
            yield f"looks: they take {size} bytes, and network.max_packet_size is {most}"


@game.packet(195)
@dataclass(frozen=True)
class LookCatalog:
    """The look of each kind that has one. A colour is 0xRRGGBB."""

    kinds: list[str]
    shapes: list[str]
    colours: list[int]
    scales: list[float]


def _catalog(world: World) -> LookCatalog:
    looks: dict[str, Look] = world.settings.looks
    return LookCatalog(
        [*looks],
        [each.shape for each in looks.values()],
        [int(each.colour[1:], 16) for each in looks.values()],
        [each.scale for each in looks.values()],
    )


announce(game, _catalog)
