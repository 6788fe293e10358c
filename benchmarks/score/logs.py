"""Cases on a cluster's log in the Standard Workload Format, replayed in time order."""

import gzip
import math
from pathlib import Path
from statistics import fmean

from benchmarks.score.figures import Result
from benchmarks.score.product import Product, ProductError, Row, asked_for

ID, SUBMIT, WAIT, RUNTIME, CPUS, CPU_TIME, MEMORY, REQUEST, STATUS = 0, 1, 2, 3, 4, 5, 6, 8, 10
_MOST_JOBS_TO_CHECK = 80_000  # the check for look-ahead replays a log three more times

Job = list[str]


def replay(path: Path, product: Product) -> Result:
    header, jobs = _read(path)
    rows = _backtest(product, header, jobs)
    scored = jobs[len(jobs) * 71 // 100 :]  # a point past 70%, so that ties at the cut don't matter
    if len(jobs) < _MOST_JOBS_TO_CHECK:
        for quarter in (1, 2, 3):
            moment = float(scored[len(scored) * quarter // 4][SUBMIT])
            other_rows = _backtest(product, header, [_with_another_future(job, moment) for job in jobs])
            _check_same([job for job in scored if float(job[SUBMIT]) < moment], rows, other_rows)
    return _judged(scored, rows)


def _read(path: Path) -> tuple[list[str], list[Job]]:
    lines = gzip.decompress(path.read_bytes()).decode(errors="replace").splitlines()
    jobs = [line.split() for line in lines if line.strip() and not line.startswith(";")]
    jobs = [job for job in jobs if min(float(job[column]) for column in (RUNTIME, CPUS, REQUEST)) > 0]
    for job in jobs:
        job[WAIT] = str(max(int(job[WAIT]), 0))
    return [line for line in lines if line.startswith(";")], sorted(jobs, key=lambda job: float(job[SUBMIT]))


def _backtest(product: Product, header: list[str], jobs: list[Job]) -> dict[str, Row]:
    with product.trial() as trial:
        (trial.folder / "log.swf").write_text("\n".join(header + [" ".join(job) for job in jobs]) + "\n")
        trial.call("import", trial.folder / "log.swf")
        return trial.rows_by_id("backtest", "--from", 0.7, "--thrifty")


def _with_another_future(job: Job, moment: float) -> Job:
    """Whatever isn't yet known at that moment differs."""
    other = list(job)
    submit, wait, runtime = (int(float(job[column])) for column in (SUBMIT, WAIT, RUNTIME))
    if submit + wait + runtime > moment:
        other[RUNTIME], other[STATUS] = str(runtime * 2 + 60), "0" if job[STATUS] == "1" else "1"
        other[CPU_TIME] = other[MEMORY] = "-1"
    if submit + wait > moment:
        other[WAIT] = str(wait + 3600)
    return other


def _check_same(jobs: list[Job], rows: dict[str, Row], other_rows: dict[str, Row]) -> None:
    for job in jobs:
        pairs = zip(asked_for(job[ID], rows), asked_for(job[ID], other_rows), strict=True)
        if not all(math.isclose(one, other, rel_tol=1e-6) for one, other in pairs):
            raise ProductError(f"the answer for job {job[ID]} depends on what happened after it was submitted")


def _judged(jobs: list[Job], rows: dict[str, Row]) -> Result:
    closeness, killed, reserved, requested = [], 0, 0.0, 0.0
    for job in jobs:
        request, cpus = float(job[REQUEST]), float(job[CPUS])
        actual = min(float(job[RUNTIME]), request)
        expected, limit = (min(max(value, 1), request) for value in asked_for(job[ID], rows))
        closeness.append(min(expected, actual) / max(expected, actual))
        killed += actual > limit
        reserved += cpus * (limit + request * (actual > limit))
        requested += cpus * request
    return Result(100 - 100 * fmean(closeness), 100 * reserved / requested, 100 * killed / len(jobs))
