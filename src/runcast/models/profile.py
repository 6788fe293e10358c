"""The I/O profile as an input: measured for the runs learned from, and estimated for any that is predicted."""

from dataclasses import dataclass, replace

import numpy as np

from runcast.arrays import Floats
from runcast.models.learner import Regressor, Sample


@dataclass(frozen=True)
class ProfileEstimate:
    """A model of each figure from the other features; None where no run had the figure."""

    models: tuple[Regressor | None, ...]

    def appended(self, x: Floats) -> Floats:
        unknown = np.full(len(x), np.nan)
        return np.column_stack([x, *(np.maximum(m.predict(x), 0) if m else unknown for m in self.models)])


def fit_profile_estimate(sample: Sample) -> ProfileEstimate | None:
    """By model trees, whose lines let bytes grow with the input. None if there is no profile."""
    from runcast.models.m5p.fit import Options, fit_tree

    if sample.profile is None or not sample.profile.size:
        return None
    models: list[Regressor | None] = []
    for figure in sample.profile.T:
        known = ~np.isnan(figure)
        models.append(fit_tree(sample.x[known], figure[known], sample.categorical, Options()) if known.any() else None)
    return ProfileEstimate(tuple(models))


def with_profile(sample: Sample) -> Sample:
    """With the measured figures as further columns."""
    assert sample.profile is not None
    more = (0, sample.profile.shape[1])
    flags = {name: np.pad(getattr(sample, name), more) for name in ("categorical", "speed", "size")}
    return replace(sample, x=np.hstack([sample.x, sample.profile]), **flags)
