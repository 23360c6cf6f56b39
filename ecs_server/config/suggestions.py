"""Guesses which key or table an unknown name was meant to be."""

import difflib
import re
from collections.abc import Iterable

from pydantic.fields import FieldInfo

from ecs_server.config import schema
from ecs_server.config.problems import KeyPath

LEAST_SIMILARITY = 0.7
LONGEST_NAME = 120  # comparing takes time in proportion


def best_guess(root: FieldInfo, path: KeyPath, *, is_table: bool) -> KeyPath | None:
    """The known key or table that is most like `path`, or None if none is close."""
    if len(".".join(path)) > LONGEST_NAME:
        return None
    candidates = [
        _with_chosen_names(known, path)
        for known, field in schema.walk(root)
        if schema.is_table(field) == is_table and _could_choose_names(known, path)
    ]

    def likeness(known: KeyPath) -> tuple[float, float]:
        # The second form catches a section folded into the name, as in MovementMaxWalkSpeed.
        name = max(_similarity(path[-1:], known[-1:]), _similarity(path[-1:], known))
        if len(path) > 1 and (*known[:-2], known[-1]) == path:
            return name, 1.0  # only its table is left out: take the first, which is the game's own
        return name + 0.1 * (known[:-1] == path[:-1]), _similarity(path, known)

    best = max(candidates, key=likeness, default=None)
    if best is not None and likeness(best)[0] >= LEAST_SIMILARITY:
        return best
    # A name cut short, such as input_timeout or spawn.
    siblings = [known for known in candidates if known[:-1] == path[:-1]]
    longer = [known for known in siblings if _letters(path[-1:]) in _letters(known[-1:])]
    return longer[0] if len(longer) == 1 else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message that suggests the closest known name. Empty if none is close."""
    by_letters = {_letters((each,)): each for each in known}
    letters = _letters((str(name)[:LONGEST_NAME],))
    close = difflib.get_close_matches(letters, by_letters, 1, LEAST_SIMILARITY)
    return f"; did you mean {by_letters[close[0]]}?" if close else ""


def _could_choose_names(known: KeyPath, path: KeyPath) -> bool:
    """Any name fits [map.levels.NAME], so the parts before the name must be alike too."""
    if known[1:2] == (schema.ANY_NAME,):  # a whole section of names, as [prefabs.NAME] is
        return len(path) > 1 and _similarity(path[:1], known[:1]) >= LEAST_SIMILARITY
    if schema.ANY_NAME not in known or len(known) != len(path):
        return True
    fixed = known.index(schema.ANY_NAME)
    return _similarity(path[:fixed], known[:fixed]) >= LEAST_SIMILARITY


def _with_chosen_names(known: KeyPath, path: KeyPath) -> KeyPath:
    if known[1:2] == (schema.ANY_NAME,):
        return known[0], path[1], *known[2:]
    if len(known) != len(path):
        return known
    pairs = zip(known, path, strict=True)
    return tuple(chosen if name == schema.ANY_NAME else name for name, chosen in pairs)


def _similarity(first: KeyPath, second: KeyPath) -> float:
    return difflib.SequenceMatcher(None, _letters(first), _letters(second)).ratio()


def _letters(path: KeyPath) -> str:
    return re.sub(r"[\W_]", "", "".join(path)).casefold()
