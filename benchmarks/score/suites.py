"""Which cases each suite finds in the data folder."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.score import histories, logs, lotaru, sites, tables, waits, workflows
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
        yield histories.name_of(path), partial(logs.replay, path)


def site(data: Path) -> Cases:
    for path in sorted(data.glob("logs/*.csv.gz")):
        yield histories.name_of(path), partial(sites.site, path, "s")


def site_memory(data: Path) -> Cases:
    for path in sorted(data.glob("logs/*.csv.gz")):
        if histories.read_log(path).peak_memory_bytes.notna().any():
            yield histories.name_of(path), partial(sites.site, path, "memory_bytes")


def personal(data: Path) -> Cases:
    for path in histories.logs_in(data):
        if histories.name_of(path) not in histories.SAMPLED:
            yield histories.name_of(path), partial(sites.personal, path)


def trace(data: Path) -> Cases:
    for path in sorted(data.glob("traces/*.csv.gz")):
        yield histories.name_of(path), partial(sites.trace, path)


def nodes(data: Path) -> Cases:
    for path in sorted(data.glob("scaling/*.csv")):
        yield path.stem, partial(tables.more_nodes, path)


def wait(data: Path) -> Cases:
    for path in histories.logs_in(data):
        if histories.name_of(path) not in histories.SAMPLED:
            yield histories.name_of(path), partial(waits.wait, path)


SUITES = {
    suite.__name__.replace("_", "-"): suite
    for suite in (fit, memory, scale, transfer, workflow, replay, site, site_memory, personal, trace, nodes, wait)
}
