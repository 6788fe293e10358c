"""Columns as the terms of a linear model: positions on the axes, and flags for levels and missing values."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.models.auto.axes import Axes
from runcast.models.learner import Sample

NUMBER, MISSING = -1, -2  # what a term is, where it isn't a level's code
_MOST_FLAGS = 60


@dataclass(frozen=True)
class Terms:
    column: Ints
    kind: Ints
    centre: Floats

    def of(self, values: Floats) -> Floats:
        """Rows × terms, centred, so that a missing number adds nothing."""
        values = values[:, self.column]
        flags = np.where(self.kind == MISSING, np.isnan(values), values == self.kind)
        return np.nan_to_num(np.where(self.kind == NUMBER, values, flags) - self.centre)


def fit_terms(sample: Sample, values: Floats) -> Terms:
    """A term for every number, even a constant one, and for the commonest flags."""
    numbers = [(column, NUMBER) for column in np.flatnonzero(~sample.categorical)]
    flags = []
    for column, cells in enumerate(values.T):
        missing = np.isnan(cells)
        counts = {MISSING: missing.sum()}
        if sample.categorical[column]:
            counts |= dict(zip(*np.unique(cells[~missing].astype(int), return_counts=True), strict=True))
        # A column with a level for nearly every run is a label, and says nothing of the next run.
        fewest = 2 if len(counts) > max(len(sample) / 2, 4) else 1
        flags += [(min(n, len(sample) - n), column, kind) for kind, n in counts.items() if fewest <= n < len(sample)]
    chosen = numbers + [(column, kind) for _, column, kind in sorted(flags, reverse=True)[:_MOST_FLAGS]]
    column, kind = np.array(chosen, int).reshape(-1, 2).T
    totals = Terms(column, kind, np.zeros(len(kind))).of(values).sum(axis=0)
    known = np.where(kind == NUMBER, (~np.isnan(values[:, column])).sum(axis=0), len(values))
    return Terms(column, kind, totals / np.maximum(known, 1))


def spans(axes: Axes, terms: Terms) -> Floats:
    """The width of each term's range."""
    low, high = axes.positions(np.array([axes.low, axes.high]))
    return np.where(terms.kind == NUMBER, (high - low)[terms.column], 1.0)
