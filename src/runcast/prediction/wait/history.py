"""The store's runs as each cluster's queue."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from runcast.arrays import Ints
from runcast.features.job_table import Columns, hashed
from runcast.features.queue import QueueLog, requests_of

FIELDS = ("cluster", "user", "machine", "cpus", "gpus", "requested_s", "submitted", "started", "ended", "runtime_s")


class ClusterLog(NamedTuple):
    cluster: str
    log: QueueLog
    places: Ints  # each job's, in the columns


def logs_of(columns: Columns) -> Iterator[ClusterLog]:
    """From the columns named in `FIELDS`, the runs that have a time of submission and a start no earlier."""
    cpus, gpus, limit_s, submitted, started, ended, runtime_s = (np.array(columns[each], float) for each in FIELDS[3:])
    cluster, user, partition = (_hashes(columns, name) for name in FIELDS[:3])
    ended = np.fmax(np.where(np.isnan(ended), started + runtime_s, ended), started)
    usable = (submitted >= 0) & (started >= submitted)
    times = (np.where(usable, each, 0).astype(np.int64) for each in (submitted, started, ended))
    log = QueueLog(requests_of(user, partition, cpus, gpus, limit_s), *times)
    for name in sorted({name or "" for name in columns["cluster"]}):
        if len(places := np.flatnonzero(usable & (cluster == hashed(name)))):
            places = places[np.argsort(log.eligible[places], kind="stable")]
            yield ClusterLog(name, log.take(places), places)


def _hashes(columns: Columns, field: str) -> Ints:
    hashes = {name: hashed(name) for name in set(columns[field])}
    return np.array([hashes[name] for name in columns[field]], np.int64)
