"""A site's staff publish models; its users' answers start from them."""

import json
import os
import stat
import struct
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import runcast
from runcast.api.publishing import publish
from runcast.api.slurm_doctor import doctor
from runcast.features.job_table import hashed
from runcast.prediction.site import models as site_models
from runcast.prediction.wait import live
from runcast.store import published
from runcast.store.database import open_store
from tests.prediction.synthetic_site import GB, Kind, jobs, keep, kinds

pytestmark = pytest.mark.slow

NEWCOMER = [Kind("newcomer", "fold", 4.0, 600.0, GB, 0.1)]
SITE_JOBS = 1500


@pytest.fixture(scope="module")
def staff(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staff")
    keep(jobs(SITE_JOBS), folder / "store")
    publish(folder / "models", store=folder / "store")
    return folder


@pytest.fixture
def path(staff, tmp_path):
    """A copy of the site's file, which the settings name."""
    (path := tmp_path / site_models.FILE).write_bytes((staff / "models" / site_models.FILE).read_bytes())
    Path(os.environ["RUNCAST_CONFIG"]).write_text(f'site_models = "{tmp_path}"')
    return path


def rewrite(path, **changes):
    path.write_bytes(b"".join(published.serialised(site_models.load(path.parent)._replace(**changes))))


def finding():
    return next((each for each in doctor() if each.check == "site models"), None)


def test_the_file_is_small_and_holds_no_name_no_hash_and_no_job(path):
    data, runs = path.read_bytes(), jobs(SITE_JOBS)
    assert len(data) < 2_000_000
    for name in {name for kind in kinds() for name in (kind.user, kind.task)}:
        assert name.encode() not in data
        assert struct.pack("<q", hashed(name)) not in data
    for figure in {each for run in runs for each in (run.runtime_s, run.peak_memory_bytes, run.ended)}:
        assert struct.pack("<d", figure) not in data
        assert repr(figure).encode() not in data


def test_its_size_does_not_follow_the_number_of_jobs_or_users(path, tmp_path):
    keep(jobs(600, of=kinds(6)))
    assert publish(tmp_path / "other").size_bytes == pytest.approx(path.stat().st_size, rel=0.001)


def test_everyone_can_read_it_whatever_the_umask(cli, staff, tmp_path):
    before = os.umask(0o077)
    try:
        outcome = cli("publish", tmp_path / "a" / "b", "--store", staff / "store")
    finally:
        os.umask(before)
    modes = [stat.S_IMODE((tmp_path / each).stat().st_mode) for each in ("a", "a/b", "a/b/site-models")]
    assert modes == [0o755, 0o755, 0o644]
    assert "time, memory, wait, from 1,500 jobs" in outcome.out
    assert f"as {tmp_path} is closed to them" in outcome.err
    assert "the last job ended on 2023-11-30" in outcome.err


def test_readers_get_a_whole_file_while_it_is_replaced(path, staff):
    writer = threading.Thread(target=lambda: [publish(path.parent, store=staff / "store") for _ in range(2)])
    dates = {site_models.load(path.parent).published}
    writer.start()
    while writer.is_alive():
        dates.add(site_models.load(path.parent).published)
        time.sleep(0.001)
    assert len(dates | {site_models.load(path.parent).published}) == 3
    assert os.listdir(path.parent) == [path.name]


def test_what_cannot_be_published_is_refused_and_the_old_file_stays(cli, path, staff, store):
    data = path.read_bytes()
    keep(jobs(9))
    assert "fewer than 10 jobs from a scheduler" in cli("publish", path.parent, status=2).err
    assert "must stay private" in cli("publish", store / "public", status=2).err
    assert "can't write to" in cli("publish", path / "below", "--store", staff / "store", status=2).err
    assert path.read_bytes() == data


def test_a_newcomers_answer_rests_on_it_and_says_so(cli, path):
    keep(jobs(3, SITE_JOBS + 200, of=NEWCOMER))
    today, with_site = time.strftime("%Y-%m-%d"), runcast.predict("fold", risk=0.05)
    assert f"from 3 runs, and the site's model of {today}" in cli("predict", "fold").out
    assert json.loads(cli("predict", "fold", "--format", "json").out)["evidence"]["time"]["site_model"] == today
    assert (finding().status, finding().seen.endswith("from 1,500 jobs")) == ("ok", True)

    Path(os.environ["RUNCAST_CONFIG"]).write_text("site_models = false")
    alone = runcast.predict("fold", risk=0.05)
    assert (alone.evidence["time"].site_model, finding()) == (None, None)
    # At this site, jobs are steady, and everyone asks for ten times too much.
    assert 600 * 1.18 < with_site.limit_s < 0.7 * alone.limit_s


def test_the_risk_holds_for_newcomers(cli, path, tmp_path):
    over = []
    for number, kind in enumerate(kinds(36)[24:]):
        keep(runs := jobs(9, SITE_JOBS + 200 + 10 * number, of=[kind]), tmp_path / str(number))
        outcome = cli("backtest", "--from", 0, "--risk", 0.2, "--format", "csv", "--store", tmp_path / str(number))
        assert "starts from the site's models" in outcome.err
        header, *rows = (line.split(",") for line in outcome.out.splitlines())
        limits = [float(row[header.index("limit_s")] or "inf") for row in rows]
        over += [run.runtime_s > limit for run, limit in zip(runs, limits, strict=True)][3:]
    assert 0.02 < np.mean(over) < 0.3


def test_a_backtest_never_uses_models_that_saw_its_future(cli, path):
    keep([run for run in jobs(300) if run.user == "user0"])
    outcome = cli("backtest", "--format", "csv")
    assert "are left out here" in outcome.err
    path.unlink()
    assert cli("backtest", "--format", "csv").out == outcome.out


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (Path.unlink, "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-999] + bytes(999)), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: (path.unlink(), path.mkdir()), "can't be read"),
        (lambda path: rewrite(path, release="0.0.1"), "is from another release (0.0.1"),
        (lambda path: rewrite(path, published=time.time() - 31 * 86400), "is stale: it was published 31 days ago"),
    ],
)
def test_without_usable_models_it_goes_on_alone_and_doctor_says_why(path, spoil, words):
    keep(jobs(5, of=NEWCOMER))
    assert runcast.predict("fold").evidence["time"].site_model
    spoil(path)
    found = runcast.predict("fold")
    assert (found.evidence["time"].site_model, found.expected_s) == (None, pytest.approx(600, rel=0.2))
    assert (finding().status, words in finding().seen) == ("warning", True)


