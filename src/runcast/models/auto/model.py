"""The fitted `auto` model."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.beyond import Beyond
from runcast.models.auto.members import Members
from runcast.models.auto.twins import Twins


@dataclass(frozen=True)
class Auto:
    twins: Twins
    members: Members
    weights: Floats
    hedge: float
    beyond: Beyond

    def predict(self, x: Floats) -> Floats:
        return np.exp(self.inside(x)[:, 0] + self.outside(x)[0])

    def inside(self, x: Floats) -> Floats:
        """At the nearest point of the range seen: the logarithm, and the members' disagreement about it."""
        return blended(
            self.members.logs(self.members.law.form.axes.clamped(self.twins.leaders_only(x))), self.weights, self.hedge
        )

    def outside(self, x: Floats) -> tuple[Floats, Floats]:
        """What to add to that logarithm for the way from there, and the standard deviation of that."""
        step, doubt = self.beyond.continued(self.members, self.twins.leaders_only(x))
        return step, np.hypot(doubt, self.twins.discord(x) / 2)


def blended(logs: Floats, weights: Floats, hedge: float) -> Floats:
    """The weighted logarithm of the members but the first; then that one's share, `hedge`, in raw units."""
    plain, logs = logs[:, 0], logs[:, 1:]
    centre = logs @ weights
    # Every member has some say in the disagreement: one that is poor on average still senses strange ground.
    disagreement = np.sqrt((logs - centre[:, None]) ** 2 @ (0.7 * weights + 0.3 / len(weights)))
    if hedge:
        centre = np.logaddexp(np.log(hedge) + plain, np.log1p(-hedge) + centre)
    return np.column_stack([centre, disagreement])
