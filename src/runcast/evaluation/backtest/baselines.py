"""The rule of thumb that a model has to beat."""

import numpy as np

from runcast.arrays import Floats
from runcast.features.job_table import JobTable
from runcast.features.recent import grouping_of


def last_two(log: JobTable, first: int) -> Floats:
    """For the jobs from row `first`, the mean of the user's last two (Tsafrir et al.); without a user, the task's."""
    keys = np.where(log.user == 0, log.task, log.user)
    past = np.flatnonzero(~np.isnan(log.used))
    if not len(past):
        return np.full(len(log) - first, np.nan)
    past = past[np.argsort(log.ended[past], kind="stable")]
    ended = np.searchsorted(log.ended[past], log.submitted[first:], "right")
    jobs, count = grouping_of(keys[past]).last(keys[first:], ended)
    last, before = log.used[past[jobs[:2]]]
    return np.where(count > 1, (last + before) / 2, np.where(count == 1, last, np.nan))
