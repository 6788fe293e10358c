"""What `qacct -j` prints."""

from collections.abc import Iterator, Mapping
from itertools import chain

from runcast.readers.gridengine.jobs import run_of
from runcast.readers.reading import attempt, top_lines
from runcast.readers.source import Source
from runcast.run import Run

_FIRST = "qname"
_NEEDED = ("jobnumber", "start_time", "exit_status", "ru_wallclock", "ru_maxrss")


def recognises(source: Source) -> bool:
    return {_FIRST, "hostname", "jobnumber"} <= {line.split(maxsplit=1)[0] for line in top_lines(source.head)}


def read(source: Source) -> Iterator[Run]:
    return source.kept((run_of(record, source) for record in _records(source)), attempt)


def _records(source: Source) -> Iterator[Mapping[str, str]]:
    first = 0
    record: dict[str, str] = {}
    for number, line in enumerate(chain(source.lines(), [_FIRST]), start=1):
        name, _, value = " ".join(line.split()).partition(" ")
        if name == _FIRST:
            is_cut = line == _FIRST and source.ends_in_mid_line and next(reversed(record), None) == _NEEDED[-1]
            if all(map(record.get, _NEEDED)) and not is_cut:
                yield record
            elif first:
                source.cut_off(first)
            first, record = number, {}
        record.setdefault(name, value)
