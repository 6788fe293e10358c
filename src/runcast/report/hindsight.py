"""The backtest, as the report reads it: the savings, and how each task's predictions fared."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from runcast.arrays import Floats
from runcast.evaluation.backtest.replay import Start, replay
from runcast.evaluation.backtest.result import Backtest, Outcome, Policy, Tally
from runcast.progress import Progress
from runcast.resources import RESOURCES, Resource
from runcast.run import Task
from runcast.settings import Settings
from runcast.store.database import Store

_LEARNED_FROM = 0.7  # as in `backtest`
_COMPARED = (0.01, 0.05)
_CHECKED = (0.01, 0.05, 0.1, 0.2)
_MUCH = 0.05


class Fared(NamedTuple):
    """One task's replayed runs that had an answer. The arrays have those that completed, in order."""

    runs: int
    missed: Mapping[float, float]  # for each risk, the share that needed more than its limit
    actual: Floats
    expected: Floats


class Hindsight:
    def __init__(self, store: Store, only: Collection[Task] | None, settings: Settings, progress: Progress) -> None:
        self.risk, self.risks = settings.risk, sorted({*_CHECKED, settings.risk})
        self._compared = sorted({*_COMPARED, settings.risk})
        policies = [Policy("risk", risk) for risk in self.risks] + [Policy("thrifty", risk) for risk in self._compared]
        self.backtest: Backtest = replay(store, Start(_LEARNED_FROM), policies, settings, progress, only=only)
        self._rows = defaultdict(list)
        for row, task in enumerate(self.backtest.runs.task):
            self._rows[task].append(row)

    def outcomes(self, resource: Resource) -> list[Outcome]:
        """The policies to show side by side; none if no run could be judged."""
        every = self._every(resource)
        if not (every and every[-1].total.runs):
            return []
        requested = every[0].policy.kind == "request"  # without requests, thrifty limits are the plain ones
        shown = (each for each in every if each.policy.risk in (None, *self._compared))
        return [each for each in shown if requested or each.policy.kind != "thrifty"]

    def plain(self, resource: Resource) -> Outcome | None:
        """What `predict` would have done."""
        return next((each for each in self.outcomes(resource) if each.policy == Policy("risk", self.risk)), None)

    def best(self, resource: Resource) -> Outcome | None:
        """Of runcast's policies, the one that would have saved most."""
        ours = [each for each in self.outcomes(resource) if each.policy.risk and each.total.requested]
        return max(ours, key=lambda each: each.total.saved, default=None)

    def gain(self, task: Task) -> float:
        """What its plain limits would have saved, as a share of all that was requested. Known for the worst tasks."""
        outcomes = filter(None, map(self.plain, RESOURCES))
        return sum(each.by_task[task].saved / (each.total.requested or 1) for each in outcomes if task in each.by_task)

    def thrift(self, task: Task) -> Tally | None:
        """The task's account under the thrifty time limits that did best, where those saved it much."""
        best = self.best("time")
        tally = best.by_task.get(task) if best and best.policy.kind == "thrifty" else None
        return tally if tally and (tally.saved_share or 0) >= _MUCH else None

    def was_replayed(self, task: Task) -> bool:
        return task in self._rows

    def fared(self, task: Task, resource: Resource) -> Fared | None:
        plain = [each for each in self._every(resource) if each.policy.kind == "risk"]
        if not plain:
            return None
        runs, rows = self.backtest.runs, np.array(self._rows.get(task, []), int)
        used = getattr(runs, RESOURCES[resource].used)
        states = np.array([runs.state[row] for row in rows], object)
        judged = ~np.isnan(plain[0].limit[rows]) & (~np.isnan(used[rows]) | (states == RESOURCES[resource].killed))
        if not judged.any():
            return None
        finished = rows[judged & (states == "completed") & (used[rows] > 0)]
        missed = {risk: float(each.missed[rows[judged]].mean()) for risk, each in zip(self.risks, plain, strict=True)}
        return Fared(int(judged.sum()), missed, used[finished], plain[0].expected[finished])

    def _every(self, resource: Resource) -> tuple[Outcome, ...]:
        outcomes: tuple[Outcome, ...] = getattr(self.backtest, resource)
        return outcomes
