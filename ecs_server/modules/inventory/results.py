"""What a character remembers of its requests, under "inventory" in its document."""

import json
import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from ecs_server import DocumentEntry

from .definition import InventoryResult
from .forgotten import MAX_RANGES, Range, is_forgotten, merged, with_id

REMEMBERED = 32  # results for each character, and so the most operations that it may have under way


@dataclass(slots=True)
class Ledger(DocumentEntry):
    """The newest `results`, oldest first, and the ranges of ids that are `forgotten`.

    Each operation stores the whole ledger, so it is kept as JSON, which an operation only edits.
    """

    key: ClassVar[str] = "inventory"
    floor: int  # release 0.1.0 kept only this, up to which any id may have been forgotten
    other_keys: str  # as JSON without the braces; the floor is among them
    results: str  # each as `_line` writes it
    count: int  # of results
    highest: float  # of all its ids, so that a new one needs no search
    forgotten_json: str  # without the outer brackets
    ranges: int  # in it
    last_forgotten: int  # the end of the last of them

    @classmethod
    def from_data(cls, data: Any) -> Self:
        if data is None:
            return cls(-1, '"floor": -1', "", 0, -math.inf, "", 0, 0)
        results, ranges = data["results"], [(int(a), int(b)) for a, b in data.get("forgotten", ())]
        others = {key: data[key] for key in data if key not in ("results", "forgotten")}
        ids = [each[0] for each in results] + [last for _, last in ranges]
        return cls(
            floor=data["floor"],
            other_keys=json.dumps(others, allow_nan=False)[1:-1],
            results="".join([_line(*each) for each in results]),
            count=len(results),
            highest=max(ids, default=-math.inf),
            forgotten_json=_as_json(ranges),
            ranges=len(ranges),
            last_forgotten=ranges[-1][1] if ranges else 0,
        )

    @property
    def forgotten(self) -> list[Range]:
        """Parsed each time, since few requests need it."""
        return [(first, last) for first, last in json.loads(f"[{self.forgotten_json}]")]

    def to_json(self) -> str:
        results = self.results[1:-1].replace("\n", " ")
        forgotten = f', "forgotten": [{self.forgotten_json}]' if self.ranges else ""
        return f'{{{self.other_keys}, "results": [{results}]{forgotten}}}'

    def recall(self, request: int) -> InventoryResult | None:
        """The answer to a request that may have been carried out already, and else None."""
        if request > self.highest:
            return None
        if (start := self.results.find(f"\n[{request},")) >= 0:
            line = self.results[start + 1 :].partition("\n")[0]
            return InventoryResult(*json.loads(line[:-1]))
        return too_old(request) if is_forgotten(self.forgotten, request) else None

    def with_result(self, result: InventoryResult) -> "Ledger":
        """A ledger that holds this result too. If this one is full, the oldest makes way."""
        request, count = result.request, self.count + 1
        results = self.results + _line(request, result.ok, result.message)
        text, ranges, last = self.forgotten_json, self.ranges, self.last_forgotten
        if count > REMEMBERED:
            oldest = int(results[2 : results.index(",")])
            results, count = results[results.index("\n", 1) :], count - 1
            if 0 < ranges < MAX_RANGES and oldest > last:
                text, ranges, last = f"{text}, [{oldest}, {oldest}]", ranges + 1, oldest
            else:
                if len(listed := with_id(self.forgotten, oldest)) > MAX_RANGES:
                    listed = merged(listed, request)
                text, ranges, last = _as_json(listed), len(listed), listed[-1][1]
        highest = request if request > self.highest else self.highest
        return Ledger(self.floor, self.other_keys, results, count, highest, text, ranges, last)


def too_old(request: int) -> InventoryResult:
    """The answer to a request whose result is no longer known."""
    return InventoryResult(request, False, "that request id is too old; ids must rise")


def _as_json(ranges: list[Range]) -> str:
    return ", ".join([f"[{first}, {last}]" for first, last in ranges])


def _line(request: int, ok: bool, message: str) -> str:
    """JSON escapes any line break in the message."""
    quoted = json.dumps(message) if message else '""'
    return f"\n[{request:d}, {'true' if ok else 'false'}, {quoted}],"
