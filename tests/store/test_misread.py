"""A store that release 0.1.0 made of `logs`, most of which it misread. Two of its runs were then given `reads`."""

import shutil
from pathlib import Path

import pytest

from runcast.api.forgetting import forget
from runcast.api.importing import import_runs
from runcast.store.database import open_store

MISREAD = Path(__file__).parent / "released" / "misread-by-0.1.0"
LOGS = sorted((MISREAD / "logs").iterdir())


@pytest.fixture
def old(store):
    shutil.copytree(MISREAD / "store", store)
    return stored()


def stored(folder=None):
    with open_store(folder) as store:
        runs = sorted(store.runs(), key=lambda run: (run.id or "", run.started or 0, run.runtime_s))
        for info in store.tasks():
            own = [run.state for run in runs if (run.task, run.owner) == info.task]
            assert (info.runs, info.kills) == (len(own), own.count("timeout") + own.count("out_of_memory"))
        return runs


def imported(logs, **options):
    results = import_runs(logs, timezone="UTC", **options)
    return sum(result.added for result in results), sum(result.updated for result in results)


def test_it_opens_whole_and_forgetting_and_importing_again_gives_what_a_new_store_would(old, tmp_path):
    assert forget(everything=True) == len(old) == 17
    assert imported(LOGS) == imported(LOGS, store=tmp_path / "new")
    assert stored() == stored(tmp_path / "new")
    assert len(stored()) == 13


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_an_ad_and_the_last_attempt_in_the_event_log_are_one_run(order, zone):
    logs = [MISREAD / "logs" / name for name in ("events.log", "history.txt")[::order]]
    import_runs(logs, timezone=zone)
    assert [(run.task, run.state, run.runtime_s) for run in stored()] == [
        ("events", "out_of_memory", 240),
        ("fold", "completed", 630),
    ]
    assert [(result.added, result.updated) for result in import_runs(logs, timezone=zone)] == [(0, 0)] * 2
