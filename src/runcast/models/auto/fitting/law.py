"""Fitting the scaling law, in which the work grows as a power of the input's size, and the straight lines."""

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.columns import NUMBER, Axes
from runcast.models.auto.fitting.columns import distinct, fit_axes, fit_terms, spans
from runcast.models.auto.law import Form, Law, LeastSquares, SizeLine, jacobian, other_factors
from runcast.models.learner import Sample

# Priors, as standard deviations of exponents; chosen on tables of small and full-size runs.
_FORMS = (  # of the size's, around 1; of any other on the work, and on start-up and work alike, around 0
    (0.15, 0.4, 0.4),
    (0.15, 0.8, 0.03),
    (0.8, 0.8, 0.03),
)
_SPEED_SD = 0.5  # of a machine score's, around minus its share of the work
_LEVEL_SD = 4.0  # of the logarithms of start-up and work
_MOST_EVIDENCE = 300  # runs. No law is exact, so more runs than this shouldn't make it surer.
_NOISE_PRIOR = 0.1
_STEPS = 40


def choose_form(sample: Sample, weights: Floats) -> Form:
    """The form under which the runs are most probable. Settings may scale everything, or only the work."""
    axes = fit_axes(sample)
    size = _size_column(sample, axes, weights)
    forms = [Form(axes, size, *priors) for priors in _FORMS]
    if size < 0 or len(sample) < 4:
        return forms[0]
    some = np.random.default_rng(0).permutation(len(sample))[:2000]
    return max(forms, key=lambda form: fit_law(sample.take(some), form, weights[some]).evidence)


def _size_column(sample: Sample, axes: Axes, weights: Floats) -> int:
    """The amount whose growth explains most, or else one that is named like a size; -1 if there is none."""
    positions = axes.positions(sample.x)
    terms = fit_terms(sample, positions)
    t, logs = terms.of(positions), np.log(sample.y)
    spread = np.sqrt(np.average(t**2, axis=0, weights=weights))
    z = t / np.maximum(spread, 1e-9)
    weighted = z.T * weights / weights.sum()
    effects = np.linalg.solve(weighted @ z + 0.05 * np.eye(len(spread)), weighted @ (logs - logs.mean()))
    amounts = axes.logarithmic & (sample.speed == 0)
    merit = np.zeros(sample.x.shape[1])
    merit[terms.column[terms.kind == NUMBER]] = effects[terms.kind == NUMBER]
    # Two or three values, or a narrow range, may only tell machines or settings apart.
    low, high = axes.positions(np.array([axes.low, axes.high]))
    merit *= np.minimum([len(distinct(column)) / 4 for column in positions.T], 1) * np.minimum((high - low) / 2, 1)
    merit = amounts * np.where(sample.size, np.maximum(2 * merit, 1e-3), merit)
    return int(merit.argmax()) if merit.any() and merit.max() > 0 else -1


def fit_law(sample: Sample, form: Form, weights: Floats) -> Law:
    """The most probable law under the priors, with errors from a heavy-tailed distribution."""
    axes, size = form.axes, form.size
    positions = axes.positions(sample.x)
    terms = fit_terms(sample, positions, size)
    t, logs = terms.of(positions), np.log(sample.y)
    number = terms.kind == NUMBER
    speed = number * (sample.speed * axes.logarithmic)[terms.column]
    is_size, is_speed = number & (terms.column == size), speed > 0
    freedom = np.where(number, 1, 1.5) / np.maximum(spans(axes, terms) / 3, 1)
    common_sd = np.select([is_size, is_speed], [1e-6, _SPEED_SD], form.common_sd * freedom)
    growth_sd = np.select([is_size, is_speed | (size < 0)], [form.exponent_sd, 1e-6], form.growth_sd * freedom)
    middle = float(np.median(logs))
    # With one size seen, nothing tells start-up from work, and all is taken as work.
    startup = float(np.quantile(logs, 0.1)) - (1 if size >= 0 and axes.varies[size] else 6)
    prior = np.r_[startup, middle, -speed, is_size]
    precision = np.r_[_LEVEL_SD, _LEVEL_SD, common_sd, growth_sd] ** -2.0
    found, curvature, fit = _most_probable(
        t, logs, weights * min(len(t), _MOST_EVIDENCE) / weights.sum(), prior, precision
    )
    relative = curvature / np.sqrt(np.outer(precision, precision))
    evidence = fit - (precision @ (found - prior) ** 2 + np.linalg.slogdet(relative)[1]) / 2
    common, growth = np.split(found[2:], 2)
    return Law(form, terms, float(found[0]), float(found[1]), common, growth, np.linalg.inv(curvature), float(evidence))


