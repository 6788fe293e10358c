import numpy as np
import pytest

from runcast.models.pooled.training import Trainer


def test_it_learns_which_anchor_a_job_follows():
    random = np.random.default_rng(0)
    x = random.integers(2, size=(6000, 1)).astype(np.float32)
    anchors = np.column_stack([np.full(6000, 10), random.uniform(3, 7, 6000)]).astype(np.float32)
    logs = np.where(x[:, 0], anchors[:, 1] + random.normal(0, 0.1, 6000), 10 + random.uniform(-1.5, -0.3, 6000))
    network = Trainer(x, anchors, logs, np.ones(6000), 6000).advance(6000)
    found = network.quantiles(np.float32([[1], [0]]), np.float32([[10, 4], [10, 4]]), np.array([0.1, 0.5, 0.9]))
    assert found == pytest.approx(np.array([[3.872, 4, 4.128], [8.62, 9.1, 9.58]]), abs=0.06)
