"""A Gaussian process: on a few hundred runs with smooth effects, it needs far fewer than trees do.

Its kernel is a sum of three: on all the columns, on the size alone, and on the settings alone. So what small runs
tell of a setting, and what any run tells of a size, carry over to combinations that were never tried.
"""

import numpy as np

from runcast.arrays import Bools, Floats
from runcast.models.auto.members import GaussianProcess, kernel_sum, matern

_RUNS_FOR_TUNING = 250


def fit_gaussian_process(x: Floats, y: Floats, is_size: Bools, seed: int) -> GaussianProcess:
    """`is_size` covers the first columns; any further ones are derived from those."""
    from scipy.linalg import cho_factor, cho_solve

    parts = np.ones((1, x.shape[1]), bool)
    if 0 < is_size.sum() < len(is_size):
        parts = np.vstack([parts, np.pad([is_size, ~is_size], ((0, 0), (0, x.shape[1] - len(is_size))))])
    unit, scale = np.maximum(x.std(axis=0), 1e-9), max(float(y.std()), 1e-6)
    some = np.random.default_rng(seed).permutation(len(y))[:_RUNS_FOR_TUNING]
    found = np.exp(_tuned((x[some] - x.mean(axis=0)) / unit, y[some] / scale, parts))
    stretch, signals = found[: x.shape[1]] / unit * (unit > 1e-9), found[x.shape[1] : -1] / found[-1]
    points = x * stretch
    kernel = kernel_sum(points, points, parts, signals)
    misses = np.abs(cho_solve(cho_factor(kernel + np.eye(len(y)), check_finite=False), y, check_finite=False))
    # Once more, with less trust in the runs that it misses widely.
    noises = np.maximum(misses / max(3 * np.median(misses), 1e-12), 1) ** 2
    pull = cho_solve(cho_factor(kernel + np.diag(noises), check_finite=False), y, check_finite=False)
    return GaussianProcess(parts, signals, stretch, points, pull)


def _tuned(x: Floats, y: Floats, parts: Bools) -> Floats:
    """The most probable logarithms of each column's stretch, each kernel's variance, and the noise's."""
    from scipy.linalg import cho_factor, cho_solve
    from scipy.optimize import minimize

    width, identity, precision = x.shape[1], np.eye(len(y)), 1 / 1.5**2
    prior = np.r_[np.full(width, -0.5 - np.log(width) / 2), np.full(len(parts), -0.5 - np.log(len(parts))), -1.0]

    def cost(logs: Floats) -> tuple[float, Floats]:
        points, signals, noise = x * np.exp(logs[:width]), np.exp(logs[width:-1]), np.exp(logs[-1])
        kernels = [matern(points[:, part], points[:, part]) for part in parts]
        total = sum(signal * kernel for signal, (kernel, _) in zip(signals, kernels, strict=True))
        factor = cho_factor(total + noise * identity, check_finite=False)
        inverse = cho_solve(factor, identity, check_finite=False)
        pull = inverse @ y
        by_kernel, gradient = (inverse - np.outer(pull, pull)) / 2, precision * (logs - prior)
        for index, (kernel, slope) in enumerate(kernels):
            by_square = by_kernel * slope
            by_stretch = by_square.sum(axis=1) @ points**2 - (points * (by_square @ points)).sum(axis=0)
            gradient[:width] += 4 * signals[index] * by_stretch * parts[index]
            gradient[width + index] += signals[index] * np.vdot(by_kernel, kernel)
        gradient[-1] += noise * by_kernel.trace()
        return y @ pull / 2 + np.log(factor[0].diagonal()).sum() + precision * ((logs - prior) ** 2).sum() / 2, gradient

    stop = {"maxfun": 20, "ftol": 1e-4}
    found: Floats = minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=[(-7, 3)] * len(prior), options=stop).x
    return found
