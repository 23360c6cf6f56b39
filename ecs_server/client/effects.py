"""Reads the effects module's catalog and columns, as docs/guides/effects.md describes them."""

import math
from typing import Any, NamedTuple

from ecs_server.client.game import Description, Packet


class ShownEffect(NamedTuple):
    """One kind of effect on a character."""

    name: str
    stacks: int
    seconds_left: float  # inf if it has no end
    harmful: bool


class EffectNames:
    """The latest `EffectCatalog`."""

    def __init__(self) -> None:
        self._effects: dict[int, tuple[str, bool]] = {}
        self._attributes: list[str] = []

    def note(self, packet: Packet) -> None:
        """Given each of the game's packets. A game's own of that name may hold anything."""
        if packet.packet_name == "EffectCatalog":
            lists = [vars(packet).get(key) for key in ("ids", "names", "harmful", "attributes")]
            if all(_is_list_of(each, kind) for each, kind in zip(lists, _KINDS, strict=True)):
                self._effects = dict(
                    zip(packet.ids, zip(packet.names, packet.harmful, strict=False), strict=False)
                )
                self._attributes = packet.attributes

    def effects(self, character: Description | None, unix_us: int | None) -> list[ShownEffect]:
        """One that the catalog does not name yet is left out."""
        columns, shown = character.columns if character else {}, []
        slots = [*columns.get("ShownEffects.slots", ()), *columns.get("MoreEffects.slots", ())]
        for word, end in zip(slots[::2], slots[1::2], strict=False):
            if known := self._effects.get(word >> 8):
                left = (end - (unix_us or 0) / 1e4 + 2**31) % 2**32 - 2**31
                seconds = max(left / 100, 0.0) if end else math.inf
                shown.append(ShownEffect(known[0], word & 0xFF, seconds, known[1]))
        return shown

    def attributes(self, player: Description | None) -> dict[str, float]:
        """Empty until they have come."""
        values = player.columns.get("ShownAttributes.values", ()) if player else ()
        return dict(zip(self._attributes, values, strict=False))


_KINDS = int, str, bool, str


def _is_list_of(values: Any, kind: type) -> bool:
    return isinstance(values, list) and all(type(each) is kind for each in values)
