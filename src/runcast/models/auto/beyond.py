"""Where no run has been: how the prediction goes on from the edge of the range seen, and how unsure it is.

Trees can't extrapolate, and random folds don't reveal that. So three rivals carry on from the edge along the size:
the law, the straight line, and no change. They are weighted by how they reach the largest runs from the others.
Along any other column, the law goes on alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from runcast.arrays import Bools, Floats
from runcast.models.auto.axes import Axes, distinct
from runcast.models.auto.law import Form, Law, fit_law
from runcast.models.auto.line import Line, fit_line
from runcast.models.auto.members import Members, run_weights
from runcast.models.learner import Sample

Inside = Callable[[Floats], Floats]

_PRIOR_WEIGHTS = np.array([1.0, 1.0, 0.2])
_TO_TANGENT = 0.7
_LARGEST_SHARE = 0.2
_COLUMNS_CHECKED = 5
_RUNS_CHECKED = 1500
_FEW_VALUES = 12
# Standard deviations of the logarithm, for each unit of distance on an axis; chosen on public tables of small
# and full-size runs, so that about as many runs pass their limit there as inside the range.
_DOUBT_OF_SIZE = 0.02  # beside what the check finds
_DOUBT_OF_CHECKED = 0.1
_DOUBT_OF_SCARCITY = 0.6
_DOUBT_OF_UNCHECKED = 0.15
_DOUBT_OF_ASSUMED = 0.25  # a size that never varied, taken to act in proportion
_DOUBT_OF_CONSTANT = 0.45  # enough that a limit at 1% covers a proportional effect
_DOUBT_OF_SPEED = 0.2
_DOUBT_OF_SIZE_SLOPE = 0.3  # as a share of its distance from 1
_DOUBT_OF_GAP = 0.3  # midway between the only two values, as a share of the effect; less with more values
_CAUTION_BEFORE_FULL_SCALE = 1.6  # a setting's effect on small runs is a poor guide to its effect on large ones


@dataclass(frozen=True)
class Beyond:
    size: int
    weights: Floats  # of the rivals
    doubt: Floats  # for each column
    checked: Bools  # for each column: it is the size, or its doubt was measured
    slopes: Floats  # for each column: how much the logarithm changes along it, whichever way
    values: tuple[Floats, ...]  # for each column: the places that runs hold, if they are few
    caution: float
    usual_variance: float  # of the law; the held-out errors account for this much

    def continued(self, members: Members, x: Floats) -> tuple[Floats, Floats]:
        """What to add to the logarithm at the nearest point of the range, and the standard deviation of that."""
        law, axes = members.law, members.law.form.axes
        # A smaller input needs no more, so the law alone goes down, and the doubt stays within the fall.
        asked, x = x, np.where((np.arange(x.shape[1]) == self.size) & (x < axes.low), axes.low, x)
        fall = np.minimum(law.log(asked) - law.log(x), 0)
        edge = axes.clamped(x)
        resized = np.where(np.arange(x.shape[1]) == self.size, x, edge)
        steps = _steps(law, members.line, edge, resized)
        step = steps @ self.weights
        doubts = axes.beyond(x) * self.doubt
        # Settings that are new at once often share a cause, such as another machine, so their doubts add up in full.
        untried = (doubts @ ~self.checked + self._between(axes.positions(edge)).sum(axis=1)) * self.caution
        unpinned = np.maximum(law.variance(np.where(self.checked & axes.varies, x, edge)) - self.usual_variance, 0)
        variance = (steps - step[:, None]) ** 2 @ self.weights + doubts**2 @ self.checked + untried**2 + unpinned
        return step + law.log(x) - law.log(resized) + fall, np.sqrt(variance + (fall / 4) ** 2)

    def _between(self, positions: Floats) -> Floats:
        """Where runs repeat a few values, held-out errors say nothing of the values between them."""
        doubts = np.zeros(positions.shape)
        for column, (places, position) in enumerate(zip(self.values, positions.T, strict=True)):
            if len(places) > 1:
                above = np.clip(np.searchsorted(places, position), 1, len(places) - 1)
                reach = 2 * np.sqrt(np.maximum((position - places[above - 1]) * (places[above] - position), 0))
                doubts[:, column] = _DOUBT_OF_GAP / (len(places) - 1) * self.slopes[column] * np.nan_to_num(reach)
        return doubts


def _steps(law: Law, line: Line | None, start: Floats, end: Floats) -> Floats:
    """Rows × rivals: the change in the logarithm. With a line, the two points differ in size alone."""
    by_law = law.log(end) - law.log(start)
    if line is None:
        return np.column_stack([by_law, by_law, np.zeros(len(end))])
    # Growth that is slower than the size's is mostly warm-up, which ends. So the law is drawn up to its tangent.
    size, positions = law.form.size, law.form.axes.positions
    exponent = (law.log(np.where(np.arange(end.shape[1]) == size, start * 1.01, start)) - law.log(start)) / 0.01
    growth = np.expm1(np.maximum(np.nan_to_num(positions(end) - positions(start))[:, size], 0))
    shortfall = np.maximum(np.log1p(exponent.clip(0, 1) * growth) - by_law, 0) * (growth > 0)
    return np.column_stack([by_law + _TO_TANGENT * shortfall, line.log(end) - line.log(start), np.zeros(len(end))])


def fit_beyond(sample: Sample, law: Law, inside: Inside, errors: Floats) -> Beyond:
    """`inside` gives the logarithm within the range seen, and `errors` its errors on held-out runs."""
    axes, size = law.form.axes, law.form.size
    some = np.random.default_rng(0).permutation(len(sample))[:_RUNS_CHECKED]
    sample, errors = sample.take(some), errors[some[: len(errors)]]
    places = [
        np.zeros(0) if flag else distinct(p)
        for p, flag in zip(axes.positions(sample.x).T, axes.categorical, strict=True)
    ]
    effects = _effects(sample.x[:100], axes, inside)
    slopes = effects / np.array([max(np.ptp(each), 0.05) if len(each) else 1 for each in places])
    doubt = _assumed_doubt(sample, law.form, slopes)
    weights, checked = _PRIOR_WEIGHTS * [1, 1, 0], np.arange(len(slopes)) == size
    for column in {size, *(-effects).argsort()[:_COLUMNS_CHECKED].tolist()} - {-1}:
        if len(places[column]) >= 3:
            rivals, drift = _check(sample, law.form, column, inside, errors)
            weights, checked[column] = rivals if column == size else weights, True
            doubt[column] = np.hypot(_DOUBT_OF_SIZE if column == size else _DOUBT_OF_CHECKED, drift)
    # A check on hardly more runs than there are exponents to fit may pass by chance.
    scarcity = _DOUBT_OF_SCARCITY * min((checked.sum() + 1) / len(sample), 1) ** 1.5
    doubt = np.where(checked & axes.varies, np.maximum(doubt, scarcity), doubt)
    repeated = tuple(each if len(each) <= min(_FEW_VALUES, len(sample) / 2) else each[:0] for each in places)
    caution = 1.0 if sample.full.any() else _CAUTION_BEFORE_FULL_SCALE
    usual = float(np.quantile(law.variance(sample.x), 0.98))
    return Beyond(size, weights / weights.sum(), doubt, checked, slopes, repeated, caution, usual)


def _assumed_doubt(sample: Sample, form: Form, slopes: Floats) -> Floats:
    """For columns that allow no check."""
    is_size, varies = np.arange(len(slopes)) == form.size, form.axes.varies
    # Two values can't tell a trend from a label, so all of such a slope is in doubt. A size's is expected to be 1.
    unproven = np.minimum(np.where(is_size, _DOUBT_OF_SIZE_SLOPE * np.abs(1 - slopes), slopes), 2)
    return np.select(
        [varies, is_size, sample.speed > 0],
        [np.hypot(_DOUBT_OF_UNCHECKED, unproven), _DOUBT_OF_ASSUMED, _DOUBT_OF_SPEED * sample.speed],
        _DOUBT_OF_CONSTANT,
    )


def _effects(x: Floats, axes: Axes, inside: Inside) -> Floats:
    """For each number, the mean change in the logarithm from its lowest value to its highest."""
    effects = np.zeros(x.shape[1])
    for column in np.flatnonzero(axes.varies & ~axes.categorical):
        low, high = (inside(np.where(np.arange(x.shape[1]) == column, end, x)) for end in (axes.low, axes.high))
        effects[column] = np.abs(high - low).mean()
    return effects


def _check(sample: Sample, form: Form, column: int, inside: Inside, errors: Floats) -> tuple[Floats, float]:
    """Reach the largest values from the rest: the rivals' weights, and their error for each unit of distance."""
    positions = form.axes.positions(sample.x)[:, column]
    lower = positions[positions < distinct(positions)[-1]]
    cut = np.clip(np.nanquantile(positions, 1 - _LARGEST_SHARE, method="lower"), distinct(positions)[1], lower.max())
    above = positions > cut
    past, large = sample.take(~above), sample.take(above)
    law = fit_law(past, form, run_weights(past))
    line = fit_line(past, law, run_weights(past)) if column == form.size else None
    edge = np.where(np.arange(large.x.shape[1]) == column, np.nanmax(past.x[:, column]), large.x)
    misses = (np.log(large.y) - inside(edge))[:, None] - _steps(law, line, edge, large.x)
    weights = _PRIOR_WEIGHTS * (np.abs(misses).mean(axis=0) + 0.005) ** -3.0 if line else np.array([1.0, 0, 0])
    missed = misses @ weights / weights.sum()
    beyond_noise = 1.25**2 * (np.abs(missed).mean() ** 2 - np.abs(errors[above]).mean() ** 2)
    return weights, float(
        np.sqrt(max(beyond_noise, np.median(missed) ** 2)) / max(np.median(positions[above] - cut), 0.5)
    )
