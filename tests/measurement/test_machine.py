import math

import numpy as np
import pytest
import scipy.sparse

from runcast.measurement import kernels, machine


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("Intel(R) Xeon(R) Gold 6148 CPU @ 2.40GHz", "intel-xeon-gold-6148-8c"),
        ("AMD EPYC 7763 64-Core Processor", "amd-epyc-7763-8c"),
    ],
)
def test_a_kind_of_machine_is_named_by_processor_and_cores(monkeypatch, model, name):
    monkeypatch.setattr(machine, "_cpu_info", lambda key: model)
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    assert machine.machine_name() == name


def test_gpus_are_listed_by_nvidia_smi(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA A100'; echo 'NVIDIA A100'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert machine.hardware().items() >= {"gpu_count": 2, "gpu_model": "NVIDIA A100"}.items()


@pytest.mark.slow
def test_the_kernels_do_the_work_that_they_count():
    random = np.random.default_rng(0)
    matrix, lu = random.random((6, 6)) + 6 * np.eye(6), np.empty((6, 6))
    kernels.eliminate(matrix, lu)
    assert (np.tril(lu, -1) + np.eye(6)) @ np.triu(lu) == pytest.approx(matrix)

    kernels.monte_carlo(estimate := np.empty(1))
    assert estimate[0] == pytest.approx(math.pi, abs=0.05)

    values, columns, vector = random.random((6, 2)), random.integers(6, size=(6, 2)), random.random(6)
    kernels.sparse_product(values, columns, vector, product := np.empty(6))
    sparse = scipy.sparse.csr_array((values.ravel(), columns.ravel(), range(0, 13, 2)), shape=(6, 6))
    assert product == pytest.approx(sparse @ vector)

    grid = np.pad(np.zeros((3, 3)), 1, constant_values=1.0)
    kernels.relax(grid)
    assert grid == pytest.approx(np.ones((5, 5)), abs=1e-3)
