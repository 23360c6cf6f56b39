"""Checks of the values that a game passes in, made before anything changes."""

import math
from numbers import Real
from typing import Any

import numpy as np

from ecs.entities import Array, ColumnSpec
from ecs_server.levels.packing import MAX_COORDINATE

_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_RANGES: dict[np.dtype[Any], tuple[float, float]] = {
    np.dtype(bool): (0, 1),
    **{np.dtype(each): (-_LARGEST_FLOAT, _LARGEST_FLOAT) for each in "fd"},
    **{np.dtype(each): (np.iinfo(each).min, np.iinfo(each).max) for each in "bBhHiIqQ"},
}

MAX_HEIGHT = 2e6  # UU; above and below any level


def whole_number(value: Any, what: str, low: int, high: int) -> int:
    """`value` as an int from `low` to `high`. 30.0 will do; 2.5 raises an error naming `what`."""
    if type(value) is int and low <= value <= high:
        return value
    if not isinstance(value, Real | np.bool_):
        raise TypeError(f"{what} is a whole number, not {value!r}")
    if not low <= value <= high or value % 1:  # type: ignore[operator]
        raise ValueError(f"{what} is a whole number from {low} to {high}, not {value}")
    return int(value)  # type: ignore[arg-type]


def space_number(value: Any) -> int:
    """`value` as the number of a space."""
    return whole_number(value, "a space", -(2**31), 2**31 - 1)


def character_id(value: Any) -> int:
    """`value` as a character's id."""
    return whole_number(value, "a character's id", -(2**63), 2**64 - 1)


def finite_pair(x: float, y: float) -> tuple[float, float]:
    """Raises ValueError for NaN or an infinity."""
    if not (math.isfinite(x) and math.isfinite(y)):
        raise ValueError(f"({x}, {y}) is not finite")
    return x, y


def height(z: float | None) -> float | None:
    """The z that names a floor, or None. Raises ValueError for NaN or an infinity."""
    if z is not None and not math.isfinite(z):
        raise ValueError(f"z={z} is not finite")
    return None if z is None else min(max(float(z), -MAX_HEIGHT), MAX_HEIGHT)


def lines(starts: Any, ends: Any) -> tuple[Array, Array]:
    """Two arrays of shape (n, 3), from points (x, y, z): one for all, or one for each."""
    are_alike = np.shape(starts) == np.shape(ends)
    both = np.array((starts, ends) if are_alike else np.broadcast_arrays(starts, ends), np.float64)
    if both.shape[-1] != 3 or not (np.abs(both) <= MAX_COORDINATE).all():
        raise ValueError(f"points are (x, y, z), each within {MAX_COORDINATE:.0f} UU")
    first, second = both.reshape(2, -1, 3)
    return first, second


def duration(seconds: float | None) -> float | None:
    """None is for ever."""
    if seconds is not None and not seconds >= 0:
        raise ValueError(f"a time cannot be {seconds} seconds")
    return None if seconds is None or seconds == math.inf else float(seconds)


def text(value: Any, what: str) -> str:
    """Raises TypeError, naming `what`, unless it is a str."""
    if not isinstance(value, str):
        raise TypeError(f"{what} is a str, not {value!r}")
    return value


def function(value: Any) -> None:
    """Raises TypeError unless it can be called."""
    if not callable(value):
        raise TypeError(f"{value!r} is not a function; pass the function, not its result")


def plainly_fits(value: Any, dtype: np.dtype[Any]) -> bool:
    """True for the usual value: one Python number, well within the type. `fitted` judges others."""
    kind, limits = type(value), _RANGES.get(dtype)
    if limits and (kind is int or kind is bool or (kind is float and dtype.kind == "f")):
        return bool(limits[0] <= value <= limits[1])
    return False


def fitted(value: Any, dtype: np.dtype[Any], what: str) -> Array:
    """`value` as that type. Floats may round; nothing may wrap, overflow or lose a fraction."""
    if plainly_fits(value, dtype):
        return np.array(value, dtype)
    given = np.asarray(value)
    if given.dtype.kind not in "biuf" and not isinstance(value, int):
        raise TypeError(f"{what} holds numbers, not {value!r}")
    if dtype.kind == "f":
        fits = not (
            np.isfinite(given := given.astype(float)) & (abs(given) > np.finfo(dtype).max)
        ).any()
    elif given.dtype.kind == "f" and not (np.isfinite(given) & (given == np.trunc(given))).all():
        raise ValueError(f"{what} holds whole numbers, not {value}")
    else:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = not given.size or low <= int(given.min()) <= int(given.max()) <= high
    if not fits:
        raise OverflowError(f"{what} is {dtype}, which cannot hold {value}")
    return given.astype(dtype)


class CheckedColumn(np.ndarray[Any, Any]):
    """A view that refuses what numpy would wrap, such as a character's id in 32 bits."""

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, fitted(value, self.dtype, "the column"))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)  # results are plain


def for_each(value: Any, spec: ColumnSpec, count: int, what: str) -> Array:
    """A copy of a column's values for `count` entities, from one for each or one for all."""
    given = np.asarray(value)
    values = given.copy() if given.dtype == spec.dtype else fitted(value, spec.dtype, what)
    shape = (count, *spec.shape)
    if values.shape not in (shape, spec.shape, ()):
        raise ValueError(f"{what} has the shape {values.shape}, and {count} entities need {shape}")
    return values if values.shape == shape else np.full(shape, values)
