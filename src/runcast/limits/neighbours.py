"""A quantile forest over held-out errors: a job's neighbours are the runs that share its leaves."""

from dataclasses import dataclass, replace

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.models.trees import Trees, from_sklearn

_TREES = 60
_SEATS = 12  # runs kept for each leaf, spread evenly over its errors, so that every job has as many neighbours
_RUNS_PER_TREE = 6000


@dataclass(frozen=True)
class Neighbours:
    trees: Trees  # a leaf's value is its row of `seats`
    seats: Ints

    def of(self, cells: Floats) -> Ints:
        """Rows × neighbours, as numbers of runs, which may repeat."""
        return self.seats[self.trees.each(cells).astype(int)].reshape(len(cells), -1)


def fit_neighbours(cells: Floats, errors: Floats, seed: int) -> tuple[Neighbours, Ints]:
    """The forest, and each run's own neighbours, from the trees that were grown without it."""
    from sklearn.tree import ExtraTreeRegressor

    random, ranks = np.random.default_rng(seed), errors.argsort().argsort() / len(errors)
    # Splitting on the error's size and tails, and not on its mean, which the model has already removed.
    targets = np.column_stack([np.abs(ranks - 0.5) * 3, ranks, ranks > 0.8, (ranks > 0.95) * 1.5])
    grown_on = np.zeros((len(errors), _TREES), bool)
    for pair in range(0, _TREES, 2):  # each run is in at most one tree of a pair
        half = random.permutation(len(errors)) % 2 == 0
        grown_on[:, pair], grown_on[:, pair + 1] = half, ~half
    leaf = int(np.clip(len(errors) ** 0.5 / 4, 8, 25))
    estimators = []
    for rows in grown_on.T:
        some = random.permutation(np.flatnonzero(rows))[:_RUNS_PER_TREE]
        tree = ExtraTreeRegressor(min_samples_leaf=leaf, max_features=0.8, random_state=random.integers(2**31))
        estimators.append(tree.fit(cells[some], targets[some]))
    trees = from_sklearn(estimators)
    by_error = errors.argsort()
    leaves = trees.leaves(cells[by_error]).ravel()
    members = by_error[leaves.argsort(kind="stable") // _TREES]
    nodes, counts = np.unique(leaves, return_counts=True)
    places = (np.arange(_SEATS) + random.random((len(nodes), 1))) / _SEATS * counts[:, None]
    seats = members[(counts.cumsum() - counts)[:, None] + places.astype(int)].astype(np.int32)
    value = np.zeros(len(trees.value), np.float32)
    value[nodes] = np.arange(len(nodes))
    forest = Neighbours(replace(trees, value=value), seats)
    own = forest.of(cells).reshape(len(cells), _TREES, _SEATS)[~grown_on].reshape(len(cells), -1)
    # A run isn't its own neighbour: those seats go to a neighbour from another tree.
    others = np.roll(own, _SEATS + 5, axis=1)
    return forest, np.where(own == np.arange(len(cells))[:, None], others, own)
