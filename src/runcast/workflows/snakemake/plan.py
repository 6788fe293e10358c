"""The jobs that a Snakefile would run, from a dry run in which our logger plugin writes them down."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from runcast.errors import InputError, RuncastError
from runcast.workflows.snakemake.jobs import Announced, announced

PLAN_FILE = "RUNCAST_SNAKEMAKE_PLAN"
"""The variable that tells the plugin where to write."""

_UNLIMITED_CORES = 1024
_LINES_OF_ERROR = 12


class Planner:
    """The plugin's part."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, os.getcwd()
        self.jobs: list[Announced] = []

    def take(self, record: Any) -> None:
        match getattr(record, "event", None):
            case "workflow_started":
                self.folder = os.getcwd()
            case "job_info":
                self.jobs.append(announced(record, self.folder))

    def close(self) -> None:
        self.path.write_text(json.dumps([asdict(job) for job in self.jobs]))


def planned_jobs(snakefile: Path, cores: int | None, arguments: Sequence[str]) -> list[Announced]:
    """Parents first. Snakemake works in the Snakefile's folder, or above it if that is `workflow`."""
    if importlib.util.find_spec("snakemake") is None:
        raise RuncastError(f"reading {snakefile} takes Snakemake. Install it beside runcast: pip install snakemake")
    folder = snakefile.absolute().parent
    folder = folder.parent if folder.name == "workflow" else folder
    # Options of ours that take lists can't swallow the user's targets, since a flag comes last.
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(snakefile), "--directory", str(folder)]
    command += ["--cores", str(cores or _UNLIMITED_CORES), "--logger", "runcast", "--dry-run", *arguments]
    with tempfile.TemporaryDirectory() as scratch:
        plan = Path(scratch, "plan.json")
        environment = {**os.environ, PLAN_FILE: str(plan)}
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        if done.returncode or not plan.exists():
            said = done.stdout.decode(errors="replace").rpartition("Building DAG of jobs...")[2].strip()
            shown = "\n".join(f"  {line}" for line in said.splitlines()[-_LINES_OF_ERROR:])
            raise InputError(f"{snakefile}: Snakemake's dry run failed. Mend what it reports:\n{shown}")
        return [Announced(**job) for job in json.loads(plan.read_text())]
