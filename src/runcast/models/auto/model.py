"""The fitted `auto` model: a blend inside the range seen, and a way on from its edge, with how unsure that is.

Trees can't extrapolate, and random folds don't reveal that. So three rivals carry on from the edge along the size:
the law, the straight line, and no change. They are weighted by how they reach the largest runs from the others.
Along any other column, the law goes on alone. A column whose runs show a shape that these lack has a curve of its own.
"""

from typing import NamedTuple

import numpy as np

from runcast.arrays import Bools, Floats
from runcast.models.auto.columns import CollinearColumns
from runcast.models.auto.law import Law, SizeLine
from runcast.models.auto.members import Members

_LOG_SD_OF_GAP = 0.3  # midway between the only two values, as a share of the effect; less with more values

DISTANCES = np.r_[0, np.geomspace(0.2, 30, 40)]
"""How far above the range, on a column's axis, a curve is kept."""


class Curve(NamedTuple):
    """What to add to the logarithm at each of `DISTANCES` along one column, and the standard deviation of that."""

    column: int
    steps: Floats
    log_sds: Floats


class Extrapolation(NamedTuple):
    size: int
    weights: Floats  # of the rivals
    log_sd: Floats  # for each column
    checked: Bools  # for each column: it is the size, or its deviation was measured
    slopes: Floats  # for each column: how much the logarithm changes along it, whichever way
    values: tuple[Floats, ...]  # for each column: the places that runs hold, if they are few
    caution: float
    usual_variance: float  # of the law; the held-out errors account for this much
    curves: tuple[Curve, ...]

    def continued(self, members: Members, x: Floats) -> tuple[Floats, Floats]:
        """What to add to the logarithm at the nearest point of the range, and the standard deviation of that."""
        axes = members.law.form.axes
        above, x = axes.beyond(x) * (x > axes.high), x.copy()
        step, variance = np.zeros((2, len(x)))
        for column, steps, log_sds in self.curves:
            step += np.interp(above[:, column], DISTANCES, steps)
            variance += np.interp(above[:, column], DISTANCES, log_sds) ** 2
            x[:, column] = np.minimum(x[:, column], axes.high[column])
        by_law, its_variance = self._by_law(members, x)
        return step + by_law, np.sqrt(variance + its_variance)

    def _by_law(self, members: Members, x: Floats) -> tuple[Floats, Floats]:
        """The step along the columns that have no curve, and its variance."""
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
        return step + law.log(x) - law.log(resized) + fall, variance + (fall / 4) ** 2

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
    return np.column_stack([by_law + shortfall, line.log(end) - line.log(start), np.zeros(len(end))])


class Auto(NamedTuple):
    collinear: CollinearColumns
    members: Members
    weights: Floats
    hedge: float
    extrapolation: Extrapolation

    def predict(self, x: Floats) -> Floats:
        return np.exp(self.inside(x)[:, 0] + self.outside(x)[0])

    def inside(self, x: Floats) -> Floats:
        """At the nearest point of the range seen: the logarithm, and the members' disagreement about it."""
        nearest = self.members.law.form.axes.clamped(self.collinear.leaders_only(x))
        return blended(self.members.logs(nearest), self.weights, self.hedge)

    def outside(self, x: Floats) -> tuple[Floats, Floats]:
        """What to add to that logarithm for the way from there, and the standard deviation of that."""
        step, log_sd = self.extrapolation.continued(self.members, self.collinear.leaders_only(x))
        return step, np.hypot(log_sd, self.collinear.discord(x) / 2)


def blended(logs: Floats, weights: Floats, hedge: float) -> Floats:
    """The weighted logarithm of the members but the first; then that one's share, `hedge`, in raw units."""
    plain, logs = logs[:, 0], logs[:, 1:]
    centre = logs @ weights
    # Every member has some say in the disagreement: one that is poor on average still senses strange ground.
    disagreement = np.sqrt((logs - centre[:, None]) ** 2 @ (0.7 * weights + 0.3 / len(weights)))
    if hedge:
        centre = np.logaddexp(np.log(hedge) + plain, np.log1p(-hedge) + centre)
    return np.column_stack([centre, disagreement])
