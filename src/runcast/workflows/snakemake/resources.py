"""The full model as a function in a rule's `resources:`. Snakemake calls it on compute nodes too."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from runcast.prediction.answers import estimate
from runcast.prediction.library import Library
from runcast.run import Resource, Value
from runcast.settings import Settings
from runcast.workflows.exports.snakemake import START_UP, UNITS
from runcast.workflows.snakemake.jobs import ASKED_ABOUT, job_of_rule

ResourceFunction = Callable[[Any, Any, int, int, str], int]


def resource_function(resource: Resource, default: int, folder: Path, settings: Settings) -> ResourceFunction:
    unit, floor, ceiling = UNITS[resource], settings.floor(resource), settings.ceiling(resource)

    def amount(wildcards: Any, input: Any, threads: int, attempt: int, rulename: str) -> int:  # Snakemake's names
        ASKED_ABOUT.add(rulename)
        # For a file that doesn't exist yet, `size` raises what tells Snakemake to ask again later.
        known: dict[str, Value] = {"input_files": float(len(input)), "input_bytes": float(input.size)} if input else {}
        job = job_of_rule(rulename, dict(wildcards.items()), threads, known)
        limit = float(estimate(_library(folder), [job], resource).distribution.limit(settings.risk)[0])
        first = default if math.isnan(limit) else math.ceil(max(limit + START_UP[resource], floor or 0) / unit)
        return min(first * attempt, max(math.floor(ceiling / unit), 1)) if ceiling else first * attempt

    return amount


@cache
def _library(folder: Path) -> Library:
    return Library(folder)
