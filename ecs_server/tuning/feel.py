"""The `tune` command's report: the feel figures as a table, and as a plot if asked."""

from pathlib import Path

from ecs.settings import Settings
from ecs_server.tuning.measurement import LIMIT_SECONDS, Feel, Figure, measure


class PlotError(Exception):
    """The plot was not written. The message says why."""


def report(
    settings: Settings, against: Settings | None, names: tuple[str, str], plot: Path | None
) -> str:
    """The figures as a table, with a column for each of the settings. Draws them too, if asked."""
    feels = [(names[0], measure(settings))]
    if against is not None:
        feels.append((names[1], measure(against)))
    if plot is not None:
        _draw(feels, plot)

    compared = against is not None
    rows = [["", *(name for name, _ in feels), *["difference"] * compared]]
    columns = [{figure.name: figure for figure in feel.figures()} for _, feel in feels]
    for name in columns[0] | columns[-1]:  # one of them may lack an ability
        figures = [each.get(name) for each in columns]
        cells = [_amount(each.value, each.unit) if each else "" for each in figures]
        rows.append([name, *cells, *([_difference(*figures)] if compared else [])])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]
    if any("never" in row[1:] for row in rows[1:]):
        lines.append(f"\nnever: not within {LIMIT_SECONDS} s")
    return "\n".join(lines)


def _amount(value: float | None, unit: str, sign: str = "") -> str:
    if value is None:
        return "never"
    return f"{value:{sign}z.{3 if unit == 's' else 1}f} {unit:2}"


def _difference(ours: Figure | None, theirs: Figure | None) -> str:
    if not (ours and theirs) or ours.value is None or theirs.value is None:
        return ""
    return _amount(ours.value - theirs.value, ours.unit, sign="+")


def _draw(feels: list[tuple[str, Feel]], path: Path) -> None:
    try:
        from ecs_server.tuning.plot import draw
    except ImportError as error:
        install = 'pip install "ecs-server[plot]"'
        raise PlotError(f"--plot needs matplotlib ({error}); run: {install}") from None
    try:
        draw(feels, path)
    except OSError as error:
        raise PlotError(f"cannot write {path}: {error.strerror}") from None
    except (ValueError, RuntimeError) as error:  # a format that matplotlib cannot write
        raise PlotError(f"cannot write {path}: {error}") from None
