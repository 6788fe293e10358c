"""What a job meets in the queue: the jobs that are pending and running, and the waits of those that started last.

A log and a live queue are the same table, and are counted by the same code. Sums are of whole numbers, so that not even
their rounding depends on what happened later.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from runcast.arrays import Bools, Floats, Ints
from runcast.features.job_table import mixed

OFFSET_S = 60
"""Waits are compared as log(wait + this): nobody minds whether a job took 1 second to start, or 10."""

NOT_YET = 1 << 38
"""The start or end of a job that hasn't had it. It is later than any date."""

LATEST = 64
"""No more than the last so many starts of any group count."""

_HORIZONS_S = (900, 3600, 4 * 3600, 16 * 3600)
_DAY_S = 86400
_SPAN = 2 * NOT_YET  # sets groups apart, so that one sorted array serves them all
_FINE = 1024  # logarithms are summed in steps of one over this


class Requests(NamedTuple):
    """Names are hashes. Times are whole seconds."""

    user: Ints
    partition: Ints
    cpus: Ints
    gpus: Ints
    limit_s: Ints

    def take(self, rows: Ints | Bools | slice) -> "Requests":
        return Requests(*(column[rows] for column in self))

    def groups(self) -> list[Ints]:
        """The site, the partition, the size class, the class of limit, the user, and the user's like jobs."""
        place = mixed(self.partition, np.sign(self.gpus))
        size, length = (np.log2(amount).astype(int) for amount in (self.cpus, self.limit_s))
        like = mixed(self.user, place, self.cpus, self.limit_s)
        classes = mixed(place, size // 2), mixed(place, size // 2, length // 2)
        return [np.zeros_like(place), place, *classes, self.user, like]


class QueueLog(NamedTuple):
    """Jobs in the order that they became eligible."""

    requests: Requests
    eligible: Ints
    started: Ints
    ended: Ints

    def take(self, rows: Ints | Bools | slice) -> "QueueLog":
        return QueueLog(self.requests.take(rows), self.eligible[rows], self.started[rows], self.ended[rows])

    def joined(self, other: "QueueLog") -> "QueueLog":
        requests = Requests(*map(np.concatenate, zip(self.requests, other.requests, strict=True)))
        return QueueLog(requests, *map(np.concatenate, zip(self[1:], other[1:], strict=True)))

    def identities(self) -> Ints:
        """What a job that has started is known by, in the accounts and in the queue alike."""
        return mixed(self.requests.user, self.requests.partition, self.started, self.ended)

    def still_latest(self) -> Bools:
        """The jobs whose waits a later job may yet be told of."""
        kept = np.zeros(len(self.started), bool)
        for keys in self.requests.groups():
            order = np.lexsort((self.started, keys))
            kept[order] |= np.searchsorted(keys[order], keys[order], "right") - np.arange(len(keys)) <= LATEST
        return kept


class Questions(NamedTuple):
    """Jobs that are asked about, each at its own moment."""

    requests: Requests
    moment: Ints
    seen: Ints  # how many of the log's jobs had become eligible by then
    capacity: Ints  # the most CPUs that had been busy at once: at the site, and in its partition


class WaitInputs(NamedTuple):
    x: Floats
    anchors: Floats  # waits that its own may well be near, as logarithms


def logged(wait_s: Floats | Ints) -> Floats:
    logs: Floats = np.log1p(np.maximum(wait_s, 0) / OFFSET_S)
    return logs


def requests_of(user: Ints, partition: Ints, cpus: Floats, gpus: Floats, limit_s: Floats) -> Requests:
    """NaN is unknown. A job without a limit is counted as if it had one of a month."""
    limit_s = np.fmin(np.where(limit_s > 0, limit_s, np.nan), 30 * _DAY_S)
    amounts = np.fmax(cpus, 1), np.fmax(gpus, 0), limit_s
    return Requests(user, partition, *(np.ceil(np.minimum(amount, 1e8)).astype(np.int64) for amount in amounts))


def capacities(log: QueueLog, rows: Ints, moments: Ints) -> Ints:
    """For these jobs, the most CPUs that had been busy at once before each moment: rows × (site, partition)."""
    found = []
    for keys in log.requests.groups()[:2]:
        group = np.unique(keys, return_inverse=True)[1]
        events = np.r_[log.ended, log.started] + np.tile(group, 2) * _SPAN
        order = np.argsort(events, kind="stable")
        busy = np.r_[-log.requests.cpus, log.requests.cpus][order].cumsum() + events[order] // _SPAN * _SPAN
        most = np.r_[0, np.maximum.accumulate(busy)][np.searchsorted(events[order], moments + group[rows] * _SPAN)]
        found.append(np.maximum(most - group[rows] * _SPAN, 1))
    return np.column_stack(found)


def on_arrival(log: QueueLog, rows: Ints) -> WaitInputs:
    """What these jobs of the log met as they became eligible."""
    moments = log.eligible[rows]
    return describe(log, Questions(log.requests.take(rows), moments, rows, capacities(log, rows, moments)))


def while_pending(log: QueueLog, rows: Ints, moments: Ints, capacity: Ints) -> WaitInputs:
    """For jobs of the log that are still pending at these moments: also their age, and how many are ahead."""
    seen = np.maximum(np.searchsorted(log.eligible, moments), rows + 1)
    x, anchors = describe(log, Questions(log.requests.take(rows), moments, seen, capacity))
    age, groups = logged(moments - log.eligible[rows]), log.requests.groups()
    ahead = [np.log1p(_ahead(groups[group], log.started, rows, moments)) for group in (1, 4, 5)]
    return WaitInputs(np.column_stack([x, age, *ahead]).astype(np.float32), np.c_[anchors, age].astype(np.float32))


def describe(log: QueueLog, asked: Questions) -> WaitInputs:
    """Only starts and ends strictly before a question's moment count, so a job's own start never does."""
    columns = [column.astype(np.float32) for column in _of_request(asked)]
    anchors: list[Floats] = [np.zeros(len(asked.moment))]
    for index, (keys, wanted) in enumerate(zip(log.requests.groups(), asked.requests.groups(), strict=True)):
        group = _Group(log, asked, keys, wanted)
        pending, latest = group.pending(), group.latest()
        found = [*pending, *latest, *group.running()]
        if index < asked.capacity.shape[1]:
            found += group.room(asked.capacity[:, index])
        columns += [column.astype(np.float32) for column in found]
        if index == 3:
            anchors.append(latest[2])
        if index == 5:
            anchors += [np.where(latest[-1] > 0, latest[0], anchors[1]), pending[-1]]
    return WaitInputs(np.column_stack(columns), np.column_stack(anchors).astype(np.float32))


def _of_request(asked: Questions) -> Iterator[Floats]:
    requests = asked.requests
    yield from (np.log(requests.cpus), np.log1p(requests.gpus), np.log(requests.limit_s))
    yield np.minimum(requests.cpus / asked.capacity[:, 1], 1)
    for period_s in (_DAY_S, 7 * _DAY_S):
        angle = asked.moment % period_s * (2 * np.pi / period_s)
        yield from (np.sin(angle), np.cos(angle))


class _Events:
    """Something that happens once to each job, sorted by group and then by when."""

    def __init__(self, when: Ints, until: Ints, base: Ints) -> None:
        self.order = np.argsort(when, kind="stable")
        ordered = when[self.order]
        self.first, self.stop = np.searchsorted(ordered, base), np.searchsorted(ordered, base + until)

    def total(self, amounts: Ints, last: int | None = None) -> Ints:
        """For each question, the sum over its group's events so far, or over the last few."""
        sums = np.r_[0, amounts[self.order].cumsum()]
        first = self.first if last is None else np.maximum(self.stop - last, self.first)
        total: Ints = sums[self.stop] - sums[first]
        return total

    def last(self, amounts: Ints, otherwise: Ints | int) -> Ints:
        return np.where(self.stop > self.first, np.r_[0, amounts[self.order]][self.stop], otherwise)


class _Group:
    """The jobs that share a key with each question."""

    def __init__(self, log: QueueLog, asked: Questions, keys: Ints, wanted: Ints) -> None:
        self.log, self.asked, self.now = log, asked, asked.moment
        bases = np.unique(np.r_[keys, wanted], return_inverse=True)[1] * _SPAN
        self.bases, self.base = bases[: len(keys)], bases[len(keys) :]
        self.arrivals = _Events(self.bases + np.arange(len(keys)), asked.seen, self.base)
        self.starts, self.ends = self._events(log.started), self._events(log.ended)
        self.ones, self.waits = np.ones(len(keys), int), (logged(log.started - log.eligible) * _FINE).astype(int)

    def pending(self) -> list[Floats]:
        """The count, CPUs and CPU time; the age of the last arrival; and the mean and the greatest age."""
        log, cpus, arrivals = self.log, self.log.requests.cpus, self.arrivals
        amounts = (self.ones, cpus, cpus * log.requests.limit_s, log.eligible)
        count, width, work, since = (arrivals.total(each) - self.starts.total(each) for each in amounts)
        all_started_by = np.maximum.accumulate((self.bases + log.started)[arrivals.order])
        oldest = np.r_[log.eligible[arrivals.order], 0][np.searchsorted(all_started_by, self.base + self.now)]
        return [
            np.log1p(count),
            np.log1p(width),
            np.log1p(np.maximum(work, 0) / 3600),
            (arrivals.last(log.started, 0) >= self.now) * 1.0,
            logged(np.minimum(self.now - arrivals.last(log.eligible, 0), 7 * _DAY_S)),
            logged((count * self.now - since) / np.maximum(count, 1)),
            logged(np.where(count > 0, self.now - oldest, 0)),
        ]

    def latest(self) -> list[Floats]:
        """The last wait, the means of the last few, the time since the last start, and how many there were."""
        starts = self.starts
        count = np.minimum(starts.stop - starts.first, LATEST)
        means = [starts.total(self.waits, last) / count.clip(1, last) / _FINE for last in (1, 4, 16, LATEST)]
        since = logged(np.minimum(self.now - starts.last(self.log.started, 0), 7 * _DAY_S))
        return [*means, since, np.log1p(count)]

    def running(self) -> list[Floats]:
        """The count, CPUs, CPU time left by their limits, and their mean wait."""
        log, cpus = self.log, self.log.requests.cpus
        amounts = (self.ones, cpus, cpus * (log.started + log.requests.limit_s), self.waits)
        count, width, until, waits = (self.starts.total(each) - self.ends.total(each) for each in amounts)
        left = np.maximum(until - width * self.now, 0)
        return [np.log1p(count), np.log1p(width), np.log1p(left / 3600), waits / np.maximum(count, 1) / _FINE]

    def room(self, capacity: Ints) -> list[Floats]:
        """How the job compares with the CPUs that are free, and with those that limits will soon set free."""
        log, cpus, wanted = self.log, self.log.requests.cpus, self.asked.requests.cpus
        ended = self.ends.total(cpus)
        free = np.maximum(capacity - self.starts.total(cpus) + ended, 0)
        found = [free / capacity, (free >= wanted) * 1.0, np.tanh(np.log((free + 1) / wanted) / 2)]
        for horizon_s in _HORIZONS_S:
            due = self._events(np.clip(log.started + log.requests.limit_s - horizon_s, log.started, log.ended))
            found.append(np.tanh(np.log((free + due.total(cpus) - ended + 1) / wanted) / 2))
        return found

    def _events(self, moments: Ints) -> _Events:
        return _Events(self.bases + moments, self.now, self.base)


def _ahead(keys: Ints, started: Ints, rows: Ints, moments: Ints) -> Ints:
    """How many earlier jobs of each row's group hadn't started by its moment, counted as in a Fenwick tree."""
    order = np.argsort(keys, kind="stable")
    edges = np.array([np.argsort(order)[rows], np.searchsorted(keys[order], keys[rows])])
    counts, starts = np.zeros(edges.shape, int), started[order]
    for level in range(len(keys).bit_length()):
        blocks = np.sort((np.arange(len(keys)) >> level) * _SPAN + starts, kind="stable")
        before = np.searchsorted(blocks, ((edges >> level) - 1) * _SPAN + moments)
        counts += (edges >> level & 1) * ((edges >> level << level) - before)
    ahead: Ints = counts[0] - counts[1]
    return ahead
