"""Whether to change a submission's time and memory, and to what. Where in doubt, they stay."""

import math
import re
from dataclasses import dataclass

from runcast.run import ENOUGH_TO_CUT, Resource
from runcast.schedulers.slurm import units
from runcast.schedulers.slurm.request import Request
from runcast.schedulers.slurm.site import Partition
from runcast.units import counted, format_duration, format_size

LEAST_MEMORY_BYTES = 64.0 * units.MIB
"""A shell and the scheduler's own helper need some too."""

NO_LIMIT_S = 365 * 86400.0
"""Slurm plans a job without a limit as a year. Recorded as its request, it keeps our limit from passing for one."""

_NEAR_ITS_LIMIT = 0.9  # programs that watch the clock stop with a few percent to spare
_CAUTION = 3.0  # a few steady runs haven't met a busy file system yet: a quarter more from a dozen
_UNSEEN_PEAK = 1.25  # room for a peak between two samples
_LEAST_SAMPLES = 3


@dataclass(frozen=True)
class Outlook:
    """What the model says of one resource, and from how many runs. `killed` of them ran out of it.

    `backed` says that enough runs back the risk, and `unfamiliar` that the job is unlike them. `most` is the
    configured ceiling: it caps a raise, but is no ground to cut below what the job needs.
    """

    expected: float
    limit: float
    runs: int
    killed: int
    basis: str
    backed: bool = False
    unfamiliar: bool = False
    most: float = math.inf

    def exceeds(self, limit: float) -> bool:
        """A limit that is wide out of ignorance is no ground for alarm, or for a raise."""
        return (self.expected if self.unfamiliar or self.runs < ENOUGH_TO_CUT else self.limit) > limit


@dataclass(frozen=True)
class Decision:
    """`asked` is the user's limit or the partition's default. `option` is what we add; None leaves it alone."""

    resource: Resource
    asked: float | None
    reason: str
    option: str | None = None
    warning: str | None = None


def member_risk(risk: float, members: int) -> float:
    """The risk for each of an array's members, at which that of any of them dying is `risk`."""
    return -math.expm1(math.log1p(-risk) / members)


def asked_time(request: Request, partition: Partition) -> float | None:
    return request.time_s if "time" in request else partition.default_s


def memory_form(request: Request, partition: Partition) -> tuple[str, float | None]:
    """The user's own way to ask for memory, which can't be mixed with another, and the amount in that form."""
    if forms := request.memory_forms:
        return forms[-1], units.parse_memory(request.get(forms[-1]) or "") if len(forms) == 1 else None
    return (
        ("mem-per-cpu", partition.default_per_cpu) if partition.default_per_cpu else ("mem", partition.default_per_node)
    )


def asked_memory(request: Request, partition: Partition) -> float | None:
    """For each node."""
    form, amount = memory_form(request, partition)
    shares = request.shares(form)
    return amount * shares if amount and shares else None


def most_memory(request: Request, partition: Partition) -> float:
    """For each node. Extrapolation MaxMemPerCPU, Slurm would add CPUs to the job."""
    by_cpus = (partition.most_per_cpu or 0) * (request.shares("mem-per-cpu") or 0)
    return min(partition.most_per_node or math.inf, by_cpus or math.inf)


def sampling_s(request: Request, the_sites: float | None) -> float:
    """The time between Slurm's samples of this job's memory."""
    own = re.search(r"(?:^|task=)(\d+)", request.get("acctg-freq") or "")
    return (float(own[1]) if own else the_sites) or math.inf


