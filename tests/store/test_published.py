import numpy as np
import pytest

from runcast.limits.distribution import Distribution
from runcast.prediction.task_model import TaskModel
from runcast.prediction.training import fit_task_model
from runcast.run import Run
from runcast.store import published

KEY = ("task", "../a name/with\nanything", "")


def test_a_model_answers_the_same_after_loading(tmp_path):
    runs = [Run(task="t", runtime_s=1.0 + n % 7 * n, features={"n": float(n), "kind": "ab"[n % 2]}) for n in range(160)]
    model = fit_task_model(runs, "time", {})
    published.publish(tmp_path, KEY, model)
    assert np.array_equal(
        published.load(tmp_path, KEY, TaskModel).distribution(runs).logs, model.distribution(runs).logs
    )
    assert len(list(tmp_path.rglob("*"))) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: data.replace(b'"format": 1', b'"format": 9'),
        lambda data: data.replace(b'"logs"', b'"lags"'),
        lambda data: data.replace(b'"<f8"', b'"|O8"'),
        lambda data: data.replace(b"runcast.limits.distribution.Distribution", b"subprocess.Popen"),
    ],
    ids=["empty", "cut", "another format", "another field", "objects", "foreign class"],
)
def test_a_file_that_is_not_this_releases_model_counts_as_missing(tmp_path, damage):
    published.publish(tmp_path, KEY, Distribution(np.ones((2, 57))))
    assert published.load(tmp_path, KEY, Distribution) is not None
    (path,) = (tmp_path / "models").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert published.load(tmp_path, KEY, Distribution) is None
