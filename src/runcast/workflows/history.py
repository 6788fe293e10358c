"""Which of the store's runs speak for a workflow's step, and what they say of the engine that ran them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from runcast.prediction.choice import ENOUGH_RUNS
from runcast.prediction.formulas import LATEST_RUNS
from runcast.run import WORKFLOW_RUN, Run, Task, stem
from runcast.schedulers.slurm.programs import current_user
from runcast.store.database import Store, TaskInfo
from runcast.workflows.graph import Step

_FEWEST_HANDOVERS = 5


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


def handover_s(runs: Iterable[Run]) -> float:
    """The usual time from one task's end to the next start, within an execution of a workflow."""
    executions: dict[object, list[tuple[float, float]]] = defaultdict(list)
    for run in runs:
        if WORKFLOW_RUN in run.observed and run.started and run.ended:
            executions[run.observed[WORKFLOW_RUN]].append((run.started, run.ended))
    gaps = [gap for spans in executions.values() for gap in _gaps(spans)]
    return median(gaps) if len(gaps) >= _FEWEST_HANDOVERS else 0.0


def _gaps(spans: Sequence[tuple[float, float]]) -> Iterable[float]:
    """Each start is paired with the latest end before it that no earlier start has followed."""
    ends, taken = sorted(end for _, end in spans), 0
    unfollowed: list[float] = []
    for start, _ in sorted(spans):
        unfollowed += ends[taken : (taken := bisect_right(ends, start))]
        if unfollowed:
            yield start - unfollowed.pop()
