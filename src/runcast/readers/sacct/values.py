"""How sacct spells times, sizes and resources. A dump repeats most of its cells, so their readings are kept."""

import re
from collections.abc import Callable
from datetime import tzinfo
from typing import NamedTuple, TypeVar

from runcast.readers.figures import MIB, amount, positive, slurm_state
from runcast.readers.moments import parse_moment
from runcast.units import parse_size, parse_slurm_time

T = TypeVar("T")

_MEMORY = re.compile(r"([\d.]+[KMGTP]?)([nc]?)\??", re.ASCII)
_SNAKEMAKE_RULE = re.compile(r"rule_(.+?)(?:_wildcards_(.*))?", re.DOTALL)
_USED_KIB = re.compile(r",mem=(\d{1,15})K,")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PER_CPU_FLAG = 2**31 * MIB
_SIZE_OF = {letter: 1024.0**power for power, letter in enumerate("KMGTP", start=1)}
_PAST_THE_HOUR = {f":{m:02}:{s:02}": 60.0 * m + s for m in range(60) for s in range(60)}
_SHORT_TIMES = {text[1:]: seconds for text, seconds in _PAST_THE_HOUR.items()}
_THOUSANDTHS = {f".{count:03}": count / 1000 for count in range(1000)}
_MOST_KEPT = 100_000


class Memo(dict[str, T]):
    """A function of a cell, looked up as a dict is: half the cost of `lru_cache`."""

    def __init__(self, read: Callable[[str], T]) -> None:
        self._read = read

    def __missing__(self, cell: str) -> T:
        if len(self) >= _MOST_KEPT:
            self.clear()
        value = self[cell] = self._read(cell)
        return value


def parse_time(text: str) -> float | None:
    """The usual CPU times, as in `01:02.345`, are looked up."""
    if (seconds := _SHORT_TIMES.get(text[:5])) is not None and (fraction := _THOUSANDTHS.get(text[5:])) is not None:
        return seconds + fraction
    return parse_slurm_time(text)


def size(text: str) -> float | None:
    """Bytes; None for zero."""
    if text[-1:] == "K" and len(text) < 16 and text[:-1].isdecimal():
        return int(text[:-1]) * 1024.0 or None
    return positive(parse_size(text)) if text else None


def _count(text: str) -> float | None:
    """Large counts are printed as `1.50K`."""
    return positive(text[:-1], _SIZE_OF[text[-1]]) if text[-1:] in _SIZE_OF else positive(text)


def _request(text: str) -> tuple[float, str] | None:
    """ReqMem's bytes, and whether they are for each node (`n`), each CPU (`c`), or the whole job (empty)."""
    if not (match := _MEMORY.fullmatch(text)) or not (memory := size(match[1])):
        return None
    if _PER_CPU_FLAG <= memory < 2 * _PER_CPU_FLAG:
        return (memory - _PER_CPU_FLAG, "c") if memory > _PER_CPU_FLAG else None
    return memory, match[2]


class Tres(NamedTuple):
    cpus: float | None
    memory_bytes: float | None
    nodes: float | None
    gpus: float | None


def _tres(text: str) -> Tres:
    pairs = {} if text.endswith("+") else dict(pair.partition("=")[::2] for pair in text.split(","))
    typed_gpus = sum(_count(count) or 0 for name, count in pairs.items() if name.startswith("gres/gpu:"))
    gpus = _count(pairs.get("gres/gpu", "")) or typed_gpus or None
    return Tres(_count(pairs.get("cpu", "")), size(pairs.get("mem", "")), _count(pairs.get("node", "")), gpus)


def used_memory(tres: str) -> float | None:
    """The `mem` of a TRESUsage cell, unless the cell is cut."""
    if tres[-1] != "+" and (usual := _USED_KIB.search(tres)):
        return int(usual[1]) * 1024.0
    return None if tres.endswith("+") else size(f",{tres}".partition(",mem=")[2].partition(",")[0])


def clock(zone: tzinfo | None) -> Callable[[str], float | None]:
    """Reads time stamps. Only each new hour is looked up in the time zone."""
    hours = Memo(lambda hour: parse_moment(f"{hour}:00:00", zone) if hour[10:11] == "T" else None)
    others = Memo(lambda text: parse_moment(text, zone) if text[:1].isdigit() or " " in text else None)

    def moment(text: str) -> float | None:
        if (past := _PAST_THE_HOUR.get(text[13:])) is not None and (hour := hours[text[:13]]):
            return hour + past
        return others[text]

    return moment


def task_and_name(job_name: str, comment: str) -> tuple[str, str]:
    """Snakemake names its jobs by a UUID, and tells the rule in the comment."""
    if _UUID.fullmatch(job_name) and (rule := _SNAKEMAKE_RULE.fullmatch(comment)):
        return rule[1], f"{rule[1]} ({rule[2]})" if rule[2] else rule[1]
    return job_name, job_name


TIMES = Memo(parse_time)
SECONDS = Memo(amount)
MINUTES = Memo(lambda text: positive(text, 60))
COUNTS = Memo(_count)
REQUESTS = Memo(_request)
STATES = Memo(slurm_state)
TRES = Memo(_tres)
