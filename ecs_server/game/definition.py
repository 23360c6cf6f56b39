"""A game as declared: its components, systems, packets, handlers and settings."""

import inspect
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, dataclass_transform

from pydantic import Field, create_model

from ecs.settings import Section, Settings
from ecs_server.game.character import Character
from ecs_server.game.components import (
    Component,
)
from ecs_server.game.declared_components import DeclaredComponents
from ecs_server.game.declared_components import GameError as GameError
from ecs_server.game.events import Notice
from ecs_server.game.instances import Instance
from ecs_server.game.migrations import DocumentMigrations, Migration, MigrationFunction
from ecs_server.game.packet_batch import BatchHandler, PacketBatch
from ecs_server.game.record import Record
from ecs_server.game.system_order import OnError, SystemRules, Systems, in_order, listed
from ecs_server.game.world import World
from net.protocol import wire
from net.protocol.packets import PacketLayout

T = TypeVar("T")
SectionT = TypeVar("SectionT", bound=type[Section])
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
Phase = Literal["before_movement", "after_movement"]
WorldFunction = Callable[[World], Awaitable[None] | None]
InstanceFunction = Callable[[World, Instance], Awaitable[None] | None]
RecordFunction = Callable[[World, Record], Awaitable[None] | None]
Handler = Callable[[World, Character, T], Awaitable[None] | None]
BatchFunction = Callable[[World, PacketBatch[T]], Awaitable[None] | None]
Answerer = Callable[[World, Any, T], Any]  # given a Character, or a LightEntity

PHASES = ("before_movement", "after_movement")


