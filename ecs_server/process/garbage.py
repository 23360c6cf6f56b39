"""Keeps Python's full garbage collections, which take 100 ms and more, out of the game."""

import ctypes
import gc
import sys
from collections import deque
from collections.abc import Iterator

YOUNG_OBJECTS = 2000, 3000  # in generations 0 and 1, past which each is collected
YOUNG_UPDATES = 4  # between two counts of them
UNATTENDED_OBJECTS = 20_000  # made between two ticks, past which Python collects the young itself
CHECK_SECONDS = 60
INTERVAL_SECONDS = 3600  # between collections, while anyone is playing
SLICE_OBJECTS = 500  # that are collected between two ticks
LARGEST_SLICE = 2000  # a cycle of more objects than this is left to a whole collection
LAST_RESORT_GROWTH = 8  # of memory since the last whole collection, at which one runs regardless

_ObjectFunction = ctypes.PYFUNCTYPE(None, ctypes.py_object)
_untrack = _ObjectFunction(("PyObject_GC_UnTrack", ctypes.pythonapi))
_track = _ObjectFunction(("PyObject_GC_Track", ctypes.pythonapi))


def postpone_full_collections() -> None:
    """Make them a hundred times rarer. Imports set off several, which find next to nothing."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)


def freeze_survivors() -> None:
    """Collect, and take what is left to live for good. No later collection looks at it."""
    gc.collect()
    gc.freeze()
    # glibc keeps what loading the kernels has freed, some 8 MB, until it is asked.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class GarbageCollector:
    """Collects old objects only when memory has grown, and in slices while anyone plays.

    It also collects the young ones. Python would go by objects made less objects freed, so in
    steady play it lets tens of thousands pile up for one long pause.
    """

    def __init__(self, now: float) -> None:
        freeze_survivors()
        gc.set_threshold(UNATTENDED_OBJECTS, gc.get_threshold()[1], 2**30)
        self._blocks = self._blocks_after_whole = sys.getallocatedblocks()
        self._collected_at = self._checked_at = now
        self._updates = 0
        self._slices: Iterator[bool] | None = None

    @property
    def is_collecting(self) -> bool:
        return self._slices is not None

    def begin(self) -> None:
        """Start a collection, of which each `update` does one slice."""
        self._slices = _collect_in_slices()

    def update(self, now: float, anyone_playing: bool) -> None:
        """Call it between ticks. While anyone plays, a collection begins at most once an hour."""
        self._updates += 1
        if not self._updates % YOUNG_UPDATES and _count_objects(0) > YOUNG_OBJECTS[0]:
            gc.collect(1 if _count_objects(1) > YOUNG_OBJECTS[1] else 0)
        if self._slices:
            if not next(self._slices, False):
                self._slices = None
                self._blocks, self._collected_at = sys.getallocatedblocks(), now
        elif now - self._checked_at >= CHECK_SECONDS:
            self._checked_at = now
            if not anyone_playing:
                self._collect_whole_past(1.1, now)
            elif now - self._collected_at >= INTERVAL_SECONDS:
                if self._blocks > LAST_RESORT_GROWTH * self._blocks_after_whole:
                    self._collect_whole_past(1, now)
                elif sys.getallocatedblocks() > 2 * self._blocks:
                    self.begin()

    def _collect_whole_past(self, growth: float, now: float) -> None:
        if sys.getallocatedblocks() > growth * self._blocks_after_whole:
            gc.collect()
            self._blocks = self._blocks_after_whole = sys.getallocatedblocks()
            self._collected_at = now


def _count_objects(generation: int) -> int:
    # In one call, so that no thread runs while the list lives: it may hold a half-built tuple.
    return sum(map(len, map(gc.get_objects, [generation])))


def _collect_in_slices() -> Iterator[bool]:
    """Make a slice of the old objects young again, and let Python collect the young.

    A slice takes in all that its objects refer to, so a cycle is never split. Python decides what
    is garbage, so it does no harm that the game changes things between slices.
    """
    old = gc.get_objects(generation=2)
    unvisited: dict[int, object] = {}
    while old:
        yield True
        some, old[-8 * SLICE_OBJECTS :] = old[-8 * SLICE_OBJECTS :], []
        unvisited.update(zip(map(id, some), some, strict=True))
        del some
    while unvisited:
        yield True
        _make_young(_take_slice(unvisited))
        gc.collect(generation=1)


def _take_slice(unvisited: dict[int, object]) -> list[object]:
    taken: list[object] = []
    while unvisited and len(taken) < SLICE_OBJECTS:
        found = [unvisited.popitem()[1]]
        while found and len(taken) < LARGEST_SLICE:
            taken += found
            referred = unvisited.keys() & map(id, gc.get_referents(*found))
            found = [unvisited.pop(each) for each in list(referred)[: LARGEST_SLICE - len(taken)]]
    return taken


def _make_young(objects: list[object]) -> None:
    # Tracking an object twice is fatal, so no Python code, of any thread, may run in between.
    wrapped = [*map(ctypes.py_object, objects)]
    was_enabled = gc.isenabled()
    gc.disable()
    deque(zip(map(_untrack, wrapped), map(_track, wrapped), strict=True), maxlen=0)
    if was_enabled:
        gc.enable()
