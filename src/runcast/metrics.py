"""Errors of predictions, on arrays."""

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
