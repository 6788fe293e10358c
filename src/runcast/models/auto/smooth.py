"""A Gaussian process: on a few hundred runs with smooth effects, it needs far fewer than trees do."""

from dataclasses import dataclass

import numpy as np

from runcast.arrays import Floats

_RUNS_FOR_TUNING = 250
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Smooth:
    stretch: Floats
    points: Floats
    pull: Floats

    def predict(self, x: Floats) -> Floats:
        parts = np.array_split(x * self.stretch, len(x) // _ROWS_AT_ONCE + 1)
        return np.concatenate([_matern(part, self.points)[0] @ self.pull for part in parts])


def _matern(one: Floats, other: Floats) -> tuple[Floats, Floats]:
    """The kernel of order 3/2, and its slope by the squared distance."""
    squares = (one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * one @ other.T
    distance = np.sqrt(3 * np.maximum(squares, 0))
    decay = np.exp(-distance)
    return (1 + distance) * decay, -1.5 * decay


def fit_smooth(x: Floats, y: Floats, seed: int) -> Smooth:
    from scipy.linalg import cho_factor, cho_solve

    unit, scale = np.maximum(x.std(axis=0), 1e-9), max(float(y.std()), 1e-6)
    some = np.random.default_rng(seed).permutation(len(y))[:_RUNS_FOR_TUNING]
    *stretches, signal, noise = np.exp(_tuned((x[some] - x.mean(axis=0)) / unit, y[some] / scale))
    stretch = np.array(stretches) / unit * (x.std(axis=0) > 1e-9)
    points = x * stretch
    kernel, noises = _matern(points, points)[0], np.full(len(y), noise / signal)
    factor = cho_factor(kernel + np.diag(noises), check_finite=False)
    # Once more, with less trust in the runs that it misses widely.
    misses = np.abs(noises * cho_solve(factor, y, check_finite=False))
    noises *= np.maximum(misses / max(3 * np.median(misses), 1e-12), 1) ** 2
    factor = cho_factor(kernel + np.diag(noises), check_finite=False)
    return Smooth(stretch, points, cho_solve(factor, y, check_finite=False))


def _tuned(x: Floats, y: Floats) -> Floats:
    """The most probable logarithms of each column's stretch, and of the variances of signal and noise."""
    from scipy.linalg import cho_factor, cho_solve
    from scipy.optimize import minimize

    prior = np.r_[np.full(x.shape[1], -0.5 - np.log(x.shape[1]) / 2), -0.5, -1.0]
    precision, identity = 1 / 1.5**2, np.eye(len(y))

    def cost(logs: Floats) -> tuple[float, Floats]:
        points, (signal, noise) = x * np.exp(logs[:-2]), np.exp(logs[-2:])
        kernel, slope = _matern(points, points)
        factor = cho_factor(signal * kernel + noise * identity, check_finite=False)
        inverse = cho_solve(factor, identity, check_finite=False)
        pull = inverse @ y
        by_kernel = (inverse - np.outer(pull, pull)) / 2
        by_square = by_kernel * slope * signal
        by_stretch = 4 * (by_square.sum(axis=1) @ points**2 - (points * (by_square @ points)).sum(axis=0))
        gradient = np.r_[by_stretch, signal * (by_kernel * kernel).sum(), noise * by_kernel.trace()]
        value = y @ pull / 2 + np.log(factor[0].diagonal()).sum() + precision * ((logs - prior) ** 2).sum() / 2
        return value, gradient + precision * (logs - prior)

    bounds = [(-7, 3)] * len(prior)
    found: Floats = minimize(
        cost, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": 25, "ftol": 1e-4}
    ).x
    return found
