"""The ids of forgotten jobs. Each sync reads the end of the last one's stretch again, and must not bring them back."""

import time
from collections.abc import Collection, Sequence

from runcast.job_ids import job_id_of
from runcast.run import Run, Task
from runcast.store.database import Store

_NOTE = "forgotten"
_MOST = 50_000  # more than end at any site in that stretch


def latest_ids(store: Store, tasks: Sequence[Task] | None) -> set[str]:
    return {job_id for (job_id,) in store.columns(["id"], tasks, latest=_MOST) if job_id}


def add(store: Store, ids: Collection[str]) -> None:
    """An array's id stands for all its members."""
    moments = (store.note(_NOTE) or {}) | dict.fromkeys(ids, time.time())
    store.leave_note(_NOTE, dict(sorted(moments.items(), key=lambda pair: pair[1])[-_MOST:]))


def clear(store: Store) -> None:
    store.leave_note(_NOTE, {})


def without_forgotten(store: Store, runs: Sequence[Run]) -> list[Run]:
    """A job that has ended since is a new run."""
    moments = store.note(_NOTE) or {}

    def is_forgotten(run: Run) -> bool:
        moment = moments.get(run.id) or moments.get(job_id_of(run.id))
        return bool(moment and (run.ended or 0) <= moment)

    return [run for run in runs if not is_forgotten(run)]
