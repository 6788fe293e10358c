"""A store of each released format, with synthetic runs, opens whole. These folders are never written again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import runcast
from runcast.store.database import open_store
from runcast.store.schema import MIGRATIONS

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def written(request, store):
    folder = RELEASED / f"format-{request.param}"
    shutil.copytree(folder / "store", store)
    return json.loads((folder / "runs.json").read_text(encoding="utf-8"))


def test_every_run_is_there_with_those_that_waited_in_the_spool(written):
    assert len(written) == 13
    assert [{name: run[name] for name in written[0]} for run in runcast.runs()] == written


def test_its_runs_are_still_recognised_when_imported_again(written):
    (result,) = runcast.import_runs(written)
    assert (result.added, result.known) == (0, len(written))


def test_machines_choices_submissions_and_notes_are_there(written):
    assert runcast.list_machines() == {"fat": {"cpu_score": 150}, "main": {"cpu_score": 100, "model": "generic"}}
    assert runcast.predict("sort", {"rows": 3000}).evidence["time"].model == "ridge"
    with open_store() as opened:
        assert opened.submission("10").recipe == {"arguments": ["solve.sh", "3"]}
        assert opened.note("a note") == {"until": 1.7e9}


def test_the_first_format_gets_the_present_stems(store):
    shutil.copytree(RELEASED / "format-1" / "store", store)
    with closing(sqlite3.connect(store / "runs.sqlite")) as connection, connection:
        for task, old_stem in (("count_B7", "count_B#"), ("count_H12", "count_H#")):
            connection.execute("INSERT INTO tasks VALUES (?, '', ?, 1, 0, 1, 'auto', 0)", (task, old_stem))
    with open_store() as opened:
        assert [info.name for info in opened.tasks(stem="count_#")] == ["count_B7", "count_H12"]


def test_words_that_were_secrets_leave_the_features_of_the_second_format(store):
    shutil.copytree(RELEASED / "format-2" / "store", store)
    features = {"script_version": "script=h0", "PW": "swordfish", "pw": 400.0, "keytype": "rsa"}
    with closing(sqlite3.connect(store / "runs.sqlite")) as connection, connection:
        connection.execute("UPDATE runs SET features = ? WHERE number = 1", (json.dumps(features),))
    del features["PW"]
    assert runcast.runs()[0]["features"] == features
    assert b"swordfish" not in (store / "runs.sqlite").read_bytes()
