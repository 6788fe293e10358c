"""Columns as trees want them: no gaps, amounts on their axes, and levels in the order of their effect."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.models.auto.axes import Axes
from runcast.models.learner import Sample

_FEWEST_RUNS = 3  # of a level; a rarer one's mean would only echo its own runs back


@dataclass(frozen=True)
class Grid:
    axes: Axes
    columns: Ints
    gaps: Floats  # for each of them, what a missing value becomes
    effects: tuple[Floats, ...]  # for each of them, by level; empty for a number
    amounts: Ints  # columns that are summed into one more, as two input files make one input

    def of(self, x: Floats) -> Floats:
        cells = self.axes.positions(x)[:, self.columns]
        for place, effects in enumerate(self.effects):
            if len(effects):
                codes = np.nan_to_num(cells[:, place], nan=len(effects)).astype(int)
                cells[:, place] = np.append(effects, np.nan)[np.minimum(codes, len(effects))]
        cells = np.where(np.isnan(cells), self.gaps, cells)
        if len(self.amounts) > 1:
            total = np.nansum(np.clip(x[:, self.amounts], 0, 1e30), axis=1)
            cells = np.column_stack([cells, np.log1p(total)])
        return cells


def fit_grid(sample: Sample, axes: Axes, target: Floats) -> Grid:
    missing = np.isnan(sample.x)
    columns = np.flatnonzero(axes.varies | (missing.any(axis=0) & ~missing.all(axis=0)))
    low, high = axes.positions(np.array([axes.low, axes.high]))
    gaps, effects = (low - np.maximum((high - low) / 4, 0.25))[columns], []
    for place, column in enumerate(columns):
        effects.append(np.zeros(0))
        if sample.categorical[column]:
            levels = int(axes.high[column]) + 1
            codes = np.nan_to_num(sample.x[:, column], nan=levels).astype(int)
            counts = np.bincount(codes, minlength=levels + 1)
            sums = np.bincount(codes, target - target.mean(), levels + 1)
            means = np.where(counts >= _FEWEST_RUNS, sums / (counts + 1), 0.0)
            effects[-1], gaps[place] = means[:-1], means[-1]
    many_valued = np.array([len(np.unique(cells[cells > 0])) >= 20 for cells in sample.x.T], bool)
    amounts = np.flatnonzero(axes.logarithmic & many_valued & (axes.high > 1e6))
    return Grid(axes, columns, gaps, tuple(effects), amounts)
