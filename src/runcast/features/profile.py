"""The I/O profile of runs: bytes and bandwidths, read and written. It is known only afterwards."""

import re
from collections.abc import Sequence

import numpy as np

from runcast.arrays import Floats
from runcast.run import Run

# Each source has its own names: `read_bytes`, `rchar`, `io_in`, `Bytes Written`, `DiskWrite`.
_OF_IO = re.compile(r"(?<!th)read|writ|[rw]char|bandwidth|(?<![a-z])(io|bw)(?![a-z])", re.IGNORECASE)


def profile_names(runs: Sequence[Run]) -> list[str]:
    """The observed numbers that describe input and output."""
    names = {name for run in runs for name, value in run.observed.items() if not isinstance(value, str)}
    return sorted(filter(_OF_IO.search, names))


def io_profile(runs: Sequence[Run]) -> Floats:
    """Runs × `profile_names`, with NaN where a run lacks one."""
    names = profile_names(runs)
    values = (run.observed.get(name, np.nan) for run in runs for name in names)
    numbers = [np.nan if isinstance(value, str) else value for value in values]
    return np.array(numbers, float).reshape(len(runs), len(names))
