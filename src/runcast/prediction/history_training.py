"""From a store's jobs to its history model."""

from collections import deque

import numpy as np
from threadpoolctl import threadpool_limits

from runcast.arrays import Ints
from runcast.features.job_table import JobTable
from runcast.features.recent import past_of
from runcast.limits.distribution import LEVELS, SCORES, Distribution
from runcast.prediction.history import USUAL, Census, HistoryModel
from runcast.prediction.history_replay import Replay
from runcast.run import Resource


def fit_history(log: JobTable, resource: Resource) -> HistoryModel:
    """`log` is in the order of submission, and has enough jobs to pool."""
    with threadpool_limits(1):  # the matrices are small, and a login node's many cores only slow them down
        replay = Replay(log, resource, len(log))
        deque(replay.rounds(), maxlen=0)
        learned = replay.learned_by(np.inf)
    pool, record = log.take(replay.pool), learned.record
    checked = Distribution(learned.corrected_record.logs)
    outcome = np.fmin(record.outcome, record.request)
    return HistoryModel(
        past=past_of(pool.take(past_of(pool).still_recent())),
        learned=learned,
        censuses={basis: _census(log, getattr(log, basis), record.job) for basis in ("task", "stem", "user")},
        errors=np.abs(np.fmin(checked.median(), record.request) / outcome - 1),
        held_out=np.interp(1 - checked.risk_of(outcome), LEVELS, SCORES),
    )


def _census(log: JobTable, keys: Ints, checked: Ints) -> Census:
    rows = np.flatnonzero(log.scheduled)[::-1]
    distinct, latest, group = np.unique(keys[rows], return_index=True, return_inverse=True)
    telling, last = log.telling()[rows], log.take(rows[latest])
    runs, killed = (np.bincount(group[each], minlength=len(distinct)) for each in (telling, telling & log.killed[rows]))
    usual = np.column_stack([getattr(last, name) for name in USUAL])
    return Census(distinct, runs, killed, usual, last.machine, np.searchsorted(distinct, keys[checked]))
