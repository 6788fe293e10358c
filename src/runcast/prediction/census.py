"""How many runs of each task, stem or user had ended at any moment, and how they ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from runcast.arrays import Bools, Floats, Ints
from runcast.features.job_table import JobTable, look_up, tables_of_jobs
from runcast.limits.estimates import Track
from runcast.resources import Resource
from runcast.run import Run


@dataclass(frozen=True)
class Census:
    """A row for each run, by key and then by end, with its key's track once it had ended. The last row is empty."""

    keys: Ints  # distinct, sorted
    group: Ints  # each row's place in `keys`
    ended: Floats
    track: Track

    @cached_property
    def _places(self) -> NDArray[np.complex128]:
        """Complex numbers sort by their real part, and then by the imaginary."""
        return np.asarray(self.group + 1j * self.ended)

    def at(self, keys: Ints, moments: Floats) -> Track:
        rows = np.full(len(keys), -1)
        if len(self.keys):
            group, known = look_up(self.keys, keys)
            last = np.searchsorted(self._places, group + 1j * moments, "right") - 1
            rows = np.where(known & (self.group[last] == group), last, -1)
        return self.track.take(rows)

    def folded(self) -> "Census":
        """With no more than it takes to answer for later moments."""
        last = np.flatnonzero(np.diff(self.group, append=-1))
        return Census(self.keys, self.group[last], self.ended[last], self.track.take(np.append(last, -1)))


def census_of(runs: JobTable, keys: Ints, wanted: Bools | bool = True) -> Census:
    """Of those of the `wanted` runs that tell of the resource."""
    rows = np.flatnonzero(runs.telling() & wanted)
    rows = rows[np.lexsort((runs.ended[rows], keys[rows]))]
    distinct, first, group = np.unique(keys[rows], return_index=True, return_inverse=True)

    def so_far(flags: Bools) -> Ints:
        total = flags.cumsum()
        return np.append(total - (total - flags)[first][group], 0).astype(np.int32)

    track = Track(so_far(np.ones(len(rows), bool)), so_far(runs.killed[rows]), so_far(~runs.accounted[rows]))
    return Census(distinct, group, runs.ended[rows], track)


def track_of(runs: Sequence[Run], resource: Resource) -> Track:
    """Once all have ended. At least one tells of the resource."""
    return census_of(tables_of_jobs(runs)[resource], np.zeros(len(runs), int)).track.take(np.array([-2]))