def test_the_staffs_own_store_never_starts_from_what_it_published(path, staff):
    assert runcast.predict("align", user="user0", store=staff / "store").evidence["time"].site_model is None


def test_waits_come_from_the_site_unless_its_queue_is_hidden(path, store):
    assert live.load(store, "any").model.is_of_site
    assert live.load(store, "any", is_private=True).model is None


class TestALargeSite:
    @pytest.fixture(autouse=True)
    def large(self, monkeypatch):
        monkeypatch.setattr("runcast.prediction.lookup.LARGE_SITE", 500)
        monkeypatch.setattr("runcast.prediction.site.learning._RUNS_AT_ONCE", 400)
        monkeypatch.setattr("runcast.prediction.site.learning.MEMORY", 700)
        keep(jobs(1000))

    @staticmethod
    def learn():
        from runcast.prediction.site.learning import learn

        read = []
        with open_store() as store:
            return learn(store, progress=lambda done, _: read.append(done)).taught["time"], max(read, default=0)

    def test_a_night_reads_only_its_own_jobs_and_checks_last_nights_network_on_them(self):
        first, read = self.learn()
        assert (read, first.jobs, len(first.learned.record)) == (1000, 1000, 140)
        keep(jobs(300, 1000))
        second, read = self.learn()
        assert (read, second.jobs, len(second.learned.record)) == (300, 1300, 440)
        assert self.learn()[1] == 0

    def test_a_site_that_slows_down_is_followed_from_night_to_night(self):
        self.learn()
        keep(
            [replace(run, runtime_s=3 * run.runtime_s, ended=run.ended + 2 * run.runtime_s) for run in jobs(1000, 1000)]
        )
        kind = kinds()[0]
        found = runcast.predict(kind.task, user=kind.user)
        assert found.expected_s == pytest.approx(3 * kind.seconds, rel=0.1)
        assert self.learn()[1] == 0

    def test_a_users_latest_kill_counts_before_the_site_has_learned_it(self):
        kind = kinds()[0]
        assert runcast.predict(kind.task, user=kind.user, risk=0.05).ask_s < 5 * kind.seconds
        (run,) = jobs(1, 1100, of=[kind])
        keep([replace(run, state="timeout", requested_s=run.runtime_s, user_requested_s=run.requested_s)])
        assert runcast.predict(kind.task, user=kind.user, risk=0.05).ask_s == run.requested_s

    def test_forgotten_jobs_leave_no_trace(self):
        assert hashed("user0") in self.learn()[0].earlier.user
        runcast.forget(user="user0")
        taught = self.learn()[0]
        assert hashed("user0") not in {*taught.earlier.user, *taught.learned.record.user}

    def test_older_jobs_that_come_late_do_not_pass_for_a_night(self):
        first, _ = self.learn()
        keep([replace(run, submitted=run.submitted - 1e8, started=run.started - 1e8, ended=run.ended - 1e8)
              for run in jobs(50, 5000)])  # fmt: skip
        second, _ = self.learn()
        assert (second.jobs, len(second.learned.record)) == (1050, len(first.learned.record))
