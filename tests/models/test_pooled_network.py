import numpy as np
import pytest

from runcast.models.pooled.network import forward
from runcast.models.pooled.training import Trainer


def test_it_learns_which_anchor_a_job_follows():
    random = np.random.default_rng(0)
    x = random.integers(2, size=(6000, 1)).astype(np.float32)
    anchors = np.column_stack([np.full(6000, 10), random.uniform(3, 7, 6000)]).astype(np.float32)
    logs = np.where(x[:, 0], anchors[:, 1] + random.normal(0, 0.1, 6000), 10 + random.uniform(-1.5, -0.3, 6000))
    network = Trainer(x, anchors, logs, np.ones(6000), 6000).advance(6000)
    found = network.quantiles(np.float32([[1], [0]]), np.float32([[10, 4], [10, 4]]), np.array([0.1, 0.5, 0.9]))
    assert found == pytest.approx(np.array([[3.872, 4, 4.128], [8.62, 9.1, 9.58]]), abs=0.06)


def test_the_gradient_is_that_of_finite_differences():
    random = np.random.default_rng(0)
    x, anchors = random.normal(size=(256, 5)), np.column_stack([np.full(256, 10), random.uniform(3, 7, 256)])
    trainer = Trainer(x, anchors, anchors[:, 1] + random.normal(0, 0.5, 256), np.ones(256), 256)
    trainer._differentiate(np.arange(256))

    def loss(weights):
        _, chances = forward(trainer._layers(weights), (x - trainer.centre) / trainer.scale)
        return -np.log((np.take_along_axis(chances, trainer.bins.astype(int), 1) * trainer.densities).sum(axis=1)).sum()

    weights, places = trainer.weights.astype(float), random.choice(len(trainer.weights), 200, replace=False)
    steps = (1e-6 * (np.arange(len(weights)) == place) for place in places)
    slopes = np.array([(loss(weights + step) - loss(weights - step)) / 2e-6 for step in steps])
    assert np.abs(slopes).max() > 0.1
    assert trainer.gradient[places] == pytest.approx(slopes, abs=1e-3)
