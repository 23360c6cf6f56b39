"""Packets of one class from many players, for a handler that takes them together."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import cache, cached_property, update_wrapper
from itertools import compress
from operator import attrgetter
from typing import Any, Generic, TypeVar, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs.entities import Array
from ecs_server.game.character import Character
from net.protocol.field_types import Vector2, Vector3

T = TypeVar("T")

_DTYPES: dict[type, np.dtype[Any]] = {
    int: np.dtype(np.int64),
    float: np.dtype(np.float64),
    bool: np.dtype(np.bool_),
    Vector2: np.dtype((np.float64, 2)),
    Vector3: np.dtype((np.float64, 3)),
}


class PacketBatch(Generic[T]):
    """Packets of one class, each from another player. Iterating gives (player, packet) pairs."""

    def __init__(self, kind: type[T], players: Sequence[Character], packets: Sequence[T]) -> None:
        self.kind, self.players, self.packets = kind, players, packets

    def __len__(self) -> int:
        return len(self.packets)

    def __iter__(self) -> Iterator[tuple[Character, T]]:
        return zip(self.players, self.packets, strict=True)

    def __repr__(self) -> str:
        return f"<PacketBatch of {len(self)} {self.kind.__name__}>"

    @cached_property
    def rows(self) -> NDArray[np.intp]:
        """The senders' rows. None repeats, so `world[Mana].points[batch.rows] -= 5` is safe."""
        return np.array([each.row for each in self.players], np.intp)

    def column(self, field: str) -> Array:
        """One field of every packet. It must be an int, a float, a bool or a vector."""
        values = map(attrgetter(field), self.packets)
        kind: type = self.kind
        return np.fromiter(values, _dtype_of(kind, field), len(self))

    def where(self, mask: ArrayLike) -> "PacketBatch[T]":
        """Those that a mask marks."""
        marks = np.asarray(mask)
        if marks.shape != (len(self),) or (marks.size and marks.dtype.kind != "b"):
            raise ValueError(f"a mask is one bool for each of the {len(self)} packets")
        chosen = marks.tolist()
        players, packets = compress(self.players, chosen), compress(self.packets, chosen)
        return PacketBatch(self.kind, [*players], [*packets])


class BatchHandler:
    """A `@game.on_batch` function among the handlers. A lone packet is a batch of one."""

    def __init__(self, function: Callable[[Any, PacketBatch[Any]], Awaitable[None] | None]) -> None:
        update_wrapper(self, function)
        self.function = function

    def __call__(self, world: Any, player: Character, packet: object) -> Awaitable[None] | None:
        return self.function(world, PacketBatch(type(packet), [player], [packet]))


@cache
def _dtype_of(kind: Any, field: str) -> np.dtype[Any]:
    if (hint := get_type_hints(kind).get(field)) is None:
        raise KeyError(f"{kind.__name__} has no field {field}")
    if hint not in _DTYPES:
        raise TypeError(f"{kind.__name__}.{field} is no number, bool or vector; use batch.packets")
    return _DTYPES[hint]
