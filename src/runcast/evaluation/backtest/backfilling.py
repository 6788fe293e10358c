"""First come, first served, with EASY backfilling (Lifka, 1995), on one pool of CPUs."""

import heapq
from typing import NamedTuple

import numpy as np

from runcast.arrays import Ints
from runcast.models.m5p.compiled import inlined, kernel


class Workload(NamedTuple):
    """Jobs in the order of arrival. Times are whole seconds."""

    arrival: Ints
    cpus: Ints
    runtime_s: Ints
    request_s: Ints


def starts(jobs: Workload, limit_s: Ints, capacity: int) -> Ints:
    """When the attempt that finishes each job starts.

    A job that outlasts a limit below its request is killed, and joins the end of the queue again, with its request.
    One that outlasts its request runs on, as the log says that it did. No job is wider than `capacity`.
    """
    arrival, cpus, runtime, request, limit = np.array([*jobs, limit_s], np.int64)
    return _schedule(arrival, cpus, runtime, request, limit, capacity)


@kernel
def _schedule(arrival: Ints, cpus: Ints, runtime: Ints, request: Ints, limit: Ints, free: int) -> Ints:
    count = len(arrival)
    start, queue, running, due = np.zeros((4, count), np.int64)  # `running` is in the order of `due`
    ends = [(1 << 62, 0)]
    arrived = queued = active = 0
    while arrived < count or active:
        now = min(ends[0][0], arrival[arrived]) if arrived < count else ends[0][0]
        while ends[0][0] == now:
            job = heapq.heappop(ends)[1]
            _remove(running, due, active, job, start[job] + limit[job])
            active, free = active - 1, free + cpus[job]
            if now < start[job] + runtime[job]:
                limit[job], queue[queued] = request[job], job
                queued += 1
        while arrived < count and arrival[arrived] == now:
            queue[queued] = arrived
            queued, arrived = queued + 1, arrived + 1
        kept, shadow, extra = 0, now, 0
        for place in range(queued):
            job = queue[place]
            is_in_time = not kept or now + limit[job] <= shadow
            if cpus[job] <= free and (is_in_time or cpus[job] <= extra):
                extra -= 0 if is_in_time else cpus[job]
                lasts = min(runtime[job], limit[job]) if limit[job] < request[job] else runtime[job]
                heapq.heappush(ends, (now + lasts, job))
                _insert(running, due, active, job, now + limit[job])
                start[job], active, free = now, active + 1, free - cpus[job]
                continue
            if not kept:
                shadow, extra = _reservation(running[:active], due, cpus, free - cpus[job], now)
            queue[kept] = job
            kept += 1
        queued = kept
    found: Ints = start
    return found


@inlined
def _reservation(running: Ints, due: Ints, cpus: Ints, spare: int, shadow: int) -> tuple[int, int]:
    """When the limits say that the first pending job can start, and how many CPUs it will leave over."""
    for place in range(len(running)):
        if spare >= 0 and due[place] > shadow:
            break
        spare, shadow = spare + cpus[running[place]], max(shadow, due[place])
    return shadow, spare


@inlined
def _insert(running: Ints, due: Ints, place: int, job: int, moment: int) -> None:
    while place and due[place - 1] > moment:
        running[place], due[place] = running[place - 1], due[place - 1]
        place -= 1
    running[place], due[place] = job, moment


@inlined
def _remove(running: Ints, due: Ints, active: int, job: int, moment: int) -> None:
    first = np.searchsorted(due[:active], moment)
    while running[first] != job:
        first += 1
    for place in range(first, active - 1):
        running[place], due[place] = running[place + 1], due[place + 1]