def _most_probable(
    t: Floats, logs: Floats, weights: Floats, prior: Floats, precision: Floats
) -> tuple[Floats, Floats, float]:
    """The parameters, the curvature there, and the log-likelihood; by Gauss-Newton, halving a step until it helps."""

    def evaluate(parameters: Floats) -> tuple[Floats, Floats]:
        common, growth = np.split(parameters[2:], 2)
        work = parameters[1] + t @ growth
        total = np.logaddexp(parameters[0], work)
        return logs - t @ common - total, np.exp(work - total)

    found = prior.copy()
    residual, share = evaluate(found)
    for _ in range(_STEPS):
        typical = np.average(np.minimum(np.abs(residual), 3 * np.median(np.abs(residual))), weights=weights)
        variance = (weights.sum() * (1.25 * typical) ** 2 + _NOISE_PRIOR**2) / (weights.sum() + 1)
        trust = weights / (variance + residual**2 / 4)  # Student's t, with 4 degrees of freedom
        slopes = jacobian(t, share)
        weighted = slopes.T * trust
        curvature = weighted @ slopes + np.diag(precision)
        step = np.linalg.solve(curvature, weighted @ residual - precision * (found - prior))
        cost = trust @ residual**2 + precision @ (found - prior) ** 2
        for _ in range(8):
            trial, trial_share = evaluate(found + step)
            if (gain := cost - trust @ trial**2 - precision @ (found + step - prior) ** 2) >= 0:
                found, residual, share = found + step, trial, trial_share
                break
            step /= 2
        if gain < 0.01:
            break
    return found, curvature, float(-weights @ (2.5 * np.log1p(residual**2 / (4 * variance)) + np.log(variance) / 2))


def fit_least_squares(sample: Sample, size: int) -> LeastSquares:
    sizes = sample.x[:, size] if size >= 0 else np.zeros(len(sample))
    middle = float(np.nansum(sizes) / max(np.isfinite(sizes).sum(), 1))
    offsets = np.nan_to_num(sizes - middle)
    slope = offsets @ (sample.y - sample.y.mean()) / max(offsets @ offsets, 1e-300)
    return LeastSquares(size, middle, float(sample.y.mean()), float(slope), float(sample.y.min()))


def fit_line(sample: Sample, law: Law, weights: Floats) -> SizeLine:
    """Robust least squares, for noise that grows as the square root of the value, so that large runs lead."""
    size = law.form.size
    known = ~np.isnan(sample.x[:, size])
    # Each column's middle value; sorting puts the missing last.
    typical = np.sort(sample.x, axis=0)[(~np.isnan(sample.x)).sum(axis=0) // 2, np.arange(sample.x.shape[1])]
    typical[size] = np.nan_to_num(typical[size])
    y = sample.y / np.exp(other_factors(law, typical, sample.x))
    floor = float(y.min())
    sizes, y, weights = sample.x[known, size], y[known], weights[known]
    if len(np.unique(sizes)) < 2:
        return SizeLine(law, typical, 0.0, float(np.median(y) / sizes[0]) if sizes.any() else 0.0, floor / 100)
    noise = np.sqrt(np.exp(law.log(sample.x[known]) - other_factors(law, typical, sample.x[known])))
    trust = weights / noise**2
    for _ in range(8):
        mean_size, mean_y = np.average(sizes, weights=trust), np.average(y, weights=trust)
        slope = max(trust @ ((sizes - mean_size) * (y - mean_y)) / (trust @ (sizes - mean_size) ** 2), 0.0)
        misses = np.abs(y - mean_y - slope * (sizes - mean_size)) / noise
        trust = weights / noise**2 / np.maximum(misses / max(2 * np.median(misses), 1e-12), 1)
    return SizeLine(law, typical, float(mean_y - slope * mean_size), float(slope), floor)
