"""Rules on a user's recent jobs, rebuilt from their descriptions, and replayed over a cluster's log."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median_high

import pandas as pd

from benchmarks.score import histories

_JOBS_REMEMBERED = 15
_DAY_S = 86400
_RESOURCES = {"s": ("runtime_s", 900), "memory_bytes": ("peak_memory_bytes", 2**28)}  # its column, and a margin

Recent = list[tuple[float, float]]  # what each used and requested, the latest last


def last_two(recent: Recent, request: float, unit: str) -> tuple[float, float]:
    """Tsafrir et al.: the mean of the user's last two jobs. The request stays the limit."""
    return fmean(used for used, _ in recent[-2:]), request


def cesnet(recent: Recent, request: float, unit: str) -> tuple[float, float]:
    """CESNET's rule: the largest share of a request that the user lately used, with a margin."""
    expected = request * max(used / asked for used, asked in recent)
    return expected, expected * (2 if unit == "s" and expected > _DAY_S else 1) + _RESOURCES[unit][1]


def same_name(recent: Recent, request: float, unit: str) -> tuple[float, float]:
    """As a careful user does: the middle of that job's last three runs, and from five on a quarter over their most."""
    used = [amount for amount, _ in recent]
    return median_high(used[-3:]), 1.25 * max(used) + _RESOURCES[unit][1] if len(used) >= 5 else request


RULES = {"last-two": last_two, "cesnet": cesnet, "same-name": same_name}


def backtest(peer: str, path: Path) -> pd.DataFrame:
    """An answer for each job, from the jobs that had ended when it was submitted. A trace's processes are its users."""
    if path.name == "trace.csv":
        log = histories.read_trace(path).eval("user = task", engine="python")
    else:
        log = histories.read_log(path) if path.suffix == ".swf" else histories.read(path)
    answers = log[["id"]].copy()
    for unit in (unit for unit in _RESOURCES if f"requested_{unit}" in log):
        answers[[f"expected_{unit}", f"limit_{unit}"]] = list(_answers(peer, log, unit))
    return answers


def _answers(peer: str, log: pd.DataFrame, unit: str) -> Iterator[tuple[float, float]]:
    ended, running = defaultdict(lambda: deque(maxlen=_JOBS_REMEMBERED)), []
    for job in log.itertuples():
        while running and running[0][0] <= job.submitted:
            _, key, *amounts = heapq.heappop(running)
            ended[key].append(amounts)
        key = (job.user, job.task if peer == "same-name" else "")
        used, request = getattr(job, _RESOURCES[unit][0]), getattr(job, f"requested_{unit}")
        yield RULES[peer](list(ended[key]), request, unit) if ended[key] else (request, request)
        if used > 0 and request > 0:
            heapq.heappush(running, (job.ended, key, min(used, request), request))
