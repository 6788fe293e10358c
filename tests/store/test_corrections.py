"""A store that release 0.1.0 made of `logs`, most of which it misread. Two of its runs were then given `reads`."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from runcast.api.importing import import_runs
from runcast.readers import former
from runcast.readers.reading import Reading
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


@pytest.mark.parametrize("order", [1, -1])
def test_importing_again_gives_what_a_new_store_would_and_keeps_what_was_joined(old, tmp_path, order):
    assert imported(LOGS[::order])[0] == 0
    imported(LOGS, store=tmp_path / "new")
    reads = {"1": {"reads": 10}, "21": {"reads": 20}}
    fresh = [replace(run, features={**run.features, **reads.get(run.id, {})}) for run in stored(tmp_path / "new")]
    assert (len(old), len(fresh)) == (17, 13)
    assert stored() == fresh
    assert imported(LOGS) == (0, 0)


def test_only_the_files_own_runs_change_and_a_removal_is_told(old):
    (result,) = import_runs(MISREAD / "logs" / "frame.csv")
    assert (result.added, result.updated, "Removed 1 run:" in result.warnings[-1]) == (0, 1, True)
    assert [run.id for run in old if run not in stored()] == ["21", "21.batch"]


def test_days_that_the_release_kept_as_numbers_are_looked_for_as_such():
    row = {"task": "fit", "start date": 45718.5, "end date": 45718.6, "submit_date": 20250302, "runtime_s": 100}
    (run,) = former.table_runs(Reading("days"), [row])
    assert (run.submitted, run.started, run.ended) == (None, None, None)
    assert (run.features, run.observed) == ({"start date": 45718.5, "submit_date": 20250302}, {"end date": 45718.6})


def test_a_refused_file_corrects_nothing(old, tmp_path):
    (tmp_path / "sheet.csv").write_text((MISREAD / "logs" / "sheet.csv").read_text() + "fit,,,3,soon,0,1\n")
    assert import_runs(tmp_path / "sheet.csv", timezone="UTC", on_file=print)[0].error
    assert stored() == old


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
