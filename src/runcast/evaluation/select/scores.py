"""How often a model underpredicts, and by how much it overpredicts."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats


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
