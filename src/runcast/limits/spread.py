"""How far around its prediction a run falls, learned from the errors on held-out runs. All in logarithms."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats
from runcast.limits.calibration import calibrated
from runcast.limits.distribution import SCORES, Distribution
from runcast.limits.local import Local, fit_local

ASSUMED_SPREAD = 0.15
"""The standard deviation of the logarithm that is assumed until runs say otherwise."""

_LEAST_SPREAD = 0.005
_RUNS_FOR_NEIGHBOURS = 150
_RUNS_TO_CALIBRATE = 5000
_ROWS_AT_ONCE = 4000


@dataclass(frozen=True)
class Trend:
    """The errors' size as a power of the prediction, and of the members' disagreement."""

    low: Floats
    high: Floats
    slopes: Floats
    level: float

    def of(self, guesses: Floats) -> Floats:
        clues = np.clip(_clues(guesses), self.low, self.high)
        scale: Floats = np.exp(self.level + (clues - self.low) @ self.slopes)
        return np.maximum(scale, _LEAST_SPREAD)


def _clues(guesses: Floats) -> Floats:
    return np.column_stack([guesses[:, 0], np.log(guesses[:, 1] + 0.01)])


def fit_trend(guesses: Floats, errors: Floats) -> Trend:
    if len(errors) < 2:
        return Trend(np.zeros(2), np.zeros(2), np.zeros(2), float(np.log(ASSUMED_SPREAD)))
    clues = _clues(guesses)
    centred, sizes = clues - clues.mean(axis=0), np.log(np.abs(errors) + np.abs(errors).mean() / 10 + 1e-4)
    slopes = np.linalg.solve(centred.T @ centred + np.diag([15.0, 10.0]), centred.T @ sizes)
    slopes[1] = max(slopes[1], 0)
    shape = (clues - clues.min(axis=0)) @ slopes
    level = np.log(1.25 * np.mean(np.abs(errors) / np.exp(shape)) + 1e-9)
    return Trend(clues.min(axis=0), clues.max(axis=0), slopes, float(level))


@dataclass(frozen=True)
class Spread:
    """`guesses` have a row for each job: the predicted logarithm, and the members' disagreement about it."""

    trend: Trend
    local: Local | None
    scores: Floats  # for each of `LEVELS`, where on the uncalibrated quantiles it lies
    held_out: Floats  # the normal score of each run that was checked, under a calibration made without it

    def distribution(self, cells: Floats, guesses: Floats) -> Distribution:
        parts = np.array_split(np.arange(len(cells)), len(cells) // _ROWS_AT_ONCE + 1)
        offsets = np.vstack([self._offsets(cells[rows], guesses[rows]) for rows in parts])
        unusual = np.maximum(guesses[:, 1] - np.exp(self.trend.high[1]), 0)
        return Distribution(guesses[:, [0]] + offsets).widened(unusual)

    def _offsets(self, cells: Floats, guesses: Floats) -> Floats:
        scale = self.trend.of(guesses)
        if self.local is None:
            return scale[:, None] * self.scores
        raw = Distribution(self.local.offsets(np.hstack([cells, guesses]), guesses[:, 0], scale))
        return raw.log_at_score(self.scores[:, None]).T


def fit_spread(cells: Floats, guesses: Floats, outcomes: Floats, seed: int, prior: float = ASSUMED_SPREAD) -> Spread:
    """From each held-out run's features, guess and outcome. `prior` is the spread to assume while runs are few."""
    errors = outcomes - guesses[:, 0]
    trend, local = fit_trend(guesses, errors), None
    scale = trend.of(guesses)
    scores: Floats = errors / scale
    if len(errors) < _RUNS_FOR_NEIGHBOURS:
        typical = float(np.exp(np.log(scale).mean())) if len(scale) else ASSUMED_SPREAD
        # Steady runs soon outweigh the assumption: it fades toward their own spread, and not only in weight.
        assumed = (prior / typical) ** (1 / (1 + len(errors) / 12) if prior > typical else 1)
    else:
        some = np.random.default_rng(seed).permutation(len(errors))[:_RUNS_TO_CALIBRATE]
        local, offsets = fit_local(np.hstack([cells, guesses]), guesses[:, 0], outcomes, scale, some, seed)
        scores, assumed = Distribution(offsets).score_of_log(errors[some]), 1.0
    return Spread(trend, local, calibrated(scores, assumed), _cross_checked(scores, assumed))


def _cross_checked(scores: Floats, prior: float) -> Floats:
    checked, fold = np.zeros(len(scores)), np.arange(len(scores)) % 10
    for number in np.unique(fold):
        others = calibrated(scores[fold != number], prior)
        checked[fold == number] = np.interp(scores[fold == number], others, SCORES)
    return checked
