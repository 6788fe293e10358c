"""Grid Engine's accounting file: fields between colons or, from version 9, JSON Lines."""

import json
import re
from collections.abc import Iterator, Mapping

from runcast.readers.gridengine.jobs import run_of
from runcast.readers.json_values import flattened, whole_text
from runcast.readers.reading import attempt, top_lines
from runcast.readers.source import Source
from runcast.run import Run

# The order is accounting(5)'s. A job's name and its category may hold colons.
_RECORD = re.compile(
    r"(?P<qname>[^:]*):[^:]*:[^:]*:(?P<owner>[^:]*):(?P<jobname>.{0,1000}?):(?P<jobnumber>\d+):[^:]*:-?\d+"
    r":(?P<qsub_time>0|\d{9,16}):(?P<start_time>0|\d{9,16}):(?P<end_time>0|\d{9,16}):(?P<failed>\d+)"
    r":(?P<exit_status>-?\d+):(?P<ru_wallclock>[-\d.]+)(?::[-\d.]+){2}:(?P<ru_maxrss>[-\d.]+)(?::[-\d.]+){14}"
    r"(?::[^:]*){3}:(?P<slots>\d+):(?P<taskid>\d+):(?P<cpu>[^:]*):[^:]*:[^:]*:(?P<category>.*?):[-\d.]+"
    r":(?P<pe_taskid>NONE|\d+\.[\w.-]+):(?P<maxvmem>[\d.]+)(?:(?::[^:]*){2}:[^:]*:(?P<deleted_by>[^:]*):(?P<maxrss>[\d.]+))?"
)
_START = re.compile(r"(?:[^:\s]+:){4}.{1,1000}?:\d+:[^:]*:-?\d+(?::(?:0|\d{9,16})){3}:\d+:")
_HEADING = re.compile(r"# Version: .*\n#\s*\n# DO NOT MODIFY THIS FILE MANUALLY")
_QACCT_NAMES = {
    "job_number": "jobnumber",
    "task_number": "taskid",
    "job_name": "jobname",
    "submission_time": "qsub_time",
}


def recognises(source: Source) -> bool:
    lines = top_lines(source.head)
    return bool(_HEADING.match(source.head)) or _is_json(lines) or any(map(_START.match, lines))


def _is_json(lines: list[str]) -> bool:
    return any(line.startswith("{") and '"job_number"' in line and '"rusage"' in line for line in lines)


def read(source: Source) -> Iterator[Run]:
    return source.kept((run_of(record, source) for record in _records(source)), attempt)


def _records(source: Source) -> Iterator[Mapping[str, str]]:
    """Line by line, since a file that lived through an upgrade has both kinds."""
    for number, line in enumerate(source.lines(), start=1):
        if len(line.strip()) < 2 or line.startswith("#"):
            continue
        if record := _from_json(line, source) if line.startswith("{") else _from_text(line):
            yield record
        else:
            source.cut_off(number)


def _from_text(line: str) -> Mapping[str, str] | None:
    record = _RECORD.match(line)
    return record.groupdict("") if record else None


def _from_json(line: str, source: Source) -> Mapping[str, str] | None:
    try:
        fields = flattened(json.loads(line), source)
    except (ValueError, RecursionError):
        return None
    leaves = {name.rpartition(".")[2]: whole_text(str(value)) for name, value in fields.items() if value is not None}
    return {_QACCT_NAMES.get(name, name): value for name, value in leaves.items()} if "job_number" in leaves else None
