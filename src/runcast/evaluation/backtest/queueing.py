"""Whether asking for less starts jobs sooner: the replayed runs in a simulated queue, under each kind of limit.

A cluster is one pool of CPUs, which starts with the jobs that the log had in it, and jobs arrive when they did. One
that outlasts its ask is killed, and joins the end of the queue with its request. The result is chaotic: on Curie's
log, 2% more CPUs can move the change in wait by 20 points.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.errors import InputError
from runcast.evaluation.backtest.backfilling import Workload, starts
from runcast.evaluation.backtest.result import Backtest, Policy, Schedule, Simulation
from runcast.features.queue import UNLIMITED_S, QueueLog
from runcast.prediction.wait.history import ClusterLog
from runcast.units import counted

_FULL = 0.99  # of the time in use, no more CPUs were busy. On four public logs, that is within 5% of the machine
_SHORTEST_S = 10  # the usual bound in bounded slowdown (Feitelson and others, 1997)


def with_queue(result: Backtest, clusters: Sequence[ClusterLog]) -> Backtest:
    """Each cluster is simulated apart, and their jobs are tallied together."""
    runs = result.runs
    request_s = np.where(np.isnan(runs.requested_s), UNLIMITED_S, runs.requested_s)
    limits = {Policy("request"): request_s}
    limits |= {each.policy: np.fmin(each.ask, request_s) for each in result.time if each.policy.risk}
    limits[Policy("exact")] = request_s
    recorded_s, runtime_s, *waits = np.full((2 + len(limits), len(runs)), np.nan)
    reruns, cpus = np.zeros(len(limits), int), {}
    for cluster in clusters:
        rows, places = cluster.find(runs.number)
        if not len(rows) or len(np.unique(cluster.log.requests.user)) < 2:
            continue
        log = cluster.log
        recorded_s[places], runtime_s[places] = (log.started - log.eligible)[rows], (log.ended - log.started)[rows]
        jobs, inside, cpus[cluster.name] = _workload(log, rows)
        jobs.request_s[inside] = np.ceil(request_s[places])
        for index, (policy, asks) in enumerate(limits.items()):
            limit_s = jobs.request_s.copy()
            limit_s[inside] = jobs.runtime_s[inside] if policy.kind == "exact" else np.ceil(asks[places])
            limit_s = np.minimum(limit_s, jobs.request_s)
            waits[index][places] = (starts(jobs, limit_s, cpus[cluster.name]) - jobs.arrival)[inside]
            reruns[index] += ((limit_s < jobs.request_s) & (limit_s < jobs.runtime_s)).sum()
    if not cpus or np.isnan(runs.requested_s[~np.isnan(recorded_s)]).all():
        raise InputError(
            "--queue needs several users' jobs, with their requests and their times of submission and start, and "
            "the replayed runs lack those. Fill a store with `runcast sync --all-users`, or import a site's log."
        )
    simulated = [_tallied(*each, runtime_s) for each in zip(limits, waits, reruns.tolist(), strict=True)]
    notes = list(result.notes)
    if count := int(np.isnan(recorded_s).sum()):
        notes.append(f"The queue leaves out {counted(count, 'run')} without a recorded wait, or of a lone user.")
    found = Simulation(len(runs) - count, cpus, _tallied(None, recorded_s, 0, runtime_s), tuple(simulated))
    return replace(result, queue=found, notes=tuple(notes))


def _workload(log: QueueLog, rows: Ints) -> tuple[Workload, Ints, int]:
    """With the jobs that the replay finds running or pending; where `rows` are in it; and the cluster's CPUs."""
    first = log.eligible[rows[0]]
    is_present = log.ended > first
    is_present[rows] = True
    present = np.flatnonzero(is_present)
    present = present[np.argsort(log.started[present] >= first, kind="stable")]  # those that are running stay so
    log, done_s = log.take(present), np.maximum(first - log.started[present], 0)
    runtime_s, request_s = log.ended - log.started - done_s, np.maximum(log.requests.limit_s - done_s, 1)
    jobs = Workload(np.maximum(log.eligible, first), log.requests.cpus, runtime_s, request_s)
    order = np.argsort(present)
    return jobs, order[np.searchsorted(present[order], rows)], _capacity(log, first)


def _capacity(log: QueueLog, since: int) -> int:
    """No log's peak will do, since its clocks make jobs overlap."""
    moments, cpus = np.maximum(np.r_[log.ended, log.started], since), log.requests.cpus
    order = np.argsort(moments, kind="stable")
    busy, lasted_s = np.r_[-cpus, cpus][order].cumsum()[:-1], np.diff(moments[order])
    rising = np.argsort(busy)
    below_s = (lasted_s * (busy > 0))[rising].cumsum()
    return int(max(busy[rising][np.searchsorted(below_s, _FULL * below_s[-1])], cpus.max()))


def _tallied(policy: Policy | None, wait_s: Floats, reruns: int, runtime_s: Floats) -> Schedule:
    slowdown = np.maximum((wait_s + runtime_s) / np.maximum(runtime_s, _SHORTEST_S), 1)
    figures = np.nanmean(wait_s), np.nanpercentile(wait_s, 95), np.nanmean(slowdown)
    mean_s, p95_s, mean_slowdown = map(float, figures)
    return Schedule(policy, wait_s, mean_s, p95_s, mean_slowdown, reruns)
