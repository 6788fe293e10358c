"""Which of a job's members to run again, and with what limits."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from runcast.errors import InputError
from runcast.run import KILLED_FOR, RESOURCES, Resource, Run
from runcast.schedulers.slurm import limits, units
from runcast.schedulers.slurm.request import Request
from runcast.schedulers.slurm.site import Partition
from runcast.settings import Settings
from runcast.units import format_duration, format_size

_KILLED_OUTRIGHT = ("0:9", "9:0")


@dataclass(frozen=True)
class Raise:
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
    return next((resource for resource in RESOURCES if run.state == KILLED_FOR[resource]), None)


def raised(
    resource: Resource, runs: Sequence[Run], request: Request, partition: Partition, settings: Settings, factor: float
) -> Raise:
    """More of what ran out: `factor` times as much, and no less than the user had asked for before we cut it."""
    if resource == "time":
        had = max(run.requested_s or run.runtime_s or 0 for run in runs)
        wanted = max(had * factor, request.time_s or 0)
        most = min(partition.longest_s or math.inf, settings.time_ceiling or math.inf)
        after = min(units.whole_minutes(wanted), most // 60 * 60 if most < math.inf else most)
        changes = {"time": units.format_time(after)}
    else:
        had = max(run.requested_memory_bytes or 0 for run in runs)
        needed = max(run.needed("memory") or had for run in runs)
        wanted = max(needed * factor, limits.asked_memory(request, partition) or 0)
        form, _ = limits.memory_form(request, partition)
        shares = _shares(form, runs[0], request)
        most = min(limits.most_memory(request, partition), settings.memory_ceiling or math.inf)
        each = min(units.whole_mebibytes(wanted / shares), most / shares)
        after = each // units.MIB * units.MIB * shares
        changes = {form: units.format_memory(after / shares)}
    if not had or after <= had:
        raise _no_more(resource, runs[0], had)
    changes = _as_they_ran(runs, request, partition) | changes | _members(runs, request)
    return Raise(resource, [run.id or "" for run in runs], had, after, changes)


def _shares(form: str, run: Run, request: Request) -> float:
    count = {"mem-per-cpu": run.cpus, "mem-per-gpu": run.gpus}.get(form)
    return count / (run.nodes or 1) if count else request.shares(form) or 1


def _no_more(resource: Resource, run: Run, had: float) -> InputError:
    if not had:
        return InputError(f"the accounts don't say what {resource} limit job {run.id} had. Resubmit it by hand.")
    amount = format_duration(had) if resource == "time" else format_size(had)
    return InputError(
        f"job {run.id} ran out of {resource} at {amount}, the most that partition {run.machine} or your "
        f"{resource}.ceiling allows. Submit it to a larger partition, or split the work."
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


def _as_they_ran(runs: Sequence[Run], request: Request, partition: Partition) -> dict[str, str]:
    """The options that repeat the limits that these runs had, where the user's own line wouldn't."""
    changes = {}
    time_s = max(run.requested_s or 0 for run in runs)
    if time_s and time_s != limits.asked_time(request, partition) and "time-min" not in request:
        changes["time"] = units.format_time(time_s)
    size, asked = max(run.requested_memory_bytes or 0 for run in runs), limits.asked_memory(request, partition)
    if size and asked and size != asked and "exclusive" not in request:
        form, _ = limits.memory_form(request, partition)
        changes[form] = units.format_memory(size / _shares(form, runs[0], request))
    return changes
