"""The accounting logs of PBS and Torque."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise

from runcast.readers.figures import amount, epoch, known, positive
from runcast.readers.reading import NEVER_STARTED
from runcast.readers.source import Source
from runcast.run import Run, State
from runcast.units import parse_duration, parse_number, parse_size

_RECORD = re.compile(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d(?:\.\d+)?;([A-Za-z]);([^;]*);(.*)")
_PAIR = re.compile(r"""(?:^| )([\w.-]+)=("[^"]*"|'[^']*'|\S*)""")
_CLOCK = re.compile(r"\d+:\d\d:\d\d")
_SLOTS = re.compile(r"(\d{1,6})(?:-(\d{1,6})|\*(\d{1,6}))?")
_END = "\n"  # after the last line, and like none
_OVER_TIME, _OVER_MEMORY, _DELETED = -29, (-27, -10), 271  # -10 is Torque's


def recognises(source: Source) -> bool:
    return any(map(_RECORD.match, source.head.lstrip().split("\n", 3)[:3]))


def read(source: Source) -> Iterator[Run]:
    return source.kept(_runs(source), lambda run: (run.id, run.started) if run.started else None)


def _runs(source: Source) -> Iterator[Run | str]:
    deleted: set[str] = set()
    for number, kind, job_id, text in _records(source):
        if kind == "D":
            deleted.add(job_id)
        if kind not in ("E", "R"):
            continue
        pairs = {name: value.strip("\"'") for name, value in _PAIR.findall(text)}
        run = _run(job_id, pairs, kind == "R" or job_id in deleted, source)
        if kind == "E":
            deleted.discard(job_id)
        if kind == "E" and not pairs.keys() & {"end", "Exit_status", "resources_used.walltime"}:
            source.cut_off(number)
        else:
            yield run


def _records(source: Source) -> Iterator[tuple[int, str, str, str]]:
    """Each line's number, type, job id and message."""
    for number, (line, following) in enumerate(pairwise(chain(source.lines(), [_END])), start=1):
        record = _RECORD.match(line)
        if record and not (following == _END and source.ends_in_mid_line and _is_cut(record)):
            yield number, record[1], record[2], record[3]
        elif line.strip() and not line.startswith("#"):
            source.cut_off(number)


def _is_cut(record: re.Match[str]) -> bool:
    """The time used is among the last things that an end record says."""
    return record[1] in "ER" and not re.search(rf"resources_used\.walltime={_CLOCK.pattern}", record[3])


def _run(job_id: str, pairs: Mapping[str, str], is_cancelled: bool, source: Source) -> Run | str:
    """The run, or why there is none."""
    started, ended = epoch(pairs.get("start")), epoch(pairs.get("end"))
    status = parse_number(pairs.get("Exit_status", ""))
    runtime_s, limit_s = (_seconds(pairs.get(f"{group}.walltime")) for group in ("resources_used", "Resource_List"))
    if runtime_s is None and "[]" in job_id:
        return "the sum of an array's jobs"
    if runtime_s is None and started and ended:
        runtime_s = amount(ended - started)
    if not runtime_s and ((status or 0) < 0 or pairs.get("start") == "0"):
        return NEVER_STARTED
    hosts = [chunk.partition("/") for chunk in pairs.get("exec_host", "").split("+") if chunk]
    nodes = positive(pairs.get("Resource_List.nodect")) or float(len({host for host, _, _ in hosts})) or None
    peak, request = (_bytes(pairs.get(f"{group}.mem"), nodes) for group in ("resources_used", "Resource_List"))
    slots = float(sum(_slots(numbers) for _, _, numbers in hosts))
    return Run(
        task=pairs.get("jobname") or source.task(),
        id=job_id or None,
        name=pairs.get("jobname") or None,
        source="pbs",
        state=_state(status, bool(limit_s and runtime_s and runtime_s >= limit_s), is_cancelled),
        runtime_s=runtime_s,
        peak_memory_bytes=peak,
        requested_s=limit_s or None,
        requested_memory_bytes=request,
        cpus=max(amount(pairs.get("Resource_List.ncpus")) or 0, slots) or None,
        gpus=positive(pairs.get("Resource_List.ngpus")),
        nodes=nodes,
        submitted=epoch(pairs.get("ctime")) or epoch(pairs.get("qtime")),
        started=started,
        ended=ended,
        user=pairs.get("user") or None,
        machine=pairs.get("queue") or None,
        observed=known(cpu_s=_seconds(pairs.get("resources_used.cput")) or None),
    )


def _state(status: float | None, is_at_limit: bool, is_cancelled: bool) -> State:
    if status == _OVER_TIME or (status and is_at_limit):
        return "timeout"
    if status in _OVER_MEMORY:
        return "out_of_memory"
    if status == _DELETED or is_cancelled:
        return "cancelled"
    return "completed" if status == 0 else "failed"


def _slots(numbers: str) -> int:
    """`0` is one slot, `0*2` two, and `0-3,6` five."""
    ranges = _SLOTS.findall(numbers)
    return sum(int(times) if times else max(int(last or first) - int(first), 0) + 1 for first, last, times in ranges)


def _seconds(text: str | None) -> float | None:
    return amount(parse_duration(text)) if text else None


def _bytes(text: str | None, nodes: float | None) -> float | None:
    """A total over the nodes, in bytes or in words (`2gw`) of eight."""
    if not text:
        return None
    is_words = text[-1] in "wW"
    return positive(parse_size(f"{text[:-1]}b" if is_words else text), (8 if is_words else 1) / max(nodes or 1, 1))
