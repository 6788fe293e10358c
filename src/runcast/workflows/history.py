"""Which of the store's runs speak for a workflow's step, and what they say of the engine that ran them."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median, pstdev
from typing import NamedTuple

from runcast.prediction.choice import ENOUGH_RUNS
from runcast.prediction.formulas import LATEST_RUNS
from runcast.run import WORKFLOW_RUN, Run, Task, Value, stem
from runcast.schedulers.slurm.programs import current_user
from runcast.store.database import Store, TaskInfo
from runcast.workflows.graph import Step

_FEWEST_HANDOVERS = 3
_LOG_SD_OF_ONE_EXECUTION = 0.3


class History:
    """Unlike `predict`, it never falls back on a user's unrelated jobs: a step without history is named instead."""

    def __init__(self, store: Store, user: str | None = None) -> None:
        self._store, self._user = store, user or current_user()
        self._named: dict[str, list[TaskInfo]] = defaultdict(list)
        for info in store.tasks():
            for name in {info.name, info.stem}:
                self._named[name].append(info)
        self._pools: dict[str, tuple[Task, int] | None] = {}
        self._runs: dict[Task, list[Run]] = {}

    def task_of(self, step: Step) -> Task | None:
        """Its own task; with too few runs of that, its stem, as a task named like `sim_#`; else an alias."""
        for name in () if step.idle else (step.job.task, *step.aliases):
            own, shared = self._pool(name), self._pool(stem(name))
            if own and (own[1] >= ENOUGH_RUNS or not shared or shared[1] <= own[1]):
                return own[0]
            if shared:
                return shared[0]
        return None

    def _pool(self, name: str) -> tuple[Task, int] | None:
        """The task or stem, and its count of runs: one's own or the shared one, else the only user's who has it."""
        if name in self._named and name not in self._pools:
            counts: dict[str, int] = defaultdict(int)
            for info in self._named[name]:
                counts[info.owner] += info.runs
            owners = [owner for owner in counts if owner in (self._user, "") or len(counts) == 1]
            best = max(owners, key=counts.__getitem__, default=None)
            self._pools[name] = None if best is None else (Task(name, best), counts[best])
        return self._pools.get(name)

    def runs(self, task: Task) -> list[Run]:
        """The latest of a task that `task_of` gave."""
        if task not in self._runs:
            members = [info.task for info in self._named[task.name] if info.owner == task.owner]
            self._runs[task] = list(self._store.runs(members, latest=LATEST_RUNS))
        return self._runs[task]


class Handover(NamedTuple):
    """What a task waits before it starts: the median, and its deviation between executions, in the logarithm."""

    seconds: float = 0.0
    spread: float = 0.0


def handover_of(runs: Iterable[Run], *, on_site: bool) -> Handover:
    """The usual time from one task's end to the next start, within an execution of a workflow.

    With `on_site`, the delays that WfFormat instances show count too. They say nothing of other machines.
    """
    spans: dict[Value, list[tuple[float, float]]] = defaultdict(list)
    usual: dict[Value, float] = {}
    for run in runs:
        if (execution := run.observed.get(WORKFLOW_RUN)) is None:
            continue
        if run.started and run.ended:
            spans[execution].append((run.started, run.ended))
        elif on_site and isinstance(delay := run.observed.get("site_delay_s"), float):
            usual[execution] = delay
    gaps = {execution: list(_gaps(some)) for execution, some in spans.items()}
    usual |= {execution: median(some) for execution, some in gaps.items() if len(some) >= _FEWEST_HANDOVERS}
    if not (logs := [math.log(seconds) for seconds in usual.values() if seconds > 0]):
        return Handover()
    return Handover(median(usual.values()), math.hypot(pstdev(logs), _LOG_SD_OF_ONE_EXECUTION / math.sqrt(len(logs))))


def _gaps(spans: Sequence[tuple[float, float]]) -> Iterable[float]:
    """Each start is paired with the latest end before it that no earlier start has followed."""
    ends, taken = sorted(end for _, end in spans), 0
    unfollowed: list[float] = []
    for start, _ in sorted(spans):
        unfollowed += ends[taken : (taken := bisect_right(ends, start))]
        if unfollowed:
            yield start - unfollowed.pop()
