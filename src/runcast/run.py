"""The one record that every source becomes. Unknown is None, never 0; times are seconds since 1970, UTC."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

Value = float | str
State = Literal["completed", "timeout", "out_of_memory", "failed", "cancelled"]
Scale = Literal["full", "down"]
Resource = Literal["time", "memory"]

RESOURCES: tuple[Resource, ...] = ("time", "memory")
KILLED_FOR: Mapping[Resource, State] = {"time": "timeout", "memory": "out_of_memory"}

SCHEDULERS = frozenset({"sacct", "pbs", "htcondor", "swf"})
"""The sources that are a scheduler's own account of a job."""

WORKFLOW_RUN = "workflow_run"
"""The observed value that names the execution of a workflow that a run was part of. Such runs err together."""

ENOUGH_TO_CUT = 10
"""The runs of a task from which its request is lowered: a dozen steady ones, even if one or two failed."""


class Task(NamedTuple):
    """What shares a model. The owner is empty unless the name is a scheduler's job name."""

    name: str
    owner: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """What is known before a run starts, and so all that a prediction may use. Memory is per node."""

    task: str
    id: str | None = None
    name: str | None = None
    cluster: str | None = None
    source: str | None = None
    requested_s: float | None = None
    requested_memory_bytes: float | None = None
    user_requested_s: float | None = None
    user_requested_memory_bytes: float | None = None
    cpus: float | None = None
    gpus: float | None = None
    nodes: float | None = None
    submitted: float | None = None
    user: str | None = None
    machine: str | None = None
    scale: Scale = "full"
    features: Mapping[str, Value] = field(default_factory=dict)

    @property
    def owner(self) -> str:
        """Whose task this is: everyone has a job named `test`. A table with requests is a site's export."""
        from_scheduler = self.source in SCHEDULERS or (self.source == "table" and self.requested_s)
        return (self.user or "") if from_scheduler else ""

    def request(self, resource: Resource) -> float | None:
        """What the user asked for. Models read this, so that they never learn from our own limits."""
        if resource == "time":
            return self.user_requested_s or self.requested_s
        return self.user_requested_memory_bytes or self.requested_memory_bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Run(Job):
    """One attempt at a job that started and ended."""

    state: State = "completed"
    runtime_s: float | None = None
    peak_memory_bytes: float | None = None
    started: float | None = None
    ended: float | None = None
    observed: Mapping[str, Value] = field(default_factory=dict)

    def used(self, resource: Resource) -> float | None:
        return self.runtime_s if resource == "time" else self.peak_memory_bytes

    def needed(self, resource: Resource) -> float | None:
        """What success took or, after a kill for this resource, a lower bound on it; None if it can't tell."""
        if self.state == "completed":
            return self.used(resource)
        if self.state != KILLED_FOR[resource]:
            return None
        if resource == "time":
            return self.runtime_s or self.requested_s
        # The peak is sampled, so the last sample before a kill is often far below the limit.
        return max(self.peak_memory_bytes or 0, self.requested_memory_bytes or 0) or None


FIELDS = (
    "task", "id", "name", "cluster", "source", "state", "runtime_s", "peak_memory_bytes",
    "requested_s", "requested_memory_bytes", "user_requested_s", "user_requested_memory_bytes",
    "cpus", "gpus", "nodes", "submitted", "started", "ended", "user", "machine", "scale",
    "features", "observed",
)  # fmt: skip
"""A run's fields, in the order that they are stored and shown in."""

SCALARS = FIELDS[:-2]
"""Those that hold one value each."""

_COUNTER = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![a-z])(?=[a-f]*\d)[0-9a-f]{7,}(?![a-z])|\d+")


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """What is left of a name without its counters and ids: `sim_17` and `sim_18` are both `sim_#`."""
    return _COUNTER.sub("#", name)
