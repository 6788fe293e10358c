"""Any learner, with limits that are calibrated on held-out runs."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Bools, Floats
from runcast.limits.distribution import Distribution
from runcast.limits.spread import ASSUMED_SPREAD, Spread, fit_spread
from runcast.models.auto.axes import Axes, fit_axes
from runcast.models.auto.fit import fit_and_validate
from runcast.models.auto.grid import Grid, fit_grid
from runcast.models.auto.model import Auto
from runcast.models.auto.twins import Twins, fit_twins
from runcast.models.learner import Learner, Regressor, Sample
from runcast.models.validation import folds, held_out

_DOUBT_OUTSIDE = 0.45  # for each unit of distance from the range seen, for a learner that knows no scaling law
_FEW_FULL_SCALE = range(3, 150)


@dataclass(frozen=True)
class Named:
    """A learner of raw values. A line can give zero or less, which no run takes."""

    regressor: Regressor
    axes: Axes
    floor: float

    def inside(self, x: Floats) -> Floats:
        values = np.clip(np.nan_to_num(self.regressor.predict(x)), self.floor, 1e30)
        return np.column_stack([np.log(values), np.zeros(len(x))])

    def outside(self, x: Floats) -> tuple[Floats, Floats]:
        return np.zeros(len(x)), _DOUBT_OUTSIDE * np.linalg.norm(self.axes.beyond(x), axis=1)


@dataclass(frozen=True)
class Calibrated:
    model: Auto | Named
    twins: Twins
    grid: Grid
    spread: Spread
    full_scale_spread: Spread | None  # where a few full-scale runs stand among many small ones

    def distribution(self, x: Floats, full: Bools) -> Distribution:
        cells, guesses = self.grid.of(self.grid.axes.clamped(x)), self.model.inside(x)
        logs = self.spread.distribution(cells, guesses).logs
        if self.full_scale_spread and full.any():
            logs[full] = self.full_scale_spread.distribution(cells[full], guesses[full]).logs
        step, doubt = self.model.outside(x)
        return Distribution(logs + step[:, None]).widened(doubt)


def fit_calibrated(sample: Sample, learner: Learner | None, seed: int) -> tuple[Calibrated, Floats]:
    """The model (`auto` if there is no learner), and its logarithm for each run when that is held out."""
    model, guesses = fit_and_validate(sample, seed) if learner is None else _fit_named(sample, learner, seed)
    outcomes = np.log(sample.y)[: len(guesses)]
    errors = outcomes - guesses[:, 0]
    grid = fit_grid(sample, fit_axes(sample), np.log(sample.y))
    cells, full = grid.of(sample.x)[: len(guesses)], sample.full[: len(guesses)]
    full_scale_spread = None
    if full.sum() in _FEW_FULL_SCALE and full.mean() < 0.5:
        prior = max(float(errors.std()), ASSUMED_SPREAD)
        full_scale_spread = fit_spread(cells[full], guesses[full], outcomes[full], seed, prior)
    return Calibrated(
        model, fit_twins(sample), grid, fit_spread(cells, guesses, outcomes, seed), full_scale_spread
    ), guesses[:, 0]


def _fit_named(sample: Sample, learner: Learner, seed: int) -> tuple[Named, Floats]:
    axes, floor = fit_axes(sample), float(sample.y.min() / 2)

    def fit(past: Sample) -> Named:
        return Named(learner(past, seed), axes, floor)

    if len(sample) == 1:
        return fit(sample), np.zeros((0, 2))
    return fit(sample), held_out(sample, folds(sample, seed), lambda past, x: fit(past).inside(x))
