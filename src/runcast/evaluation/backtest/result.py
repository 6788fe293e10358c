"""What a backtest found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from runcast.arrays import Bools, Floats
from runcast.run import Task


@dataclass(frozen=True)
class Policy:
    """A way to set limits: as the users did, by the mean of the user's last two jobs, or one of runcast's two."""

    kind: Literal["request", "last_two", "risk", "thrifty"]
    risk: float | None = None

    @property
    def label(self) -> str:
        if self.risk is None:
            return "as requested" if self.kind == "request" else "last two"
        return f"{self.risk * 100:g}% risk" if self.kind == "risk" else f"thrifty {self.risk * 100:g}%"


@dataclass(frozen=True)
class Tally:
    """Sums over some runs, in CPU-hours for time and GB-hours for memory."""

    runs: int
    killed: int  # by the policy's ask, where the user's own request would have done better
    doomed: int  # killed at the user's own request, which no policy passes
    requested: float
    used: float
    reserved: float  # with a rerun after each kill
    saved: float  # requested less reserved, over the runs that have a request
    closeness: float  # the mean of the smaller over the larger of expected and actual

    @property
    def killed_share(self) -> float:
        return self.killed / self.runs if self.runs else 0.0

    @property
    def saved_share(self) -> float | None:
        return self.saved / self.requested if self.requested else None


@dataclass(frozen=True)
class Outcome:
    """One policy on one resource. The arrays have a place for each replayed run, NaN where there was no answer."""

    policy: Policy
    expected: Floats
    limit: Floats
    killed: Bools  # by the ask
    total: Tally
    by_month: Mapping[str, Tally]  # by "2024-03", in order
    by_task: Mapping[Task, Tally]  # those whose requests waste most, the worst first
    by_user: Mapping[str, Tally]  # likewise
    ask: Floats  # what would have been submitted, on which the tallies are counted
    missed: Bools  # it needed more than the limit


@dataclass(frozen=True)
class Replayed:
    """The replayed runs, in the order of submission. Unknown numbers are NaN."""

    id: Sequence[str | None]
    task: Sequence[Task]
    user: Sequence[str | None]
    state: Sequence[str]
    submitted: Floats
    runtime_s: Floats
    peak_memory_bytes: Floats
    requested_s: Floats  # by the user
    requested_memory_bytes: Floats

    def __len__(self) -> int:
        return len(self.id)


@dataclass(frozen=True)
class Backtest:
    """`time` and `memory` have an outcome for each policy, or none if that resource was never measured."""

    runs: Replayed
    stored: int  # all runs, replayed or only learned from
    time: tuple[Outcome, ...]
    memory: tuple[Outcome, ...]
    notes: tuple[str, ...]  # what was assumed
