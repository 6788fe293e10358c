"""The learners that are blended inside the range seen. No one of them wins everywhere."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.ensembles import fit_boosted, fit_forest, fit_median_forest
from runcast.models.auto.grid import Grid, fit_grid
from runcast.models.auto.law import Form, Law, fit_law
from runcast.models.auto.line import Line, Plain, fit_line, fit_plain
from runcast.models.auto.smooth import fit_smooth
from runcast.models.learner import Regressor, Sample

_RUNS_FOR_SMOOTH = range(8, 2500)
_RUNS_FOR_FORESTS = 25
_RUNS_FOR_BOOSTING = 100


@dataclass(frozen=True)
class Members:
    """The law, the line, and learners of the logarithm or of the law's residual in it."""

    law: Law
    line: Line | None
    plain: Plain
    grid: Grid
    of_residual: tuple[Regressor, ...]
    of_target: tuple[Regressor, ...]

    def logs(self, x: Floats) -> Floats:
        """Rows × members, the plain line first."""
        law = self.law.log(x)
        cells = np.column_stack([self.grid.of(x), law])
        return np.column_stack(
            [
                self.plain.log(x),
                law,
                self.line.log(x) if self.line else law,
                *(law + member.predict(cells) for member in self.of_residual),
                *(member.predict(cells) for member in self.of_target),
            ]
        )


def run_weights(sample: Sample) -> Floats:
    """Where the full-scale runs are few, together they count as much as the scaled-down ones."""
    full = sample.full.sum()
    weights: Floats = np.where(sample.full, max((len(sample) - full) / max(full, 4), 1), 1.0)
    return weights / float(weights.mean())


def fit_members(sample: Sample, form: Form, runs: int, trees: int, seed: int) -> Members:
    """`runs` is the task's count, and not a fold's, so that every fold has the same members."""
    axes, size = form.axes, form.size
    weights, logs = run_weights(sample), np.log(sample.y)
    law = fit_law(sample, form, weights)
    residual = logs - (fitted := law.log(sample.x))
    grid = fit_grid(sample, axes, residual)
    cells = np.column_stack([grid.of(sample.x), fitted])
    of_residual: list[Regressor | None] = []
    of_target: list[Regressor] = []
    if axes.varies.any():
        if runs in _RUNS_FOR_SMOOTH:
            of_residual.append(fit_smooth(cells, residual, grid.columns == size, seed))
        if runs >= _RUNS_FOR_FORESTS:
            of_residual.append(fit_forest(cells, residual, weights, trees, seed))
            of_target.append(fit_median_forest(cells, logs, weights, trees, seed))
        if runs >= _RUNS_FOR_BOOSTING:
            of_residual.append(fit_boosted(cells, residual, weights, seed))
    line = fit_line(sample, law, weights) if size >= 0 else None
    return Members(law, line, fit_plain(sample, size), grid, tuple(filter(None, of_residual)), tuple(of_target))
