"""Rows of totals, averages and the like. A method or a task may well be called `mean`, so one sign isn't enough."""

import math
import re
import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress

from runcast.readers.reading import Reading, quoted
from runcast.readers.table.grid import Rows

_TOTAL = "(?:grand |sub-?)?totals?|totale|overall|gesamt|summe|合计|总计|合計|итого"
_OTHERS = (
    "sum|average|avg|mean|median|max(?:imum)?|min(?:imum)?|count|sd|st(?:andar)?d[ .]*(?:dev(?:iation)?)?"
    "|mittelwert|durchschnitt|moyenne|promedio|media|平均值?|среднее"
)
_LABEL = re.compile(
    rf"(?:(?:\S+ )?({_TOTAL})|{_OTHERS})\.?(?: (?:run ?)?time| of .*| all.*| values?| ?\(.*\))? ?:?", re.IGNORECASE
)
_DESCRIBED = 2000  # rows; of more, only the running figures are compared


def without_summaries(
    rows: Rows,
    figure_of: Callable[[list[str]], float | None],
    words: Sequence[int],
    states: Sequence[int],
    reading: Reading,
) -> Rows:
    """`figure_of` gives a row's run time, `words` are the columns that may hold a label, and `states` say it ran."""
    table = _Table(figure_of, words)
    waiting: list[tuple[int, list[str], str]] = []

    def settled(at_foot: bool) -> Rows:
        found = [table.signs(row, label) + (at_foot and bool(table.last)) for _, row, label in waiting]
        for (line, row, label), signs in zip(waiting, found, strict=True):
            if signs > 1 or (signs and label and max(found) > 2):
                what = f"the row {quoted(label)}" if label else "the last row"
                reading.warn(f"{what} looks like a summary of the others, and was skipped", line)
                reading.skipped["a summary row"] += 1
                table.group = len(table.figures)
            else:
                table.labels.add(label)
                yield line, row
        waiting.clear()

    for line, row in rows:
        label = table.label(row)
        if label is not None and not any(row[index].strip() for index in states):
            waiting.append((line, row, label))
            continue
        if waiting:
            yield from settled(False)
        table.last = row
        if (figure := table.figure(row)) is not None:
            table.figures.append(figure)
        yield line, row
    yield from settled(True)


class _Table:
    """What the ordinary rows so far were like. `group` counts the figures that came before the last summary."""

    def __init__(self, figure_of: Callable[[list[str]], float | None], words: Sequence[int]) -> None:
        self._figure_of, self._words = figure_of, words
        self.last: list[str] = []
        self.figures: list[float] = []
        self.group = 0
        self.labels = {""}

    def figure(self, row: list[str]) -> float | None:
        with suppress(ValueError):
            return self._figure_of(row)
        return None

    def label(self, row: list[str]) -> str | None:
        """Its first words, if they name a summary; empty if it has nothing but figures, unlike the row above."""
        texts = [text for index in self._words if (text := row[index].strip())]
        if not texts:
            return "" if self.last and any(self.last[index].strip() for index in self._words) else None
        return next((text for text in texts[:2] if not text[0].isdigit() and _LABEL.fullmatch(text)), None)

    def signs(self, row: list[str], label: str) -> int:
        if not (match := _LABEL.fullmatch(label)):
            return self._adds_up(row, sums_only=True)
        blanks = [not cell.strip() and bool(above.strip()) for cell, above in zip(row, self.last or row, strict=True)]
        has_blanks = any(blanks) if self.last else not all(map(str.strip, row))
        if label in self.labels:  # a run was called so
            return has_blanks - 1
        is_total = bool(match[1]) and not (label.islower() and not self.last)
        return is_total + (not label.islower()) + has_blanks + self._adds_up(row)

    def _adds_up(self, row: list[str], *, sums_only: bool = False) -> bool:
        if not (figure := self.figure(row)):
            return False
        for some in (self.figures, self.figures[self.group :]):
            if len(some) > 1:
                others = (statistics.fmean, statistics.median, max, min, len) if len(some) < _DESCRIBED else ()
                if any(math.isclose(figure, f(some), rel_tol=0.005) for f in (sum, *(() if sums_only else others))):
                    return True
        return False
