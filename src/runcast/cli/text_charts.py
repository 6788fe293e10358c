"""Charts in plain characters. Marks differ in shape as well as in colour."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import click

from runcast.cli.output import printable
from runcast.units import format_duration

_SERIES = (("#", "blue"), ("o", "yellow"), ("+", "green"), ("x", "magenta"), ("=", "cyan"))
_WIDTH, _HEIGHT = 48, 16


def stacked_histogram(edges: Sequence[float], counts: Mapping[str, Sequence[int]]) -> None:
    """A bar for each bin of time, with a part for each series. Those beyond the marks there are share the last."""
    series = list(counts.items())
    if len(series) > len(_SERIES):
        rest = (values for _, values in series[len(_SERIES) - 1 :])
        series[len(_SERIES) - 1 :] = [("others", [sum(column) for column in zip(*rest, strict=True)])]
    rows = list(zip(*(values for _, values in series), strict=True))
    labels = ranges(edges)
    for label, row in zip(labels, rows, strict=True):
        lengths = [math.ceil(count * _WIDTH / max(map(sum, rows))) for count in row]
        bar = "".join(_marks(number, length) for number, length in enumerate(lengths))
        click.echo(f"  {label:>{max(map(len, labels))}} |{bar} {sum(row) or ''}".rstrip())
    if len(series) > 1:
        click.echo("  " + "   ".join(f"{_marks(n, 1)} {printable(name)}" for n, (name, _) in enumerate(series)))


def ranges(edges: Sequence[float]) -> list[str]:
    return [f"{format_duration(low)} to {format_duration(high)}" for low, high in pairwise(edges)]


def against_diagonal(actual: Sequence[float], predicted: Sequence[float], logarithmic: bool) -> None:
    """Predicted (up) against actual (across). A prediction beyond the actual range lies on the edge."""
    least, most = min(actual), max(actual)
    scale = math.log if logarithmic else float

    def cell(value: float, cells: int) -> int:
        share = (scale(min(max(value, least), most)) - scale(least)) / (scale(most) - scale(least) or 1)
        return min(int(share * cells), cells - 1)

    hits = Counter((cell(p, _HEIGHT), cell(a, _WIDTH)) for a, p in zip(actual, predicted, strict=True))
    low, high = format_duration(least), format_duration(most)
    margin = max(len(low), len(high))
    for row in reversed(range(_HEIGHT)):
        blank = ("." if column * _HEIGHT // _WIDTH == row else " " for column in range(_WIDTH))
        line = "".join((mark, "o", "O", "O", "@")[min(hits[row, column], 4)] for column, mark in enumerate(blank))
        label = {0: low, _HEIGHT - 1: high}.get(row, "")
        click.echo(f"  {label:>{margin}} |{line}".rstrip())
    click.echo(f"  {'':{margin}} +{'-' * _WIDTH}\n  {'':{margin}}  {low}{high:>{_WIDTH - len(low)}}")


def _marks(number: int, length: int) -> str:
    mark, colour = _SERIES[number]
    return mark * length if os.environ.get("NO_COLOR") else click.style(mark * length, fg=colour)
