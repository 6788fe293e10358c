"""Replaying the jobs that a task's own model answers for. These are dear to fit, so they are refitted in steps."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from runcast.arrays import Ints
from runcast.features.job_table import JobTable
from runcast.limits.distribution import Distribution
from runcast.prediction.choice import basis_of
from runcast.prediction.library import MOST_RUNS
from runcast.prediction.task_model import Basis
from runcast.run import Resource, Task
from runcast.store.database import Store

# (fits so far, growth): until that many fits, a model is refitted once its runs have grown by that factor.
# In the first stage a kill is reason enough, as it always is outside a replay.
_SCHEDULE = ((10, 1.2), (40, 1.5), (np.inf, 3.0))
_BASES: tuple[Basis, ...] = ("task", "stem", "user")


@dataclass
class Fit:
    """One model: the rows that it learns from, in the order that they ended, and those that it answers for."""

    basis: Basis
    lessons: list[int]
    runs: int  # of which those are the latest
    kills: int
    asked: list[int] = field(default_factory=list)


def plan(log: JobTable, asked: Ints, tasks: Sequence[Task], chosen: Container[Task]) -> list[Fit]:
    """The models that these rows need. `log` and `tasks` are in the order of submission."""
    telling = np.flatnonzero(log.telling() & np.isin(log.user, log.user[asked]))
    telling = telling[np.argsort(log.ended[telling], kind="stable")]
    ends = np.searchsorted(log.ended[telling], log.submitted[asked], "right")
    ended: defaultdict[tuple[Basis, int], list[int]] = defaultdict(list)
    kills: defaultdict[tuple[Basis, int], int] = defaultdict(int)
    latest: dict[tuple[Basis, int], Fit] = {}
    fits: list[Fit] = []
    for row, start, stop in zip(asked.tolist(), [0, *ends], ends, strict=False):
        for past in telling[start:stop].tolist():
            for key in _keys(log, past).values():
                ended[key].append(past)
                kills[key] += bool(log.killed[past])
        keys, task = _keys(log, row), tasks[row]
        counts = {basis: len(ended[key]) for basis, key in keys.items()}
        if basis := basis_of(counts.__getitem__, owned=bool(task.owner), chosen=task in chosen):
            key = keys[basis]
            if key not in latest or _is_due(latest[key], counts[basis], kills[key], len(fits)):
                latest[key] = Fit(basis, ended[key][-MOST_RUNS:], counts[basis], kills[key])
                fits.append(latest[key])
            latest[key].asked.append(row)
    return fits


def _keys(log: JobTable, row: int) -> dict[Basis, tuple[Basis, int]]:
    return {basis: (basis, int(getattr(log, basis)[row])) for basis in _BASES}


def _is_due(fit: Fit, runs: int, kills: int, fits: int) -> bool:
    growth = next(growth for until, growth in _SCHEDULE if fits < until)
    return runs >= growth * fit.runs or (kills > fit.kills and fits < _SCHEDULE[0][0])


def answers(
    store: Store, fits: Sequence[Fit], tasks: Sequence[Task], numbers: Ints, resource: Resource
) -> Iterator[tuple[Ints, Distribution]]:
    """Some rows and their distributions, for each fit. `numbers` gives each row's number in the store."""
    from runcast.prediction.training import fit_task_model

    wanted = list({tasks[row] for fit in fits for row in (*fit.lessons, *fit.asked)})
    # By number, since a sync may have added runs meanwhile.
    runs = {number: run for (number,), run in zip(store.columns(["number"], wanted), store.runs(wanted), strict=True)}
    machines = store.machines()
    recipes = {info.task: (info.model, info.seed) for info in store.tasks()}
    for fit in fits:
        name, seed = recipes[tasks[fit.asked[0]]] if fit.basis == "task" else ("auto", 0)
        lessons, asked = ([runs[number] for number in numbers[rows].tolist()] for rows in (fit.lessons, fit.asked))
        if model := fit_task_model(lessons, resource, machines, name, seed, fit.basis):
            yield np.array(fit.asked), model.distribution(asked)
