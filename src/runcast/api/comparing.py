"""Which model predicts a task's run time best."""

from collections.abc import Sequence

from runcast.errors import InputError
from runcast.evaluation.compare.result import Comparison as Comparison, Experiment as Experiment
from runcast.models import catalog
from runcast.prediction.lookup import find_task, runs_of
from runcast.progress import Progress, silent
from runcast.store.database import open_store
from runcast.store.folder import StorePath


def compare(
    task: str,
    *,
    models: Sequence[str] = catalog.COMPARED,
    repeats: int = 30,
    machine: str | None = None,
    seed: int = 0,
    user: str | None = None,
    progress: Progress = silent,
    store: StorePath = None,
) -> Comparison:
    """Run the experiment of Monge et al. on a task's completed runs: `repeats` random 70/30 splits for each model.

    It is done on the runs of one `machine` (by default the commonest), and on all if there are several.
    Nothing in the store changes.
    """
    from runcast.evaluation.compare.experiment import compare_models

    models = [models] if isinstance(models, str) else list(dict.fromkeys(models))
    if not models:
        raise InputError(f"there are no models to compare. Name some of {', '.join(catalog.NAMES)}.")
    if repeats < 1:
        raise InputError(f"{repeats} repeats won't do. Give at least 1; the paper has 30.")
    catalog.check_seed(seed)
    with open_store(store) as opened:
        runs, machines = runs_of(opened, find_task(opened, task, user)), opened.machines()
    for model in models:
        catalog.learner(model)
    return compare_models(task, runs, machines, models, repeats=repeats, machine=machine, seed=seed, progress=progress)
