"""Each step's time or memory, from the models of the tasks that speak for it."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from runcast.arrays import Floats
from runcast.limits.distribution import SCORES, Distribution
from runcast.prediction.answers import estimate
from runcast.prediction.formulas import SIZE
from runcast.prediction.library import Library
from runcast.prediction.questions import of_task
from runcast.run import Job, Resource, Run, Task
from runcast.workflows.history import History
from runcast.workflows.sizes import Sized

_AT_ONCE = 2000  # steps; a model's working arrays grow with them
_MOST_MACHINES = 8
_NEAR = 2.0  # sizes within this ratio count as seen


class Predictor:
    """It keeps what the models said beside their figures. `listed` are the machines that the workflow names."""

    def __init__(
        self, library: Library, history: History, tasks: Sequence[Task | None], steps: Sized, listed: Collection[str]
    ) -> None:
        self.tasks, self.steps = tasks, steps
        self._library, self._history, self._listed = library, history, listed
        self.cautions: dict[tuple[str, str], tuple[float, str]] = {}  # by task and kind: for the largest input
        self.run_counts: dict[str, int] = {}

    def distribution(self, resource: Resource, machines: Sequence[str | None]) -> Distribution:
        """Each step on its machine, or on any where that is None. Steps without history are NaN."""
        known = {
            task
            for task in set(self.tasks)
            if task and any(r.needed(resource) is not None for r in self._history.runs(task))
        }
        reaches = {task: _reaches(self._history.runs(task), self._listed) for task in known}
        alike = defaultdict(list)
        for row, (task, machine) in enumerate(zip(self.tasks, machines, strict=True)):
            if task in reaches:
                size = input_bytes(self.steps.jobs[row])
                likely = (name for name, low, high in reaches[task] if size is None or low <= size <= high)
                alike[task, (machine,) if machine else tuple(likely)].append(row)
        logs = np.full((len(self.tasks), len(SCORES)), np.nan)
        for (task, places), rows in alike.items():
            for start in range(0, len(rows), _AT_ONCE):
                some = rows[start : start + _AT_ONCE]
                logs[some] = self._logs(task, some, places, resource)
        return Distribution(logs)

    def _logs(self, task: Task, rows: Sequence[int], places: Sequence[str], resource: Resource) -> Floats:
        jobs = [of_task(self.steps.jobs[row], task) for row in rows]
        jobs = [replace(job, machine=place) for job in jobs for place in places] or jobs
        found = estimate(self._library, jobs, resource)
        if resource == "time" and (evidence := found.evidence[0]):
            self.run_counts[task.name] = evidence.runs
        for job, cautions in zip(jobs, found.warnings, strict=True):
            for caution in cautions:
                key, size = (task.name, caution.kind), input_bytes(job) or 0.0
                if caution.kind != "missing_feature" and size > self.cautions.get(key, (-1.0,))[0]:
                    self.cautions[key] = size, caution.message
        distribution = found.distribution.mixed(len(places)) if len(places) > 1 else found.distribution
        return distribution.widened(np.array([self.steps.log_sds[row] for row in rows])).logs


def _reaches(runs: Sequence[Run], listed: Collection[str]) -> list[tuple[str, float, float]]:
    """The listed machines that the task has run on, which stand for all of them, with the input sizes that each does.

    Where a machine saw only some of the sizes, a model can't tell its effect from theirs, so it isn't asked to.
    """
    sizes = defaultdict(list)
    for run in runs:
        sizes[run.machine or ""].append(input_bytes(run) or 0.0)
    least, most = min(map(min, sizes.values())), max(map(max, sizes.values()))
    spans = [(name, min(seen) / _NEAR, max(seen) * _NEAR) for name, seen in sizes.items() if name in listed]
    return [
        (name, low * (low > least), high if high < most else math.inf) for name, low, high in spans[-_MOST_MACHINES:]
    ]


def input_bytes(job: Job) -> float | None:
    return size if isinstance(size := job.features.get(SIZE), float) else None
