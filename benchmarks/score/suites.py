"""Which cases each suite finds in the data folder."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.score import logs, lotaru, tables, workflows
from benchmarks.score.figures import Result
from benchmarks.score.product import Product

Cases = Iterator[tuple[str, Callable[[Product], Result]]]


def fit(data: Path) -> Cases:
    for path in sorted(data.glob("tables/*.csv")):
        yield path.stem, partial(tables.seventy_thirty, path, "runtime_s")


def memory(data: Path) -> Cases:
    for path in sorted(data.glob("memory/*.csv")):
        yield path.stem, partial(tables.seventy_thirty, path, "peak_memory_bytes")


def scale(data: Path) -> Cases:
    for path in sorted(data.glob("tables/*.csv")):
        if path.stem in tables.FULL_SIZE:
            for full_runs in (0, 8):
                yield f"{path.stem}+{full_runs}", partial(tables.scale_up, path, full_runs)
    for folder in sorted(data.glob("lotaru/*")):
        yield folder.name, partial(lotaru.full_size_on, lotaru.HERE, folder)


def transfer(data: Path) -> Cases:
    for folder in sorted(data.glob("lotaru/*")):
        yield folder.name, partial(lotaru.full_size_on, lotaru.ELSEWHERE, folder)


def workflow(data: Path) -> Cases:
    for folder in sorted(data.glob("wfformat/*")):
        yield folder.name, partial(workflows.forecast, folder)


def replay(data: Path) -> Cases:
    for path in sorted(data.glob("swf/*.swf.gz")):
        yield re.split(r"-\d{4}", path.name)[0], partial(logs.replay, path)


SUITES = {suite.__name__: suite for suite in (fit, memory, scale, transfer, workflow, replay)}
