"""Why a task is predicted as it is."""

from collections.abc import Mapping
from typing import Any

from runcast import settings
from runcast.api.predicting import predict, question
from runcast.errors import InputError
from runcast.prediction.explanation import Explanation, nearest_runs, reasons
from runcast.prediction.formulas import LATEST_RUNS
from runcast.prediction.library import Library
from runcast.run import RESOURCES, Task, stem
from runcast.store.database import open_store
from runcast.store.folder import StorePath


def explain(
    task: str,
    features: Mapping[str, Any] | None = None,
    *,
    risk: float | None = None,
    user: str | None = None,
    store: StorePath = None,
) -> Explanation:
    """A short formula for each limit, the features that matter most, and the past runs nearest to this job.

    The arguments are those of `predict`.
    """
    risk = settings.load(risk).risk
    prediction = predict(task, features, risk=risk, user=user, store=store) if features else None
    with open_store(store) as opened:
        library, machines = Library(opened.folder, opened), opened.machines()
        job, _, _ = question(opened, task, features, user)
        pooled = [resource for resource in RESOURCES if library.history_for([job], resource)[2][0]]
        models = {r: None if r in pooled else library.model_for(Task(task, job.owner), r) for r in RESOURCES}
        own = opened.tasks(name=task, owner=job.owner)
        borrows = not own or any(model and model.evidence.basis == "stem" for model in models.values())
        members = opened.tasks(stem=stem(task), owner=job.owner) if borrows else own
        runs = list(opened.runs([info.task for info in members], latest=LATEST_RUNS))
    found = {
        resource: each
        for resource in RESOURCES
        if (each := reasons(models[resource], runs, job, resource, risk, machines))
    }
    if not found:
        raise InputError(f'no run of "{task}" completed or was killed at a limit, so there is nothing to explain.')
    effects = next(iter(found.values())).effects or {}
    return Explanation(task, risk, prediction, found, nearest_runs(runs, job, effects, machines))
