"""The limits that a submission has, the most that it may have, and when they aren't ours to change."""

import math
import re
from typing import NamedTuple

from runcast.engines import SLURM
from runcast.resources import Resource
from runcast.schedulers.slurm.request import Request, parse_memory
from runcast.schedulers.slurm.site import Partition
from runcast.units import MIB

NO_LIMIT_S = 365 * 86400.0
"""Slurm plans a job without a limit as a year. Recorded as its request, it keeps our limit from passing for one."""


class JobLimit(NamedTuple):
    """One resource of a submission. Amounts are for each node, which gets the option's amount `shares` times."""

    resource: Resource
    option: str
    asked: float | None  # by the user, or by default
    is_default: bool
    most: float
    shares: float = 1
    fixed: str | None = None  # why it has to stay

    def text(self, amount: float) -> str:
        return SLURM.directives[self.resource].text(amount / self.shares)


def limits_of(request: Request, partition: Partition) -> dict[Resource, JobLimit]:
    return {"time": _time(request, partition), "memory": _memory(request, partition)}


def _time(request: Request, partition: Partition) -> JobLimit:
    asked, fixed = request.time_s if "time" in request else partition.default_s, None
    if option := next((name for name in ("signal", "time-min") if name in request), None):
        fixed = f"a job with --{option} plans around its limit"
    elif request.is_on_command_line("time"):
        fixed = "it is set on the command line"
    return JobLimit("time", "time", asked, "time" not in request, partition.longest_s or math.inf, fixed=fixed)


def _memory(request: Request, partition: Partition) -> JobLimit:
    """In the user's own form, which can't be mixed with another."""
    if forms := request.memory_forms:
        form, amount = forms[-1], parse_memory(request.get(forms[-1]) or "") if len(forms) == 1 else None
    elif partition.default_per_cpu:
        form, amount = "mem-per-cpu", partition.default_per_cpu
    else:
        form, amount = "mem", partition.default_per_node
    shares = request.shares(form)
    asked, fixed = amount * shares if amount and shares else None, None
    if any(map(request.is_on_command_line, forms)):
        fixed = "it is set on the command line"
    elif not asked or "exclusive" in request:
        fixed = "the job takes whole nodes, or Slurm chooses what each gets"
    # Beyond MaxMemPerCPU, Slurm would add CPUs to the job.
    by_cpus = (partition.most_per_cpu or 0) * (request.shares("mem-per-cpu") or 0)
    most, step = min(partition.most_per_node or math.inf, by_cpus or math.inf), MIB * (shares or 1)
    most = most // step * step if most < math.inf else most
    return JobLimit("memory", form, asked, not forms, most, shares or 1, fixed)


def sampling_s(request: Request, the_sites: float | None) -> float:
    """The time between Slurm's samples of this job's memory."""
    own = re.search(r"(?:^|task=)(\d+)", request.get("acctg-freq") or "")
    return (float(own[1]) if own else the_sites) or math.inf
