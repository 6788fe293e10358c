"""Training on request, and choosing a task's model."""

from collections.abc import Mapping
from dataclasses import dataclass

from runcast.api.listing import chosen_tasks, infos_of
from runcast.models import catalog
from runcast.prediction.library import Library
from runcast.prediction.questions import no_runs
from runcast.prediction.task_model import Evidence
from runcast.progress import Progress, silent
from runcast.run import Resource
from runcast.store.database import open_store
from runcast.store.folder import StorePath


@dataclass(frozen=True, kw_only=True)
class Trained:
    """A task's model. `evidence` lacks a resource that none of its runs tells of."""

    task: str
    user: str | None
    model: str
    evidence: Mapping[Resource, Evidence]


def train(
    task: str | None = None,
    *,
    model: str | None = None,
    seed: int | None = None,
    user: str | None = None,
    progress: Progress = silent,
    store: StorePath = None,
) -> list[Trained]:
    """Bring one task's models up to date, or every task's. A task keeps the `model` and `seed` that it is given."""
    if model not in (None, "auto"):
        catalog.learner(str(model))
    catalog.check_seed(seed or 0)
    with open_store(store) as opened:
        chosen = chosen_tasks(opened, task, user)
        if not (found := infos_of(opened, chosen)):
            raise no_runs(opened)
    with open_store(store, write=True) as opened:
        with opened.transaction():
            for info in found:
                opened.choose_model(info.task, model or info.model, info.seed if seed is None else seed)
        library = Library(opened.folder, opened)
        evidence = library.train([info.task for info in found], progress)
        if chosen is None:
            library.train_stale(progress)
    return [
        Trained(task=info.name, user=info.owner or None, model=model or info.model, evidence=known)
        for info, known in zip(found, evidence, strict=True)
    ]
