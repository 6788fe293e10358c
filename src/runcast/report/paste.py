"""Limits as a line to paste. It holds no user's text, and rounds upward."""

import math
from collections.abc import Mapping

from runcast.run import SCHEDULERS, Resource, Run
from runcast.schedulers.slurm.units import MIB, format_memory, format_time
from runcast.workflows.exports import nextflow, snakemake

EXPORTS = ("snakemake", "nextflow", "htcondor")


def engine_of(source: str | None) -> str:
    """What ran it; Slurm where that is unknown. A merged run names the engine first."""
    return next((name for name in (*EXPORTS, "pbs") if (source or "").startswith(name)), "slurm")


def line(engine: str, limits: Mapping[Resource, float], like: Run) -> str:
    """Empty without limits. A workflow engine gets the same room for itself as `export` gives it."""
    if not limits:
        return ""
    settings = [_setting(engine, resource, limit, like) for resource, limit in limits.items()]
    start, between = {"slurm": ("#SBATCH ", " "), "pbs": ("#PBS -l ", ","), "snakemake": ("resources: ", ", ")}.get(
        engine, ("", "\n")
    )
    return start + between.join(settings)


def _setting(engine: str, resource: Resource, limit: float, like: Run) -> str:
    if engine == "nextflow":
        directive = nextflow.DIRECTIVES[resource]
        return f"{resource} '{math.ceil((limit + directive.extra) / directive.unit)} {directive.unit_name}'"
    if engine == "snakemake":
        extra = 0 if (like.source or "").rpartition("+")[2] in SCHEDULERS else snakemake.START_UP[resource]
        return (
            f"{'runtime' if resource == 'time' else 'mem_mb'}={math.ceil((limit + extra) / snakemake.UNITS[resource])}"
        )
    if resource == "time":
        minutes = math.ceil(limit / 60)
        return {
            "slurm": f"--time={format_time(limit)}",
            "pbs": f"walltime={minutes // 60:02}:{minutes % 60:02}:00",
            "htcondor": f"allowed_execute_duration = {math.ceil(limit)}",
        }[engine]
    return {
        "slurm": f"--mem={format_memory(limit)}",
        "pbs": f"mem={math.ceil(limit * (like.nodes or 1) / MIB)}mb",  # PBS counts it over the whole job
        "htcondor": f"request_memory = {math.ceil(limit / MIB)}",
    }[engine]
