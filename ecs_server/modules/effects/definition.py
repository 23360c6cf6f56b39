"""The module's tables, columns, packet and messages."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ecs_server import Component, Game, NameIn, Section, column, columns_of, did_you_mean, setting

game = Game()

Array = NDArray[Any]

BUILT_IN = ("speed", "max_health", "armour", "damage", "critical_chance")
SPEED, MAX_HEALTH = 0, 1  # their places among the attributes
MAX_ATTRIBUTES = 64
MAX_SHOWN_ATTRIBUTES = 16
MAX_SECONDS = 1e7
MAX_STACKS = 255
MAX_STRENGTH = 1e6
MAX_ON_ONE = 256  # effects running on one character
MAX_SHOWN = 8
FEW_SHOWN = 2
MAX_SAVED = 12
LARGE = 1e9


def id_of(name: str) -> int:
    """An effect's 24 bits in saves and on the wire. No edit of other tables changes them."""
    return zlib.crc32(name.encode()) % 0xFF_FFFF + 1


def attribute_names(settings: Any) -> list[str]:
    """The built-in attributes, and then the game's own."""
    return [*dict.fromkeys([*BUILT_IN, *settings.attributes])]


def shown_attributes(settings: Any) -> list[str]:
    """Those that a player's client is sent."""
    hidden = {name for name, table in settings.attributes.items() if not table.shown}
    return [name for name in attribute_names(settings) if name not in hidden]


@game.tables("attributes")
class Attribute(Section):
    """A number that effects can change. A table adds one, or adjusts one that is built in."""

    base: float = setting(0.0, "Everyone's value, before effects", (-LARGE, LARGE))
    column: str = setting("", 'A column with what each character adds to that, as "Stats.might"')
    lowest: float = setting(-1e12, "The least that it can be", (-1e12, 1e12))
    highest: float = setting(1e12, "The most that it can be", (-1e12, 1e12))
    shown: bool = setting(True, "A player's client is told its own value")

    def problems(self, settings: Any) -> Iterator[str]:
        """The range must hold a value, and the column must exist."""
        if self.lowest > self.highest:
            yield f"lowest: is above highest, which is {self.highest:g}"
        component, _, name = self.column.partition(".")
        columns = columns_of(settings, component)
        if self.column and (name not in columns or columns[name].shape):
            hint = did_you_mean(name, columns.keys() - {name})
            yield f"column: the game has no column {self.column!r} of single numbers{hint}"

    @classmethod
    def problems_of_all(cls, settings: Any) -> Iterator[str]:
        """There is room for only so many."""
        for name in attribute_names(settings)[MAX_ATTRIBUTES:][:1]:
            yield f"attributes.{name}: there can be {MAX_ATTRIBUTES}, with the five built in"
        for name in shown_attributes(settings)[MAX_SHOWN_ATTRIBUTES:][:1]:
            yield f"attributes.{name}: {MAX_SHOWN_ATTRIBUTES} can be shown, so set shown = false"
        for name in BUILT_IN:
            if name in settings.attributes and settings.attributes[name].column:
                yield f"attributes.{name}.column: a built-in attribute has its own column"


