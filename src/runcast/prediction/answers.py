"""Jobs to predictions: the one path that every command takes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from runcast.limits.distribution import SCORES, Distribution
from runcast.prediction import warnings
from runcast.prediction.library import Library
from runcast.prediction.task_model import Evidence, TaskModel
from runcast.prediction.warnings import Caution
from runcast.run import RESOURCES, Job, Resource, Task
from runcast.settings import Settings

COLUMNS = ("expected_s", "limit_s", "expected_memory_bytes", "limit_memory_bytes")


@dataclass(frozen=True)
class Estimates:
    """One resource, for several jobs. Where nothing is known, the row is NaN and the evidence None."""

    distribution: Distribution
    evidence: Sequence[Evidence | None]
    warnings: Sequence[Sequence[Caution]]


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


def estimate(library: Library, jobs: Sequence[Job], resource: Resource) -> Estimates:
    logs = np.full((len(jobs), len(SCORES)), np.nan)
    evidence: list[Evidence | None] = [None] * len(jobs)
    cautions: list[Sequence[Caution]] = [()] * len(jobs)
    for model, rows in _by_model(library, jobs, resource):
        asked = [jobs[row] for row in rows]
        logs[rows] = model.distribution(asked).logs
        for row, found in zip(rows, warnings.about_jobs(model, asked, resource), strict=True):
            evidence[row], cautions[row] = model.evidence, found
    return Estimates(Distribution(logs), evidence, cautions)


def _by_model(library: Library, jobs: Sequence[Job], resource: Resource) -> list[tuple[TaskModel, list[int]]]:
    """Tasks that borrow from one stem share a model, and are answered together."""
    by_task = defaultdict(list)
    for row, job in enumerate(jobs):
        by_task[Task(job.task, job.owner)].append(row)
    groups: dict[int, tuple[TaskModel, list[int]]] = {}
    for task, rows in by_task.items():
        if model := library.model_for(task, resource):
            groups.setdefault(id(model), (model, []))[1].extend(rows)
    return list(groups.values())


def answer(library: Library, jobs: Sequence[Job], settings: Settings) -> list[Prediction]:
    estimates = {resource: estimate(library, jobs, resource) for resource in RESOURCES}
    figures = []
    for resource, found in estimates.items():
        limits = found.distribution.limit(settings.risk)
        figures += [found.distribution.median(), limits.clip(settings.floor(resource) or 0, settings.ceiling(resource))]
    predictions = []
    for row, (job, values) in enumerate(zip(jobs, np.column_stack(figures).tolist(), strict=True)):
        evidence = {resource: known for resource, found in estimates.items() if (known := found.evidence[row])}
        cautions = [caution for found in estimates.values() for caution in found.warnings[row]]
        for resource, known in evidence.items():
            cautions += warnings.about_evidence(known, job, resource, settings.risk)
        predictions.append(
            Prediction(
                task=job.task,
                risk=settings.risk,
                **{name: None if np.isnan(value) else value for name, value in zip(COLUMNS, values, strict=True)},
                evidence=evidence,
                warnings=tuple(dict.fromkeys(cautions)),
            )
        )
    return predictions
