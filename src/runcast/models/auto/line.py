"""A straight line in the size, in raw units. Where time is proportional to size, it is hard to beat."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.law import Law
from runcast.models.learner import Sample


@dataclass(frozen=True)
class Line:
    """The other columns multiply it, as they do the law's value at the same size."""

    law: Law
    size: int
    typical: Floats
    intercept: float
    slope: float
    floor: float

    def log(self, x: Floats) -> Floats:
        size = np.where(np.isnan(x[:, self.size]), self.typical[self.size], np.clip(x[:, self.size], -1e30, 1e30))
        logs: Floats = np.log(np.maximum(self.intercept + self.slope * size, self.floor))
        return logs + _others(self.law, self.size, self.typical, x)


def _others(law: Law, size: int, typical: Floats, x: Floats) -> Floats:
    return law.log(x) - law.log(np.where(np.arange(len(typical)) == size, x, typical))


def fit_line(sample: Sample, law: Law, size: int, weights: Floats) -> Line:
    """Robust least squares, for noise that grows as the square root of the value, so that large runs lead."""
    known = ~np.isnan(sample.x[:, size])
    typical = np.array(
        [
            np.sort(column[np.isfinite(column)] if np.isfinite(column).any() else column)[
                np.isfinite(column).sum() // 2
            ]
            for column in sample.x.T
        ]
    )
    typical[size] = np.nan_to_num(typical[size])
    y = sample.y / np.exp(_others(law, size, typical, sample.x))
    floor = float(y.min())
    sizes, y, weights = sample.x[known, size], y[known], weights[known]
    if len(np.unique(sizes)) < 2:
        return Line(law, size, typical, 0.0, float(np.median(y) / sizes[0]) if sizes.any() else 0.0, floor / 100)
    noise = np.sqrt(np.exp(law.log(sample.x[known]) - _others(law, size, typical, sample.x[known])))
    trust = weights / noise**2
    for _ in range(8):
        mean_size, mean_y = np.average(sizes, weights=trust), np.average(y, weights=trust)
        slope = max(trust @ ((sizes - mean_size) * (y - mean_y)) / (trust @ (sizes - mean_size) ** 2), 0.0)
        misses = np.abs(y - mean_y - slope * (sizes - mean_size)) / noise
        trust = weights / noise**2 / np.maximum(misses / max(2 * np.median(misses), 1e-12), 1)
    return Line(law, size, typical, float(mean_y - slope * mean_size), float(slope), floor)
