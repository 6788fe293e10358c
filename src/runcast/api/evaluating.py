"""The two published ways to find a task's best model: `compare` and `select`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from runcast import settings
from runcast.api.training import train
from runcast.errors import InputError
from runcast.evaluation.compare.result import Comparison as Comparison, Experiment as Experiment
from runcast.evaluation.select.commons import Commons
from runcast.evaluation.select.pipeline import Settled, select_model
from runcast.evaluation.select.result import (
    FILTERS as FILTERS,
    Member as Member,
    Scores as Scores,
    Selection as Selection,
    SelectionPolicy,
)
from runcast.models import catalog
from runcast.models.catalog import check_seed
from runcast.prediction.lookup import find_task, runs_of
from runcast.progress import Progress, silent
from runcast.store import published
from runcast.store.database import open_store
from runcast.store.folder import StorePath


def select(
    task: str,
    *,
    weight: float | None = None,
    max_mape_rise: float | None = None,
    io_profile: bool = False,
    use: bool = False,
    risk: float | None = None,
    seed: int = 0,
    user: str | None = None,
    progress: Progress = silent,
    store: StorePath = None,
) -> Selection:
    """Run the pipeline of Vallabhajosyula and Ramnath on a task's scaled-down and full-scale runs.

    The policy has a `weight` or a cap on the rise in MAPE; by default, what the settings say. The commons is
    stored, and serves again while the runs stay the same. With `use`, the winner becomes the task's model.
    """
    check_seed(seed)
    configured = settings.load(risk)
    how = Settled(_policy(weight, max_mape_rise, configured), configured.risk, io_profile, seed)
    with open_store(store) as opened:
        found = find_task(opened, task, user)
        # As training reads them, so that it makes the winner again from the same split.
        runs, machines = runs_of(opened, found), opened.machines()
    stored = published.load_or_withdraw(opened.folder, ("commons", *found), Commons)
    selection, built = select_model(task, runs, machines, how, stored, progress)
    if not (opened.can_write and (built is stored or published.publish(opened.folder, ("commons", *found), built))):
        selection = replace(selection, notes=(*selection.notes, "The store can't be written, so the commons is lost."))
    if use:
        train(task, model=selection.winner, seed=seed, user=user, store=store)
    return replace(selection, in_use=use)


def commons(task: str, *, user: str | None = None, store: StorePath = None) -> tuple[Member, ...]:
    """The models that `select` last built for a task, with their scores on the validation runs."""
    with open_store(store) as opened:
        stored = published.load_or_withdraw(opened.folder, ("commons", *find_task(opened, task, user)), Commons)
    if stored is None:
        raise InputError(f'"{task}" has no model commons yet. Build it with `runcast select`, without --list.')
    return stored.members


def _policy(weight: float | None, max_mape_rise: float | None, configured: settings.Settings) -> SelectionPolicy:
    if weight is not None and max_mape_rise is not None:
        raise InputError("a cap on the rise in MAPE replaces the weight. Give --weight or --max-mape-rise, not both.")
    for name, value in (("weight", weight), ("rise in MAPE", max_mape_rise)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"a {name} of {value:g} won't do. Give a positive number.")
    if weight is not None:
        return SelectionPolicy(weight)
    return SelectionPolicy(configured.policy_weight, max_mape_rise or configured.policy_max_mape_rise)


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
