"""The store's models: found, trained when missing or stale, and published."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from runcast.prediction.task_model import Basis, TaskModel
from runcast.progress import Progress, silent
from runcast.run import RESOURCES, Resource, Task, stem
from runcast.store import published

if TYPE_CHECKING:
    from runcast.store.database import Store, TaskInfo

ENOUGH_RUNS = 5
"""With fewer, a task borrows from its stem."""

_MOST_RUNS = 50_000  # the latest; older ones add little but training time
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
        own = self._model("task", task, resource)
        if own and (own.evidence.runs >= ENOUGH_RUNS or own.evidence.model != "auto"):
            return own
        borrowed = self._model("stem", task, resource)
        if borrowed and (not own or borrowed.evidence.runs > own.evidence.runs):
            return borrowed
        return own or (self._model("user", task, resource) if task.owner else None)

    def train(self, task: Task) -> Shelf | None:
        """Train this task's models now, stale or not."""
        return self._shelf("task", task, force=True)

    def train_stale(self, progress: Progress = silent) -> None:
        """Publish what a reader without the database may ask for."""
        tasks = self.store.tasks() if self.store else []
        for done, info in enumerate(tasks):
            progress(done, len(tasks))
            self._shelf("task", info.task)
            self._shelf("stem", info.task)

    def _model(self, basis: Basis, task: Task, resource: Resource) -> TaskModel | None:
        shelf = self._shelf(basis, task)
        return shelf.of(resource) if shelf else None

    def _shelf(self, basis: Basis, task: Task, force: bool = False) -> Shelf | None:
        key = (basis, {"task": task.name, "stem": stem(task.name)}.get(basis, ""), task.owner)
        if force or key not in self._shelves:
            shelf = None if force else published.load(self.folder, key, Shelf)
            self._shelves[key] = self._fresh(self.store, shelf, basis, key) if self.store else shelf
        return self._shelves[key]

    def _fresh(self, store: "Store", shelf: Shelf | None, basis: Basis, key: tuple[str, str, str]) -> Shelf | None:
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
        shelf = Shelf(*_trained(store, tasks, basis, model, seed), runs, kills, changes, recipe)
        if store.can_write:
            published.publish(self.folder, key, shelf)
        return shelf


def _trained(
    store: "Store", tasks: Sequence["TaskInfo"], basis: Basis, model: str, seed: int
) -> tuple[TaskModel | None, TaskModel | None]:
    from runcast.prediction.training import fit_task_model

    runs, machines = list(store.runs([info.task for info in tasks], latest=_MOST_RUNS)), store.machines()
    time, memory = (fit_task_model(runs, resource, machines, model, seed, basis) for resource in RESOURCES)
    return time, memory
