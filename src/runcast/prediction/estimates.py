"""What stands behind an answer, whichever model gave it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from runcast.arrays import Floats, Ints
from runcast.limits.distribution import score_of
from runcast.limits.estimates import Estimates

if TYPE_CHECKING:
    from runcast.prediction.pooled.model import Learned
    from runcast.prediction.task.model import TaskModel

Basis = Literal["task", "stem", "user"]
BASES: tuple[Basis, ...] = ("task", "stem", "user")

POOLED = "history"
"""What the pooled model is called in evidence."""


@dataclass(frozen=True)
class Evidence:
    """What stands behind a prediction."""

    runs: int
    killed: int  # of those runs, for this resource
    basis: Basis = "task"  # whose runs they are
    model: str = "auto"
    typical_error: float | None = None  # the median, as a share, on held-out runs
    held_out: Floats | None = field(default=None, repr=False, compare=False)  # each checked run's normal score
    replaced: str | None = None  # the model before this one, if `select` has just chosen again
    site_model: str | None = None  # the date of the site's model, if it rests on one

    @property
    def checked(self) -> int | None:
        return None if self.held_out is None else len(self.held_out)

    def summary(self, risk: float) -> dict[str, object]:
        """For JSON."""
        names = ("runs", "killed", "basis", "model", "typical_error", "checked", "site_model")
        return {name: getattr(self, name) for name in names} | {"over_limit": self.over(risk)}

    def over(self, risk: float) -> int | None:
        """How many of the runs that were checked went over their limit."""
        return None if self.held_out is None else int((self.held_out > score_of(risk)).sum())


class Part(NamedTuple):
    """Those of some jobs that one model answers for. The published models and a replay both give these."""

    rows: Ints
    estimates: Estimates
    evidence: Sequence[Evidence] = ()  # for each of them, unless they are only replayed
    own: "TaskModel | None" = None
    pooled: "Learned | None" = None
