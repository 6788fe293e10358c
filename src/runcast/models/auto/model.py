"""The fitted `auto` model."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.columns import CollinearColumns
from runcast.models.auto.extrapolation import Extrapolation
from runcast.models.auto.members import Members


@dataclass(frozen=True)
class Auto:
    collinear: CollinearColumns
    members: Members
    weights: Floats
    hedge: float
    extrapolation: Extrapolation

    def predict(self, x: Floats) -> Floats:
        return np.exp(self.inside(x)[:, 0] + self.outside(x)[0])

    def inside(self, x: Floats) -> Floats:
        """At the nearest point of the range seen: the logarithm, and the members' disagreement about it."""
        return blended(
            self.members.logs(self.members.law.form.axes.clamped(self.collinear.leaders_only(x))),
            self.weights,
            self.hedge,
        )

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
