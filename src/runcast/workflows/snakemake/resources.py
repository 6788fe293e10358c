"""The full model as a function in a rule's `resources:`. Snakemake calls it on compute nodes too."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from runcast.engines import SNAKEMAKE
from runcast.limits.policy import Reason
from runcast.prediction.answers import answer
from runcast.prediction.models import Models
from runcast.resources import Resource
from runcast.run import Job, Value, current_user
from runcast.settings import Settings
from runcast.store.published import UnusableModelError
from runcast.workflows.snakemake.jobs import ASKED_ABOUT, job_of_rule

ResourceFunction = Callable[[Any, Any, int, int, str], int]

_models = cache(Models)


def resource_function(resource: Resource, default: int, folder: Path, settings: Settings) -> ResourceFunction:
    name, step = SNAKEMAKE.directives[resource][:2]
    request = np.array([default * step], float)

    def first_attempt(job: Job) -> tuple[int, str | None]:
        """And what kept it at the default, if that is worth telling."""
        try:
            models = _models(folder)
            job = replace(job, user=(models.pooled and models.pooled.only_owner) or current_user())
            (found,) = answer(
                models, [job], settings, adjust=lambda _, each: each._replace(request=request, is_default=True)
            )
        except UnusableModelError as error:
            return default, str(error).rstrip(".")
        ask = found.asks[resource]
        return round((ask.amount or 0) / step), None if ask.reason == Reason.NONE_TO_SPARE else ask.why

    def amount(wildcards: Any, input: Any, threads: int, attempt: int, rulename: str) -> int:  # Snakemake's names
        ASKED_ABOUT.add(rulename)
        # For a file that doesn't exist yet, `size` raises what tells Snakemake to ask again later.
        known: dict[str, Value] = {"input_files": float(len(input)), "input_bytes": float(input.size)} if input else {}
        first, why = first_attempt(job_of_rule(rulename, dict(wildcards.items()), threads, known))
        if why:
            warnings.warn(f"runcast: {rulename} keeps {name}={default}: {why}.", stacklevel=1)
        return int(min(first * attempt, max(settings.ceiling(resource) / step, 1)))

    return amount
