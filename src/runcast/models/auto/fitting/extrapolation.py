"""Weighing the ways beyond the range seen, by how they reach the largest runs from the others."""

from collections.abc import Callable, Iterator

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.columns import NUMBER
from runcast.models.auto.fitting.columns import distinct, effects_of, run_weights
from runcast.models.auto.fitting.curves import (
    LOG_SD_OF_CONSTANT,
    LOG_SD_OF_TREND,
    fit_broken_line,
    fit_flat,
    fit_levelling,
)
from runcast.models.auto.fitting.law import fit_law, fit_line
from runcast.models.auto.law import Form, Law
from runcast.models.auto.model import Curve, Extrapolation, rival_steps
from runcast.models.learner import Sample

Inside = Callable[[Floats], Floats]

_PRIOR_WEIGHTS = np.array([1.0, 1.0, 0.2])
_LARGEST_SHARE = 0.2
_COLUMNS_CHECKED = 5
_RUNS_CHECKED = 1500
_FEW_VALUES = 12
# Standard deviations of the logarithm, for each unit of distance on an axis; chosen on public tables of small
# and full-size runs, so that about as many runs pass their limit there as inside the range.
_LOG_SD_OF_SCARCITY = 0.6
_LOG_SD_OF_ASSUMED = 0.25  # a size that never varied, taken to act in proportion
_LOG_SD_OF_SIZE_SLOPE = 0.3  # as a share of its distance from 1
_CAUTION_BEFORE_FULL_SCALE = 1.6  # a setting's effect on small runs is a poor guide to its effect on large ones


def fit_extrapolation(sample: Sample, law: Law, inside: Inside, errors: Floats) -> Extrapolation:
    """`inside` gives the logarithm within the range seen, and `errors` its errors on held-out runs."""
    axes, size = law.form.axes, law.form.size
    some = np.random.default_rng(0).permutation(len(sample))[:_RUNS_CHECKED]
    sample, errors = sample.take(some), errors[some[: len(errors)]]
    places = [
        np.zeros(0) if flag else distinct(p)
        for p, flag in zip(axes.positions(sample.x).T, axes.categorical, strict=True)
    ]
    numbers = np.flatnonzero(axes.varies & ~axes.categorical)
    low, high = (effects_of(inside, sample.x[:100], end, numbers) for end in (axes.low, axes.high))
    effects = np.abs(high - low).mean(axis=0)
    slopes = effects / np.array([max(np.ptp(each), 0.05) if len(each) else 1 for each in places])
    log_sd = _assumed_log_sd(sample, law.form, slopes)
    weights, checked = _PRIOR_WEIGHTS * [1, 1, 0], np.arange(len(slopes)) == size
    leading = {size, *(-effects).argsort()[:_COLUMNS_CHECKED].tolist()} - {-1}
    for column in leading:
        if len(places[column]) >= 3:
            rivals, drift = _check(sample, law.form, column, inside, errors)
            weights, checked[column] = rivals if column == size else weights, True
            log_sd[column] = drift if column == size else np.hypot(LOG_SD_OF_TREND, drift)
    # A check on hardly more runs than there are exponents to fit may pass by chance.
    scarcity = _LOG_SD_OF_SCARCITY * min((checked.sum() + 1) / len(sample), 1) ** 1.5
    log_sd = np.where(checked & axes.varies, np.maximum(log_sd, scarcity), log_sd)
    repeated = tuple(each if len(each) <= min(_FEW_VALUES, len(sample) / 2) else each[:0] for each in places)
    caution = 1.0 if sample.full.any() else _CAUTION_BEFORE_FULL_SCALE
    usual = float(np.quantile(law.variance(sample.x), 0.98))
    noise = 1.48 * float(np.median(np.abs(errors))) if len(errors) else 0.0
    curves = tuple(filter(None, _curves(sample, law, inside, leading, noise)))
    return Extrapolation(size, weights / weights.sum(), log_sd, checked, slopes, repeated, caution, usual, curves)


def _curves(sample: Sample, law: Law, inside: Inside, leading: set[int], noise: float) -> Iterator[Curve | None]:
    """For each number. The blend is slow to ask, so it gives only the leading columns' profiles; the law, the rest."""
    axes, x = law.form.axes, sample.x
    below = axes.positions(x) - axes.positions(axes.high[None])
    residual, share = np.log(sample.y) - law.log(x), law.work_share(x)
    for term in np.flatnonzero((law.terms.kind == NUMBER) & (sample.speed == 0)[law.terms.column]):
        column = int(law.terms.column[term])
        having = np.nan_to_num(x[:, column]) != 0  # only these show what a larger value does
        distances, is_rare = below[having, column], bool(having.mean() < 0.5)
        if column in leading and axes.logarithmic[column] and len(np.unique(distances)) > 1:
            logs = np.log(sample.y[having]) - inside(np.where(np.arange(x.shape[1]) == column, axes.high, x[having]))
            yield (
                fit_broken_line(column, distances, logs)
                or fit_flat(column, distances, logs, noise, is_rare)
                or fit_levelling(column, distances, logs)
            )
        else:
            rise = np.log(1 - share[having] + share[having] * np.exp(-law.growth[term] * distances))
            rise -= law.common[term] * distances
            yield fit_flat(column, distances, residual[having] - rise, noise, is_rare)


def _assumed_log_sd(sample: Sample, form: Form, slopes: Floats) -> Floats:
    """For columns that allow no check."""
    is_size, varies = np.arange(len(slopes)) == form.size, form.axes.varies
    # Two values can't tell a trend from a label, so all of such a slope is uncertain. A size's is expected to be 1.
    unproven = np.minimum(np.where(is_size, _LOG_SD_OF_SIZE_SLOPE * np.abs(1 - slopes), slopes), 2)
    return np.select(
        [varies, is_size, sample.speed > 0],
        [np.hypot(LOG_SD_OF_TREND, unproven), _LOG_SD_OF_ASSUMED, LOG_SD_OF_TREND * sample.speed],
        LOG_SD_OF_CONSTANT,
    )


def _check(sample: Sample, form: Form, column: int, inside: Inside, errors: Floats) -> tuple[Floats, float]:
    """Reach the largest values from the rest: the rivals' weights, and their error for each unit of distance."""
    positions = form.axes.positions(sample.x)[:, column]
    lower = positions[positions < distinct(positions)[-1]]
    cut = np.clip(np.nanquantile(positions, 1 - _LARGEST_SHARE, method="lower"), distinct(positions)[1], lower.max())
    above = positions > cut
    past, large = sample.take(~above), sample.take(above)
    law = fit_law(past, form, run_weights(past))
    line = fit_line(past, law, run_weights(past)) if column == form.size else None
    edge = np.where(np.arange(large.x.shape[1]) == column, np.nanmax(past.x[:, column]), large.x)
    misses = (np.log(large.y) - inside(edge))[:, None] - rival_steps(law, line, edge, large.x)
    weights = _PRIOR_WEIGHTS * (np.abs(misses).mean(axis=0) + 0.005) ** -3.0 if line else np.array([1.0, 0, 0])
    missed = misses @ weights / weights.sum()
    beyond_noise = 1.25**2 * (np.abs(missed).mean() ** 2 - np.abs(errors[above]).mean() ** 2)
    return weights, float(
        np.sqrt(max(beyond_noise, np.median(missed) ** 2)) / max(np.median(positions[above] - cut), 0.5)
    )
