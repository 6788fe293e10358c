"""Which of a job's members to run again, and with what limits."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from runcast.engines import SLURM
from runcast.errors import InputError
from runcast.resources import RESOURCES, Resource
from runcast.run import Run
from runcast.schedulers.slurm.limits import JobLimit, limits_of
from runcast.schedulers.slurm.request import Request
from runcast.schedulers.slurm.site import Partition
from runcast.settings import Settings

_KILLED_OUTRIGHT = ("0:9", "9:0")


class Raise(NamedTuple):
    """Members that ran out of one resource. `changes` are sbatch's options for their rerun."""

    resource: Resource
    ids: Sequence[str]
    before: float
    after: float
    changes: Mapping[str, str]


def ran_out_of(run: Run, exit_code: str) -> Resource | None:
    """Without cgroups a memory kill is a failure by signal 9, and its last sample may be under the limit or lost."""
    if run.state == "failed" and exit_code in _KILLED_OUTRIGHT:
        return "memory"
    return next((resource for resource in RESOURCES if run.ran_out_of(resource)), None)


def raised(
    resource: Resource, runs: Sequence[Run], request: Request, partition: Partition, settings: Settings, factor: float
) -> Raise:
    """More of what ran out: `factor` times as much, and no less than the user had asked for before we cut it."""
    limits = {each: _as_placed(limit, runs[0]) for each, limit in limits_of(request, partition).items()}
    limit, had = limits[resource], max(run.limit(resource) or 0 for run in runs)
    step = SLURM.directives[resource].step * limit.shares
    # Time can pass its limit by the scheduler's grace, which is no sign of a need; a peak that did is.
    needed = max(had, *(run.needed(resource) or 0 for run in runs if RESOURCES[resource].is_peak or not had), 0)
    wanted = math.ceil(max(needed * factor, limit.asked or 0) / step) * step
    after = min(wanted, limit.most, settings.ceiling(resource)) // step * step
    if not (had := had or needed) or after <= had:
        raise _no_more(resource, runs[0], had)
    changes = _as_they_ran(runs, request, limits) | {limit.option: limit.text(after)} | _members(runs, request)
    return Raise(resource, [run.id or "" for run in runs], had, after, changes)


def _as_placed(limit: JobLimit, run: Run) -> JobLimit:
    count = {"mem-per-cpu": run.cpus, "mem-per-gpu": run.gpus}.get(limit.option)
    return limit._replace(shares=count / (run.nodes or 1)) if count else limit


def _no_more(resource: Resource, run: Run, had: float) -> InputError:
    if not had:
        return InputError(f"the accounts don't say what {resource} limit job {run.id} had. Resubmit it by hand.")
    return InputError(
        f"job {run.id} ran out of {resource} at {RESOURCES[resource].show(had)}, the most that partition {run.machine} "
        f"or your {resource}.ceiling allows. Submit it to a larger partition, or split the work."
    )


def _members(runs: Sequence[Run], request: Request) -> dict[str, str]:
    indexes = [int(run.id.partition("_")[2]) for run in runs if run.id and "_" in run.id]
    at_once = "".join((request.get("array") or "").partition("%")[1:])
    return {"array": ranges(indexes) + at_once} if indexes else {}


def ranges(indexes: Iterable[int]) -> str:
    """`1-3,7`."""
    spans: list[list[int]] = []
    for index in sorted(set(indexes)):
        if spans and spans[-1][1] == index - 1:
            spans[-1][1] = index
        else:
            spans.append([index, index])
    return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in spans)


def _as_they_ran(runs: Sequence[Run], request: Request, limits: Mapping[Resource, JobLimit]) -> dict[str, str]:
    """The options that repeat the limits that these runs had, where the user's own line wouldn't."""
    had = {resource: max(run.limit(resource) or 0 for run in runs) for resource in limits}
    is_slurms = {"time": "time-min" in request, "memory": not limits["memory"].asked or "exclusive" in request}
    return {
        limit.option: limit.text(had[resource])
        for resource, limit in limits.items()
        if had[resource] and had[resource] != limit.asked and not is_slurms[resource]
    }
