"""Runs from `sacct --json`, releases 21.08 to 25.11."""

import re
from collections.abc import Iterator
from typing import Any

from runcast.readers.figures import MIB, SLURM_ENDED, amount, epoch, positive, slurm_state
from runcast.readers.json_values import JsonStream, dig, listed, word
from runcast.readers.reading import NEVER_STARTED, UNFINISHED
from runcast.readers.sacct.text import true_state
from runcast.readers.sacct.values import task_and_name
from runcast.readers.source import Source
from runcast.run import Run

_JOBS = re.compile(r'"jobs"\s*:\s*\[')
_SLURM = re.compile(r'"jobs"\s*:\s*\[\s*\]|"(job_id|allocation_nodes|derived_exit_code)"\s*:')
_NO_VALUE = 2**32 - 2  # and above: older releases print "unset" and "infinite" as numbers


def recognises(source: Source) -> bool:
    head = source.head
    return head.lstrip().startswith("{") and bool(_JOBS.search(head) and _SLURM.search(head))


def read(source: Source) -> Iterator[Run]:
    return source.kept(_runs(source), lambda run: (run.cluster, run.id, run.submitted, run.started))


def _runs(source: Source) -> Iterator[Run | str]:
    stream = JsonStream(source)
    stream.skip_past(_JOBS)
    for line, job in stream.items():
        if word(dig(job, "job_id")) and _state(dig(job, "state", "current")):
            yield _run(job, source)
        else:
            source.cut_off(line)


def _run(job: Any, source: Source) -> Run | str:
    """The run, or why there is none."""
    if not (state := SLURM_ENDED.get(_state(dig(job, "state", "current")) or "")):
        return UNFINISHED
    runtime_s, start = _number(job, "time", "elapsed"), _number(job, "time", "start")
    if start == 0 or job.get("nodes") == "None assigned" or (state == "cancelled" and runtime_s == 0):
        return NEVER_STARTED
    steps = listed(job.get("steps"))
    peak = max(map(_step_peak, steps), default=None) or None
    allocated, requested = (_tres(dig(job, "tres", kind)) for kind in ("allocated", "requested"))
    nodes = _number(job, "allocation_nodes") or allocated.get("node")
    request = positive(allocated.get("mem") or requested.get("mem"), MIB / (nodes or 1))
    task, name = task_and_name(word(job.get("name")) or "", word(dig(job, "comment", "job")) or "")
    cpu_s = (_number(job, "time", "total", "seconds") or 0) + (_number(job, "time", "total", "microseconds") or 0) / 1e6
    return Run(
        task=task or source.task(),
        id=_id(job),
        name=name or None,
        cluster=word(job.get("cluster")),
        source="sacct",
        state=true_state(state, peak, request, any(_state(dig(step, "state")) == "OUT_OF_MEMORY" for step in steps)),
        runtime_s=runtime_s,
        peak_memory_bytes=peak,
        requested_s=positive(_number(job, "time", "limit"), 60),
        requested_memory_bytes=request,
        cpus=allocated.get("cpu"),
        gpus=allocated.get("gres/gpu"),
        nodes=nodes,
        submitted=epoch(_number(job, "time", "submission")),
        started=epoch(start),
        ended=epoch(_number(job, "time", "end")),
        user=word(job.get("user")),
        machine=word(job.get("partition")),
        observed={"cpu_s": cpu_s} if cpu_s else {},
    )


def _id(job: Any) -> str | None:
    for group, member, mark in (("array", "task_id", "_"), ("het", "job_offset", "+")):
        leader, place = _number(job, group, "job_id"), _number(job, group, member)
        if leader and place is not None:
            return f"{leader:.0f}{mark}{place:.0f}"
    return word(job["job_id"])


def _step_peak(step: Any) -> float:
    """What a step used is, oddly, under `requested`."""
    return _tres(dig(step, "tres", "requested", "total")).get("mem", 0) / (_number(step, "nodes", "count") or 1)


def _state(value: Any) -> str | None:
    return slurm_state(word(value[0] if isinstance(value, list) and value else value) or "")


def _number(value: Any, *path: str) -> float | None:
    if isinstance(value := dig(value, *path), dict):
        value = value.get("number") if value.get("set", True) and not value.get("infinite") else None
    number = amount(value)
    return None if number is None or number >= _NO_VALUE else number


def _tres(entries: Any) -> dict[str, float]:
    named = (("/".join(filter(None, (word(dig(e, "type")), word(dig(e, "name"))))), e) for e in listed(entries))
    return {name: count for name, entry in named if (count := positive(dig(entry, "count"))) and count < 2**62}
