"""Predictions for runs that the model didn't see."""

from collections.abc import Callable

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.models.learner import Sample

FOLDS = 5
_FEWEST_GROUPS = 3  # with two, each fold would learn from a single execution


def folds(sample: Sample, seed: int, count: int = FOLDS) -> Ints:
    """Each run's fold. Runs that err together stay together, and the full-scale ones are spread evenly."""
    _, first, group = np.unique(sample.group, return_index=True, return_inverse=True)
    if len(first) < _FEWEST_GROUPS:
        first = group = np.arange(len(sample))
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), sample.full[first]))
    fold: Ints = (np.argsort(order) % count)[group]
    return fold


def held_out(sample: Sample, fold: Ints, predict: Callable[[Sample, Floats], Floats]) -> Floats:
    """`predict(past, x)` for each fold, from the others, in the order of the runs. Needs two folds."""
    numbers = np.unique(fold)
    parts = [predict(sample.take(fold != number), sample.x[fold == number]) for number in numbers]
    return np.concatenate(parts)[np.argsort(np.argsort(fold, kind="stable"))]
