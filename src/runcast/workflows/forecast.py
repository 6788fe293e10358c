"""From a workflow and the store's history to a forecast."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.limits.calibration import runs_to_back
from runcast.limits.distribution import SCORES, Distribution
from runcast.prediction.answers import estimate
from runcast.prediction.formulas import SIZE
from runcast.prediction.library import Library
from runcast.prediction.questions import of_task
from runcast.progress import Progress, silent
from runcast.run import Job, Resource, Task, stem
from runcast.settings import Settings
from runcast.workflows.graph import Workflow, critical_path, graph_of
from runcast.workflows.history import History, handover_s
from runcast.workflows.names import listed
from runcast.workflows.results import Forecast, TaskForecast
from runcast.workflows.scheduling import Machine
from runcast.workflows.simulation import Load, simulate
from runcast.workflows.sizes import Sized, sized

_AT_ONCE = 4000  # jobs; a model's working arrays grow with them


class Host(NamedTuple):
    """A machine to run on. Without a name, it is like those that the runs were on."""

    name: str | None
    cores: int


@dataclass
class _Predictor:
    """Predicts every step that has history, and keeps what the models said beside their figures."""

    library: Library
    tasks: Sequence[Task | None]
    steps: Sized

    def __post_init__(self) -> None:
        self.cautions: dict[tuple[str, str], tuple[float, str]] = {}
        self.fewest_runs: dict[str, int] = {}

    def distribution(self, resource: Resource, machines: Sequence[str | None]) -> Distribution:
        logs = np.full((len(self.tasks), len(SCORES)), np.nan)
        known = [(row, task) for row, task in enumerate(self.tasks) if task]
        for start in range(0, len(known), _AT_ONCE):
            rows = [row for row, _ in known[start : start + _AT_ONCE]]
            jobs = [
                _on(of_task(self.steps.jobs[row], task), machines[row]) for row, task in known[start : start + _AT_ONCE]
            ]
            found = estimate(self.library, jobs, resource)
            logs[rows] = found.distribution.widened(np.array([self.steps.doubts[row] for row in rows])).logs
            for job, evidence, cautions in zip(jobs, found.evidence, found.warnings, strict=True):
                if evidence and resource == "time":
                    self.fewest_runs[job.task] = evidence.runs
                for caution in cautions:  # of each kind, the one about the task's largest input is kept
                    key, size = (job.task, caution.kind), _size(job) or 0.0
                    if caution.kind != "missing_feature" and size > self.cautions.get(key, (-1.0,))[0]:
                        self.cautions[key] = size, caution.message
        return Distribution(logs)


def _on(job: Job, machine: str | None) -> Job:
    return replace(job, machine=machine) if machine else job


def _size(job: Job) -> float | None:
    return size if isinstance(size := job.features.get(SIZE), float) else None


def forecast_of(
    workflow: Workflow,
    history: History,
    library: Library,
    hosts: Sequence[Host],
    settings: Settings,
    progress: Progress = silent,
) -> Forecast:
    """With no hosts, there are as many cores as the workflow can use."""
    graph, steps = graph_of(workflow), workflow.steps
    if not steps:
        return Forecast(workflow.name, settings.risk, None, None, None, (), None, 0.0, (), workflow.notes, ())
    tasks = [history.task_of(step) for step in steps]
    predictor = _Predictor(library, tasks, sized(workflow, graph, tasks, history))
    cores = np.array([0 if step.idle else math.ceil(step.job.cpus or 1) for step in steps])
    times = {name: predictor.distribution("time", [name] * len(steps)) for name, _ in hosts or [Host(None, 0)]}
    names = sorted(times, key=lambda name: np.nansum(times[name].median()))  # a step takes the fastest that is free
    machines = sorted((Machine(size, names.index(name)) for name, size in hosts), key=lambda machine: machine.kind)
    machines = machines or [Machine(int(cores.sum()))]
    handover = handover_s(run for task in set(tasks) if task for run in history.runs(task))
    load = Load([times[name] for name in names], cores, _numbered(tasks), handover)
    played = simulate(graph, load, machines, settings.risk, progress)

    kinds = np.array([machine.kind for machine in machines])[played.schedule.machines]
    placed = [names[kind] for kind in kinds.tolist()]
    time = _each_on_its_own(load.times, kinds)
    figures = _figures(time, "time", settings) + _figures(predictor.distribution("memory", placed), "memory", settings)
    ends, expected = played.schedule.ends, np.nan_to_num(time.median())
    rows = zip(
        steps,
        predictor.steps.jobs,
        zip(*figures, strict=True),
        cores.tolist(),
        (ends - expected).tolist(),
        ends.tolist(),
        placed,
        strict=True,
    )
    forecasts = tuple(
        TaskForecast(
            step.id, job.task, *((0.0,) * 4 if step.idle else four), cpus, _size(job), max(start, 0.0), end, machine
        )
        for step, job, four, cpus, start, end, machine in rows
    )
    unknown = tuple(dict.fromkeys(task.task for task in forecasts if task.expected_s is None))
    any_known = bool(expected.any()) or not unknown
    path = critical_path(graph, (ends - played.schedule.starts).tolist()) if any_known else []
    warnings = (*workflow.notes, *_warnings(predictor, forecasts, unknown, machines, settings.risk))
    return Forecast(
        workflow=workflow.name,
        risk=settings.risk,
        cores=sum(host.cores for host in hosts) or None,
        makespan_s=played.makespan_s if any_known else None,
        cpu_hours=played.cpu_hours if any_known else None,
        critical_path=tuple(steps[position].id for position in path if not steps[position].idle),
        critical_path_s=float((ends - played.schedule.starts)[path].sum()) if any_known else None,
        handover_s=handover,
        without_history=unknown,
        warnings=warnings,
        tasks=forecasts,
    )


def _numbered(tasks: Iterable[Task | None]) -> Ints:
    numbers: dict[Task | None, int] = {}
    return np.array([numbers.setdefault(task, len(numbers)) for task in tasks])


def _each_on_its_own(times: Sequence[Distribution], kinds: Ints) -> Distribution:
    """Each step's distribution on the kind of machine that it was placed on."""
    logs: Floats = np.empty_like(times[0].logs)
    for kind, distribution in enumerate(times):
        logs[kinds == kind] = distribution.logs[kinds == kind]
    return Distribution(logs)


