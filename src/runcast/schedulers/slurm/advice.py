"""The published models' say on a submission. Nothing here opens the database, or trains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runcast.errors import InputError
from runcast.features.encoding import Column, level_of
from runcast.prediction.answers import Prediction, answer
from runcast.prediction.library import Library
from runcast.prediction.task_model import TaskModel
from runcast.run import ENOUGH_TO_CUT, RESOURCES, Job, Resource, Task, stem
from runcast.schedulers.slurm import limits
from runcast.schedulers.slurm.draft import Draft
from runcast.schedulers.slurm.limits import Decision, Outlook
from runcast.schedulers.slurm.site import Site
from runcast.settings import Settings
from runcast.units import counted


@dataclass(frozen=True)
class Advice:
    decisions: Sequence[Decision]
    warnings: Sequence[str]


def advise(draft: Draft, site: Site, folder: Path, settings: Settings, thrifty: bool) -> Advice:
    """Raises InputError where we can't tell what the job is."""
    request = draft.request
    if not (partition := site.partition(request.get("partition"))):
        raise InputError("can't tell which partition it is for")
    if draft.unknown:
        raise InputError(f"{draft.unknown[0]}, on a #RUNCAST line, has no value yet")
    risk = limits.member_risk(settings.risk, request.members)
    unbounded = replace(settings, risk=risk, time_ceiling=None, memory_ceiling=None)
    library, job = Library(folder), draft.job(partition, site.cluster)
    (prediction,) = answer(library, [job], unbounded, thrifty=thrifty)
    if missing := next((each.message for each in prediction.warnings if each.kind == "missing_feature"), None):
        name = missing.partition(" matters")[0]
        raise InputError(f"it lacks an argument or an input file that mattered in earlier runs of {job.task} ({name})")
    terms = f"{'thrifty, with' if thrifty else 'at'} {100 * settings.risk:g}% risk{' over all jobs' * thrifty}"
    if request.members > 1 and not thrifty:
        terms += f" for all {request.members:,} members together"
    time, memory = (_outlook(prediction, resource, terms, settings.ceiling(resource)) for resource in RESOURCES)
    if time and time.runs >= ENOUGH_TO_CUT:
        _check_familiar(job, library.model_for(Task(job.task, job.owner), "time"))
    samples = (prediction.expected_s or 0) / limits.sampling_s(request, site.sampling_s)
    decisions = (
        limits.decide_time(request, partition, time),
        limits.decide_memory(request, partition, memory, lower=settings.lower_memory, samples=samples),
    )
    warnings = [decision.warning for decision in decisions if decision.warning]
    if any(decision.option for decision in decisions):
        warnings += [caution.message for caution in prediction.warnings if caution.kind != "few_runs"]
    return Advice(decisions, warnings)


def _check_familiar(job: Job, model: TaskModel | None) -> None:
    """Runs that came from the accounts alone tell nothing of an input's size, nor those in one mode of another."""
    columns = {column.name: column for column in model.encoding.columns} if model else {}
    for name, value in job.features.items():
        column = columns.get(name, Column(name))
        if column.runs < ENOUGH_TO_CUT:
            had = counted(column.runs, "earlier run")
            raise InputError(f"{had} of {job.task} recorded {name}, and it takes {ENOUGH_TO_CUT}")
        if column.levels and level_of(value) not in column.levels:
            raise InputError(f"no earlier run of {job.task} had {name}={level_of(value)}")


def _outlook(prediction: Prediction, resource: Resource, terms: str, most: float | None) -> Outlook | None:
    evidence = prediction.evidence.get(resource)
    expected = prediction.expected_s if resource == "time" else prediction.expected_memory_bytes
    limit = prediction.limit_s if resource == "time" else prediction.limit_memory_bytes
    if not evidence or expected is None or not limit or evidence.basis == "user":  # other jobs say little of this one
        return None
    name = stem(prediction.task) if evidence.basis == "stem" else prediction.task
    basis = f"from {counted(evidence.runs, 'run')} of {name}, {terms}"
    kinds = {caution.kind for caution in prediction.warnings}
    backed, unfamiliar = "few_runs" not in kinds, bool(kinds & {"outside_range", "unknown_value"})
    basis += "" if backed else " (widened, as the runs are few)"
    return Outlook(expected, limit, evidence.runs, evidence.killed, basis, backed, unfamiliar, most or math.inf)
