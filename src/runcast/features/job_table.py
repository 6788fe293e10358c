"""Jobs as columns, for histories too long to hold as objects."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from runcast.arrays import Bools, Floats, Ints
from runcast.run import KILLED_FOR, SCHEDULERS, Job, Resource, stem

Columns = Mapping[str, Sequence[Any]]

TABLE_FIELDS = (
    "task", "user", "machine", "source", "state", "features", "cpus", "nodes", "submitted", "started", "ended",
    "runtime_s", "peak_memory_bytes", "requested_s", "requested_memory_bytes",
    "user_requested_s", "user_requested_memory_bytes",
)  # fmt: skip

KILLED_NEEDS = 2.0
"""A killed run is taken to have needed this many times what it got. Erring high keeps limits from sinking."""

UNTIMED = -1e10
"""Runs without any time stand before this moment, a second apart, in the order that they were stored in."""

_LEAST = 1e-3  # a run time of zero is real, but has no logarithm
_MIXER = np.int64(0x2545F4914F6CDD1D)
_SCHEDULER, _TABLE, _OTHER = range(3)
_STATES = {None: 0, "completed": 1, "timeout": 2, "out_of_memory": 3, "failed": 4, "cancelled": 5}


@dataclass(frozen=True)
class JobTable:
    """Jobs, as they bear on one resource. Names are hashes, and unknown numbers are NaN."""

    user: Ints  # the task's owner; 0 for none
    task: Ints  # with its owner, as is the stem
    stem: Ints
    machine: Ints
    features: Ints  # of their JSON, as stored; 0 for none
    scheduled: Bools  # a scheduler gave the account of it
    cpus: Floats
    nodes: Floats
    request: Floats  # the user's own, never a limit that we set
    submitted: Floats
    ended: Floats
    used: Floats
    need: Floats  # what it used, or more if it was killed for this resource
    killed: Bools
    completed: Bools

    def __len__(self) -> int:
        return len(self.user)

    def take(self, rows: Ints | Bools | slice) -> "JobTable":
        return JobTable(*(getattr(self, field.name)[rows] for field in fields(self)))

    def width(self, resource: Resource) -> Floats:
        """How many times over a limit is reserved: on each CPU, or on each node."""
        return _first(self.cpus if resource == "time" else self.nodes, 1.0)

    def telling(self) -> Bools:
        """The runs that show what success takes, or a lower bound on it."""
        return (self.completed | self.killed) & ~np.isnan(self.need)

    def outcomes(self) -> Floats:
        """`need`, but with killed runs spread down to what they got: a gap above a limit would make it jump."""
        chance = mixed(self.task, self.ended.view(np.int64), self.user, self.user) % 1021 / 1021
        return np.where(self.killed, self.need / KILLED_NEEDS ** (1 - chance**2), self.need)


def tables_of(columns: Columns) -> dict[Resource, JobTable]:
    """A log for each resource, from the columns named in `TABLE_FIELDS`."""
    number = {name: np.array(columns[name], float) for name in TABLE_FIELDS[6:]}
    for name in ("requested_s", "requested_memory_bytes"):
        number[name][number[name] <= 0] = np.nan  # as for Slurm, 0 asks for no limit
    runtime, peak = number["runtime_s"], number["peak_memory_bytes"]
    seconds = _first(number["user_requested_s"], number["requested_s"])
    memory = _first(number["user_requested_memory_bytes"], number["requested_memory_bytes"])
    submitted, ended = _moments(number["submitted"], number["started"], number["ended"], np.nan_to_num(runtime))
    source, state = _mapped(columns["source"], _origin), _mapped(columns["state"], _STATES.get)
    scheduled = (source == _SCHEDULER) | ((source == _TABLE) & (number["requested_s"] > 0))
    user = _mapped(columns["user"], hashed) * scheduled
    shared: dict[str, Any] = {
        "user": user,
        "machine": _mapped(columns["machine"], hashed),
        "features": _mapped(columns["features"], hashed),
        "task": mixed(user, _mapped(columns["task"], hashed)),
        "stem": mixed(user, _mapped(columns["task"], lambda name: hashed(stem(name)))),
        "scheduled": scheduled,
        "cpus": number["cpus"],
        "nodes": number["nodes"],
        "submitted": submitted,
        "ended": ended,
        "completed": state == _STATES["completed"],
    }

    def log(resource: Resource, used: Floats, bound: Floats, request: Floats) -> JobTable:
        killed = state == _STATES[KILLED_FOR[resource]]
        need = np.maximum(np.where(killed, KILLED_NEEDS * bound, used), _LEAST)
        return JobTable(**shared, request=request, used=used, need=need, killed=killed)

    return {
        "time": log("time", runtime, _first(runtime, number["requested_s"]), seconds),
        "memory": log("memory", peak, np.fmax(peak, number["requested_memory_bytes"]), memory),
    }


def tables_of_jobs(jobs: Sequence[Job]) -> dict[Resource, JobTable]:
    """For jobs that haven't run."""
    columns = {name: [getattr(job, name, None) for job in jobs] for name in TABLE_FIELDS}
    features = [json.dumps(dict(job.features), separators=(",", ":")) if job.features else None for job in jobs]
    return tables_of(columns | {"features": features})


def hashed(name: str | None) -> int:
    """The same in every process and every store, unlike a name's place in a list."""
    if not name:
        return 0
    return int.from_bytes(hashlib.blake2b(name.encode(errors="backslashreplace"), digest_size=8).digest(), signed=True)


def mixed(key: Ints, *others: Ints) -> Ints:
    """One hash for each combination."""
    for other in others:
        key = (key ^ (key >> 29)) * _MIXER + other
    return key


def look_up(keys: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """Each wanted hash's place among the sorted keys, of which there is at least one, and whether it is there."""
    place = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return place, keys[place] == wanted


def among(keys: Ints, wanted: Ints) -> Bools:
    """`np.isin` for sorted keys, which is slow to import."""
    return look_up(keys, wanted)[1] if len(keys) else np.zeros(len(wanted), bool)


def _origin(source: str | None) -> int:
    if source in SCHEDULERS:
        return _SCHEDULER
    return _TABLE if source == "table" else _OTHER


def _mapped(values: Sequence[Any], function: Callable[[Any], int | None]) -> Ints:
    results = {value: function(value) for value in set(values)}
    return np.fromiter(map(results.__getitem__, values), np.int64, len(values))


def _first(values: Floats, otherwise: Floats | float) -> Floats:
    return np.where(np.isnan(values), otherwise, values)


def _moments(submitted: Floats, started: Floats, ended: Floats, runtime: Floats) -> tuple[Floats, Floats]:
    """When each job was asked about, and when its outcome was known. Without a time, it didn't wait."""
    in_turn = UNTIMED - np.arange(len(runtime), 0, -1)
    started = _first(started, ended - runtime)
    submitted = _first(submitted, started)
    ended = _first(ended, _first(started, submitted) + runtime)
    submitted = _first(submitted, in_turn)
    return submitted, np.fmax(ended, submitted + _LEAST)  # so that no job is ever part of its own past
