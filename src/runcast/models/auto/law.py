"""The scaling law: (start-up + work) × common factors, where the work grows as a power of the input's size."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.axes import Axes
from runcast.models.auto.terms import NUMBER, Terms, fit_terms, spans
from runcast.models.learner import Sample

# Priors, as standard deviations of exponents; chosen on public tables of small and full-size runs.
_EXPONENT_SD = 0.15  # of the size's, around 1
_FACTOR_SD = 0.4  # of any other, around 0
_SPEED_SD = 0.5  # of a machine score's, around an equal share of -1
_LEVEL_SD = 4.0  # of the logarithms of start-up and work
_MOST_EVIDENCE = 300  # runs. No law is exact, so more runs than this shouldn't make it surer.
_NOISE_PRIOR = 0.1
_STEPS = 40


@dataclass(frozen=True)
class Law:
    """log y = common·t + log(exp(startup) + exp(work + growth·t)), for the terms t."""

    axes: Axes
    terms: Terms
    startup: float
    work: float
    common: Floats
    growth: Floats

    def log(self, x: Floats) -> Floats:
        t = self.terms.of(self.axes.positions(x))
        logs: Floats = t @ self.common + np.logaddexp(self.startup, self.work + t @ self.growth)
        return logs

    def work_share(self, x: Floats) -> Floats:
        """How much of the prediction isn't start-up."""
        work = self.work + self.terms.of(self.axes.positions(x)) @ self.growth
        share: Floats = np.exp(work - np.logaddexp(self.startup, work))
        return share


def size_column(sample: Sample, axes: Axes, weights: Floats) -> int:
    """The amount whose growth explains most, or else one that is named like a size; -1 if there is none."""
    positions = axes.positions(sample.x)
    terms = fit_terms(sample, positions)
    t, logs = terms.of(positions), np.log(sample.y)
    spread = np.sqrt(np.average(t**2, axis=0, weights=weights))
    z = t / np.maximum(spread, 1e-9)
    weighted = z.T * weights / weights.sum()
    effects = np.linalg.solve(weighted @ z + 0.05 * np.eye(len(spread)), weighted @ (logs - logs.mean()))
    amounts = axes.logarithmic & ~sample.speed
    merit = np.zeros(sample.x.shape[1])
    merit[terms.column[terms.kind == NUMBER]] = effects[terms.kind == NUMBER]
    merit = amounts * np.where(sample.size, np.maximum(2 * merit, 1e-3), merit)
    return int(merit.argmax()) if merit.any() and merit.max() > 0 else -1


def fit_law(sample: Sample, axes: Axes, size: int, weights: Floats) -> Law:
    """The most probable law under the priors, with errors from a heavy-tailed distribution."""
    positions = axes.positions(sample.x)
    terms = fit_terms(sample, positions)
    t, logs = terms.of(positions), np.log(sample.y)
    number = terms.kind == NUMBER
    is_size, is_speed = number & (terms.column == size), number & (sample.speed & axes.logarithmic)[terms.column]
    factor_sd = _FACTOR_SD / np.maximum(spans(axes, terms) / 3, 1) * np.where(number, 1, 1.5)
    common_sd = np.select([is_size, is_speed], [1e-6, _SPEED_SD], factor_sd)
    growth_sd = np.select([is_size, is_speed | (size < 0)], [_EXPONENT_SD, 1e-6], factor_sd)
    middle = float(np.median(logs))
    # With one size seen, nothing tells start-up from work, and all is taken as work.
    startup = float(np.quantile(logs, 0.1)) - (1 if size >= 0 and axes.varies[size] else 6)
    prior = np.r_[startup, middle, -1.0 * is_speed / max(is_speed.sum(), 1), is_size]
    precision = np.r_[_LEVEL_SD, _LEVEL_SD, common_sd, growth_sd] ** -2.0
    found = _most_probable(t, logs, weights * min(len(t), _MOST_EVIDENCE) / weights.sum(), prior, precision)
    return Law(axes, terms, float(found[0]), float(found[1]), *np.split(found[2:], 2))


def _most_probable(t: Floats, logs: Floats, weights: Floats, prior: Floats, precision: Floats) -> Floats:
    """Gauss-Newton with reweighting; a step is halved until it helps."""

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
        slopes = np.column_stack([1 - share, share, t, t * share[:, None]])
        weighted = slopes.T * trust
        step = np.linalg.solve(
            weighted @ slopes + np.diag(precision), weighted @ residual - precision * (found - prior)
        )
        cost = trust @ residual**2 + precision @ (found - prior) ** 2
        for _ in range(8):
            trial, trial_share = evaluate(found + step)
            if (gain := cost - trust @ trial**2 - precision @ (found + step - prior) ** 2) >= 0:
                found, residual, share = found + step, trial, trial_share
                break
            step /= 2
        if gain < 0.01:
            break
    return found