@game.tables("effects")
class Effect(Section):
    """Something that lasts on a character for a time: a slow, a shield, a poison."""

    seconds: float = setting(0.0, "How long it lasts; 0 is until removed", (0, MAX_SECONDS), "s")
    add: Annotated[dict[str, float], NameIn("attributes", BUILT_IN)] = setting(
        {}, "By attribute, what each stack adds"
    )
    multiply: Annotated[dict[str, float], NameIn("attributes", BUILT_IN)] = setting(
        {}, "By attribute, what each stack multiplies it by"
    )
    damage: float = setting(0.0, "Health that each stack takes at each tick", (0, LARGE))
    heal: float = setting(0.0, "Health that each stack gives at each tick", (0, LARGE))
    every_seconds: float = setting(1.0, "Time between its ticks", (0.05, MAX_SECONDS), "s")
    max_stacks: int = setting(1, "Most stacks from one source", (1, MAX_STACKS))
    refresh: Literal["restart", "extend", "keep"] = setting(
        "restart", "What applying it again does to its time"
    )
    group: str = setting("", "Of the running effects with one group, only the strongest counts")
    harmful: bool = setting(False, "Teams and safe regions refuse it, as they do a hit")
    ends_on_death: bool = setting(True, "Death removes it, and the dead cannot be given it")
    saved: bool = setting(False, "It is saved with the character")
    runs_offline: bool = setting(False, "If it is saved, its time passes while the player is away")
    shown: bool = setting(True, "Clients are told of it")
    shows_hits: bool = setting(False, "Each tick of damage sends a `Hit`, and not only a kill")

    def problems(self, settings: Any) -> Iterator[str]:
        """Each modifier must be in range, and keys must not contradict each other."""
        for key, values, low in ("add", self.add, -LARGE), ("multiply", self.multiply, 0):
            for name, value in values.items():
                if not low <= value <= LARGE:
                    yield f"{key}.{name}: {value:g} is out of range; allowed: {low:g} to {LARGE:g}"
        if self.runs_offline and not self.saved:
            yield "runs_offline: is for an effect with saved = true"
        if (self.damage or self.heal) and 0 < self.seconds < self.every_seconds:
            yield f"seconds: it ends before its first tick, at {self.every_seconds:g} s"

    @classmethod
    def problems_of_all(cls, settings: Any) -> Iterator[str]:
        """Ids must differ, and the catalog must fit in a packet."""
        names: dict[int, str] = {}
        for name in settings.effects:
            if (other := names.setdefault(id_of(name), name)) != name:
                yield f"effects.{name}: gets the same id as {other}; rename one"
        size = 16 + sum(11 + len(k.encode()) for k, each in settings.effects.items() if each.shown)
        size += sum(2 + len(name.encode()) for name in attribute_names(settings))
        if size > (most := settings.network.max_packet_size):
            yield f"effects: their names take {size} bytes, and network.max_packet_size is {most}"


@game.component
class Attributes(Component):
    """A character's own values of three built-in attributes, before effects."""

    armour = column(np.float32)
    damage = column(np.float32, default=1)  # multiplies what it deals
    critical_chance = column(np.float32)


@game.component(optional=True)
class ShownEffects(Component):
    """What clients see of a character's effects. The module writes it."""

    # Pairs: id << 8 | stacks, and the end in hundredths of a Unix second, or 0 for none.
    slots = column(np.uint32, 2 * FEW_SHOWN, replicate="viewers")


@game.component(optional=True)
class MoreEffects(Component):
    """The rest of them. It is apart, since every change of health sends a whole record."""

    slots = column(np.uint32, 2 * (MAX_SHOWN - FEW_SHOWN), replicate="viewers")


@game.component(optional=True)
class ShownAttributes(Component):
    """A player's attributes, in the catalog's order. The module writes it."""

    values = column(np.float32, MAX_SHOWN_ATTRIBUTES, replicate="owner")


@game.component
class SavedEffects(Component):
    """A copy of the running effects that are `saved`. The module writes it."""

    id = column(np.uint32, MAX_SAVED, persist=True)
    source = column(np.uint64, MAX_SAVED, persist=True)
    stacks = column(np.uint8, MAX_SAVED, persist=True)
    strength = column(np.float32, MAX_SAVED, persist=True)
    # These three are by the `world.now` of the server that saved them. -1 is never.
    ends_at = column(np.float64, MAX_SAVED, persist=True)
    ticks_at = column(np.float64, MAX_SAVED, persist=True)
    now = column(np.float64, persist=True)
    unix_time = column(np.float64, persist=True)  # at `now`; 0 if it was not yet known


@game.packet(170)
@dataclass(frozen=True)
class EffectCatalog:
    """A packet to each player, on entering and when it changes: the names that go with the ids."""

    ids: list[int]
    names: list[str]
    harmful: list[bool]
    attributes: list[str]


@dataclass(frozen=True)
class ApplyEffect:
    """A message that carries `apply` to its target's node."""

    name: str
    source: int
    seconds: float  # 0: until removed
    strength: float
    stacks: int


@dataclass(frozen=True)
class RemoveEffect:
    """A message that carries `remove` to its target's node."""

    name: str | None
    source: int | None


@dataclass
class NewEffects:
    """For a hook on the targets' node: one effect, as it is being applied to each of them."""

    name: str
    targets: NDArray[np.uint64]
    rows: NDArray[np.intp]
    sources: NDArray[np.uint64]
    seconds: NDArray[np.float64]  # inf: until removed
    strength: NDArray[np.float64]
    allowed: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.targets)

    def refuse(self, chosen: Any) -> None:
        """Leave out those that a mask marks, or all with True."""
        self.allowed &= ~np.asarray(chosen, np.bool_)


@dataclass
class ExpiredEffects:
    """For a hook: those whose time has just run out."""

    names: Array  # of str
    targets: NDArray[np.uint64]
    rows: NDArray[np.intp]
    sources: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.targets)
