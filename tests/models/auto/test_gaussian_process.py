"""scikit-learn is the oracle. Ours has its own kernel sum, and predicts with numpy alone."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from runcast.models.auto.fitting import gaussian_process
from runcast.models.auto.fitting.gaussian_process import fit_gaussian_process

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(-2, 2, (80, 2)), RANDOM.uniform(-2, 2, (30, 2))
Y = np.sin(2 * X[:, 0]) + 0.3 * X[:, 1] + RANDOM.uniform(-0.2, 0.2, 80)


@pytest.mark.parametrize("is_size", [[False, False], [True, False]])
def test_with_the_same_kernel_it_predicts_as_scikit_learn_does(is_size):
    ours = fit_gaussian_process(X, Y, np.array(is_size), 0)
    parts = zip(ours.parts, ours.signals, strict=True)
    first, *others = (
        ConstantKernel(signal) * Matern(np.where(part, 1 / ours.stretch, 1e12), nu=1.5) for part, signal in parts
    )
    kernel = sum(others, first)
    misses = np.abs(GaussianProcessRegressor(kernel, alpha=1.0, optimizer=None).fit(X, Y).alpha_)
    noises = np.maximum(misses / (3 * np.median(misses)), 1) ** 2
    theirs = GaussianProcessRegressor(kernel, alpha=noises, optimizer=None).fit(X, Y)
    assert ours.predict(NEW) == pytest.approx(theirs.predict(NEW), abs=1e-5)


def test_its_tuning_comes_near_the_best_marginal_likelihood():
    found = np.exp(gaussian_process._tuned(X, Y, np.ones((1, 2), bool)))
    theirs = GaussianProcessRegressor(ConstantKernel() * Matern([1, 1], nu=1.5) + WhiteKernel()).fit(X, Y)
    ours = theirs.log_marginal_likelihood(np.log([found[2], *1 / found[:2], found[3]]))
    assert theirs.log_marginal_likelihood() - 3 < ours  # its priors hold it back a little
