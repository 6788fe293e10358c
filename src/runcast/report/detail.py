"""One task's part of the report: the advice, and the charts that show how far to trust it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from runcast.arrays import Floats
from runcast.evaluation.compare.statistics import error_bins, histogram
from runcast.prediction.estimates import POOLED, Evidence
from runcast.prediction.lookup import runs_of
from runcast.prediction.models import Models
from runcast.report import charts
from runcast.report.advice import Advice, advice_for
from runcast.report.axes import axis
from runcast.report.chart import Chart, Mark
from runcast.report.curves import Curves, plotted
from runcast.report.hindsight import Fared, Hindsight
from runcast.resources import RESOURCES, Resource
from runcast.run import Run, Task
from runcast.settings import Settings
from runcast.store.database import Store
from runcast.units import counted

LATEST_RUNS = 5000

_FEWEST_CHECKED = 5
_ENOUGH_REPLAYED = 20
_DRIFT_STEPS = 40


class Detail(NamedTuple):
    task: Task
    advice: Advice
    charts: Mapping[Resource, Sequence[Chart]]


def detail_of(store: Store, models: Models, task: Task, hindsight: Hindsight, settings: Settings) -> Detail:
    runs = runs_of(store, task, latest=LATEST_RUNS)
    advice, found = advice_for(models, task, runs, settings), {}
    for resource, ask in advice.asks.items():
        model = None if ask.evidence.model == POOLED else models.model_for(task, resource)
        fared = hindsight.fared(task, resource)
        drawn: list[Chart] = []
        if telling := [run for run in runs if plotted(run, resource) is not None]:
            drawn += Curves(models, settings, store.machines(), task, resource, telling, model).charts(ask)
        if model:
            drawn += _accuracy(resource, model.seen.actual, model.seen.expected, "from other runs only")
        elif fared:
            drawn += _accuracy(resource, fared.actual, fared.expected, "in the backtest, from earlier runs only")
        drawn += _promises(fared, ask.evidence, hindsight.risks)
        found[resource] = drawn
    found.get("time", []).extend(_times(runs))
    return Detail(task, advice, found)


def _accuracy(resource: Resource, actual: Floats, expected: Floats, how: str) -> Iterator[Chart]:
    if len(actual) < _FEWEST_CHECKED:
        return
    caption = f"{counted(len(actual), 'run')}, each predicted {how}."
    yield charts.against_actual("Predicted against actual", caption, expected, actual, resource)
    if not RESOURCES[resource].is_peak and actual.max() > 1.01 * actual.min():
        yield charts.errors_by_length("Errors by run length", error_bins(expected, actual))
    yield _drift(actual / expected)


def _drift(ratios: Floats) -> Chart:
    order = np.arange(1, len(ratios) + 1)
    stretches = np.array_split(order, int(np.clip(len(ratios) // 15, 2, _DRIFT_STEPS)))
    medians = [float(np.median(ratios[stretch - 1])) for stretch in stretches]
    marks = [
        Mark("line", [0, len(ratios) + 1], [1, 1], "guide", "as expected"),
        Mark("dots", order, ratios, legend="run"),
        Mark("line", [stretch.mean() for stretch in stretches], medians, legend="median"),
    ]
    caption = f"The latest {len(stretches[-1]):,} typically took {medians[-1]:.2f} times what was expected."
    x = axis("run, in order", "count", 0, len(ratios) + 1)
    return Chart("Drift", caption, x, axis("actual over expected", "ratio", ratios, 0.8, 1.25, logarithmic=True), marks)


def _promises(fared: Fared | None, evidence: Evidence, risks: Sequence[float]) -> Iterator[Chart]:
    """The backtest is the sterner check, since held-out runs also calibrate the limits."""
    title = "Promised risk against runs missed"
    if fared and fared.runs >= _ENOUGH_REPLAYED:
        yield charts.promised_against_missed(title, f"{counted(fared.runs, 'run')} in the backtest.", fared.missed)
    elif (checked := evidence.checked or 0) >= _FEWEST_CHECKED:
        missed = {risk: (evidence.over(risk) or 0) / checked for risk in risks}
        yield charts.promised_against_missed(title, f"{counted(checked, 'held-out run')}; too few to backtest.", missed)


def _times(runs: Sequence[Run]) -> Iterator[Chart]:
    if len(done := [run for run in runs if run.state == "completed" and run.runtime_s]) > 1:
        times = np.array([run.runtime_s for run in done], float)
        yield charts.by_machine(histogram(times, [run.machine or "" for run in done]))
