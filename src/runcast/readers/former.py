"""The runs that the first release made of a file, where they may be no runs, or other runs, today.

A store finds them by these, and so replaces them when the file is imported again.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from runcast.errors import InputError
from runcast.readers import tau
from runcast.readers.htcondor import ads
from runcast.readers.reading import Reading
from runcast.readers.source import Source
from runcast.readers.table import headers, reader
from runcast.readers.table.grid import CellGrid, read_grid, records_grid
from runcast.run import Run

R = TypeVar("R", bound=Reading)

_DAY_NUMBER = re.compile(r"\s*(\d{5}(\.\d+)?|\d{8})\s*")
_SUMMARY = re.compile(r"\s*((grand |sub)?totals?|sum|average|mean)\s*:?\s*", re.IGNORECASE)


def table_runs(reading: Reading, records: Sequence[Mapping[Any, Any]] | None) -> Iterator[Run]:
    """It took any file that it didn't know for a plain table, and each cell as it stood."""
    reading = _unheard(reading)
    with suppress(InputError):
        if isinstance(reading, Source):
            grid = read_grid(reading, lambda row: reader.is_header(reading, row, vague=True), fills_merged=False)
        else:
            grid = records_grid(reading, records or ())
        chosen, rows = reading.options.columns, grid.rows
        grid = replace(grid, rows=lambda: (row for row in rows() if not _is_total(row[1])))
        reading.options = replace(reading.options, columns=_no_fields(grid, chosen) | dict(chosen))
        try:
            runs = reader.literal_runs(grid, reading)
        except InputError:  # as it refused a raw Nextflow trace, it suggested this
            reading.options = replace(reading.options, columns={**reading.options.columns, "runtime_s": "realtime:ms"})
            runs = reader.literal_runs(grid, reading)
        yield from runs


def _no_fields(grid: CellGrid, chosen: Mapping[str, str]) -> dict[str, str]:
    """It knew no wide brackets, and took no column of memory used for the peak, nor a day's number for a date."""
    taken = {headers.key(headers.split_choice(choice, grid.header)[0]) for choice in chosen.values()}
    free = (header.strip() for header in grid.header if headers.key(header) not in taken)
    numbered = {
        header.strip()
        for row in reader.top_rows(grid)
        for header, cell in zip(grid.header, row, strict=False)
        if headers.says_date(header) and _DAY_NUMBER.fullmatch(cell)
    }
    unknown = (h for h in free if headers.narrow(h) != h or headers.names_memory_use(h) or h in numbered)
    return {f"{'observed' if h in numbered and headers.is_observed(h) else 'features'}.{h}": h for h in unknown}


def _is_total(row: list[str]) -> bool:
    """One that it skipped, and that might not be readable."""
    return bool(_SUMMARY.fullmatch(row[0])) and not row[0].islower() and not all(map(str.strip, row))


def htcondor_runs(reading: Reading) -> Iterator[Run]:
    """It stored DAGMan's own job."""
    if isinstance(reading, Source) and ads.recognises(reading):
        yield from ads.managers(_unheard(reading))


def tau_runs(reading: Reading) -> Iterator[Run]:
    """It left out the messages."""
    if isinstance(reading, Source) and tau.recognises(reading):
        added = {figure for figures in tau.MESSAGES.values() for figure in figures}
        for run in tau.read(_unheard(reading)):
            yield replace(run, observed={name: value for name, value in run.observed.items() if name not in added})


def _unheard(reading: R) -> R:
    return replace(reading, columns={}, skipped=Counter(), warnings=[], _warned_of=set())
