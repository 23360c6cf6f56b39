"""What crosses between the game and the store."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LEASE_SECONDS = 3.0  # of a node, and of the keeper


class StoreError(Exception):
    """One line naming the cause. It holds neither the URL's password nor SQL parameters.

    A write that raised was applied whole or not at all. It may have been applied if the connection
    or the store's process was lost during the commit.
    """


class Rows(NamedTuple):
    """The state of n characters. Every array's first axis is n."""

    ids: NDArray[np.uint64]
    space: NDArray[np.int32]
    position: NDArray[np.float32]
    yaw: NDArray[np.float32]
    columns: dict[str, NDArray[Any]]  # by "Component.column"; numeric or bool
    documents: dict[int, str]  # JSON text by character id, only where it changed
    epochs: NDArray[np.uint32] | None = None  # one whose stored epoch differs is not written
    together: bool = False  # if one of them is not written, none is
