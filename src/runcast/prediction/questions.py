"""From what a user types to a job that a model can be asked about."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from runcast import units
from runcast.errors import InputError
from runcast.resources import RESOURCES
from runcast.run import Job, Run, Task, Value

NUMERIC_FIELDS = ("cpus", "gpus", "nodes", "requested_s", "requested_memory_bytes")
FIELDS = (*NUMERIC_FIELDS, "machine", "scale")
"""The names that set a job's own fields, and not a feature."""


def parse_text(name: str, text: str) -> Value:
    if text.startswith("@"):
        return size_of(Path(os.path.expanduser(text[1:])), name)
    if name == "requested_s" and (seconds := units.parse_duration(text)) is not None:
        return seconds
    return text if name == "machine" else units.parse_value(text, name)


def size_of(path: Path, name: str) -> float:
    """The bytes in a file, or in all the files below a folder."""
    try:
        files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
        return float(sum(file.stat().st_size for file in files))
    except OSError as error:
        raise InputError(f"can't take {name} from the size of {path}: {error.strerror}. Check the path.") from None


def job_of(task: Task, values: Mapping[str, Value]) -> Job:
    fields: dict[str, Any] = {name: value for name, value in values.items() if name in FIELDS}
    for name, value in fields.items():
        if name in NUMERIC_FIELDS and (isinstance(value, str) or value < 0):
            raise InputError(f"{name}={units.format_value(value)} won't do. Give an amount that isn't negative.")
    if fields.get("scale", "full") not in ("full", "down"):
        raise InputError(f"scale={fields['scale']} won't do. Give full or down.")
    features = {name: value for name, value in values.items() if name not in FIELDS}
    return Job(task=task.name, user=task.owner or None, features=features, **fields)


def job_like(run: Run, task: Task) -> Job:
    """The same job, to be submitted now."""
    fields: dict[str, Any] = {name: getattr(run, name) for name in ("cpus", "gpus", "nodes", "machine", "scale")}
    fields |= {f"requested_{row.unit}": run.request(resource) for resource, row in RESOURCES.items()}
    source = "sbatch" if run.job_name else run.source
    return Job(task=task.name, user=task.owner or None, source=source, features=run.features, **fields)


def completed(job: Job, last: Run | None) -> tuple[Job, dict[str, Value]]:
    """A job runs on what its task's last run did; a scheduler's is like that in all that isn't said. Gives that too."""
    if last is None:
        return job, {}
    like = job_like(last, Task(job.task))
    unsaid = (name for name in FIELDS[:-1] if last.scheduled and getattr(job, name) is None)
    assumed: dict[str, Any] = {name: value for name in unsaid if (value := getattr(like, name)) is not None}
    return replace(job, source=like.source, **assumed), assumed
