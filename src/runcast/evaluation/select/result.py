"""What `select` finds. SD runs are scaled down, and FS runs are at full scale. MAE and RMSE are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from runcast.arrays import Floats

FILTERS = {1: "adjusted or not?", 2: "does more full-scale data help?", 3: "which regressor?"}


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


@dataclass(frozen=True)
class SelectionPolicy:
    """What a fall in UPP may cost: `weight` times as much in each error, or else a rise in MAPE up to a cap."""

    weight: float = 1.0
    max_mape_rise: float | None = None  # in percent; if set, it replaces the weight


@dataclass(frozen=True)
class Member:
    """A model in the commons. Its `name` is one that `train --model` takes."""

    name: str
    regressor: str
    training_set: str  # sd, sd+25, sd+50; or fs, for the baseline's candidates
    adjusted: bool
    factor: float
    setting: Mapping[str, float]  # what tuning chose
    validation: Scores
    looks_like: str | None = None  # the regressor for whose sake this one is dropped

    @property
    def label(self) -> str:
        return self.name.removeprefix("select:")


@dataclass(frozen=True)
class Verdict:
    """One comparison by the policy. The models are given by name."""

    filter: int
    winner: str
    loser: str
    reason: str


@dataclass(frozen=True)
class Tested:
    """A model on the test runs. `predicted_s` goes with the selection's `actual_s`."""

    role: Literal["winner", "baseline", "auto", "auto_limit"]
    model: str
    scores: Scores
    predicted_s: tuple[float, ...]


@dataclass(frozen=True)
class RunCounts:
    scaled_down: int
    training: int
    validation: int
    test: int


@dataclass(frozen=True)
class Selection:
    """The choice, how it was made, and how it did. The baseline is the best of the models that saw FS runs alone."""

    task: str
    seed: int
    policy: SelectionPolicy
    risk: float  # of `auto`'s limit
    runs: RunCounts
    winner: str
    in_use: bool  # the winner was made the task's model
    commons: tuple[Member, ...]
    trace: tuple[Verdict, ...]
    baseline_trace: tuple[Verdict, ...]
    tested: tuple[Tested, ...]
    actual_s: tuple[float, ...]
    notes: tuple[str, ...]
