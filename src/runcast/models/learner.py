"""What every learner takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from runcast.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Sample:
    """Runs to learn from. In `x`, NaN is missing, and a categorical column holds codes 0, 1, 2..."""

    x: Floats
    y: Floats
    categorical: Bools  # for each column
    speed: Floats  # for each column that is a machine's score: the share of the work assumed to go at that speed
    size: Bools  # for each column: its name says that it is an amount of input
    full: Bools  # for each run: it wasn't deliberately scaled down
    group: Ints  # for each run: those with one number err together
    profile: Floats | None = None  # for each run: its I/O figures, which are known only afterwards

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints | Bools) -> "Sample":
        each = {name: getattr(self, name) for name in ("x", "y", "full", "group", "profile")}
        return replace(self, **{name: values[rows] for name, values in each.items() if values is not None})


class Regressor(Protocol):
    """A fitted model: a frozen dataclass of arrays, numbers, text and other such dataclasses."""

    def predict(self, x: Floats) -> Floats: ...


Learner = Callable[[Sample, int], Regressor]
"""`fit(sample, seed)`."""
