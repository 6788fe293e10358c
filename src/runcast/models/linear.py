"""A straight line in every column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from runcast.arrays import Floats


@dataclass(frozen=True)
class Line:
    slopes: Floats
    intercept: float

    def predict(self, x: Floats) -> Floats:
        return x @ self.slopes + self.intercept


def level(value: float, columns: int) -> Line:
    """What is left to predict when nothing varies."""
    return Line(np.zeros(columns), float(value))


def from_sklearn(estimator: Any) -> Line:
    return Line(estimator.coef_, float(estimator.intercept_))
