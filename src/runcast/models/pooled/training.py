"""Teaching the history network as a log advances: by likelihood, with AdamW, and never from scratch twice.

It is written in numpy because no library's learner takes this likelihood, and importing one would take longer
than training does.
"""

from itertools import pairwise

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.models.pooled.network import Layers, Network, edges, forward

# Chosen on four public cluster logs, and on single users' jobs in them.
_HIDDEN = (96, 64)
_BATCH = 256
_RATE = 3e-3
_DECAY = 0.15
_PRIOR = 8000  # over the number of jobs, this adds to the decay: a few hundred would else be learned by heart
_AVERAGING = 0.03  # the network that answers is a running mean of the one that learns
_FIRST_STEPS = (300, 1200)  # the least and the most; between them, ten passes over the jobs
_DRAWS_PER_JOB = 4
_STAKES = 0.25  # a job is drawn in proportion to this power of what it reserves

MEMORY = 80_000
"""It learns from no more than the latest so many jobs."""

_LEAST_SCALE = 0.1
_UNSEEN = 3  # jobs' worth of chance, spread over all bins, so that none is ruled out


class Trainer:
    """Holds jobs in the order that they ended, and learns from no more of them than it is told to."""

    def __init__(self, x: Floats, anchors: Floats, logs: Floats, stakes: Floats, known: int) -> None:
        self.x, self.known, self.drawn = x, known, np.cumsum(stakes**_STAKES)
        self.bins, self.densities = _bins(anchors, logs)
        seen = x[max(known - MEMORY, 0) : known]
        self.low, self.high = seen.min(axis=0), seen.max(axis=0)
        self.centre = seen.mean(axis=0, dtype=float).astype(np.float32)
        self.scale = np.maximum(seen.std(axis=0), _LEAST_SCALE)
        self.random = np.random.default_rng(0)
        self.sizes = (x.shape[1], *_HIDDEN, sum(len(frame) - 1 for frame in edges(anchors.shape[1])))
        count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes))
        self.weights, self.gradient, self.momentum, self.square, self.rest = np.zeros((5, count), np.float32)
        self.layers, self.slopes = self._layers(self.weights), self._layers(self.gradient)
        for weights, _ in self.layers[:-1]:
            weights[:] = self.random.normal(0, len(weights) ** -0.5, weights.shape)
        # The weights start from, and decay toward, the answer that ignores every feature.
        credit = self.densities[:known] / self.densities[:known].sum(axis=1, keepdims=True)
        usual = np.bincount(self.bins[:known].ravel(), credit.ravel(), self.sizes[-1]) + _UNSEEN / self.sizes[-1]
        self._layers(self.rest)[-1][1][:] = np.log(usual)
        self.weights += self.rest
        self.average, self.steps = self.weights.copy(), 0
        self._learn(int(np.clip(10 * known // _BATCH, *_FIRST_STEPS)))

    def advance(self, known: int) -> Network:
        """The network once it has learned from the first `known` jobs."""
        if len(new := self.x[self.known : known]):
            self.low, self.high = np.minimum(self.low, new.min(axis=0)), np.maximum(self.high, new.max(axis=0))
            self.known = known
            self._learn(min(-(-_DRAWS_PER_JOB * len(new) // _BATCH), _FIRST_STEPS[1]))
        return Network(self.low, self.high, self.centre, self.scale, tuple(self._layers(self.average.copy())))

    def _layers(self, flat: Floats) -> Layers:
        """Views of one array, so that a step of the optimiser is a few operations in all."""
        ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes)])
        blocks = (part.reshape(-1, size) for part, size in zip(np.split(flat, ends[:-1]), self.sizes[1:], strict=True))
        return [(block[:-1], block[-1]) for block in blocks]

    def _learn(self, steps: int) -> None:
        decay = _DECAY + _PRIOR / self.known
        drawn = self.drawn[max(self.known - MEMORY, 0) : self.known]
        back = np.sort(self.random.random((steps, _BATCH))) ** 2 * (drawn[-1] - drawn[0])  # recent jobs come up more
        for rows in self.known - len(drawn) + np.searchsorted(drawn, drawn[-1] - back):
            self._differentiate(rows)
            self.steps += 1
            self.momentum += 0.1 * (self.gradient - self.momentum)
            self.square += max(0.01, 1 / self.steps) * (self.gradient**2 - self.square)
            self.weights -= _RATE * (self.momentum / (np.sqrt(self.square) + 1e-4) + decay * (self.weights - self.rest))
            self.average += _AVERAGING * (self.weights - self.average)

    def _differentiate(self, rows: Ints) -> None:
        """The gradient of these jobs' negative log-likelihood."""
        inputs, error = forward(self.layers, (self.x[rows] - self.centre) / self.scale)
        cells = self.bins[rows] + np.arange(_BATCH)[:, None] * error.shape[1]
        credit = error.ravel()[cells] * self.densities[rows]
        error.ravel()[cells] -= credit / credit.sum(axis=1, keepdims=True)
        for depth in reversed(range(len(self.layers))):
            np.matmul(inputs[depth].T, error, out=self.slopes[depth][0])
            error.sum(axis=0, out=self.slopes[depth][1])
            if depth:
                error = (error @ self.layers[depth][0].T) * (inputs[depth] > 0)


def _bins(anchors: Floats, logs: Floats) -> tuple[Ints, Floats]:
    """For each job and anchor, the bin that its need lies in, and that bin's density; 0 if it lies in none."""
    bins, densities, first = np.empty(anchors.shape, np.int16), np.empty(anchors.shape, np.float32), 0
    for index, frame in enumerate(edges(anchors.shape[1])):
        place = np.searchsorted(frame, logs - anchors[:, index]) - 1
        inside = place.clip(0, len(frame) - 2)
        bins[:, index] = first + inside
        densities[:, index] = ((place == inside) | (index == 0)) / np.diff(frame)[inside]
        first += len(frame) - 1
    return bins, densities
