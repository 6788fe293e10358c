"""Ways on from the top of a column's range, for shapes that no power law has.

Each is fitted to a profile: the runs' logarithms, less what the model gives them at the top of the range, against their
distance from there, which is zero or negative.
"""

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.model import DISTANCES, Curve

LOG_SD_OF_CONSTANT = 0.45  # for each unit of distance; enough that a limit at 1% covers a proportional effect
LOG_SD_OF_TREND = 0.15  # of any exponent that is carried on; chosen on public tables of small and full-size runs

# Round values from the middle of a wide optimum on six public scaling studies.
_BEND = 0.2  # how far a program's exponent drifts from any one law's, in a unit of distance
_EXPONENT_SD = 0.25  # of the parallel part, around 1; above it where more nodes bring more cache and memory

# Dirichlet's prior on the terms 1, 1/p, log p and p at the top of the range. Those studies seldom turn and would
# have less overhead; this much keeps the risk on simulated programs that do.
_SHARES = (1, 1, 0.05, 0.1)

_LAWS = 2000
_REACH = np.log(32)  # farther, an overhead that no run has shown would be all of the prediction
_ASSUMED_NOISE = 0.03  # between repeats on a quiet machine
_MOST_PLACES = 40
_CLEAR = 3.0  # standard errors, since many columns and knots are tried
_SLIGHT = 0.5  # an exponent: nearer to no effect than to a proportional one
_WIDE = np.log(4)  # over a narrower range, start-up may hide any growth
_MOST_LOG_SD_OF_FLAT = 1.25  # assumed: a factor of 8 at 5% risk, for what has never mattered
_FALLING = -0.1  # an exponent: twice the CPUs save 7%
_FEWEST_PLACES = 6  # for a broken line's four parameters


def fit_levelling(column: int, distances: Floats, logs: Floats) -> Curve | None:
    """For what falls, as time does with CPUs or nodes: the posterior over laws with Ernest's terms, or Amdahl's."""
    if np.cov(distances, logs)[0, 1] > _FALLING * np.var(distances, ddof=1):
        return None
    random = np.random.default_rng(0)
    serial, parallel, tree, linear = random.dirichlet(_SHARES, _LAWS).T
    exponent = random.lognormal(0, _EXPONENT_SD, _LAWS)

    def laws(distances: Floats) -> Floats:
        p = np.exp(distances)[:, None]
        logs: Floats = np.log(serial + parallel / p**exponent + tree * np.log2(1 + p) + linear * p)
        return logs

    places, medians, variances = _by_place(distances, logs)
    # A law's misfit is an integrated random walk from the top, so that far runs say little of the slope there.
    near, far = np.minimum.outer(-places, -places), np.maximum.outer(-places, -places)
    precision = np.linalg.inv(np.diag(variances) + _BEND**2 * near**2 * (3 * far - near) / 6)
    misses = medians[:, None] - laws(places)
    levels = precision.sum(axis=0) @ misses / precision.sum()
    squares = ((misses - levels) * (precision @ (misses - levels))).sum(axis=0)
    weights = (1 + (squares - squares.min()) / (4 + squares.min())) ** -(2 + len(places) / 2)  # Student's t
    weights /= weights.sum()
    ahead = levels + laws(np.minimum(DISTANCES, _REACH))
    steps = ahead @ weights
    return _curve(column, steps, np.sqrt((ahead - steps[:, None]) ** 2 @ weights + _BEND**2 * DISTANCES**3 / 3))


def fit_broken_line(column: int, distances: Floats, logs: Floats) -> Curve | None:
    """The last piece of a line that clearly turns upward, unless start-up and a power fit about as well."""
    places, medians, variances = _by_place(distances, logs)
    if (count := len(places)) < _FEWEST_PLACES:
        return None
    sizes, values = np.exp(places), np.exp(medians)
    # A place's repeats share whatever is peculiar to it, so they are worth two runs at most.
    trust = np.sqrt(2 / (1 + variances / variances.max()))

    def fitted(*terms: Floats) -> tuple[float, Floats, Floats]:
        """By least squares on relative errors: their sum, the coefficients, and the design."""
        design = np.column_stack([np.ones(count), *terms]) * (trust / values)[:, None]
        coefficients = np.linalg.lstsq(design, trust, rcond=None)[0]
        return float(((design @ coefficients - trust) ** 2).sum()) + 1e-6, coefficients, design

    knots = np.interp(np.arange(1, count - 2, 0.25), np.arange(count), sizes)
    pieces = (fitted(np.minimum(sizes - knot, 0), np.maximum(sizes, knot) - 1) for knot in knots)
    squares, (level, before, slope), design = min(pieces, key=lambda fit: fit[0])
    smooth, power = min((fitted(sizes**power)[0], power) for power in np.geomspace(0.1, 3, 60))
    variance = squares / (count - 4)
    slope_sd = np.sqrt(variance * np.linalg.pinv(design.T @ design)[2, 2])
    lead = (smooth - squares) / variance / 2 - 1  # in log odds, by Akaike's criterion
    if lead < 1 or level <= 0 or slope - 2 * abs(before) < _CLEAR * slope_sd:
        return None
    line = level + slope * (growth := np.expm1(DISTANCES))
    # The power may yet be right, and then the line falls short by this much.
    shortfall = max(power - 1, 0) * DISTANCES * np.exp(-lead / 2)
    log_sds = np.linalg.norm([LOG_SD_OF_TREND * DISTANCES, slope_sd * growth / line, shortfall], axis=0)
    return _curve(column, np.log(line), log_sds)


def fit_flat(column: int, distances: Floats, logs: Floats, noise: float, is_rare: bool) -> Curve | None:
    """No change, where the value had no clear effect, and either few runs had one or any effect was slight."""
    from scipy.special import ndtr, stdtrit

    if len(logs) < 2:
        return _flat(column, LOG_SD_OF_CONSTANT) if is_rare else None
    offsets = distances - distances.mean()
    spread = offsets @ offsets + 1e-9
    slope = offsets @ logs / spread
    # The task's usual noise is worth two runs.
    variance = np.var(logs - slope * offsets) + 2 * max(noise, _ASSUMED_NOISE) ** 2 / len(logs)
    margin = np.sqrt(variance / spread) * (stdtrit(len(logs), ndtr(_CLEAR)) if is_rare else _CLEAR)
    is_slight = abs(slope) + margin < _SLIGHT and np.ptp(distances) > _WIDE
    if abs(slope) > margin or not (is_rare or is_slight):
        return None
    return _flat(column, LOG_SD_OF_CONSTANT if is_rare else max(LOG_SD_OF_TREND, abs(slope) + margin))


def _flat(column: int, log_sd: float) -> Curve:
    return Curve(column, 0 * DISTANCES, np.minimum(log_sd * DISTANCES, _MOST_LOG_SD_OF_FLAT))


def _curve(column: int, steps: Floats, log_sds: Floats) -> Curve:
    """It starts where the blend ends."""
    return Curve(column, np.r_[0, steps[1:]], np.r_[0, log_sds[1:]])


def _by_place(distances: Floats, logs: Floats) -> tuple[Floats, Floats, Floats]:
    """Runs that are close together as one: their place, their median, and its variance."""
    _, bins, counts = np.unique(
        np.round(distances / np.ptp(distances) * _MOST_PLACES), return_inverse=True, return_counts=True
    )
    places, medians = (np.array([np.median(v[bins == each]) for each in range(len(counts))]) for v in (distances, logs))
    variance = (((logs - medians[bins]) ** 2).sum() + _ASSUMED_NOISE**2) / (len(logs) - len(counts) + 1)
    return places, medians, variance / counts
