"""Beyond the range seen: how the prediction goes on from the range's edge, and how unsure that is.

Trees can't extrapolate, and random folds don't reveal it. So three rivals carry on from the edge: the law, the
straight line, and no change. They are weighted by how they reach the largest runs from the others.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.axes import Axes
from runcast.models.auto.law import Law, fit_law
from runcast.models.auto.line import Line, fit_line
from runcast.models.auto.members import Members, run_weights
from runcast.models.learner import Sample

_PRIOR_WEIGHTS = np.array([1.0, 1.0, 0.2])
_LARGEST_SHARE = 0.2
# Standard deviations of the logarithm, for each unit of distance on an axis; chosen on public tables of small
# and full-size runs, so that about as many runs pass the limit there as inside the range.
_DOUBT_OF_SIZE = 0.02
_DOUBT_UNCHECKED = 0.15  # of the size's, where the runs allow no check
_DOUBT_OF_VARIED = 0.3
_DOUBT_OF_CONSTANT = 0.45  # enough that a limit at 1% covers a proportional effect
_DOUBT_OF_SPEED = 0.15


@dataclass(frozen=True)
class Beyond:
    size: int
    weights: Floats  # of the rivals
    doubt: Floats  # for each column

    def continued(self, members: Members, x: Floats) -> tuple[Floats, Floats]:
        """What to add to the logarithm at the nearest point of the range, and the standard deviation of that."""
        law, axes = members.law, members.law.axes
        edge = axes.clamped(x)
        resized = np.where(np.arange(x.shape[1]) == self.size, x, edge)
        steps = _steps(law, members.line, edge, resized)
        step = steps @ self.weights
        disagreement = (steps - step[:, None]) ** 2 @ self.weights
        return step + law.log(x) - law.log(resized), np.sqrt(disagreement + axes.beyond(x) ** 2 @ self.doubt**2)


def _steps(law: Law, line: Line | None, start: Floats, end: Floats) -> Floats:
    by_law = law.log(end) - law.log(start)
    return np.column_stack([by_law, line.log(end) - line.log(start) if line else by_law, np.zeros(len(end))])


def fit_beyond(sample: Sample, axes: Axes, size: int, inside: Callable[[Floats], Floats]) -> Beyond:
    """`inside` gives the logarithm within the range seen."""
    doubt = np.select([sample.speed, axes.varies], [_DOUBT_OF_SPEED, _DOUBT_OF_VARIED], _DOUBT_OF_CONSTANT)
    weights = _PRIOR_WEIGHTS * [1, 1, 0]
    if size >= 0 and axes.varies[size]:
        doubt[size] = _DOUBT_UNCHECKED
        sizes = np.nan_to_num(sample.x[:, size], nan=axes.low[size])
        cut = min(np.quantile(sizes, 1 - _LARGEST_SHARE, method="lower"), sizes[sizes < sizes.max()].max())
        if len(np.unique(sizes[sizes <= cut])) >= 2:
            weights, drift = _check(sample, axes, size, float(cut), inside)
            doubt[size] = np.hypot(_DOUBT_OF_SIZE, drift)
    return Beyond(size, weights / weights.sum(), doubt)


def _check(
    sample: Sample, axes: Axes, size: int, cut: float, inside: Callable[[Floats], Floats]
) -> tuple[Floats, float]:
    """The rivals' weights, and their blend's bias for each unit of distance, from the runs above the cut."""
    above = sample.x[:, size] > cut
    past, large = sample.take(~above), sample.take(above)
    law = fit_law(past, axes, size, run_weights(past))
    edge = np.where(np.arange(large.x.shape[1]) == size, cut, large.x)
    steps = _steps(law, fit_line(past, law, size, run_weights(past)), edge, large.x)
    misses = (np.log(large.y) - inside(edge))[:, None] - steps
    weights = _PRIOR_WEIGHTS * (np.abs(misses).mean(axis=0) + 0.005) ** -3.0
    distance = (axes.positions(large.x) - axes.positions(edge))[:, size]
    bias = np.median(misses @ weights / weights.sum()) / max(np.median(distance), 0.5)
    return weights, abs(float(bias))
