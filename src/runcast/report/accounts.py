"""What the stored runs reserved, used and lost to kills, in all and for each task."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from runcast.evaluation.backtest.tally import rate_of
from runcast.features.job_table import UNTIMED, tables_of
from runcast.prediction.lookup import members, read_columns, tasks_of
from runcast.resources import RESOURCES, Resource
from runcast.run import Task
from runcast.store.database import Store


class Account(NamedTuple):
    """One resource, in CPU-hours or GB-hours. `reserved` and `idle` cover the runs that name a request."""

    measured: int
    requests: int
    reserved: float
    idle: float
    used: float
    lost: float  # used by runs that were killed for either resource

    @property
    def used_share(self) -> float | None:
        return 1 - self.idle / self.reserved if self.reserved else None


class Consumption(NamedTuple):
    runs: int
    kills: int
    scheduled: int
    accounts: Mapping[Resource, Account]

    def weight(self, whole: "Consumption") -> float:
        """Its share of what there is to gain: idle reservations, kills and, where nothing was requested, use."""
        pairs = ((self.accounts[resource], whole.accounts[resource]) for resource in RESOURCES)
        return sum(
            ((part.idle if part.requests else part.used) + part.lost) / (total.reserved or total.used or 1)
            for part, total in pairs
        )


class Books(NamedTuple):
    total: Consumption
    by_task: Mapping[Task, Consumption]  # the weightiest first
    span: tuple[float, float] | None  # the first and the last submission


def books_of(store: Store, only: Task | None) -> Books:
    """There is at least one run."""
    columns = read_columns(store, ("owner",), only and [info.task for info in members(store, only)])
    logs = tables_of(columns)
    time, killed = logs["time"], logs["time"].killed | logs["memory"].killed
    tasks: dict[Task, int] = {}
    group = np.array([tasks.setdefault(task, len(tasks)) for task in tasks_of(store, columns)])
    figures = [np.ones(len(time)), killed, time.scheduled]
    for resource, log in logs.items():
        rate, measured = rate_of(log, time.used, resource), ~np.isnan(log.need)
        used, request = rate * log.used, np.where(measured, rate * log.request, np.nan)
        figures += [measured, ~np.isnan(request), request, request - np.fmin(used, request), used, used * killed]
    sums = np.column_stack([np.bincount(group, np.nan_to_num(figure)) for figure in figures])
    total = _usage(sums.sum(axis=0).tolist())
    by_task = sorted(zip(tasks, map(_usage, sums.tolist()), strict=True), key=lambda it: (-it[1].weight(total), it[0]))
    moments = time.submitted[time.submitted >= UNTIMED]
    return Books(total, dict(by_task), (float(moments.min()), float(moments.max())) if len(moments) else None)


def _usage(sums: list[float]) -> Consumption:
    def account(measured: float, requests: float, *hours: float) -> Account:
        return Account(round(measured), round(requests), *hours)

    runs, kills, scheduled = map(round, sums[:3])
    return Consumption(runs, kills, scheduled, {"time": account(*sums[3:9]), "memory": account(*sums[9:])})
