"""The store's models: found, trained when missing or stale, and published."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from runcast.arrays import Bools
from runcast.features.job_table import JobTable, among, tables_of_jobs
from runcast.prediction.choice import basis_of
from runcast.prediction.history import SOON_S, HistoryModel
from runcast.prediction.history_shelf import KEY, HistoryShelf, fresh_shelf
from runcast.prediction.questions import of_task
from runcast.prediction.task_model import Basis, Evidence, TaskModel
from runcast.progress import Progress, silent
from runcast.run import RESOURCES, SCHEDULERS, Job, Resource, Task, stem
from runcast.store import published

if TYPE_CHECKING:
    from runcast.store.database import Store, TaskInfo

MOST_RUNS = 50_000
"""A task's model learns from the latest so many; older ones add little but training time."""

_STALE_SHARE = 0.02


@dataclass(frozen=True)
class Shelf:
    """A task's models, and the state of the store that they were trained on."""

    time: TaskModel | None
    memory: TaskModel | None
    runs: int
    kills: int
    changes: int
    recipe: str  # the model, the seed and the machines

    def of(self, resource: Resource) -> TaskModel | None:
        return self.time if resource == "time" else self.memory

    def lent_to(self, basis: Basis, recipe: str) -> "Shelf":
        """As the models of a stem or a user that has no other task."""
        time, memory = (m and replace(m, evidence=replace(m.evidence, basis=basis)) for m in (self.time, self.memory))
        return replace(self, time=time, memory=memory, recipe=recipe)

    def is_fresh(self, recipe: str, kills: int, changes: int) -> bool:
        """Any new kill counts; other runs do once they are a noticeable share."""
        return (self.recipe, self.kills) == (recipe, kills) and 0 <= changes - self.changes <= _STALE_SHARE * self.runs


class Library:
    """With a store, trains what is missing or stale. Without, it only reads files, so it is quick anywhere."""

    def __init__(self, folder: Path, store: "Store | None" = None) -> None:
        self.folder, self.store = folder, store
        self._shelves: dict[tuple[str, ...], Shelf | None] = {}

    def model_for(self, task: Task, resource: Resource) -> TaskModel | None:
        """The task's own model; with too few runs, its stem's; with none there either, its user's."""

        def runs(basis: Basis) -> int:
            return model.evidence.runs if (model := self._model(basis, task, resource)) else 0

        own = self._model("task", task, resource)
        basis = basis_of(runs, owned=bool(task.owner), chosen=bool(own and own.evidence.model != "auto"))
        return self._model(basis, task, resource) if basis else None

    def history_for(self, jobs: Sequence[Job], resource: Resource) -> tuple[HistoryModel | None, JobTable, Bools]:
        """The history model, the jobs as it takes them, and which of them are for it to answer."""
        log = tables_of_jobs(jobs)[resource]
        if not (log.scheduled.any() or any(map(self._from_scheduler, {job.task for job in jobs}))):
            return None, log, log.scheduled
        if not (shelf := self._history):
            return None, log, np.zeros(len(jobs), bool)
        pooled = shelf.of(resource)
        now = pooled.model.past.ended[-1] + SOON_S if pooled.model else np.finfo(float).max
        scheduled = log.scheduled | among(shelf.unowned, log.task)
        log = replace(log, scheduled=scheduled, submitted=np.fmax(log.submitted, now))
        return pooled.model, pooled.model.like_the_last(log) if pooled.model else log, pooled.choice.by_history(log)

    def train(self, tasks: Sequence[Task], progress: Progress = silent) -> list[dict[Resource, Evidence]]:
        """Bring whichever models answer for these tasks right up to date. Gives each task's evidence."""
        usual = [of_task(Job(task=task.name), task) for task in tasks]
        pooled = {resource: self.history_for(usual, resource) for resource in RESOURCES}
        results = []
        for row, task in enumerate(tasks):
            progress(row, len(tasks))
            found = {}
            for resource, (history, jobs, by_history) in pooled.items():
                if by_history[row]:
                    found[resource] = history and history.evidence(jobs, row)
                else:
                    shelf = self._shelf("task", task, exact=True)
                    found[resource] = model.evidence if shelf and (model := shelf.of(resource)) else None
            results.append({resource: evidence for resource, evidence in found.items() if evidence})
        return results

    def train_stale(self, progress: Progress = silent) -> None:
        """Publish what a reader without the database may ask for."""
        tasks = [info.task for info in self.store.tasks()] if self.store else []
        unusual = [of_task(Job(task=task.name, features={"": "unlike any"}), task) for task in tasks]
        time, memory = (self.history_for(unusual, resource)[2] for resource in RESOURCES)
        tasks = [task for task, pooled in zip(tasks, time & memory, strict=True) if not pooled]
        for done, task in enumerate(tasks):
            progress(done, len(tasks))
            self._shelf("task", task)
            self._shelf("stem", task)
            if task.owner and not time.any():
                self._shelf("user", task)

    @cached_property
    def _history(self) -> HistoryShelf | None:
        shelf = published.load(self.folder, KEY, HistoryShelf)
        return fresh_shelf(self.store, shelf) if self.store else shelf

    def _from_scheduler(self, name: str) -> bool:
        """Whether a task without an owner may be pooled. Other tasks must not wait for the history model to train."""
        return not self.store or self.store.first_source(Task(name)) in SCHEDULERS

    def _model(self, basis: Basis, task: Task, resource: Resource) -> TaskModel | None:
        shelf = self._shelf(basis, task)
        return shelf.of(resource) if shelf else None

    def _shelf(self, basis: Basis, task: Task, exact: bool = False) -> Shelf | None:
        key = (basis, {"task": task.name, "stem": stem(task.name)}.get(basis, ""), task.owner)
        if exact or key not in self._shelves:
            shelf = self._shelves.get(key) or published.load(self.folder, key, Shelf)
            lag = 0 if exact else _STALE_SHARE
            self._shelves[key] = self._fresh(self.store, shelf, basis, key, lag) if self.store else shelf
        return self._shelves[key]

    def _fresh(
        self, store: "Store", shelf: Shelf | None, basis: Basis, key: tuple[str, str, str], lag: float
    ) -> Shelf | None:
        _, name, owner = key
        if basis == "stem" and "#" not in name:
            return None
        tasks = store.tasks(owner=owner, name=name if basis == "task" else None, stem=name if basis == "stem" else None)
        if not tasks:
            return None
        model, seed = (tasks[0].model, tasks[0].seed) if basis == "task" else ("auto", 0)
        runs, kills, changes = (sum(getattr(info, count) for info in tasks) for count in ("runs", "kills", "changes"))
        recipe = ascii((model, seed, store.machines()))
        if shelf and shelf.is_fresh(recipe, kills, changes):
            return shelf
        if basis != "task" and len(tasks) == 1 and (own := self._shelf("task", tasks[0].task)):
            shelf = own.lent_to(basis, recipe)
        else:
            shelf = Shelf(*_trained(store, tasks, basis, model, seed), runs, kills, changes, recipe)
        if store.can_write:
            published.publish(self.folder, key, shelf)
        return shelf


def _trained(
    store: "Store", tasks: Sequence["TaskInfo"], basis: Basis, model: str, seed: int
) -> tuple[TaskModel | None, TaskModel | None]:
    from runcast.prediction.training import fit_task_model

    runs, machines = list(store.runs([info.task for info in tasks], latest=MOST_RUNS)), store.machines()
    time, memory = (fit_task_model(runs, resource, machines, model, seed, basis) for resource in RESOURCES)
    return time, memory