def _figures(distribution: Distribution, resource: Resource, settings: Settings) -> list[list[float | None]]:
    limits = distribution.limit(settings.risk).clip(settings.floor(resource) or 0, settings.ceiling(resource))
    return [[None if math.isnan(x) else x for x in column.tolist()] for column in (distribution.median(), limits)]


def _warnings(
    predictor: _Predictor,
    forecasts: Sequence[TaskForecast],
    unknown: Sequence[str],
    machines: Sequence[Machine],
    risk: float,
) -> Iterator[str]:
    if unknown:
        yield (
            f"no run tells the time of {listed(unknown)}. The totals leave that out, so they are too low. "
            "Import past runs, or run the workflow once on a small input."
        )
    pairs = zip(forecasts, predictor.tasks, strict=True)
    if stems := {task.name for step, task in pairs if task and task.name == stem(step.task) != step.task}:
        yield f"some tasks have too few runs of their own, and borrow from those named like {listed(sorted(stems))}."
    if few := [task for task, runs in predictor.fewest_runs.items() if runs < runs_to_back(risk)]:
        yield (
            f"there are too few runs of {listed(few)} to back a risk of {100 * risk:g}%, which takes "
            f"{runs_to_back(risk):,}. The limits are widened, assuming log-normal errors."
        )
    if predictor.steps.unsized:
        yield (
            f"some inputs of {listed(predictor.steps.unsized)} don't exist yet, and no run tells how large they "
            "will be. The limits cover the sizes seen so far."
        )
    widest = max(machine.cores for machine in machines)
    if wide := [task.task for task in forecasts if task.cpus > widest]:
        yield f"no machine has the cores for {listed(wide)}. It gets {widest}, and may take longer than forecast."
    for (task, _), (_, message) in predictor.cautions.items():
        yield f"{task}: {message}"
