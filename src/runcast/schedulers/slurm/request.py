"""What a submission asks for, once the command line, SBATCH_* variables and #SBATCH lines have had their say."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from runcast.schedulers.slurm.options import Line
from runcast.units import MIB, parse_size, parse_slurm_time

Origin = Literal["script", "environment", "command line"]

VARIABLES = {
    "SBATCH_ACCTG_FREQ": "acctg-freq",
    "SBATCH_ARRAY_INX": "array",
    "SLURM_CLUSTERS": "clusters",
    "SBATCH_CLUSTERS": "clusters",
    "SBATCH_CPUS_PER_GPU": "cpus-per-gpu",
    "SBATCH_EXCLUSIVE": "exclusive",
    "SBATCH_EXPORT": "export",
    "SBATCH_GPUS": "gpus",
    "SBATCH_GPUS_PER_NODE": "gpus-per-node",
    "SBATCH_GPUS_PER_TASK": "gpus-per-task",
    "SBATCH_GRES": "gres",
    "SBATCH_JOB_NAME": "job-name",
    "SBATCH_MEM_PER_CPU": "mem-per-cpu",
    "SBATCH_MEM_PER_GPU": "mem-per-gpu",
    "SBATCH_MEM_PER_NODE": "mem",
    "SBATCH_PARTITION": "partition",
    "SBATCH_SIGNAL": "signal",
    "SBATCH_TIMELIMIT": "time",
}
MEMORY_FORMS = ("mem", "mem-per-cpu", "mem-per-gpu")

_MEMORY = re.compile(r"\d+(?:[KMGT]B?)?", re.ASCII | re.IGNORECASE)
_RANGE = re.compile(r"(\d+)(?:-(\d+)(?::(\d+))?)?", re.ASCII)
_GPUS_IN_GRES = re.compile(r"(?:^|,)(?:gres[:/])?gpu(?::[^:,]*[^\d:,][^:,]*)?(?::(\d+))?(?=,|$)")


def parse_time(text: str) -> float | None:
    """In whole minutes, as sbatch takes it. None for no limit."""
    return math.ceil((parse_slurm_time(text.strip()) or 0) / 60) * 60.0 or None


def parse_memory(text: str) -> float | None:
    """Bytes in `500` (MiB) or `4G`. None for 0, which is all of a node, and for `1.5G`, which sbatch refuses."""
    size = parse_size(text, "m") if _MEMORY.fullmatch(text.strip()) else None
    return float(math.ceil((size or 0) / MIB) * MIB) or None


class Setting(NamedTuple):
    value: str
    origin: Origin


@dataclass(frozen=True)
class Request:
    """The options in force, by their long names. A count is None where Slurm chooses it."""

    settings: Mapping[str, Setting]

    def __contains__(self, name: str) -> bool:
        return name in self.settings

    def get(self, name: str) -> str | None:
        return self.settings[name].value if name in self else None

    def is_on_command_line(self, name: str) -> bool:
        return name in self and self.settings[name].origin == "command line"

    @property
    def time_s(self) -> float | None:
        return parse_time(self.get("time") or "")

    @property
    def memory_forms(self) -> list[str]:
        return [form for form in MEMORY_FORMS if form in self]

    def shares(self, form: str) -> float | None:
        """How many times a node gets the amount in one of `MEMORY_FORMS`."""
        if form == "mem":
            return 1
        count = self.cpus if form == "mem-per-cpu" else self.gpus
        return count / self.nodes if count and self.nodes else None

    @property
    def tasks(self) -> int | None:
        if "ntasks" in self:
            return self._count("ntasks")
        if any(f"ntasks-per-{part}" in self for part in ("core", "socket", "gpu")):
            return None
        nodes = self._count("nodes") if "nodes" in self else 1
        return nodes and nodes * (self._count("ntasks-per-node") or 1)

    @property
    def nodes(self) -> int | None:
        if "nodes" in self:
            return self._count("nodes")
        if self.tasks and (per_node := self._count("ntasks-per-node")):
            return math.ceil(self.tasks / per_node)
        return 1 if self.tasks == 1 else None

    @property
    def cpus(self) -> int | None:
        if "exclusive" in self or "overcommit" in self:
            return None
        if per_gpu := self._count("cpus-per-gpu"):
            return self.gpus and self.gpus * per_gpu
        return self.tasks and self.tasks * (self._count("cpus-per-task") or 1)

    @property
    def gpus(self) -> int | None:
        per_node = sum(int(count or 1) for count in _GPUS_IN_GRES.findall(self.get("gres") or ""))
        for each, times in (
            (self._count("gpus"), 1),
            (self._count("gpus-per-node") or per_node, self.nodes),
            (self._count("gpus-per-task"), self.tasks),
        ):
            if each:
                return times and each * times
        return None

    @property
    def members(self) -> int:
        """How many jobs this is: an array's size, else 1."""
        ranges = _RANGE.findall((self.get("array") or "").partition("%")[0])
        return sum(len(range(int(low), int(high or low) + 1, int(step or 1) or 1)) for low, high, step in ranges) or 1

    def _count(self, name: str) -> int | None:
        """`4`, `a100:4` and `4-4` are 4."""
        bounds = set((self.get(name) or "").rpartition(":")[2].split("-"))
        return int(text) or None if len(bounds) == 1 and (text := bounds.pop()).isdecimal() else None


def resolve(command_line: Line, environment: Mapping[str, str], directives: Line) -> Request:
    """Variables beat the script, and the command line beats both."""
    variables = {name: environment[variable] for variable, name in VARIABLES.items() if variable in environment}
    layers: dict[Origin, Mapping[str, str]] = {
        "script": directives.values,
        "environment": variables,
        "command line": command_line.values,
    }
    return Request({name: Setting(value, origin) for origin, layer in layers.items() for name, value in layer.items()})
