"""A forest as a way to find like runs: a job's neighbours are the runs that share its leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.models.trees import Trees, from_sklearn


@dataclass(frozen=True)
class Neighbours:
    """Every leaf has as many seats, so that every job has as many neighbours, and each counts the same."""

    trees: Trees  # a leaf's value is its row of `seats`
    seats: Ints

    def of(self, cells: Floats) -> Ints:
        """Rows × neighbours, as numbers of runs, which may repeat."""
        near: Ints = self.seats[self.trees.each(cells).astype(int)]
        return near.reshape(len(cells), -1)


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
    return Neighbours(replace(trees, value=value), chosen.astype(np.int32))
