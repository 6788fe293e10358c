"""What the jobs like this one did, of those that had ended when it was submitted."""

from typing import NamedTuple

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.features.job_table import JobTable, look_up, mixed

DEPTH = 15
"""How many of a group's last jobs are looked at."""

_JOBS_AT_ONCE = 4096  # keeps the working arrays in the cache
_HAIR = 1e-12  # so that no rounding puts a limit below the request that it stands for
_GRACE = 0.05  # schedulers let a job run a little past its limit
_STEM = 2  # its place among the groups
_DAY_S = 86400.0
_NAME_BITS = {"user": 16, "machine": 4}  # of each hash, by which the model can tell them apart


def _groups(jobs: JobTable) -> list[Ints]:
    """The groups that each job is in, the narrowest first."""
    request, cpus = (np.nan_to_num(values).astype(float).view(np.int64) for values in (jobs.request, jobs.cpus))
    return [mixed(jobs.task, request, cpus), mixed(jobs.stem, request), jobs.stem, mixed(jobs.user, cpus), jobs.user]


class Grouping(NamedTuple):
    """`places` holds group × number of jobs + job, sorted: each group's jobs lie together, in the order they ended."""

    keys: Ints
    starts: Ints
    places: Ints

    def last(self, keys: Ints, ended: Ints) -> tuple[Ints, Ints]:
        """Of the first `ended` jobs, each key's last (`DEPTH` × keys, the latest first), and how many are real."""
        group, known = look_up(self.keys, keys)
        origin = group * len(self.places)
        stop = np.searchsorted(self.places, origin + ended * known)
        jobs = self.places[np.maximum(stop - np.arange(1, DEPTH + 1)[:, None], 0)] - origin
        return jobs.clip(0, len(self.places) - 1), np.minimum(stop - self.starts[group], DEPTH)


class Past(NamedTuple):
    """Ended jobs, in that order, indexed so that a question reads only the few that it needs."""

    ended: Floats
    need: Floats  # its logarithm
    completed: Floats
    groupings: tuple[Grouping, ...]

    def still_recent(self) -> Ints:
        """The jobs that any later job can look back on."""
        wanted = np.zeros(len(self.ended), bool)
        for grouping in self.groupings:
            jobs, counts = grouping.last(grouping.keys, np.full(len(grouping.keys), len(wanted)))
            wanted[jobs[np.arange(DEPTH)[:, None] < counts]] = True
        return np.flatnonzero(wanted)


def grouping_of(keys: Ints) -> Grouping:
    """From the keys of at least one job, in the order that they ended."""
    distinct, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return Grouping(distinct, counts.cumsum() - counts, np.sort(group * len(keys) + np.arange(len(keys))))


def past_of(log: JobTable) -> Past:
    """`log` has at least one job, is in the order of ending, and has every `need`."""
    groupings = tuple(map(grouping_of, _groups(log)))
    return Past(log.ended, np.log(log.need).astype(np.float32), log.completed.astype(np.float32), groupings)


class NetworkInputs(NamedTuple):
    """Jobs as the model sees them. The amounts are logarithms."""

    x: Floats
    anchors: Floats  # what each job's need may lie near: the request first, then what like jobs needed
    request: Floats  # NaN without one
    ceiling: Floats  # the request, or twice what its stem has lately needed, if more; infinite without a request


def describe(past: Past, jobs: JobTable) -> NetworkInputs:
    """Each job by the part of `past` that had ended when it was submitted. There is at least one job."""
    starts = range(0, len(jobs), _JOBS_AT_ONCE)
    parts = [_describe(past, jobs.take(slice(start, start + _JOBS_AT_ONCE))) for start in starts]
    return NetworkInputs(*map(np.concatenate, zip(*parts, strict=True)))


class _Window(NamedTuple):
    """A group's last jobs. `needs` is `DEPTH` × jobs, the latest first, and NaN beyond the `known` ones."""

    known: Ints
    needs: Floats
    completed: Floats
    age: Floats
    marks: Floats  # the last three needs, their median, and the least, median and most of all


_LAST, _BEFORE, _THIRD, _LATELY, _LEAST, _MIDDLE, _MOST = range(7)


def _window(past: Past, grouping: Grouping, keys: Ints, ended: Ints, submitted: Floats) -> _Window:
    jobs, count = grouping.last(keys, ended)
    real, columns = np.arange(DEPTH)[:, None] < count, np.arange(len(keys))
    needs = np.where(real, past.need[jobs], np.float32(np.nan))
    ranked = np.sort(needs, axis=0)
    lately = np.sort(needs[:3], axis=0)[np.minimum(count, 3) // 2, columns]
    marks = np.array([*needs[:3], lately, ranked[0], ranked[count // 2, columns], ranked[count - 1, columns]])
    age = np.where(count > 0, submitted - past.ended[jobs[0]], 0)
    return _Window(count, needs, past.completed[jobs] * real, age, marks)


def _describe(past: Past, jobs: JobTable) -> tuple[Floats, Floats, Floats, Floats]:
    ended = np.searchsorted(past.ended, jobs.submitted, "right")
    windows = [_window(past, *pair, ended, jobs.submitted) for pair in zip(past.groupings, _groups(jobs), strict=True)]
    base, unasked = np.log(jobs.request).astype(np.float32), np.isnan(jobs.request)
    for stand_in in (*(window.marks[_MOST] for window in windows), np.where(ended > 0, past.need[ended - 1], 0)):
        base = np.where(np.isnan(base), stand_in, base)
    hour = jobs.submitted % _DAY_S * (2 * np.pi / _DAY_S)
    rows = [base, unasked, *np.log(np.fmax([jobs.cpus, jobs.nodes], 1)), np.sin(hour), np.cos(hour)]
    rows += [(getattr(jobs, name) >> bit) & 1 for name, bits in _NAME_BITS.items() for bit in range(bits)]
    filled, nearest = [], base
    for window in reversed(windows):  # what a group lacks comes from the next wider one
        nearest = np.where(window.known > 0, window.marks[_LAST], nearest)
        filled.append(np.where(np.isnan(window.marks), nearest, window.marks))
        rows += _summary(window, filled[-1], base)
    user, _, _, same_request, same = filled
    anchors = np.array([base, *same, same_request[_LAST], user[_LAST], user[_MIDDLE]])
    request = np.log(jobs.request) + _HAIR
    most = windows[_STEM].marks[_MOST]
    ceiling = np.where(unasked, np.inf, np.where(most > base + _GRACE, most + np.log(2), request))
    return np.array([*rows, nearest], np.float32).T.copy(), anchors.T, request, ceiling


def _summary(window: _Window, marks: Floats, base: Floats) -> list[Floats]:
    """Shares of the request, how steady they were, how old, and how the jobs ended."""
    shares = marks - base
    from_last, from_middle = (np.abs(window.needs - marks[mark]) for mark in (_LAST, _MIDDLE))
    like = [apart < width for apart in (from_last, from_middle) for width in (0.1, 0.5)]
    counted = np.array([*like, window.needs > base - 0.02]).sum(axis=1, dtype=np.uint8)
    spreads = [from_last[_BEFORE], from_middle[_LAST], marks[_MOST] - marks[_LEAST]]
    return [
        *shares,
        *np.exp(np.minimum(shares[[_LAST, _LATELY, _MIDDLE, _MOST]], 0)),
        *np.log(np.fmax(spreads, 0) + 0.01),
        *(counted / (window.known + 1)),
        window.completed.sum(axis=0) / (window.known + 1),
        window.completed[0],
        np.minimum(window.known, 1),
        np.log1p(window.known),
        np.log1p(window.age),
    ]
