"""The published models' say on a submission. Nothing here opens the database, or trains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runcast.errors import InputError
from runcast.prediction.answers import Prediction, answer
from runcast.prediction.library import Library
from runcast.run import RESOURCES, Resource, stem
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
    (prediction,) = answer(Library(folder), [draft.job(partition, site.cluster)], unbounded, thrifty=thrifty)
    if any(caution.kind == "missing_feature" for caution in prediction.warnings):
        raise InputError(f"it lacks an argument or an input file that mattered in earlier runs of {draft.task}")
    terms = f"{'thrifty, with' if thrifty else 'at'} {100 * settings.risk:g}% risk{' over all jobs' * thrifty}"
    if request.members > 1 and not thrifty:
        terms += f" for all {request.members:,} members together"
    time, memory = (_outlook(prediction, resource, terms, settings.ceiling(resource)) for resource in RESOURCES)
    samples = (prediction.expected_s or 0) / limits.sampling_s(request, site.sampling_s)
    decisions = (
        limits.decide_time(request, partition, time),
        limits.decide_memory(request, partition, memory, lower=settings.lower_memory, samples=samples),
    )
    warnings = [decision.warning for decision in decisions if decision.warning]
    if any(decision.option for decision in decisions):
        warnings += [caution.message for caution in prediction.warnings if caution.kind != "few_runs"]
    return Advice(decisions, warnings)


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
    return Outlook(expected, limit, evidence.runs, evidence.killed, basis, backed, unfamiliar, most or math.inf)
