"""Rules on a user's recent jobs, rebuilt from their descriptions, and replayed over a cluster's log."""

import heapq
from collections import defaultdict, deque
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

_SWF_COLUMNS = {0: "id", 1: "submit", 2: "wait", 3: "runtime", 8: "request", 11: "user"}
_JOBS_REMEMBERED = 15
_DAY_S = 86400

Recent = list[tuple[float, float]]  # the run time and the request of each, the latest last


def last_two(recent: Recent, request: float) -> tuple[float, float]:
    """Tsafrir et al.: the mean of the user's last two jobs. The request stays the limit."""
    return fmean(runtime for runtime, _ in recent[-2:]), request


def cesnet(recent: Recent, request: float) -> tuple[float, float]:
    """CESNET's rule: the largest share of a request that the user lately used, with a margin."""
    expected = request * max(runtime / asked for runtime, asked in recent)
    return expected, expected * (2 if expected > _DAY_S else 1) + 900


RULES = {"last-two": last_two, "cesnet": cesnet}


def backtest(peer: str, path: Path) -> pd.DataFrame:
    """An answer for each job, from the jobs that had ended when it was submitted."""
    log = pd.read_csv(path, sep=r"\s+", comment=";", header=None, usecols=list(_SWF_COLUMNS))
    log = log.rename(columns=_SWF_COLUMNS)
    log = log.assign(end=log.submit + log.wait + log.runtime, runtime=np.minimum(log.runtime, log.request))
    ended, running, rows = defaultdict(lambda: deque(maxlen=_JOBS_REMEMBERED)), [], []
    for job in log.itertuples():
        while running and running[0][0] <= job.submit:
            _, user, runtime, request = heapq.heappop(running)
            ended[user].append((runtime, request))
        recent = list(ended[job.user])
        rows.append((job.id, *(RULES[peer](recent, job.request) if recent else (job.request, job.request))))
        heapq.heappush(running, (job.end, job.user, job.runtime, job.request))
    return pd.DataFrame(rows, columns=["id", "expected_s", "limit_s"])
