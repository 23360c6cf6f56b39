"""Writes many sessions' TCP output straight to their sockets, past the event loop. Linux only."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ecs.entities import Array, column
from ecs.kernels import kernel
from ecs.threads import never_preempt
from net.protocol.batch import Batch
from net.transport import libc
from net.transport.libc import address_of

BUFFERED = -1

WriteRest = Callable[[bytes], None]  # takes what a socket did not


class Direct(NamedTuple):
    """The socket that a kernel may write each session's output to, bypassing the event loop."""

    # The socket may be written directly only while the event loop holds nothing back for it.
    descriptor: Array = column(np.int32, default=BUFFERED)


class WriterThread:
    """Makes many writes while the main thread goes on.

    Call `finish` before anything else writes to one of those sockets or closes it, and before the
    batch's memory is used again.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "tcp-writer", never_preempt)  # started on first use
        self._under_way: tuple[Future[None], Batch, Array, Sequence[WriteRest]] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether `finish` would have to wait."""
        return bool(self._under_way and not self._under_way[0].done())

    def begin(self, descriptors: Array, streams: Batch, write_rest: Sequence[WriteRest]) -> None:
        """`write_rest` has a function for each message."""
        sent = np.zeros(len(streams.size), np.int64)
        job = self._thread.submit(write_streams, descriptors.copy(), streams, sent)
        self._under_way = job, streams, sent, write_rest

    def finish(self) -> None:
        """Wait for any writes that are under way, and pass on what the sockets did not take."""
        if self._under_way:
            (job, streams, sent, write_rest), self._under_way = self._under_way, None
            job.result()
            for index in np.flatnonzero(sent < streams.size).tolist():
                write_rest[index](streams.payload(index)[sent[index] :])


@kernel
def write_streams(descriptors: Array, streams: Batch, sent: Array) -> None:
    """Write each message to its socket, and put the bytes written in `sent`.

    Errors are ignored here. The event loop gets the unsent bytes, and meets the error itself.
    """
    for index in range(len(sent)):
        descriptor = descriptors[streams.peer[index, 0]]
        if descriptor != BUFFERED:
            start = address_of(streams.data) + streams.start[index]
            flags = libc.MSG_DONTWAIT | libc.MSG_NOSIGNAL
            sent[index] = max(libc.send(descriptor, start, streams.size[index], flags), 0)
            if sent[index] < streams.size[index]:
                descriptors[streams.peer[index, 0]] = BUFFERED  # nothing may overtake the rest
