"""What a model says of some jobs: a distribution for each, and the facts that say how far to trust it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from runcast.arrays import Bools, Floats, Ints
from runcast.limits.distribution import SCORES, Distribution

if TYPE_CHECKING:
    from runcast.limits.correction import Record


class Track(NamedTuple):
    """Of the runs that speak for each job: those that completed, or were killed for this resource."""

    runs: Ints
    kills: Ints
    unaccounted: Ints  # no scheduler measured them, so they lack what an engine needs around a job

    def take(self, rows: Ints) -> "Track":
        return Track(*(column[rows] for column in self))


class Estimates(NamedTuple):
    """One resource. Each column has an entry for each job, or one for all. Names are empty where there is none."""

    distribution: Distribution
    track: Track
    borrowed: Bools | bool = False  # they are its user's other jobs, which say little of this one
    checked: Ints | int = 0  # the held-out runs behind its limit, if they are its own task's
    unfamiliar: Bools | bool = False  # it lies outside the range seen, or has a new category or machine
    missing: Sequence[str] = ("",)  # a feature that matters, and that the job lacks
    new_value: Sequence[str] = ("",)  # a feature's category that no run had, as NAME=VALUE
    recorded: Floats | float = np.inf  # the fewest runs that recorded one of the job's features...
    rarest: Sequence[str] = ("",)  # ...and that feature
    record: "Record | None" = None  # the pooled model's, by which thrifty limits price a kill


def unknown(count: int) -> Estimates:
    return Estimates(Distribution(np.full((count, len(SCORES)), np.nan)), Track(*np.zeros((3, 1), int)))
