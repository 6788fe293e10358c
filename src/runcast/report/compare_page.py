"""The page of `compare`: the tables and figures of Monge et al."""

from pathlib import Path

import numpy as np

from runcast.evaluation.compare.result import ALPHA, Comparison, Contender, Experiment
from runcast.report import charts
from runcast.report.axes import axis, category_axis
from runcast.report.chart import Chart, Mark
from runcast.report.page import PagePath, write_page


def write_comparison(result: Comparison, path: PagePath) -> Path:
    """Write what `compare` found as one HTML file."""
    experiments = [
        (experiment, _errors(experiment), [(each, _fit(experiment, each)) for each in experiment.contenders])
        for experiment in result.experiments
    ]
    histogram = charts.by_machine(result.histogram)
    return write_page("compare.html", path, result=result, histogram=histogram, experiments=experiments, alpha=ALPHA)


def _errors(experiment: Experiment) -> Chart:
    models = experiment.contenders[::-1]  # the leader on top
    errors, place = np.array([each.rae_by_split for each in models]), np.arange(len(models))
    rows = np.add.outer(place, np.linspace(-0.2, 0.2, errors.shape[1]))
    medians = np.outer([each.rae.median for each in models], [1, 1])
    marks = [
        Mark("dots", errors.ravel(), rows.ravel(), legend="split"),
        Mark("bars", medians, np.add.outer(place, [-0.35, 0.35]), "tick", "median"),
    ]
    x, y = axis("relative absolute error", "percent", errors), category_axis("", [each.model for each in models])
    return Chart("The error in each split", "Further left is better.", x, y, marks)


def _fit(experiment: Experiment, model: Contender) -> list[Chart]:
    caption = "Test runs of the first splits. Those below the diagonal were underestimated."
    return [
        charts.against_actual("Predicted against actual", caption, model.predicted_s, experiment.actual_s),
        charts.errors_by_length("Errors by run length", model.bins),
    ]
