"""The part of a `Game` that declares components, and says which columns are sent and saved."""

from collections.abc import Callable, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, TypeVar, overload

from ecs.entities import specs_of
from ecs_server.game.components import (
    HAS,
    Component,
    GameColumn,
    add_earlier_names,
    column_names,
    is_optional,
    make_optional,
)
from net.protocol.records import COMPONENT_HEADER_BYTES, MAX_COMPONENT_BYTES, tag_of

ComponentT = TypeVar("ComponentT", bound=type[Component])

MAX_REPLICATED_BYTES = {"viewers": 128, "owner": 512}  # for one character


class GameError(Exception):
    """A game is declared wrongly, or cannot be loaded."""


class DeclaredComponents:
    """A game's components, in the order that they were declared."""

    def __init__(self) -> None:
        self.components: dict[str, type[Component]] = {}
        self.retired: set[str] = set()

    @overload
    def component(self, kind: ComponentT) -> ComponentT: ...

    @overload
    def component(
        self,
        *,
        optional: bool = False,
        replicate: Literal["viewers", "owner"] | None = None,
        persist: bool = False,
        was: str | Sequence[str] = (),
    ) -> Callable[[ComponentT], ComponentT]: ...

    def component(
        self,
        kind: Any = None,
        *,
        optional: bool = False,
        replicate: Literal["viewers", "owner"] | None = None,
        persist: bool = False,
        was: str | Sequence[str] = (),
    ) -> Any:
        """Declare a component. Every character has it, unless it is `optional`.

        An optional one with no columns is a tag. `replicate` and `persist` send and save whether
        an entity has it, which a column that is itself sent or saved does anyway. `was` is the
        name that the component used to be saved under, or several.
        """
        if kind is None:
            return partial(
                self.component, optional=optional, replicate=replicate, persist=persist, was=was
            )
        if not issubclass(kind, Component):
            raise GameError(f"{kind.__name__} must be a subclass of Component")
        if replicate not in ("viewers", "owner", None):
            raise GameError(f'replicate is "viewers", "owner" or None, not {replicate!r}')
        if (replicate or persist) and not optional:
            raise GameError(f"{kind.__name__} is not optional: replicate and persist its columns")
        earlier = [was] if isinstance(was, str) else list(was)
        if not all(isinstance(each, str) and each.isidentifier() for each in earlier):
            raise GameError(f'was takes names of components, like "Progress", not {was!r}')
        if self.components.setdefault(kind.__name__, kind) is not kind:
            raise GameError(f"there are two components named {kind.__name__}")
        if optional and not is_optional(kind):
            make_optional(kind, replicate, persist)
        add_earlier_names(kind, earlier)
        for audience, most in MAX_REPLICATED_BYTES.items():
            if (size := self._replicated_bytes(audience)) > most:
                raise GameError(f"{size} bytes are replicated to {audience}; the limit is {most}")
        self._check_optional_on_wire()
        return kind

    def retire(self, *columns: str) -> None:
        """Say that these saved columns were removed on purpose, which ends the warning of them."""
        self.retired.update(column_names(columns, "retire"))

    def columns(self) -> list[tuple[type[Component], str, GameColumn]]:
        """Every column of every component, with its name and its declaration."""
        return [
            (component, name, spec)
            for component in self.components.values()
            for name, spec in component._field_defaults.items()
        ]

    def saved_columns(self) -> dict[str, GameColumn]:
        """The `persist` columns, by "Component.column"."""
        named = {f"{kind.__name__}.{name}": spec for kind, name, spec in self.columns()}
        return {key: spec for key, spec in named.items() if spec.persist}

    def renames(self) -> dict[str, tuple[str, ...]]:
        """As `store.renames.renamed` takes them. Raises GameError if they are ambiguous."""
        was = {key: spec.was for key, spec in self.saved_columns().items() if spec.was}
        heirs: dict[str, str] = {}
        for key, earlier in was.items():
            for old in earlier:
                if heirs.setdefault(old, key) != key:
                    raise GameError(f"{heirs[old]} and {key} cannot both have been {old}")
        try:
            order = [*TopologicalSorter(was).static_order()]
        except CycleError as error:
            circle = " was ".join(reversed(error.args[1]))
            raise GameError(f"{circle}: renames cannot go in a circle; use a new name") from None
        return {key: was[key] for key in reversed(order) if key in was}

    def replicated_to(self, audience: str) -> list[tuple[type, str]]:
        """The columns of the record that goes to "viewers", or to the "owner", in their order.

        Optional components come last, each as its HAS column and then its values.
        """
        sent = [(kind, name) for kind, name, spec in self.columns() if spec.replicate == audience]
        columns: list[tuple[type, str]] = [each for each in sent if not is_optional(each[0])]
        for kind in dict.fromkeys(kind for kind, _ in sent if is_optional(kind)):
            columns += [(kind, HAS), *((k, name) for k, name in sent if k is kind and name != HAS)]
        return columns

    def optional_sizes(self, audience: str) -> dict[type, int]:
        """The optional components of that record, in order, with the bytes of their values."""
        sizes: dict[type, int] = {}
        for kind, name in self.replicated_to(audience):
            if is_optional(kind):
                sizes[kind] = 0 if name == HAS else sizes[kind] + specs_of(kind)[name].row_bytes
        return sizes

    def _check_optional_on_wire(self) -> None:
        by_tag: dict[int, str] = {}
        for audience in MAX_REPLICATED_BYTES:
            for kind, size in self.optional_sizes(audience).items():
                name = kind.__name__
                if size > MAX_COMPONENT_BYTES:
                    raise GameError(
                        f"{name} replicates {size} bytes to {audience}; "
                        f"the limit for an optional component is {MAX_COMPONENT_BYTES}"
                    )
                if (other := by_tag.setdefault(tag_of(name), name)) != name:
                    raise GameError(f"{other} and {name} get the same tag on the wire; rename one")

    def _replicated_bytes(self, audience: str) -> int:
        """At most, on the wire."""
        return sum(
            COMPONENT_HEADER_BYTES if name == HAS else specs_of(kind)[name].row_bytes
            for kind, name in self.replicated_to(audience)
        )
