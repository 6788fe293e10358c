"""The store's history models, as one published file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from runcast.arrays import Ints
from runcast.features.job_table import TABLE_FIELDS, Columns, JobTable, tables_of
from runcast.prediction.choice import Choice, choice_of
from runcast.prediction.history import HistoryModel
from runcast.run import RESOURCES, Resource
from runcast.store import published

if TYPE_CHECKING:
    from runcast.store.database import Store

KEY = ("history",)

_ROWS_AT_ONCE = 500  # the garbage collector makes longer lists of rows slow


@dataclass(frozen=True)
class Pooled:
    """For one resource. There is no model while the store has too few jobs."""

    choice: Choice
    model: HistoryModel | None


@dataclass(frozen=True)
class HistoryShelf:
    time: Pooled
    memory: Pooled
    unowned: Ints  # the tasks that a scheduler told of without naming the user
    stamp: str  # the state of the store

    def of(self, resource: Resource) -> Pooled:
        return self.time if resource == "time" else self.memory


def fresh_shelf(store: "Store", shelf: HistoryShelf | None) -> HistoryShelf:
    """Any change makes it stale, since it answers from the very latest jobs."""
    chosen = store.tasks_with_chosen_models()
    stamp = ascii((store.changes(), chosen))
    if shelf and shelf.stamp == stamp:
        return shelf
    logs, _ = in_order(read_columns(store))
    parts = []
    for resource in RESOURCES:
        choice, model = choice_of(logs[resource], chosen), None
        if np.isfinite(choice.pooled_since):
            from runcast.prediction.history_training import fit_history

            model = fit_history(logs[resource], resource)
        parts.append(Pooled(choice, model))
    log = logs["time"]
    shelf = HistoryShelf(parts[0], parts[1], np.unique(log.task[log.scheduled & (log.user == 0)]), stamp)
    if store.can_write:
        published.publish(store.folder, KEY, shelf)
    return shelf


def read_columns(store: "Store", more: Sequence[str] = ()) -> Columns:
    """`TABLE_FIELDS` and some more, of every run, in the order that they were stored in."""
    columns: dict[str, list[Any]] = {name: [] for name in (*TABLE_FIELDS, *more)}
    rows = store.columns(list(columns))
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        for column, values in zip(columns.values(), zip(*batch, strict=True), strict=True):
            column += values
    return columns


def in_order(columns: Columns) -> tuple[dict[Resource, JobTable], Ints]:
    """The logs in the order of submission, and each job's place in the columns."""
    logs = tables_of(columns)
    order = np.argsort(logs["time"].submitted, kind="stable")
    return {resource: log.take(order) for resource, log in logs.items()}, order
