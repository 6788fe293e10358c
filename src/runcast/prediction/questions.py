"""From what a user types to a job that a model can be asked about."""

import getpass
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runcast import units
from runcast.errors import InputError, suggestion
from runcast.run import Job, Task, Value, stem

if TYPE_CHECKING:
    from runcast.store.database import Store

NUMERIC_FIELDS = ("cpus", "gpus", "nodes", "requested_s", "requested_memory_bytes")
FIELDS = (*NUMERIC_FIELDS, "machine", "scale")
"""The names that set a job's own fields, and not a feature."""


def find_task(store: "Store", name: str, user: str | None = None, *, or_stem: bool = False) -> Task:
    """The task that a name means: the given user's, else one's own or the shared one, else the only one.

    With `or_stem`, a name that has no runs will do if others of its stem have.
    """
    found = store.tasks(name=name)
    if or_stem and not any(info.owner in (user or _me(), "") for info in found):
        found = found or store.tasks(stem=stem(name))
    if not found:
        if not (names := {info.name for info in store.tasks()}):
            raise no_runs(store, f'there is no task "{name}": ')
        raise InputError(f'there is no task "{name}".{suggestion(name, names)}')
    if user is not None:
        mine = [info for info in found if info.owner == user] or [info for info in found if not info.owner]
    else:
        mine = [info for info in found if info.owner in (_me(), "")]
    owners = sorted({info.owner for info in found})
    if mine or (user is None and len(owners) == 1):
        return Task(name, max(mine or found, key=lambda info: info.runs).owner)
    cause = f"{user} has no task" if user is not None else "several users have a task"
    raise InputError(f'{cause} "{name}". Pick one with --user: {", ".join(owners[:8])}{", ..." * (len(owners) > 8)}.')


def no_runs(store: "Store", lead: str = "") -> InputError:
    return InputError(f"{lead}the store {store.folder} has no runs yet. Add some with `runcast import FILE`.")


def _me() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


def parse_assignments(words: Iterable[str]) -> dict[str, Value]:
    """`reads=48M`, `input=4GB`, or `input=@path` for that file's size."""
    return {name: parse_text(name, text) for name, text in split_assignments(words).items()}


def split_assignments(words: Iterable[str]) -> dict[str, str]:
    values = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not (name and equals and text):
            raise InputError(f'"{word}" is not NAME=VALUE, such as reads=48e6 or input=@sample.fastq.')
        values[name] = text
    return values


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
    return of_task(Job(task=task.name, features=features, **fields), task)


def of_task(job: Job, task: Task) -> Job:
    """The job as one of this task's, whoever owns that."""
    return replace(job, task=task.name, user=task.owner or job.user, source="sacct" if task.owner else None)
