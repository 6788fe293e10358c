"""Columns that say the same thing, such as an input's bytes and its reads."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Bools, Floats, Ints
from runcast.models.learner import Sample

_ALIKE = 0.02  # how far a twin strays from its line: in the logarithm, and as a share of its own spread


@dataclass(frozen=True)
class Twins:
    """Each column is a power of its leader: log x = offset + power × log leader. Most columns lead themselves."""

    leader: Ints
    offset: Floats
    power: Floats

    @property
    def follows(self) -> Bools:
        follows: Bools = self.leader != np.arange(len(self.leader))
        return follows

    def completed(self, x: Floats) -> Floats:
        """Any one of a family gives the others."""
        if not self.follows.any():
            return x
        x, implied = x.copy(), self._implied(x)
        for column in np.flatnonzero(self.follows):
            gaps = np.isnan(x[:, self.leader[column]])
            x[gaps, self.leader[column]] = np.exp(implied[gaps, column])
        derived = np.exp(np.clip(self.offset + self.power * self._implied(x)[:, self.leader], -300, 300))
        return np.where(np.isnan(x) & self.follows, derived, x)

    def leaders_only(self, x: Floats) -> Floats:
        return np.where(self.follows, np.nan, self.completed(x))

    def discord(self, x: Floats) -> Floats:
        """How far a family's members disagree, in the logarithm. No run tells which of them matters."""
        implied = self._implied(x)
        discord: Floats = np.nan_to_num(np.abs(implied - implied[:, self.leader])).max(axis=1, initial=0)
        return discord

    def _implied(self, x: Floats) -> Floats:
        return np.clip((np.log(np.where(x > 0, x, np.nan)) - self.offset) / self.power, -300, 300)


def fit_twins(sample: Sample) -> Twins:
    width = sample.x.shape[1]
    twins = Twins(np.arange(width), np.zeros(width), np.ones(width))
    leaders: dict[int, Floats] = {}
    for column in np.flatnonzero((sample.x > 0).all(axis=0) & ~sample.categorical & (sample.speed == 0)).tolist():
        logs = np.log(sample.x[:2000, column])
        for leader, led in leaders.items():
            if power := _power(led, logs, both_sizes=bool(sample.size[column] and sample.size[leader])):
                twins.leader[column], twins.power[column] = leader, power
                twins.offset[column] = np.mean(logs - power * led)
                break
        else:
            leaders[column] = logs
    return twins


def _power(leader: Floats, logs: Floats, both_sizes: bool) -> float:
    """0 if they aren't twins. A line through a few values proves nothing, unless the names agree."""
    if both_sizes and np.std(logs - leader) <= _ALIKE * (leader.std() or 1):
        return 1.0
    if min(len(np.unique(leader)), len(np.unique(logs))) < 4:
        return 0.0
    power = float(np.cov(leader, logs)[0, 1] / leader.var(ddof=1))
    return power if np.std(logs - power * leader) < _ALIKE * min(logs.std(), 1) else 0.0
