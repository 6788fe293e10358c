"""Where no run has been: how the prediction goes on from the edge of the range seen, and how unsure it is.

Trees can't extrapolate, and random folds don't reveal that. So three rivals carry on from the edge along the size:
the law, the straight line, and no change. They are weighted by how they reach the largest runs from the others.
Along any other column, the law goes on alone.
"""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Bools, Floats
from runcast.models.auto.law import Law, SizeLine
from runcast.models.auto.members import Members

_TO_TANGENT = 0.7
_LOG_SD_OF_GAP = 0.3  # midway between the only two values, as a share of the effect; less with more values


@dataclass(frozen=True)
class Extrapolation:
    size: int
    weights: Floats  # of the rivals
    log_sd: Floats  # for each column
    checked: Bools  # for each column: it is the size, or its deviation was measured
    slopes: Floats  # for each column: how much the logarithm changes along it, whichever way
    values: tuple[Floats, ...]  # for each column: the places that runs hold, if they are few
    caution: float
    usual_variance: float  # of the law; the held-out errors account for this much

    def continued(self, members: Members, x: Floats) -> tuple[Floats, Floats]:
        """What to add to the logarithm at the nearest point of the range, and the standard deviation of that."""
        law, axes = members.law, members.law.form.axes
        # A smaller input needs no more, so the law alone goes down, and the spread stays within the fall.
        asked, x = x, np.where((np.arange(x.shape[1]) == self.size) & (x < axes.low), axes.low, x)
        fall = np.minimum(law.log(asked) - law.log(x), 0)
        edge = axes.clamped(x)
        resized = np.where(np.arange(x.shape[1]) == self.size, x, edge)
        steps = rival_steps(law, members.line, edge, resized)
        step = steps @ self.weights
        log_sds = axes.beyond(x) * self.log_sd
        # Settings that are new at once often share a cause, such as another machine, so their deviations add up.
        untried = (log_sds @ ~self.checked + self._between(axes.positions(edge)).sum(axis=1)) * self.caution
        unpinned = np.maximum(law.variance(np.where(self.checked & axes.varies, x, edge)) - self.usual_variance, 0)
        variance = (steps - step[:, None]) ** 2 @ self.weights + log_sds**2 @ self.checked + untried**2 + unpinned
        return step + law.log(x) - law.log(resized) + fall, np.sqrt(variance + (fall / 4) ** 2)

    def _between(self, positions: Floats) -> Floats:
        """Where runs repeat a few values, held-out errors say nothing of the values between them."""
        log_sds = np.zeros(positions.shape)
        for column, (places, position) in enumerate(zip(self.values, positions.T, strict=True)):
            if len(places) > 1:
                above = np.clip(np.searchsorted(places, position), 1, len(places) - 1)
                reach = 2 * np.sqrt(np.maximum((position - places[above - 1]) * (places[above] - position), 0))
                log_sds[:, column] = _LOG_SD_OF_GAP / (len(places) - 1) * self.slopes[column] * np.nan_to_num(reach)
        return log_sds


def rival_steps(law: Law, line: SizeLine | None, start: Floats, end: Floats) -> Floats:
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
