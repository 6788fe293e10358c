"""Errors of predictions, on arrays."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats


def relative_absolute_error(predicted: Floats, actual: Floats) -> float:
    """Σ|p − y| / Σ|y − ȳ|, in percent: 100 is no better than the runs' own mean. NaN if they are all alike."""
    if np.ptp(actual) == 0:
        return float("nan")
    return float(100 * np.abs(predicted - actual).sum() / np.abs(actual - actual.mean()).sum())


def mean_shortfall(predicted: Floats, actual: Floats) -> float:
    """The mean relative error of the underpredictions, as a fraction; 0 if there are none."""
    under = predicted < actual
    return float(np.mean(1 - predicted[under] / actual[under])) if under.any() else 0.0


@dataclass(frozen=True)
class Scores:
    """UPP is the percentage of runs underpredicted. The errors cover overpredicted runs only; MAPE is in percent."""

    upp: float
    mae: float | None
    rmse: float | None
    mape: float | None


def scores(predicted: Floats, actual: Floats) -> Scores:
    """The errors are None for a model that never overpredicts, unless it is exact throughout."""
    upp, over = float(100 * np.mean(predicted < actual)), predicted > actual
    if not over.any():
        return Scores(upp, None, None, None) if upp else Scores(0.0, 0.0, 0.0, 0.0)
    excess = (predicted - actual)[over]
    return Scores(
        upp, float(excess.mean()), float(np.sqrt(np.mean(excess**2))), float(100 * np.mean(excess / actual[over]))
    )
