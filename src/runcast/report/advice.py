"""What one task should ask for from now on, as a line in the language of whatever ran it."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from runcast.engines import EXPORTED, engine_of
from runcast.limits.policy import Reason
from runcast.prediction.answers import most_demanding, recent
from runcast.prediction.asks import Ask
from runcast.prediction.estimates import Evidence
from runcast.prediction.models import Models
from runcast.resources import KILLS, Resource
from runcast.run import VERSION, Job, Run, Task
from runcast.settings import Settings

_WORTH_A_CHANGE = 0.1  # of the request
_OFTEN_KILLED = 0.02  # of the runs
_LONGEST_COMMAND = 300


class Proposal(NamedTuple):
    """One resource, for the job that needs most of it. `new` is None where the request should stay."""

    ask: Ask
    request: float | None
    new: float | None
    kills: int  # of recent jobs like it
    evidence: Evidence


class Advice(NamedTuple):
    job: Job  # the one that needs most
    asks: Mapping[Resource, Proposal]
    engine: str
    line: str  # empty if nothing should change
    command: str  # for limits that follow the job
    warnings: tuple[str, ...]


def advice_for(models: Models, task: Task, runs: Sequence[Run], settings: Settings) -> Advice:
    alike = _costliest_kind(recent(runs))
    found, asks, engine = most_demanding(models, task, alike, settings), {}, engine_of(alike[-1].source)
    for resource, (job, prediction) in found.items():
        ask, request = prediction.asks[resource], job.request(resource)
        kills = sum(run.ran_out_of(resource) for run in alike)
        new = _new(ask, request, kills / len(alike))
        asks[resource] = Proposal(ask, request, new, kills, prediction.evidence[resource])
    job = next((job for job, _ in found.values()), alike[-1])
    sized = found["memory"][0] if "memory" in found else job
    changes = {resource: each.new for resource, each in asks.items() if each.new}
    line = engine.line(changes, sized.nodes or 1, sized.cpus or 1)
    cautions = dict.fromkeys(caution.message for _, prediction in found.values() for caution in prediction.warnings)
    return Advice(job, asks, engine.name, line, _command(engine.name, task, job, alike), tuple(cautions))


def _new(ask: Ask, request: float | None, killed_share: float) -> float | None:
    """The ask, where it is worth an edit; or what a request that kills should be raised to."""
    if ask.reason < Reason.FIXED:
        return ask.amount if not request or (ask.amount or 0) < (1 - _WORTH_A_CHANGE) * request else None
    is_short = request and (ask.wanted or 0) > (1 + _WORTH_A_CHANGE) * request
    return ask.wanted if is_short and killed_share >= _OFTEN_KILLED else None


def _costliest_kind(runs: Sequence[Run]) -> Sequence[Run]:
    """One job name often covers several scripts. They are told apart by what they ask for."""
    if not (runs[-1].scheduled and runs[-1].user):
        return runs
    kinds = defaultdict(list)
    for run in runs:
        kinds[run.request("time"), run.request("memory"), run.cpus].append(run)
    return max(kinds.values(), key=lambda same: sum(map(_wasted, same)))


def _wasted(run: Run) -> float:
    useful = 0 if run.state in KILLS else run.runtime_s or 0
    return max((run.request("time") or 0) - useful, 0) * (run.cpus or 1)


def _command(engine: str, task: Task, job: Job, jobs: Sequence[Job]) -> str:
    user = [f"--user={task.owner}"] * bool(task.owner)
    if engine in EXPORTED:
        words = ["export", engine, *user, *["--"] * task.name.startswith("-"), task.name]
    else:
        given = {
            name: value for name, value in job.features.items() if any(o.features.get(name) != value for o in jobs)
        }
        given.pop(VERSION, None)
        if task.owner:
            given |= {name: value for name in ("requested_s", "cpus") if (value := getattr(job, name))}
        values = [f"{name}={value if isinstance(value, str) else f'{value:.15g}'}" for name, value in given.items()]
        words = ["predict", *user, *["--"] * any(w.startswith("-") for w in (task.name, *values)), task.name, *values]
    command = shlex.join(["runcast", *words])
    return command if len(command) <= _LONGEST_COMMAND and command.isprintable() else ""