def decide_time(request: Request, partition: Partition, outlook: Outlook | None) -> Decision:
    asked = asked_time(request, partition)
    ceiling, longest = asked or math.inf, partition.longest_s or math.inf
    stuck = _over_the_partitions_limit(request, partition, outlook)
    if option := next((name for name in ("signal", "time-min") if name in request), None):
        return Decision("time", asked, f"a job with --{option} plans around its limit", warning=stuck)
    low = _too_low("time", asked, outlook)
    if "time" in request and request.settings["time"].origin == "command line":
        return Decision("time", asked, "it is set on the command line", warning=stuck or low)
    if outlook and (2 * outlook.killed >= outlook.runs or _NEAR_ITS_LIMIT <= outlook.expected / ceiling <= 1):
        low = low and f"{low} That is fine if the job checkpoints."
        return Decision("time", asked, "it usually runs to its limit", warning=stuck or low)
    if not outlook or outlook.runs < ENOUGH_TO_CUT:
        return Decision("time", asked, _too_few(outlook), warning=stuck or low)
    wanted = units.whole_minutes(outlook.limit * (1 if outlook.backed else 1 + _CAUTION / outlook.runs))
    if "time" not in request and outlook.exceeds(ceiling) and min(wanted, longest, outlook.most) > ceiling:
        wanted = min(wanted, longest, outlook.most)
    elif wanted >= ceiling or wanted > longest:
        return Decision("time", asked, "there is none to spare", warning=stuck or low)
    reason = f"expected {format_duration(outlook.expected)}, {outlook.basis}"
    return Decision("time", asked, reason, f"--time={units.format_time(wanted)}")


def decide_memory(
    request: Request, partition: Partition, outlook: Outlook | None, *, lower: bool, samples: float
) -> Decision:
    """`samples` is how often Slurm looks at the job's memory in its expected time."""
    form, _ = memory_form(request, partition)
    asked, shares = asked_memory(request, partition), request.shares(form)
    low = _too_low("memory", asked, outlook)
    if any(request.settings[name].origin == "command line" for name in request.memory_forms):
        return Decision("memory", asked, "it is set on the command line", warning=low)
    if not outlook or outlook.runs < ENOUGH_TO_CUT:
        return Decision("memory", asked, _too_few(outlook), warning=low)
    if not asked or not shares or "exclusive" in request:
        return Decision("memory", asked, "the job takes whole nodes, or Slurm chooses what each gets")
    wanted = max(outlook.limit * _UNSEEN_PEAK, LEAST_MEMORY_BYTES)
    most = min(most_memory(request, partition), outlook.most)
    if outlook.exceeds(asked) and not request.memory_forms and most > asked:
        each = min(wanted / shares, most / shares // units.MIB * units.MIB)
    elif (each := units.whole_mebibytes(wanted / shares)) * shares >= asked:
        return Decision("memory", asked, "there is none to spare", warning=low)
    elif samples < _LEAST_SAMPLES:
        return Decision("memory", asked, "the job is too short for Slurm's samples to show its peak")
    elif not lower:
        return Decision("memory", asked, f"{format_size(wanted)} should do, and --lower-memory would ask for that")
    reason = f"expected {format_size(outlook.expected)}, {outlook.basis}"
    return Decision("memory", asked, reason, f"--{form}={units.format_memory(each)}")


def _too_few(outlook: Outlook | None) -> str:
    return f"{counted(outlook.runs, 'run') if outlook else 'no runs'} to go by, and it takes {ENOUGH_TO_CUT}"


def _too_low(resource: Resource, asked: float | None, outlook: Outlook | None) -> str | None:
    if not asked or not outlook or not outlook.exceeds(asked):
        return None
    better = units.format_time(outlook.limit) if resource == "time" else units.format_memory(outlook.limit) + " a node"
    show = format_duration if resource == "time" else format_size
    return (
        f"the {resource} limit of {show(asked)} looks too low: expected {show(outlook.expected)}, {outlook.basis}. "
        f"Ask for at least {better}."
    )


def _over_the_partitions_limit(request: Request, partition: Partition, outlook: Outlook | None) -> str | None:
    longest = partition.longest_s
    if not longest or "time" not in request or "time-min" in request or (request.time_s or math.inf) <= longest:
        return None
    cure = "Ask for less, or choose"
    if outlook and outlook.expected > longest:
        cure = f"It is expected to take {format_duration(outlook.expected)}, so choose"
    return (
        f"--time={request.get('time')} is over the partition's MaxTime of {units.format_time(longest)}, so the job "
        f"stays pending for ever unless its QOS lifts that. {cure} another partition."
    )