class Game(DeclaredComponents):
    """Make one at the top of a module, call it `game`, and declare the rest with its decorators."""

    def __init__(self) -> None:
        super().__init__()
        self.systems: dict[str, list[Callable[[World], None]]] = {phase: [] for phase in PHASES}
        self.system_rules: dict[tuple[str, Callable[[World], None]], SystemRules] = {}
        self.packets: dict[type, PacketLayout] = {
            Notice: PacketLayout.of(wire.FIRST_GAME_ID, Notice)
        }
        self.handlers: dict[type, list[Handler[Any]]] = defaultdict(list)
        self.answerers: dict[type, tuple[Answerer[Any], PacketLayout]] = {}
        self.starters: list[WorldFunction] = []
        self.restarters: list[WorldFunction] = []
        self.kept: dict[str, Any] = {}  # classes and functions, by name
        self.reloaders: list[WorldFunction] = []
        self.instance_openers: list[InstanceFunction] = []
        self.instance_closers: list[InstanceFunction] = []
        self.cluster_watchers: list[WorldFunction] = []
        self.record_watchers: list[tuple[str, RecordFunction]] = []  # with a prefix of keys
        self.providers: dict[str, Callable[..., Any]] = {}
        self.sections: dict[str, type[Section]] = {}
        self.table_kinds: dict[str, type[Section]] = {}
        self.defined: dict[str, dict[str, dict[str, Any]]] = {}  # by section, name and key
        self.hooks: dict[type, list[Callable[[World, Any], None]]] = defaultdict(list)
        self.vetoes: dict[type, list[Callable[[World, Character, Any], None]]] = {}
        self.refusals: dict[type, Callable[[World, Character, Any, str], Any]] = {}
        self.speed_factors: list[Callable[[World], Any]] = []
        self.unused_tables: list[str] = []  # of the standard modules that were left off
        self.needed: list[Game] = []
        self.included: list[Game] = []
        self.migrations: dict[int, Migration] = {}

    def system(
        self,
        phase: Phase,
        *,
        last: bool = False,
        every: float = 0,
        before: Systems = (),
        after: Systems = (),
        on_error: OnError | None = None,
    ) -> Callable[[Callable[[World], None]], Callable[[World], None]]:
        """Run a function on every tick, or once `every` so many seconds.

        A phase's systems run as declared, except that `before` and `after` name systems to run
        before or after, and `last` ones follow the rest. If it raises, `on_error` says whether to
        "stop" the server or "disable" the system; the default is simulation.on_system_error.
        """
        if phase not in PHASES:
            raise GameError(f"a system's phase is one of {', '.join(PHASES)}, not {phase!r}")
        if not 0 <= every < math.inf:
            raise GameError(f"a system cannot run every {every} seconds")
        if on_error not in ("stop", "disable", None):
            raise GameError(f'on_error is "stop" or "disable", not {on_error!r}')

        def add(function: Callable[[World], None]) -> Callable[[World], None]:
            if inspect.iscoroutinefunction(function):
                raise GameError(f"the system {function.__name__} cannot be async; use world.later")
            self.systems[phase].append(function)
            rules = SystemRules(last, every, listed(before), listed(after), on_error)
            self.system_rules[phase, function] = rules
            return function

        return add

    @dataclass_transform(frozen_default=True)
    def packet(self, packet_id: int, *, reliable: bool = True) -> Callable[[type[T]], type[T]]:
        """Make a class a packet, and a dataclass. A game's ids are 1024 to 65535.

        One that is not `reliable` goes to clients in a datagram: promptly, or not at all.
        """

        def add(kind: type[T]) -> type[T]:
            if "__dataclass_fields__" not in vars(kind):  # mypy needs it spelt out
                kind = dataclass(frozen=True)(kind)
            self._add_packet(kind, PacketLayout.of(packet_id, kind, reliable))
            return kind

        if not (isinstance(packet_id, int) and wire.FIRST_GAME_ID <= packet_id <= 0xFFFF):
            raise GameError(f"a packet needs an id from 1024 to 65535, not {packet_id!r}")
        return add

    def on(self, kind: type[T]) -> Callable[[Handler[T]], Handler[T]]:
        """Handle an event or a packet. Clients may send exactly the packets that have a handler."""
        _check_is_class(kind, "on")

        def add(handler: Handler[T]) -> Handler[T]:
            self.handlers[kind].append(handler)
            return handler

        return add

    def on_batch(self, kind: type[T]) -> Callable[[BatchFunction[T]], BatchFunction[T]]:
        """As `on`, for a function that takes many players' packets at once, as a `PacketBatch`."""
        _check_is_class(kind, "on_batch")

        def add(function: BatchFunction[T]) -> BatchFunction[T]:
            self.handlers[kind].append(BatchHandler(function))
            return function

        return add

    def veto(self, *kinds: type) -> Callable[[FunctionT], FunctionT]:
        """Run `function(world, player, packet)` on these packets, before any handler has them.

        If it raises `Refused(text)`, none does, and the client is answered with the text.
        """

        def add(function: FunctionT) -> FunctionT:
            if inspect.iscoroutinefunction(function):
                raise GameError(f"the veto {function.__name__} cannot be async")
            for kind in kinds:
                self.vetoes.setdefault(kind, []).append(function)
            return function

        if not (kinds and all(isinstance(each, type) for each in kinds)):
            raise GameError("veto takes the classes of packets, as in @game.veto(Say)")
        return add

    def on_vetoed(self, *kinds: type) -> Callable[[FunctionT], FunctionT]:
        """Answer these packets with `function(world, player, packet, text)` if they are vetoed."""

        def add(function: FunctionT) -> FunctionT:
            for kind in kinds:
                if self.refusals.setdefault(kind, function) is not function:
                    raise GameError(f"two functions answer a vetoed {kind.__name__}")
            return function

        return add

    def answers(self, kind: type[T]) -> Callable[[Answerer[T]], Answerer[T]]:
        """Answer `world.ask` or `world.deal`, on whichever node owns the character.

        `kind` is a dataclass with a packet's kinds of field. No client can send it.
        """

        def add(function: Answerer[T]) -> Answerer[T]:
            if any(known.__name__ == kind.__name__ for known in self.answerers):
                raise GameError(f"two functions answer a message named {kind.__name__}")
            self.answerers[kind] = function, PacketLayout.of(0, kind)
            return function

        return add

    def on_start(self, function: WorldFunction) -> WorldFunction:
        """Run once, before anyone enters. It does not run again after `admin restart`."""
        self.starters.append(function)
        return function

    def on_restart(self, function: WorldFunction) -> WorldFunction:
        """Run after `admin restart`, in place of `on_start`, to rebuild what was not kept."""
        self.restarters.append(function)
        return function

    def keep(self, declared: FunctionT) -> FunctionT:
        """Carry a class's objects, or a function's timers, through `admin restart`.

        That is `world.state` of the class, and whatever of it a kept state or timer holds.
        """
        if not (isinstance(declared, type) or inspect.isfunction(declared)):
            raise GameError(f"keep takes a class or a function, not {declared!r}")
        if self.kept.setdefault(declared.__name__, declared) is not declared:
            raise GameError(f"two kept classes or functions are named {declared.__name__}")
        return declared

    def on_reload(self, function: WorldFunction) -> WorldFunction:
        """Run after each change of settings."""
        self.reloaders.append(function)
        return function

    def on_instance_opened(self, function: InstanceFunction) -> InstanceFunction:
        """Run where a new instance's entities live, and again if it moves to another node."""
        self.instance_openers.append(function)
        return function

    def on_instance_closed(self, function: InstanceFunction) -> InstanceFunction:
        """Run once, where its entities live, just before they are removed."""
        self.instance_closers.append(function)
        return function

    def on_cluster_change(self, function: WorldFunction) -> WorldFunction:
        """Run when another node has come or gone, or this one may have missed their messages."""
        self.cluster_watchers.append(function)
        return function

    def on_record(self, prefix: str) -> Callable[[RecordFunction], RecordFunction]:
        """Run when any node has saved a change to a record with this prefix that is loaded here."""

        def add(function: RecordFunction) -> RecordFunction:
            self.record_watchers.append((prefix, function))
            return function

        if not isinstance(prefix, str):
            raise GameError(f'on_record needs a prefix of keys, such as "guild:", not {prefix!r}')
        return add

    def provides(self, name: str) -> Callable[[FunctionT], FunctionT]:
        """Make a function `world.provider(name)`, for a module that cannot import it."""

        def add(function: FunctionT) -> FunctionT:
            if self.providers.setdefault(name, function) is not function:
                raise GameError(f"two functions provide {name!r}")
            return function

        return add

    def settings(self, name: str) -> Callable[[SectionT], SectionT]:
        """Add a section to config.toml. It is `world.settings.<name>`, and reloads live."""

        def add(section: SectionT) -> SectionT:
            if hasattr(Settings(), name) or self.sections.setdefault(name, section) is not section:
                raise GameError(f"the name [{name}] is taken in config.toml")
            return section

        return add

    def tables(self, name: str) -> Callable[[SectionT], SectionT]:
        """Add tables `[name.ANY]` to config.toml. `world.settings.<name>` is a dict of them."""

        def add(kind: SectionT) -> SectionT:
            is_taken = hasattr(Settings(), name) or name in self.sections
            if is_taken or self.table_kinds.setdefault(name, kind) is not kind:
                raise GameError(f"the name [{name}] is taken in config.toml")
            return kind

        return add

    def define(self, tables: str, name: str, /, **keys: Any) -> None:
        """Give the table `[tables.name]` from code. config.toml may still change its keys."""
        if self.defined.setdefault(tables, {}).setdefault(name, keys) != keys:
            raise GameError(f"[{tables}.{name}] is defined twice")

    def needs(self, module: "Game") -> None:
        """Switch on a standard module that otherwise runs only if the settings use it."""
        if not isinstance(module, Game):
            raise GameError(f"needs takes a module's `game`, as in effects.game, not {module!r}")
        self.needed.append(module)

    def hook(
        self, kind: type[T]
    ) -> Callable[[Callable[[World, T], None]], Callable[[World, T], None]]:
        """Look at, and perhaps change, each value of this class that `world.run_hooks` is given."""

        def add(function: Callable[[World, T], None]) -> Callable[[World, T], None]:
            if inspect.iscoroutinefunction(function):
                raise GameError(f"the hook {function.__name__} cannot be async")
            self.hooks[kind].append(function)
            return function

        return add

    def speed_factor(self, function: FunctionT) -> FunctionT:
        """Multiply `Pace.speed_scale` by `function(world)`, an array by row, without writing it."""
        self.speed_factors.append(function)
        return function

    def migration(
        self, number: int, *, records: str | None = None, prefab: str | None = None
    ) -> Callable[[MigrationFunction], MigrationFunction]:
        """Run once on each character's document that was saved before this migration existed.

        The function changes the dict, or returns a new one. Number them 1, 2, 3 and so on.
        With `records`, it is for the records whose keys begin so, in place of players, and
        with `prefab`, for that prefab's lasting characters.
        """
        if type(number) is not int or number < 1:
            raise GameError(f"a migration needs a number from 1 up, not {number!r}")
        if not isinstance(records, str | None):
            raise GameError(f'records is how keys begin, like "guild:", not {records!r}')
        if prefab is not None and not (isinstance(prefab, str) and records is None):
            raise GameError("a migration is for one prefab, by its name, or else for records")

        def add(function: MigrationFunction) -> MigrationFunction:
            if inspect.iscoroutinefunction(function):
                raise GameError(f"the migration {function.__name__} cannot be async")
            self._add_migration(Migration(number, function, records, prefab))
            return function

        return add

    def include(self, other: "Game", *, replacing: Sequence[type[Component]] = ()) -> None:
        """Take in all that another Game declares, so that a game can span several files.

        A component in `replacing` takes the place of the other's one of the same name.
        What comes by several ways, as when two included games include a third, is taken once.
        """
        replacements = {each.__name__: each for each in replacing}
        for name, component in other.components.items():
            self.component(replacements.get(name, component))
        for name, table_kind in other.table_kinds.items():
            self.tables(name)(table_kind)
        for section_name, tables in other.defined.items():
            for name, keys in tables.items():
                self.define(section_name, name, **keys)
        for kind, hooks in other.hooks.items():
            _add_new(self.hooks[kind], hooks)
        for kind, vetoes in other.vetoes.items():
            _add_new(self.vetoes.setdefault(kind, []), vetoes)
        for kind, refusal in other.refusals.items():
            self.on_vetoed(kind)(refusal)
        _add_new(self.speed_factors, other.speed_factors)
        self.needed += other.needed
        self.included += [other, *other.included]
        for kind, layout in other.packets.items():
            self._add_packet(kind, layout)
        for name, section in other.sections.items():
            self.settings(name)(section)
        for phase in PHASES:
            _add_new(self.systems[phase], other.systems[phase])
        self.system_rules |= other.system_rules
        for kind, handlers in other.handlers.items():
            _add_new(self.handlers[kind], handlers)
        for kind, (function, _) in other.answerers.items():
            if kind not in self.answerers or self.answerers[kind][0] is not function:
                self.answers(kind)(function)
        _add_new(self.starters, other.starters)
        _add_new(self.restarters, other.restarters)
        for declared in other.kept.values():
            self.keep(declared)
        _add_new(self.reloaders, other.reloaders)
        _add_new(self.instance_openers, other.instance_openers)
        _add_new(self.instance_closers, other.instance_closers)
        for migration in other.migrations.values():
            self._add_migration(migration)
        self.retired |= other.retired
        _add_new(self.cluster_watchers, other.cluster_watchers)
        _add_new(self.record_watchers, other.record_watchers)
        for name, provider in other.providers.items():
            self.provides(name)(provider)

    def document_migrations(
        self, record: str | None = None, prefab: str | None = None
    ) -> DocumentMigrations:
        """Of players, or of this record or lasting prefab. Raises GameError if one is missing."""
        for number in range(1, len(self.migrations) + 1):
            if number not in self.migrations:
                raise GameError(
                    f"there is a migration {max(self.migrations)}, but no migration {number}; "
                    "keep every one, since a document may be of any age"
                )
        return DocumentMigrations(
            [each for each in self.migrations.values() if each.is_for(record, prefab)]
        )

    def systems_in_order(self, phase: str) -> list[tuple[Callable[[World], None], SystemRules]]:
        """Raises GameError if `before` and `after` cannot all be kept."""
        rules = self.system_rules
        declared = [(each, rules.get((phase, each), SystemRules())) for each in self.systems[phase]]
        try:
            return [declared[index] for index in in_order(declared)]
        except ValueError as error:
            raise GameError(str(error)) from None

    def _add_migration(self, migration: Migration) -> None:
        if self.migrations.setdefault(migration.number, migration) != migration:
            raise GameError(f"there are two migrations with the number {migration.number}")

    def _add_packet(self, kind: type, layout: PacketLayout) -> None:
        for known, other in self.packets.items():
            if known is not kind and (other.id == layout.id or other.name == layout.name):
                raise GameError(
                    f"the packets {other.name} ({other.id}) and {layout.name} ({layout.id}) clash"
                )
        self.packets[kind] = layout


def _add_new(ours: list[T], theirs: list[T]) -> None:
    ours += [each for each in theirs if each not in ours]


def settings_model(
    sections: dict[str, type[Section]],
    table_kinds: dict[str, type[Section]] | None = None,
    defined: dict[str, dict[str, Section]] | None = None,
) -> type[Settings]:
    """The class of config.toml, with these sections and tables added to the server's own."""
    fields: dict[str, Any] = {name: (section, section()) for name, section in sections.items()}
    for name, kind in (table_kinds or {}).items():
        tables = Field((defined or {}).get(name, {}), description="Tables, by name")
        fields[name] = dict.__class_getitem__((str, kind)), tables
    return create_model("Settings", __base__=Settings, __doc__=Settings.__doc__, **fields)


def _check_is_class(kind: object, decorator: str) -> None:
    if not isinstance(kind, type):
        raise GameError(f"@game.{decorator} needs the class of an event or a packet, in brackets")
