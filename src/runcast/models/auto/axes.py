"""The scale on which each column is read, and the range that the runs cover on it."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Bools, Floats
from runcast.models.learner import Sample

_FARTHEST = 30.0  # from the range seen, on an axis; keeps every later exponential finite


@dataclass(frozen=True)
class Axes:
    """Amounts are read as log(x + shift), so that a step is a ratio; other numbers as a share of their range."""

    categorical: Bools
    logarithmic: Bools
    shift: Floats
    unit: Floats
    low: Floats
    high: Floats

    @property
    def varies(self) -> Bools:
        return self.high > self.low

    def positions(self, x: Floats) -> Floats:
        """NaN stays NaN, and a category's code stays as it is."""
        with np.errstate(over="ignore"):
            ends = self._read(self.low), self._read(self.high)
            return np.where(self.categorical, x, np.clip(self._read(x), ends[0] - _FARTHEST, ends[1] + _FARTHEST))

    def _read(self, x: Floats) -> Floats:
        least = (self.low + self.shift) / 100  # for a zero, where every run had some
        return np.where(
            self.logarithmic,
            np.log(np.maximum(x + self.shift, least), where=self.logarithmic, out=0 * x),
            x / self.unit,
        )

    def clamped(self, x: Floats) -> Floats:
        """The nearest point of the range seen."""
        return np.where(self.categorical, x, np.clip(x, self.low, self.high))

    def beyond(self, x: Floats) -> Floats:
        """How far outside the range seen each value is, on its axis."""
        return np.nan_to_num(np.abs(self.positions(x) - self.positions(self.clamped(x))))


def distinct(positions: Floats) -> Floats:
    """The places that runs hold on one axis; those that all but coincide are one."""
    places = np.unique(positions[~np.isnan(positions)])
    return places[np.diff(places, prepend=-np.inf) > (places[-1:] - places[:1]) / 1000] if len(places) else places


def fit_axes(sample: Sample) -> Axes:
    x = sample.x
    low, high = (np.nan_to_num(extreme.reduce(x, axis=0)) for extreme in (np.fmin, np.fmax))
    smallest = np.where(x > 0, x, np.inf).min(axis=0)
    logarithmic = ~sample.categorical & ((low > 0) | ((low == 0) & (high > 4 * smallest)))
    shift = np.where(logarithmic & (low == 0), smallest, 0.0)
    unit = np.where(high > low, high - low, np.maximum(np.abs(high), 1.0))
    return Axes(sample.categorical, logarithmic, shift, unit, low, high)
