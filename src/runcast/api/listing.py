"""What the store holds, and forgetting part of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from runcast.api.frames import Frame, as_frame
from runcast.errors import InputError
from runcast.prediction.lookup import find_task, members
from runcast.run import MOMENTS, Run, Task
from runcast.store.database import Store, open_store
from runcast.store.folder import StorePath
from runcast.store.rows import to_record
from runcast.units import format_time

TASK_COLUMNS = ("task", "user", "runs", "killed", "median_runtime_s", "largest_peak_memory_bytes", "model")


def chosen_tasks(store: Store, task: str | None, user: str | None) -> list[Task] | None:
    """What one task's runs are stored under, a user's tasks, or None for all."""
    if task is not None:
        return [info.task for info in members(store, find_task(store, task, user))]
    if user is not None and not store.tasks(owner=user):
        raise InputError(f'no task belongs to "{user}". `runcast tasks` lists them with their users.')
    return None if user is None else [info.task for info in store.tasks(owner=user)]


@contextmanager
def listed_runs(
    task: str | None, user: str | None, store: StorePath
) -> Iterator[tuple[int, Callable[[int | None], Iterator[Run]]]]:
    """How many runs there are, and a way to go through the latest so many, so that a million needn't fit in memory."""
    with open_store(store) as opened:
        chosen = chosen_tasks(opened, task, user)
        yield next(opened.columns(["count(*)"], chosen))[0], lambda latest: opened.runs(chosen, latest=latest)


def task_names(store: StorePath) -> list[str]:
    with open_store(store) as opened:
        return sorted({info.name for info in (*opened.tasks(), *opened.job_names)})


def record_of(run: Run) -> dict[str, Any]:
    record = to_record(run)
    return record | {name: format_time(record[name]) for name in MOMENTS if record[name] is not None}


def runs(
    task: str | None = None, *, user: str | None = None, frame: Frame | None = None, store: StorePath = None
) -> Any:
    """The stored runs, or one task's, as the dicts of `runcast runs --format json`.

    With `frame="pandas"` or `"polars"`, a frame that `import_runs` takes back: a column for each field, then
    `features.NAME` and `observed.NAME`.
    """
    with open_store(store) as opened:
        records = [record_of(run) for run in opened.runs(chosen_tasks(opened, task, user))]
    if frame is None:
        return records
    for record in records:
        for group in ("features", "observed"):
            record.update({f"{group}.{name}": value for name, value in record.pop(group).items()})
    return as_frame(records, frame)


def tasks(*, user: str | None = None, frame: Frame | None = None, store: StorePath = None) -> Any:
    """A summary of each task, as the dicts of `runcast tasks --format json`, or as a pandas or polars `frame`."""
    from statistics import median

    times, peaks = defaultdict(list), defaultdict[tuple[str, str], float](float)
    with open_store(store) as opened:
        names = ("task", "owner", "state", "runtime_s", "peak_memory_bytes")
        for name, owner, state, runtime, peak in opened.columns(names, chosen_tasks(opened, None, user)):
            if state == "completed" and runtime is not None:
                times[name, owner].append(runtime)
            peaks[name, owner] = max(peaks[name, owner], peak or 0)
        found = opened.tasks(owner=user)
    medians = {key: median(values) for key, values in times.items()}
    rows = [
        (i.name, i.owner or None, i.runs, i.kills, medians.get(i.task), peaks[i.task] or None, i.model) for i in found
    ]
    records = [dict(zip(TASK_COLUMNS, row, strict=True)) for row in rows]
    return as_frame(records, frame) if frame else records


def forget(
    task: str | None = None,
    *,
    user: str | None = None,
    before: datetime | str | None = None,
    ids: Sequence[str] = (),
    everything: bool = False,
    store: StorePath = None,
) -> int:
    """Delete the runs that meet all the conditions given, and the models that learned from them. Gives their count.

    `before` is compared with a run's end. With no condition, `everything` must be set.
    """
    from runcast.prediction.task.choice import commons_key
    from runcast.store import published

    if not (everything or task is not None or user is not None or before or ids):
        raise InputError("say what to forget: a task, --user, --before DATE, --id ID, or --all.")
    if user == "":  # as from a variable that isn't set. It would stand for every task without an owner
        raise InputError("--user is empty. Give a name, or leave it out.")
    moment = None if before is None else _moment(before)
    with open_store(store) as opened:
        chosen = chosen_tasks(opened, task, user)
        if user and chosen:  # what is nobody's goes only if that user has none
            chosen = [each for each in chosen if each.owner] or chosen
        if not opened.tasks():
            return 0
    with open_store(store, write=True) as opened:
        count = opened.forget(chosen, before=moment, ids=[ids] if isinstance(ids, str) else list(map(str, ids)))
        if count:
            # Pooled and borrowed models hold traces of any task's runs, so all go, to be trained again.
            kept = [commons_key(info.task) for info in opened.tasks() if chosen and info.task not in chosen]
            published.withdraw_all(opened.folder, but=kept)
    return count


def _moment(before: datetime | str) -> float:
    try:
        return (datetime.fromisoformat(before) if isinstance(before, str) else before).timestamp()
    except ValueError:
        raise InputError(f'"{before}" is not a date. Give one such as 2025-06-30 or 2025-06-30T12:00Z.') from None
