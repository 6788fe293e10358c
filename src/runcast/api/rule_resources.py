"""Functions for a Snakemake rule's `resources:`. They only read published models, so they are quick anywhere."""

from runcast import settings
from runcast.store.folder import StorePath, locate
from runcast.workflows.snakemake.resources import ResourceFunction, resource_function


def snakemake_mem_mb(default: int, *, risk: float | None = None, store: StorePath = None) -> ResourceFunction:
    """For `mem_mb=`: the ask for this job's inputs, wildcards and threads, times the attempt.

    `default`, in MB, holds until the rule has 10 runs, unless they show it to be too low.
    """
    return resource_function("memory", default, locate(store), settings.load(risk))


def snakemake_runtime(default: int, *, risk: float | None = None, store: StorePath = None) -> ResourceFunction:
    """For `runtime=`: the ask for this job's inputs, wildcards and threads, times the attempt.

    `default`, in minutes, holds until the rule has 10 runs, unless they show it to be too low.
    """
    return resource_function("time", default, locate(store), settings.load(risk))
