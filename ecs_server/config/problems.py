"""What is wrong with the settings, where, and how that is worded."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

KeyPath = tuple[str, ...]

LONGEST_QUOTE = 80
MOST_LISTED = 8
NO_INPUT = ...  # the `input` of a pydantic error that is about how several keys fit together


class ConfigError(Exception):
    """The settings were refused. `problems` holds one printable line for each reason."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = [printable(problem) for problem in problems]
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)


@dataclass(frozen=True, order=True, kw_only=True)
class Location:
    """A line of a file, or one `--set`. Sorts in reading order, overrides last."""

    is_override: bool = False
    position: int = 0  # among the files, or the overrides
    line: int = 0
    name: str

    def __str__(self) -> str:
        return f"{self.name}:{self.line}" if self.line else self.name


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong. As a string: where, which key, why, and what is allowed."""

    place: Location
    path: KeyPath
    cause: str
    allowed: str = ""

    def __str__(self) -> str:
        key = shortened(".".join(self.path))
        text = ": ".join(part for part in (str(self.place), key, self.cause) if part)
        return f"{text}; allowed: {self.allowed}" if self.allowed else text


def printable(text: str) -> str:
    """Escape whatever would break the line, hide itself or command a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shortened(text: str) -> str:
    """The text, cut to a length that can be quoted in a message."""
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."


def as_toml(value: object) -> str:
    """A value as TOML writes it, for messages. A table or a huge number is only described."""
    match value:
        case bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case int() if value.bit_length() > 128:  # str() refuses the longest ones
            return "a huge number"
        case list() | tuple():
            return f"[{', '.join(map(as_toml, value))}]"
        case dict():
            return "a table"
    return str(value)


def listing(items: list[str]) -> str:
    """The first few items, with commas, and how many more there are."""
    more = len(items) - MOST_LISTED
    return ", ".join(items[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
