import importlib.util
import subprocess
import sys

import numpy as np
import pytest

from runcast.run import Run
from runcast.store.database import open_store
from tests.programs import require

MB = 1024**2


@pytest.fixture
def remember():
    """Stores runs of a task over 1 to 100 MB of input. `seconds`, `memory` and `written` are functions of those MB."""

    def add(task, seconds, memory=None, written=None, count=40, spread=0.01, **fields):
        random = np.random.default_rng(0)
        runs = [
            Run(
                task=task,
                runtime_s=seconds(size) * float(np.exp(random.normal(0, spread))),
                peak_memory_bytes=memory and memory(size) * MB * float(np.exp(random.normal(0, spread))),
                features={"input_bytes": size * MB},
                observed={"output_bytes": written(size) * MB} if written else {},
                **fields,
            )
            for size in random.permutation(np.linspace(1, 100, count)).tolist()
        ]
        with open_store(write=True) as store:
            store.add(runs)

    return add


@pytest.fixture
def snakemake(tmp_path, monkeypatch):
    """Runs Snakemake with our logger, in `tmp_path`. It must succeed."""
    require(importlib.util.find_spec("snakemake"), "Snakemake (pip install snakemake)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))

    def call(*arguments):
        command = [sys.executable, "-m", "snakemake", "--logger", "runcast", "--scheduler", "greedy", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return call
