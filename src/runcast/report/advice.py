"""What one task should ask for from now on, as a line in the language of whatever ran it."""

import math
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from runcast.features.encoding import FIELDS_AS_FEATURES
from runcast.prediction.answers import Prediction, answer
from runcast.prediction.library import Library
from runcast.prediction.questions import of_task
from runcast.prediction.task_model import Evidence
from runcast.report import paste
from runcast.run import ENOUGH_TO_CUT, KILLED_FOR, RESOURCES, Job, Resource, Run, Task
from runcast.schedulers.slurm.limits import LEAST_MEMORY_BYTES
from runcast.settings import Settings

_RECENT = 200
_WORTH_A_CHANGE = 0.1  # of the request
_OFTEN_KILLED = 0.02  # of the runs
_LEAST = {"time": 0.0, "memory": LEAST_MEMORY_BYTES}
_LONGEST_COMMAND = 300


@dataclass(frozen=True)
class Ask:
    """One resource, for the job that needs most of it. `new` is None where the request should stay."""

    expected: float
    limit: float
    request: float | None
    new: float | None
    kills: int  # of recent jobs like it
    evidence: Evidence


@dataclass(frozen=True)
class Advice:
    job: Job  # the one that needs most
    asks: Mapping[Resource, Ask]
    engine: str
    line: str  # empty if nothing should change
    command: str  # for limits that follow the job
    warnings: tuple[str, ...]


def advice_for(library: Library, task: Task, runs: Sequence[Run], settings: Settings) -> Advice:
    """A fixed line has to do for any job like the recent ones, so it has the largest of their limits."""
    alike = _costliest_kind(([run for run in runs if run.scale == "full"] or runs)[-_RECENT:])
    jobs = list({repr(job): job for job in (job_like(run, task) for run in alike)}.values())
    predictions = answer(library, jobs, settings)
    asks, largest = {}, []
    for resource in RESOURCES:
        figures = [figures_of(prediction, resource) for prediction in predictions]
        row = max(range(len(jobs)), key=[limit or 0 for _, limit in figures].__getitem__)
        expected, limit = figures[row]
        if expected and limit and math.isfinite(limit):
            request, kills = jobs[row].request(resource), sum(run.state == KILLED_FOR[resource] for run in alike)
            evidence = predictions[row].evidence[resource]
            new = _new_request(max(limit, _LEAST[resource]), request, evidence, kills / len(alike))
            asks[resource] = Ask(expected, limit, request, new, kills, evidence)
            largest.append(row)
    job, engine = jobs[largest[0] if largest else 0], paste.engine_of(runs[-1].source)
    line = paste.line(engine, {resource: ask.new for resource, ask in asks.items() if ask.new}, runs[-1])
    cautions = dict.fromkeys(caution.message for row in largest for caution in predictions[row].warnings)
    return Advice(job, asks, engine, line, _command(engine, task, job, jobs), tuple(cautions))


def job_like(run: Run, task: Task) -> Job:
    """The same job, submitted now."""
    job = Job(
        task=task.name,
        requested_s=run.request("time"),
        requested_memory_bytes=run.request("memory"),
        scale=run.scale,
        features=run.features,
        **{name: getattr(run, name) for name in FIELDS_AS_FEATURES},
    )
    return of_task(job, task)


def figures_of(prediction: Prediction, resource: Resource) -> tuple[float | None, float | None]:
    """The expected amount and the limit."""
    if resource == "time":
        return prediction.expected_s, prediction.limit_s
    return prediction.expected_memory_bytes, prediction.limit_memory_bytes


def _new_request(limit: float, request: float | None, evidence: Evidence, killed_share: float) -> float | None:
    """A cut takes as much evidence as `sbatch` wants for one, and a raise takes kills."""
    if not request:
        return limit
    if limit > (1 + _WORTH_A_CHANGE) * request:
        return limit if killed_share >= _OFTEN_KILLED else None
    backed = evidence.runs >= max(ENOUGH_TO_CUT, 2 * evidence.killed) and evidence.basis != "user"
    return limit if backed and limit < (1 - _WORTH_A_CHANGE) * request else None


def _costliest_kind(runs: Sequence[Run]) -> Sequence[Run]:
    """One job name often covers several scripts. They are told apart by what they ask for."""
    if not runs[-1].owner:
        return runs
    kinds = defaultdict(list)
    for run in runs:
        kinds[run.request("time"), run.request("memory"), run.cpus].append(run)
    return max(kinds.values(), key=lambda same: sum(map(_wasted, same)))


def _wasted(run: Run) -> float:
    useful = 0 if run.state in KILLED_FOR.values() else run.runtime_s or 0
    return max((run.request("time") or 0) - useful, 0) * (run.cpus or 1)


def _command(engine: str, task: Task, job: Job, jobs: Sequence[Job]) -> str:
    user = [f"--user={task.owner}"] * bool(task.owner)
    if engine in paste.EXPORTS:
        words = ["export", engine, *user, *["--"] * task.name.startswith("-"), task.name]
    else:
        given = {
            name: value for name, value in job.features.items() if any(o.features.get(name) != value for o in jobs)
        }
        if task.owner:
            given |= {name: value for name in ("requested_s", "cpus") if (value := getattr(job, name))}
        values = [f"{name}={value if isinstance(value, str) else f'{value:.15g}'}" for name, value in given.items()]
        words = ["predict", *user, *["--"] * any(w.startswith("-") for w in (task.name, *values)), task.name, *values]
    command = shlex.join(["runcast", *words])
    return command if len(command) <= _LONGEST_COMMAND and command.isprintable() else ""
