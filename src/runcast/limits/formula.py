"""A limit as a short formula. Its margin comes from its own errors on runs that it was not fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runcast.arrays import Bools, Floats, Ints
from runcast.limits.distribution import runs_to_back
from runcast.limits.fitting.calibration import without_freak_lows
from runcast.models.formula import Formula, fit_formula, fit_terms

RISING_POWERS = (1.0, 1.5, 2.0)
"""For a formula in size: one that flattens would be unsafe beyond the runs."""

_FOLDS = 10
_FEWEST_GROUPS = 3
_USUAL_SPREAD = 0.25  # of log errors, assumed where the runs are few...
_USUAL_SPREAD_OF_GROUPS = 0.07  # ...as is this between one execution's mean error and another's...
_USUAL_WEIGHT = 3  # ...each worth this many observations
_LEAST_MARGIN = 1.05  # runs that were all alike don't promise that the next one will be
_BEND = 0.25  # of the slope, added beyond the runs: n log n gains that much over 30 times a million items


@dataclass(frozen=True)
class Limit:
    """`margin` × `formula`; for a formula in size, plus `steeper` for each unit beyond the largest size seen."""

    formula: Formula
    margin: float
    steeper: float
    ranges: tuple[tuple[float, float], ...]  # of each column, over the runs
    runs: int
    covered: float | None  # the share of held-out runs within it; None for fewer than three runs
    assumed: bool  # the runs are too few to back the risk, so the errors were taken to be log-normal

    def at(self, x: Floats) -> Floats:
        beyond = np.maximum(x[:, 0] - self.ranges[0][1], 0) if self.steeper else 0.0
        return self.margin * self.formula.predict(x) + self.steeper * beyond


def fit_limit(x: Floats, y: Floats, killed: Bools, group: Ints, risk: float, powers: Sequence[float]) -> Limit:
    """Where `killed`, y is a lower bound. With `RISING_POWERS`, x has one column, the size, or none."""
    y = _with_kills_completed(x, y, killed, powers)
    formula = fit_formula(x, y, powers)
    folds = _folds(group)
    errors = np.zeros(len(y))
    for out in folds == np.unique(folds)[:, None] if len(y) > 1 else ():
        errors[out] = np.log(y[out] / fit_terms(x[~out], y[~out], formula.terms).predict(x[out]))
    # Each fold is judged by a margin from the other folds, or the share covered would be true by construction.
    within = sum(
        int((errors[out] <= _log_margin(errors[~out], group[~out], risk)).sum())
        for out in (folds == np.unique(folds)[:, None] if len(y) > 2 else ())
    )
    margin = math.exp(_log_margin(errors, group, risk))
    in_size = x.shape[1] == 1 and powers == RISING_POWERS
    return Limit(
        formula=formula,
        margin=margin,
        steeper=margin * _hidden_slope(formula, x[:, 0], risk) if in_size else 0.0,
        ranges=tuple((float(column.min()), float(column.max())) for column in x.T),
        runs=len(y),
        covered=within / len(y) if len(y) > 2 else None,
        assumed=len(np.unique(group)) < runs_to_back(risk),
    )


def _with_kills_completed(x: Floats, y: Floats, killed: Bools, powers: Sequence[float]) -> Floats:
    """Killed runs are spread evenly over the tail, above their bounds, of a log-normal error."""
    from scipy.special import log_ndtr, ndtri_exp

    completed, count = y.copy(), int(killed.sum())
    shares = np.random.default_rng(0).permutation((np.arange(count) + 0.5) / max(count, 1))
    for _ in range(3 if count else 0):
        formula = fit_formula(x, completed, powers)
        expected, spread = formula.predict(x[killed]), max(formula.spread, _USUAL_SPREAD)
        above = log_ndtr(np.log(expected / y[killed]) / spread)
        completed[killed] = expected * np.exp(-spread * ndtri_exp(above + np.log(shares)))
    return completed


def _folds(group: Ints) -> Ints:
    """Runs that err together are held out together, if that leaves enough to fit."""
    names, numbers = np.unique(group, return_inverse=True)
    folds: Ints = (numbers if len(names) >= _FEWEST_GROUPS else np.arange(len(group))) % _FOLDS
    return folds


def _log_margin(errors: Floats, group: Ints, risk: float) -> float:
    """Many runs from a few executions of a workflow show little of how far the next execution may be off."""
    margin = max(_upper(errors, risk, _USUAL_SPREAD), math.log(_LEAST_MARGIN))
    _, numbers, counts = np.unique(group, return_inverse=True, return_counts=True)
    if len(counts) < min(len(errors), runs_to_back(risk)):
        means = np.bincount(numbers, errors) / counts
        between = _upper(means, risk, _USUAL_SPREAD_OF_GROUPS) - means.mean()
        within = np.quantile(errors - means[numbers], 1 - risk)
        margin = max(margin, float(means.mean()) + math.hypot(between, within))
    return margin


def _upper(errors: Floats, risk: float, usual: float) -> float:
    """What one more error passes with this probability: by rank if there are enough, else as a normal one would."""
    count = len(errors)
    if (rank := math.ceil((count + 1) * (1 - risk) - 1e-9)) <= count:
        return float(np.sort(errors)[rank - 1])
    errors = without_freak_lows(errors, usual)
    return float(max(errors.max(), errors.mean() + _reach(errors.std(), count, risk, usual) * math.sqrt(1 + 1 / count)))


def _reach(spread: float, count: int, risk: float, usual: float) -> float:
    """How far a log error goes at this risk, by Student's t, with a small spread drawn up toward the usual one."""
    from scipy.special import stdtrit

    freedom, squares = count - 1 + _USUAL_WEIGHT, count * spread**2
    variance = max(squares / max(count - 1, 1), (squares + _USUAL_WEIGHT * usual**2) / freedom)
    return float(stdtrit(freedom, 1 - risk)) * math.sqrt(variance)


def _hidden_slope(formula: Formula, sizes: Floats, risk: float) -> float:
    """How much steeper than the formula the truth may be: start-up cost and noise hide a slope at small sizes.

    It is at most what makes the limit proportional to size, which is all that runs of one size allow.
    """
    largest = float(sizes.max())
    if largest <= 0:
        return 0.0
    expected = formula.predict(sizes[:, None])
    weights = expected**-2.0
    leverage = math.sqrt(weights @ (sizes - np.average(sizes, weights=weights)) ** 2)
    unseen = _reach(formula.spread, len(sizes), risk, _USUAL_SPREAD) / leverage if leverage else math.inf
    slope = float(expected.max() - formula.base) / largest
    return min(unseen, formula.base / largest) + _BEND * slope
