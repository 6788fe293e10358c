"""Forests and boosting, fitted by their libraries and kept as flat arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.models.auto.members import Boosted, Forest, MedianForest
from runcast.models.trees import Neighbours, Trees, from_sklearn, joined

_RUNS_PER_TREE = 8000  # beyond, a tree takes a sample, which bounds the time and the model's size


def grown(x: Floats, y: Floats, weights: Floats, count: int, seed: int, **settings: float) -> list[Any]:
    """Extremely randomised trees."""
    from sklearn.tree import ExtraTreeRegressor

    random, cells, trees = np.random.default_rng(seed), np.asfortranarray(x, np.float32), []
    for _ in range(count):
        drawn = random.random(len(y)) < _RUNS_PER_TREE / np.count_nonzero(weights)
        tree = ExtraTreeRegressor(random_state=random.integers(2**31), **settings)
        trees.append(tree.fit(cells, y, weights * drawn, check_input=False))
    return trees


def fit_forest(x: Floats, y: Floats, weights: Floats, count: int, seed: int) -> Forest:
    return Forest(from_sklearn(grown(x, y, weights, count, seed, max_features=0.7)))


def fit_median_forest(x: Floats, logs: Floats, weights: Floats, count: int, seed: int) -> MedianForest:
    """Split on the square root, between the logarithm, which serves short runs, and the value, which users pay."""
    trees = grown(x, np.exp((logs - logs.mean()) / 2), weights, count, seed, min_samples_leaf=3)
    return MedianForest(seated(trees, x, logs.argsort(), 4, seed), logs)


def fit_boosted(x: Floats, y: Floats, weights: Floats, seed: int) -> Boosted | None:
    """None where LightGBM can't load: its wheels need the system's OpenMP library."""
    try:
        import lightgbm
    except OSError:
        return None
    scale = max(float(np.median(np.abs(y - np.median(y)))), 0.01)
    settings = {
        "objective": "huber", "alpha": 0.7, "learning_rate": 0.1, "num_leaves": 31 if len(y) > 500 else 8,
        "min_data_in_leaf": 5, "min_data_in_bin": 1, "feature_fraction": 0.8, "lambda_l2": 1.0,
        "seed": seed, "num_threads": 1, "deterministic": True, "force_col_wise": True, "verbose": -1,
    }  # fmt: skip
    booster = lightgbm.train(settings, lightgbm.Dataset(x, y / scale, weight=weights), 300)
    return Boosted(from_lightgbm(booster, scale))


def from_lightgbm(booster: Any, scale: float) -> Trees:
    """From its text format, where a child is a split's number, or the complement of a leaf's."""
    parts = []
    for block in booster.model_to_string().split("end of trees")[0].split("\nTree=")[1:]:
        lines = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
        feature, left, right, threshold, value = (
            np.array(lines[name].split(), float)
            for name in ("split_feature", "left_child", "right_child", "threshold", "leaf_value")
        )
        none = np.full(len(value), -1)
        left, right = (np.r_[np.where(side < 0, len(feature) - side - 1, side), none] for side in (left, right))
        values = np.r_[np.zeros(len(feature)), value * scale]
        parts.append(Trees(np.zeros(1, int), np.r_[feature, none], np.r_[threshold, none], left, right, values))
    return joined(parts)


def seated(estimators: Sequence[Any], cells: Floats, order: Ints, seats: int, seed: int) -> Neighbours:
    """From scikit-learn's trees. A leaf's seats go to runs that are spread evenly along `order`."""
    trees, ordered = from_sklearn(estimators), np.ascontiguousarray(cells[order], np.float32)
    leaves = np.concatenate(
        [tree.tree_.apply(ordered) + root for tree, root in zip(estimators, trees.roots, strict=True)]
    )
    members = order[leaves.argsort(kind="stable") % len(order)]
    counts = np.bincount(leaves)
    counts = counts[nodes := np.flatnonzero(counts)]
    places = (np.arange(seats) + np.random.default_rng(seed).random((len(nodes), 1))) / seats * counts[:, None]
    value = np.zeros(len(trees.value), np.float32)
    value[nodes] = np.arange(len(nodes))
    chosen = members[(counts.cumsum() - counts)[:, None] + places.astype(int)]
    return Neighbours(trees._replace(value=value), chosen.astype(np.int32))
