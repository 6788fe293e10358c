"""How many things to fit at once."""

import os

_MOST = 10  # a login node has many cores, and many users


def cores() -> int:
    """Those that this process may use: in a job, fewer than the node has."""
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, _MOST)
