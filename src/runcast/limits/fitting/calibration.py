"""From the scores of held-out runs to the score that keeps each promised risk."""

import numpy as np

from runcast.arrays import Floats
from runcast.limits.distribution import LEVELS, MEDIAN, SCORES

_PRIOR_RUNS = 2.0  # the weight of the assumed spread, in runs
_RUNS_BEYOND_TO_TRUST = 1.5  # runs expected beyond a quantile, at which it counts as much as the assumed shape


def without_freak_lows(errors: Floats, usual: float) -> Floats:
    """A run that ended far too soon, as on a cached or empty input, is no sign that the next may take far longer."""
    if len(errors) < 3:
        return errors
    middle = np.median(errors)
    raised: Floats = np.maximum(errors, middle - 2 * max(errors.max() - middle, usual))
    return raised


def _spread(scores: Floats, prior: float) -> float:
    bound = 4 * np.quantile(np.abs(scores), 0.75) + prior if len(scores) else 0.0
    squares = np.square(np.clip(scores, -bound, bound)).sum() + _PRIOR_RUNS * prior**2
    return float(np.sqrt(squares / (len(scores) + _PRIOR_RUNS)))


def calibrated(scores: Floats, prior: float = 1.0) -> Floats:
    """The quantiles of the next score, at `LEVELS`, with the median at 0 where the runs are few.

    They are the sample's own (conformal) where it can back them. Farther out they follow Student's t, which is
    what a normal error gives when its spread is known only from these runs and `prior`.
    """
    from scipy.special import stdtrit

    count = len(scores)
    spread = np.where(SCORES > 0, _spread(without_freak_lows(scores, prior), prior), _spread(scores, prior))
    assumed: Floats = spread * stdtrit(min(count + _PRIOR_RUNS + 1, 30), LEVELS)
    if count < 5:
        return assumed
    positions = np.arange(1, count + 1) / (count + 1)
    ordered = np.sort(scores)
    # Past the last run on either side, go on from it as the assumed shape does.
    outside = assumed - np.interp(np.clip(LEVELS, positions[0], positions[-1]), LEVELS, assumed)
    seen = np.interp(LEVELS, positions, ordered) + outside
    beyond = np.maximum(np.minimum(LEVELS, 1 - LEVELS) * (count + 1), 1)
    trust = np.maximum(beyond / (beyond + _RUNS_BEYOND_TO_TRUST), count / (count + 100))
    quantiles = trust * seen + (1 - trust) * assumed
    # A run that was really seen far out is never explained away.
    quantiles = np.where((beyond <= 1) & (SCORES > 0), np.maximum(quantiles, seen), quantiles)
    quantiles -= quantiles[MEDIAN] * np.exp(-(SCORES**2))
    return np.append(np.minimum.accumulate(quantiles[MEDIAN::-1])[:0:-1], np.maximum.accumulate(quantiles[MEDIAN:]))
