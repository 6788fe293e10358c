"""The wait model, learning as a log advances. Training is the last stretch of such a replay; a backtest is more."""

from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from runcast.arrays import Floats, Ints
from runcast.features import queue as features
from runcast.features.queue import QueueLog, WaitInputs, logged
from runcast.limits.distribution import LEVELS, SCORES, Distribution
from runcast.models.wait.training import MEMORY, Trainer
from runcast.prediction.wait import history
from runcast.prediction.wait.live import (
    ENOUGH_JOBS,
    KEY,
    Calibrated,
    LatestWaits,
    WaitModel,
    WaitShelf,
    WaitShelves,
    in_seconds,
)
from runcast.store import published
from runcast.store.database import Store

_ROUND_SHARE = 0.02
_LONGEST_ROUND = 250
_RECORD = 4000
_PRECISION = 0.05  # of a wait's logarithm


class Replay:
    """Questions in the order of their moments, each answered by what had been learned before it."""

    def __init__(self, inputs: WaitInputs, moments: Ints, started: Ints) -> None:
        self.inputs, self.moments, self.started = inputs, moments, started

    def rounds(self, first: int) -> Iterator[tuple[slice, Distribution]]:
        done = max(first, ENOUGH_JOBS // 2)
        self.trainer = Trainer(*self.inputs, np.ones(len(self.moments)), done)
        while done < len(self.moments):
            rows = slice(done, done + min(int(_ROUND_SHARE * done) + 1, _LONGEST_ROUND))
            network, scores = self.learned(done, self.moments[done])
            logs = network.quantiles(self.inputs.x[rows], self.inputs.anchors[rows], LEVELS)
            yield rows, in_seconds(logs, scores)
            done = rows.stop

    def learned(self, known: int, now: int) -> Calibrated:
        return Calibrated(self.trainer.advance(known, partial(self._observed, now)), SCORES)

    def finished(self) -> Calibrated:
        deque(self.rounds(len(self.moments) - _RECORD), maxlen=0)
        return self.learned(len(self.moments), self.started.max() + 1)

    def _observed(self, now: int, rows: Ints) -> tuple[Floats, Floats]:
        logs = logged(np.minimum(self.started[rows], now) - self.moments[rows])
        least = np.where(logs > _PRECISION, logs - _PRECISION, -np.inf)
        return least, np.where(self.started[rows] < now, logs + _PRECISION, np.inf)


def publish_waits(store: Store) -> None:
    """Train each cluster's model, if any run has changed."""
    shelves = published.load_or_withdraw(store.folder, KEY, WaitShelves)
    if not store.can_write or (shelves and shelves.stamp == store.changes()):
        return
    stamp, rows = store.changes(), list(store.columns(history.FIELDS))
    logs = history.logs_of(dict(zip(history.FIELDS, zip(*rows, strict=True), strict=True))) if rows else ()
    with threadpool_limits(1):
        published.publish(store.folder, KEY, WaitShelves({each.cluster: fit_waits(each.log) for each in logs}, stamp))


def fit_waits(log: QueueLog) -> WaitShelf:
    if (count := len(log.eligible)) < ENOUGH_JOBS:
        return WaitShelf()
    rows = np.arange(max(count - MEMORY, 0), count)
    on_arrival = Replay(features.on_arrival(log, rows), log.eligible[rows], log.started[rows]).finished()
    partitions, one, jobs = np.unique(log.requests.partition[rows], return_index=True, return_counts=True)
    capacity = features.capacities(log, rows[one], np.full(len(one), log.ended.max() + 1))
    users = np.unique(log.requests.user)
    until = float(log.eligible[-1] // 3600 * 3600)
    model = WaitModel(on_arrival, _fit_pending(log, rows), len(users) > 1, partitions, jobs, capacity, until)
    return WaitShelf(model, LatestWaits(log.take(log.still_latest()), users))


def landmarks(log: QueueLog, rows: Ints) -> tuple[Ints, Ints]:
    """Jobs, and moments at which they were still pending. Ages are drawn blind to the wait, or they would betray it."""
    ages = (4 ** (np.arange(12) + np.random.default_rng(0).random((len(rows), 1)))).astype(int) - 1
    moments = log.eligible[rows, None] + ages
    job, age = np.nonzero(moments <= log.started[rows, None])
    order = np.argsort(moments[job, age], kind="stable")[:: -(-len(job) // MEMORY) or 1]
    return rows[job[order]], moments[job, age][order]


def _fit_pending(log: QueueLog, rows: Ints) -> Calibrated | None:
    rows, moments = landmarks(log, rows)
    if len(rows) < ENOUGH_JOBS:
        return None
    inputs = features.while_pending(log, rows, moments, features.capacities(log, rows, moments))
    return Replay(inputs, moments, log.started[rows]).finished()
