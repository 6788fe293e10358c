"""Clusters' logs and Nextflow's traces as plain tables: a row for each job, in the order of submission."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

MOMENTS = ("submitted", "started", "ended")

SAMPLED = ("drac-graham",)
"""It has only the jobs that were pending at noon, so it shows nobody's first jobs, and no queue."""

_SWF = {0: "id", 1: "submitted", 2: "wait", 3: "runtime_s", 4: "cpus", 8: "requested_s", 10: "status", 11: "user"}
_SWF |= {13: "program", 14: "queue", 15: "partition"}
_SWF_START = 1e9  # its times count from the start of the log
_CONVERTED = {"runtime": "runtime_s", "request": "requested_s"}
_CONVERTED |= {"memory": "peak_memory_bytes", "requested_memory": "requested_memory_bytes"}


def name_of(path: Path) -> str:
    return re.split(r"-\d{4}|\.", path.name)[0]


def logs_in(data: Path) -> list[Path]:
    return [*sorted(data.glob("swf/*.swf.gz")), *sorted(data.glob("logs/*.csv.gz"))]


def read_log(path: Path) -> pd.DataFrame:
    """The jobs that ran and had a request. Times are in seconds, and what is unknown is NaN."""
    jobs = _swf(path) if ".swf" in path.suffixes else _converted(path)
    jobs = jobs[(jobs[["runtime_s", "cpus", "requested_s"]] > 0).all(axis=1) & (jobs.wait >= 0)]
    started = jobs.submitted + jobs.pop("wait")
    return jobs.assign(started=started, ended=started + jobs.runtime_s).sort_values("submitted", kind="stable")


def read_trace(path: Path) -> pd.DataFrame:
    """The tasks that completed, with their memory."""
    trace = pd.read_csv(path, na_values="-", dtype={"task_id": str}).query("status == 'COMPLETED'")
    tasks = {"id": trace.task_id, "task": trace.process, "state": "completed", "cpus": trace.cpus}
    tasks |= {"submitted": trace.submit / 1000, "ended": trace.complete / 1000}
    tasks |= {"runtime_s": np.maximum(trace.realtime / 1000, 1), "nodes": 1}
    tasks |= {"peak_memory_bytes": trace.peak_rss, "requested_memory_bytes": trace.memory}
    return pd.DataFrame(tasks).sort_values("submitted", kind="stable")


def write(jobs: pd.DataFrame, path: Path) -> Path:
    dated = jobs.assign(**{name: pd.to_datetime(jobs[name], unit="s", utc=True) for name in MOMENTS})
    dated.to_csv(path, index=False, float_format="%.0f")
    return path


def read(path: Path) -> pd.DataFrame:
    """What `write` wrote."""
    jobs = pd.read_csv(path, dtype=dict.fromkeys(("id", "task", "user"), str), keep_default_na=False, na_values=[""])
    return jobs.assign(**{name: pd.to_datetime(jobs[name]).map(pd.Timestamp.timestamp) for name in MOMENTS})


def _swf(path: Path) -> pd.DataFrame:
    log = pd.read_csv(path, sep=r"\s+", comment=";", header=None, usecols=list(_SWF), encoding_errors="replace")
    log = log.rename(columns=_SWF)
    status, (program, queue, partition) = log.pop("status"), (log.pop(_SWF[each]).astype(str) for each in (13, 14, 15))
    ends = {"completed": status == 1, "timeout": log.runtime_s >= log.requested_s, "cancelled": status == 5}
    return log.assign(
        id=log.id.astype(str),
        task="p" + program + "x",
        user="u" + log.user.astype(str),
        machine="q" + queue + "p" + partition,
        state=np.select(list(ends.values()), list(ends), "failed"),
        submitted=_SWF_START + log.submitted,
    )


def _converted(path: Path) -> pd.DataFrame:
    unknown = {name: [0, ""] for name in ("nodes", "memory", "requested_memory")}
    names = dict.fromkeys(("id", "task", "user", "machine"), str)
    return pd.read_csv(path, dtype=names, keep_default_na=False, na_values=unknown).rename(columns=_CONVERTED)
