"""Which of the warnings apply to an answer of the history model."""

from collections.abc import Iterator

import numpy as np

from runcast.limits.distribution import SCORES, runs_to_back, score_of
from runcast.prediction.history import Learned
from runcast.prediction.task_model import Evidence
from runcast.prediction.warnings import Caution, about_evidence
from runcast.run import Job, Resource

_NOTICEABLE = 0.3  # a correction of this many normal scores: kills ran at about twice the risk


def about_history(learned: Learned, evidence: Evidence, job: Job, resource: Resource, risk: float) -> Iterator[Caution]:
    if evidence.runs:
        yield from about_evidence(evidence, job, resource)
    else:
        yield Caution(
            "few_runs",
            f"no job of its user's tells of {resource} yet, so this comes from other users' jobs. Allow more until "
            "it has run a few times.",
        )
    if (checked := len(learned.record)) < (needed := runs_to_back(risk)):
        yield Caution(
            "few_runs",
            f"the limits were checked on {checked:,} recent jobs, and a risk of {100 * risk:g}% takes {needed:,}, so "
            "they rest on the model's word. Allow more, or take a higher risk.",
        )
    if np.interp(score := score_of(risk), SCORES, learned.scores) - score > _NOTICEABLE:
        yield Caution(
            "drift",
            f"recent jobs took more {resource} than predicted too often, so the limits were widened. The work or the "
            "machines may have changed. They narrow again by themselves.",
        )
