"""Forecasting a whole workflow."""

import gc
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from runcast import settings
from runcast.errors import InputError, suggestion
from runcast.features.encoding import Machines
from runcast.prediction.fresh_models import FreshModels
from runcast.progress import Progress, silent
from runcast.store.database import open_store
from runcast.store.folder import StorePath
from runcast.workflows.forecast import Host, forecast_of
from runcast.workflows.past_runs import PastRuns
from runcast.workflows.results import Forecast as Forecast, TaskForecast as TaskForecast
from runcast.workflows.sources import read_workflow

_MACHINE = re.compile(r"(.*?)(?::(\d{1,7})(?:x(\d{1,5}))?)?", re.ASCII | re.DOTALL)


def forecast(
    workflow: str | os.PathLike[str],
    *,
    cores: int | None = None,
    machines: Sequence[str] = (),
    risk: float | None = None,
    snakemake_arguments: Sequence[str] = (),
    user: str | None = None,
    store: StorePath = None,
    progress: Progress = silent,
) -> Forecast:
    """Each task's time and memory, and the whole run's, for a WfFormat file, an HTCondor DAG or a Snakefile.

    It runs on `cores`, or on `machines` (each `NAME`, `NAME:CORES` or `NAME:CORESxCOUNT`), or else on the
    machines that the file lists, or else on as many cores as it can use. Recorded times are never read.
    """
    in_force = settings.load(risk)
    if cores is not None and cores < 1:
        raise InputError(f"a workflow can't run on {cores} cores. Give 1 or more.")
    if cores and machines:
        raise InputError("give cores or machines, not both. A machine takes its cores as NAME:CORES.")
    with _without_collection(), open_store(store) as opened:
        hosts = (
            [Host(None, cores)] if cores else [host for text in machines for host in _hosts(text, opened.machines())]
        )
        planned = read_workflow(Path(workflow), max((host.cores for host in hosts), default=None), snakemake_arguments)
        return forecast_of(planned, PastRuns(opened, user), FreshModels(opened), hosts, in_force, progress)


@contextmanager
def _without_collection() -> Iterator[None]:
    """A large workflow is millions of objects with no cycles among them, which the collector would scan many times."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _hosts(text: str, known: Machines) -> list[Host]:
    parts = _MACHINE.fullmatch(text)
    name, given, count = parts.groups() if parts and text not in known else (text, None, None)
    cores = float(given) if given else known.get(name, {}).get("cores")
    if cores is None or isinstance(cores, str):
        hint = "" if name in known else suggestion(name, known)
        raise InputError(f'the store doesn\'t know the cores of the machine "{name}". Give {name}:CORES.{hint}')
    if not name or cores < 1 or int(count or 1) < 1:
        raise InputError(f'"{text}" is no machine to run on. Give NAME:CORES, or NAME:CORESxCOUNT such as big:48x4.')
    return [Host(name, int(cores))] * int(count or 1)
