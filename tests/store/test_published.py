import dataclasses
import importlib
import sys
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from runcast.limits.estimates import Track
from runcast.prediction.task.model import TaskModel
from runcast.prediction.task.training import fit_task_model
from runcast.run import Run
from runcast.store import published

KEY = ("task", "../a name/with\nanything", "")
TRACK = Track(*np.ones((len(Track._fields), 50), np.int64))


@pytest.mark.slow
def test_a_model_answers_the_same_after_loading(tmp_path):
    runs = [Run(task="t", runtime_s=1.0 + n % 7 * n, features={"n": float(n), "kind": "ab"[n % 2]}) for n in range(160)]
    model = fit_task_model(runs, "time", {})
    published.publish(tmp_path, KEY, model)
    assert np.array_equal(
        published.load(tmp_path, KEY, TaskModel).distribution(runs).logs, model.distribution(runs).logs
    )
    assert len(list(tmp_path.rglob("*"))) == 2


def signed(data, old, new, form=3):
    """As a release that wrote it so would have."""
    rest = data.partition(b"\n")[2].replace(old, new)
    return b"runcast %08x %d\n" % (zlib.crc32(rest), form) + rest


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda data: b"", "is damaged"),
        (lambda data: data[:-100], "damaged"),
        (lambda data: data[:-100] + bytes(100), "damaged"),
        (lambda data: bytes(10) + data[10:], "damaged"),
        (lambda data: data.replace(b'"runs"', b'"rune"'), "damaged"),
        (lambda data: b'{"format": 1, "model": {}}\n', "another release"),
        (lambda data: signed(data, b"", b"", 9), "another release"),
        (lambda data: signed(data, b'"runs"', b'"rune"'), "another release"),
        (lambda data: signed(data, b'"<i8"', b'"|O8"'), "another release"),
        (lambda data: signed(data, b'"track"', b'"Popen"'), "another release"),
    ],
)
def test_a_file_that_is_damaged_or_another_releases_is_refused_and_withdrawn(tmp_path, change, fault):
    published.publish(tmp_path, KEY, TRACK)
    (path,) = (tmp_path / "models").iterdir()
    assert signed(path.read_bytes(), b"", b"") == path.read_bytes()
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(published.UnusableModelError, match=fault):
        published.load(tmp_path, KEY, Track)
    assert published.load_or_withdraw(tmp_path, KEY, Track) is None
    assert not path.exists()


def test_a_model_opens_after_its_class_has_moved(tmp_path, monkeypatch):
    published.publish(tmp_path, KEY, TRACK)
    moved = dataclasses.make_dataclass("Renamed", Track._fields)
    monkeypatch.setitem(sys.modules, "runcast.elsewhere", SimpleNamespace(Renamed=moved))
    monkeypatch.setitem(published._HOMES, "track", ("runcast.elsewhere", "Renamed"))
    monkeypatch.delattr("runcast.limits.estimates.Track")
    assert published.load(tmp_path, KEY, moved).runs.tolist() == TRACK.runs.tolist()


def test_every_tag_names_one_class_that_exists():
    parts = [(module, *pair) for module, tags in published.PARTS.items() for pair in tags.items()]
    assert len({tag for _, tag, _ in parts}) == len(parts)
    for module, _, name in parts:
        assert getattr(importlib.import_module(f"runcast.{module}"), name).__module__ == f"runcast.{module}"
