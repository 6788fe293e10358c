"""Which model answers for a job: the pooled history model, or one of its task's, its stem's or its user's runs.

`predict`, `sbatch` and `backtest` all decide here, so a backtest measures what the user gets.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from runcast.arrays import Bools, Floats, Ints
from runcast.features.job_table import JobTable, among, hashed, look_up, mixed
from runcast.prediction.task_model import Basis
from runcast.run import Task

ENOUGH_RUNS = 5
"""With fewer, a task borrows from its stem."""

ENOUGH_TO_POOL = 500
"""The ended jobs from which the history model answers."""


@dataclass(frozen=True)
class Choice:
    """When each model takes over, for one resource. A moment depends on nothing that ended after it."""

    pooled_since: float
    chosen: Ints  # sorted: the tasks whose user picked a model
    stems: Ints  # sorted: those with runs that had features
    features: Ints  # of each stem's first such run
    featured_since: Floats
    varied_since: Floats

    def by_history(self, jobs: JobTable) -> Bools:
        """The history model can't see features, so a job is its task's own once they vary, or differ in this job."""
        own = among(self.chosen, jobs.task)
        if len(self.stems):
            stem, known = look_up(self.stems, jobs.stem)
            differs = (jobs.features != 0) & (jobs.features != self.features[stem])
            own |= known & (jobs.submitted >= np.where(differs, self.featured_since[stem], self.varied_since[stem]))
        pooled: Bools = jobs.scheduled & (jobs.submitted >= self.pooled_since) & ~own
        return pooled


def pool_of(log: JobTable) -> Ints:
    """The rows that the history model learns from, in the order that they ended."""
    rows = np.flatnonzero(log.scheduled & ~np.isnan(log.need))
    return rows[np.argsort(log.ended[rows], kind="stable")]


def choice_of(log: JobTable, chosen: Iterable[Task]) -> Choice:
    pool = pool_of(log)
    pooled_since = log.ended[pool[ENOUGH_TO_POOL - 1]] if len(pool) >= ENOUGH_TO_POOL else np.inf
    if not len(pool) and log.scheduled.sum() >= ENOUGH_TO_POOL:
        pooled_since = -np.inf  # this site doesn't measure it: no use in training every task's model to find that out
    runs = log.take(pool[log.telling()[pool] & (log.features[pool] != 0)])
    stems, first, stem = np.unique(runs.stem, return_index=True, return_inverse=True)
    other = runs.features != runs.features[first][stem]
    varied_since = np.full(len(stems), np.inf)
    np.minimum.at(varied_since, stem[other], runs.ended[other])
    owners, names = np.array([(hashed(task.owner), hashed(task.name)) for task in chosen], np.int64).reshape(-1, 2).T
    return Choice(
        float(pooled_since), np.sort(mixed(owners, names)), stems, runs.features[first], runs.ended[first], varied_since
    )


def basis_of(runs: Callable[[Basis], int], *, owned: bool, chosen: bool = False) -> Basis | None:
    """Whose runs speak for a task: its own; with too few, its stem's; with none there either, its user's."""
    own = runs("task")
    if own >= ENOUGH_RUNS or (own and chosen):
        return "task"
    if runs("stem") > own:
        return "stem"
    if own:
        return "task"
    return "user" if owned and runs("user") else None
