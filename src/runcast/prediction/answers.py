"""Jobs to predictions: the one path that every command takes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from runcast.arrays import Bools, Floats
from runcast.features.job_table import JobTable
from runcast.limits.distribution import SCORES, Distribution
from runcast.limits.thrifty import thrifty_limits
from runcast.prediction import warnings
from runcast.prediction.history import NAME, Learned
from runcast.prediction.history_warnings import about_history
from runcast.prediction.library import Library
from runcast.prediction.task_model import Evidence, TaskModel
from runcast.prediction.warnings import Caution
from runcast.run import RESOURCES, Job, Resource, Task, Value
from runcast.settings import Settings

COLUMNS = ("expected_s", "limit_s", "expected_memory_bytes", "limit_memory_bytes")


@dataclass(frozen=True)
class Estimates:
    """One resource, for several jobs. Where nothing is known, the row is NaN and the evidence None."""

    distribution: Distribution
    evidence: Sequence[Evidence | None]
    warnings: Sequence[Sequence[Caution]]
    jobs: JobTable
    pooled: Bools  # which jobs were for the history model
    learned: Learned | None  # what that model knew


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """What a job is expected to take (the median), and the limits that it exceeds with probability `risk`, each.

    A figure is None where no run tells of that resource. Memory is per node.
    """

    task: str
    risk: float
    expected_s: float | None
    limit_s: float | None
    expected_memory_bytes: float | None
    limit_memory_bytes: float | None
    evidence: Mapping[Resource, Evidence]
    warnings: tuple[Caution, ...]
    assumed: Mapping[str, Value] = field(default_factory=dict)  # taken from the last job of its name


def estimate(library: Library, jobs: Sequence[Job], resource: Resource) -> Estimates:
    logs = np.full((len(jobs), len(SCORES)), np.nan)
    evidence: list[Evidence | None] = [None] * len(jobs)
    cautions: list[Sequence[Caution]] = [()] * len(jobs)
    history, log, pooled = library.history_for(jobs, resource)
    if history and pooled.any():
        logs[pooled] = history.distribution(log.take(pooled)).logs
        for row in np.flatnonzero(pooled).tolist():
            evidence[row] = history.evidence(log, row)
    for model, rows in _by_model(library, jobs, np.flatnonzero(~pooled).tolist(), resource):
        asked = [jobs[row] for row in rows]
        logs[rows] = model.distribution(asked).logs
        for row, found in zip(rows, warnings.about_jobs(model, asked, resource), strict=True):
            evidence[row], cautions[row] = model.evidence, found
    return Estimates(Distribution(logs), evidence, cautions, log, pooled, history.learned if history else None)


def _by_model(
    library: Library, jobs: Sequence[Job], rows: Sequence[int], resource: Resource
) -> list[tuple[TaskModel, list[int]]]:
    """Tasks that borrow from one stem share a model, and are answered together."""
    by_task = defaultdict(list)
    for row in rows:
        by_task[Task(jobs[row].task, jobs[row].owner)].append(row)
    groups: dict[int, tuple[TaskModel, list[int]]] = {}
    for task, members in by_task.items():
        if model := library.model_for(task, resource):
            groups.setdefault(id(model), (model, []))[1].extend(members)
    return list(groups.values())


def limits_of(
    distribution: Distribution,
    jobs: JobTable,
    resource: Resource,
    settings: Settings,
    thrifty: bool,
    learned: Learned | None = None,
) -> Floats:
    """The limits, within the floor and the ceiling. `learned` is the history model, where these come from that."""
    least, most = settings.floor(resource) or 0, settings.ceiling(resource)
    if not thrifty:
        return distribution.limit(settings.risk).clip(least, most)
    price = learned.price(settings.risk) if learned else None
    limits = thrifty_limits(distribution, jobs.request, jobs.width(resource), settings.risk, price).clip(least, most)
    return np.where(limits > jobs.request, jobs.request, limits)


def answer(library: Library, jobs: Sequence[Job], settings: Settings, *, thrifty: bool = False) -> list[Prediction]:
    estimates = {resource: estimate(library, jobs, resource) for resource in RESOURCES}
    figures = []
    capped: defaultdict[int, list[Caution]] = defaultdict(list)
    for resource, found in estimates.items():
        limits = np.empty(len(jobs))
        for rows, learned in ((found.pooled, found.learned), (~found.pooled, None)):
            if rows.any():
                part = Distribution(found.distribution.logs[rows])
                limits[rows] = limits_of(part, found.jobs.take(rows), resource, settings, thrifty, learned)
        figures += [found.distribution.median(), limits]
        if (ceiling := settings.ceiling(resource)) and not thrifty:
            risks = found.distribution.risk_of(limits)
            for row in np.flatnonzero(found.distribution.limit(settings.risk) > ceiling).tolist():
                capped[row].append(warnings.about_ceiling(resource, ceiling, risks[row]))
    predictions = []
    for row, (job, values) in enumerate(zip(jobs, np.column_stack(figures).tolist(), strict=True)):
        evidence = {resource: known for resource, found in estimates.items() if (known := found.evidence[row])}
        cautions = [caution for found in estimates.values() for caution in found.warnings[row]] + capped[row]
        fewest = min((known.runs for known in evidence.values() if known.model != NAME), default=0)
        for resource, known in evidence.items():
            if known.model == NAME and (learned := estimates[resource].learned):
                cautions += about_history(learned, known, job, resource, settings.risk)
            else:
                cautions += warnings.about_evidence(known, job, resource)
                cautions += warnings.about_backing(fewest, settings.risk)
        expected_s, limit_s, expected_bytes, limit_bytes = (None if np.isnan(value) else value for value in values)
        predictions.append(
            Prediction(
                task=job.task,
                risk=settings.risk,
                expected_s=expected_s,
                limit_s=limit_s,
                expected_memory_bytes=expected_bytes,
                limit_memory_bytes=limit_bytes,
                evidence=evidence,
                warnings=tuple(dict.fromkeys(cautions)),
            )
        )
    return predictions
