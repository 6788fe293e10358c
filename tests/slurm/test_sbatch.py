"""`runcast sbatch` against a real Slurm, with a synthetic history."""

import os
import shlex
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from runcast.schedulers.slurm import background, queue, units
from runcast.store import spool
from tests.slurm.jobs import RUNCAST, hold_off_sync, minutes, shown, steady_runs, train, write_script

DAY = 1440
LIMITS = ("#SBATCH --time=1-0", "#SBATCH --mem=4000M")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "store"
    sized = [
        replace(run, task="pack.sh")
        for size in (1, 2, 4, 8)
        for run in steady_runs(f"pack{size}", 5, 600.0 * size, features={"input_bytes": size * 1e4, "input_files": 1.0})
    ]
    checkpointing = steady_runs("md", 7, 3600, state="timeout", requested_s=3600) + steady_runs("md", 5, 900)
    train(
        folder,
        [*checkpointing, *steady_runs("job.sh"), *steady_runs("long", 12, 20_000), *steady_runs("rare.sh", 3), *sized],
    )
    return folder


@pytest.fixture(autouse=True)
def _history(slurm, trained, store):
    shutil.copytree(trained, store)
    hold_off_sync(store)
    write_script("job.sh", *LIMITS, "true")


@pytest.fixture
def held(cli):
    """Submits a job that stays in the queue. Gives its id, and what was said."""

    def submit(*arguments):
        outcome = cli("sbatch", "--parsable", "--hold", *arguments)
        assert outcome.out.strip().isdecimal()
        return outcome.out.strip(), outcome.err

    return submit


def remembered(store):
    return [entry.run for _, entry in spool.waiting(store)]


def test_a_dozen_steady_runs_cut_the_time_and_the_users_request_is_remembered(held, store):
    job, said = held("job.sh")
    assert 9 <= minutes(job) <= 20
    assert shown(job)["MinMemoryNode"] == "4000M"
    assert "instead of 24 h" in said
    assert "12 runs of job.sh" in said
    assert "--lower-memory" in said
    (run,) = remembered(store)
    assert (run.id, run.user_requested_s, run.user_requested_memory_bytes) == (job, 86400, None)


def test_our_limit_is_never_taken_for_the_request_of_a_job_that_had_none(held, store):
    _, said = held(write_script("job.sh", "#SBATCH --time=UNLIMITED --mem=4000M"))
    assert "instead of no limit" in said
    assert remembered(store)[0].user_requested_s == 365 * 86400


def test_memory_is_lowered_on_request_in_the_users_own_form(held):
    job, _ = held("--lower-memory", "job.sh")
    assert 500 <= int(shown(job)["MinMemoryNode"].rstrip("M")) < 1000
    write_script("job.sh", "#SBATCH -t 1-0 --mem-per-cpu=4000", "#RUNCAST --lower-memory")
    job, _ = held("job.sh")
    assert 500 <= int(shown(job)["MinMemoryCPU"].rstrip("M")) < 1000


def test_the_limit_follows_the_size_of_the_file_that_an_argument_names(held):
    write_script("pack.sh", *LIMITS)
    for name, size in {"small": 10_000, "large": 80_000}.items():
        Path(name).write_bytes(b"x" * size)
    assert 10 <= minutes(held("pack.sh", "small")[0]) <= 25
    assert 80 <= minutes(held("pack.sh", "large")[0]) <= 200
    job, said = held("pack.sh", "not written yet")
    assert minutes(job) == DAY
    assert "lacks an argument or an input file" in said


def test_runcast_lines_name_the_task_and_features(held, store):
    Path("a b").write_text("12345")
    write_script("other.sh", *LIMITS, "#RUNCAST --task job.sh mode=$1 'bytes=@$2' depth=$DEPTH")
    held("--export=ALL,DEPTH=3k", "other.sh", "fast", "a b")
    assert remembered(store)[0].features.items() >= {"mode": "fast", "bytes": 5, "depth": 3000}.items()
    assert minutes(held(write_script("other.sh", *LIMITS, "#RUNCAST --task job.sh"))[0]) < 60


def test_runs_that_recorded_no_input_cut_nothing_for_a_job_that_has_one(held):
    Path("huge.fq").write_bytes(bytes(10**6))
    job, said = held("job.sh", "huge.fq")
    assert minutes(job) == DAY
    assert "0 earlier runs of job.sh recorded input_bytes" in said


def test_a_mode_that_never_ran_keeps_the_limit(held, store):
    train(store, steady_runs("align.sh", features={"arg1": "fast"}))
    write_script("align.sh", *LIMITS)
    assert minutes(held("align.sh", "fast")[0]) < 60
    job, said = held("align.sh", "sensitive")
    assert minutes(job) == DAY
    assert "had arg1=sensitive" in said


@pytest.mark.parametrize(
    ("arguments", "line", "reason"),
    [
        (["--time", "1440"], "", "command line"),
        (["-Ht1440"], "", "command line"),
        ([], "#SBATCH --signal=B:USR1@120", "--signal"),
        (["--job-name=rare.sh"], "", "3 runs"),
        (["--job-name=new"], "", "no runs"),
        (["--job-name=md"], "", "usually runs to its limit"),
        ([], "#RUNCAST cpus=4", "another name"),
        ([], "#PBS -l nodes=1", "#PBS"),
        ([], "#RUNCAST --lower-memroy", 'Did you mean "--lower-memory"'),
        ([], "#RUNCAST --risk 2", "out of range"),
        ([], "#RUNCAST reads=@absent", "has no value"),
        ([], "#SBATCH hetjob\n#SBATCH -t 1-0", "heterogeneous"),
    ],
)
def test_in_doubt_the_limit_stays_and_the_reason_is_given(held, arguments, line, reason):
    job, said = held(*arguments, write_script("job.sh", *LIMITS, line))
    assert minutes(job) == DAY
    assert reason in said


def test_a_busy_sites_pooled_history_answers_from_published_files(held, store):
    shutil.rmtree(store)
    hold_off_sync(store)
    train(store, [run for number in range(60) for run in steady_runs(f"step {chr(256 + number)}", 20)])
    job, said = held("--job-name=step Ā", "job.sh")
    assert 9 <= minutes(job) <= 30
    assert "20 runs" in said
    assert minutes(held("--job-name=never seen", "job.sh")[0]) == DAY


def test_a_variable_beats_the_script_as_the_ceiling(held, monkeypatch):
    monkeypatch.setenv("SBATCH_TIMELIMIT", "5")
    job, said = held("job.sh")
    assert minutes(job) == 5
    assert "looks too low" in said


def test_the_limit_follows_the_risk_and_an_array_gets_more_room(cli):
    def limit(*arguments):
        option = shlex.split(cli("sbatch", "--dry-run", "-J", "long", *arguments, "job.sh").out)[1]
        return units.parse_time(option.removeprefix("--time="))

    assert 20_000 < limit("--risk=0.3") < limit() < limit("--array=1-500")
    assert 20_000 < limit("--thrifty") < 86400
    assert "thrifty, with 1% risk over all jobs" in cli("sbatch", "--dry-run", "--thrifty", "job.sh").err


def test_a_dry_run_shows_the_line_and_leaves_no_trace(cli, store):
    before = sorted(store.rglob("*"))
    words = shlex.split(cli("sbatch", "--dry-run", "-J", "job.sh", "--", "job.sh", "it's").out)
    assert words[1].startswith("--time=")
    assert words[:1] + words[2:] == ["sbatch", "-J", "job.sh", "--", "job.sh", "it's"]
    scripts_own = ["job.sh", "--risk", "--dry-run"]
    assert shlex.split(cli("sbatch", "--dry-run", *scripts_own).out) == ["sbatch", *scripts_own]
    assert (queue.queued(), sorted(store.rglob("*"))) == ([], before)


@pytest.mark.parametrize(
    "arguments", ["--bogus job.sh", "absent.sh", "--mem=1.5G job.sh", "-p no job.sh", "--usage", "-V"]
)
def test_without_a_job_stdout_and_status_are_sbatchs(cli, arguments):
    theirs = subprocess.run(["sbatch", *arguments.split()], capture_output=True, text=True)
    ours = cli("sbatch", *arguments.split(), status=theirs.returncode)
    assert ours.out == theirs.stdout
    assert ours.err.endswith(theirs.stderr)


def test_the_receipt_is_sbatchs_in_each_form(cli, store):
    printed = [cli("sbatch", "-H", *more, "job.sh").out for more in ([], ["--parsable", "-M", "runcast"], ["-Q"])]
    assert cli("sbatch", "--test-only", "job.sh").out == ""
    ids = [run.id for run in remembered(store)]
    assert printed == [f"Submitted batch job {ids[0]}\n", f"{ids[1]};runcast\n", ""]
    assert [minutes(job) < 60 for job in ids] == [True] * 3


def test_a_script_may_come_on_stdin_through_a_pipe_or_wrapped(store):
    runcast = shlex.join([*RUNCAST, "sbatch", "-H", "--parsable"])
    lines = f"{runcast} -J job.sh < job.sh; {runcast} <(cat job.sh); {runcast} --wrap 'cd .; sh job.sh'"
    lines += f"; {runcast} --wrap 'cd .; sh job.sh 7'"
    on_stdin, piped, wrapped, _ = subprocess.check_output(["bash", "-c", lines], text=True).split()
    assert (minutes(on_stdin) < 60, minutes(piped), minutes(wrapped) < 240) == (True, DAY, True)
    assert [(run.task, run.features) for run in remembered(store)] == [("job.sh", {})] * 2 + [("job.sh", {"arg1": 7})]


def test_the_job_gets_the_same_environment_and_arguments_as_from_sbatch(slurm):
    script = write_script("job.sh", *LIMITS, 'printf %s "$1"; env | grep -v "^SLURM\\|^_=" | sort')
    words = ["--parsable", script, b"caf\xe9"]
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    ids = [subprocess.check_output([*via, "sbatch", *words], env=environment).decode().strip() for via in ([], RUNCAST)]
    slurm.wait(*ids)
    theirs, ours = (Path(f"slurm-{job}.out").read_bytes() for job in ids)
    assert ours == theirs
    assert ours.startswith(b"caf\xe9")


def test_waiting_gives_the_jobs_status_and_ends_with_its_caller(store):
    failing, endless = (
        subprocess.Popen([*RUNCAST, "sbatch", "--wait", *more], stdout=subprocess.PIPE)
        for more in (["--wrap=exit 3"], ["--hold", "job.sh"])
    )
    with failing, endless:
        job = endless.stdout.readline().split()[-1].decode()
        assert job in [run.id for run in remembered(store)]
        endless.terminate()
        assert (failing.wait(), endless.wait()) == (3, 128 + signal.SIGTERM)


def damage_everything(store):
    for path in store.rglob("*"):
        if path.is_file() and path.suffix != ".log":
            path.write_bytes(b"not what it was")


def put_a_file_in_its_place(store):
    shutil.rmtree(store)
    store.write_text("in the way")


@pytest.mark.parametrize(
    "break_",
    [
        damage_everything,
        put_a_file_in_its_place,
        lambda store: store.chmod(0o500),
        lambda store: Path(os.environ["RUNCAST_CONFIG"]).write_text("risk = = 1"),
    ],
)
def test_with_a_broken_store_or_settings_the_job_is_submitted_unchanged(held, store, break_):
    break_(store)
    job, said = held("job.sh")
    assert minutes(job) == DAY
    assert "unchanged" in said


def test_a_bug_of_ours_does_not_stop_the_job(held, monkeypatch):
    monkeypatch.setattr("runcast.schedulers.slurm.advice.answer", lambda *_, **__: 1 / 0)
    monkeypatch.setattr(spool, "write", lambda *_: 1 / 0)
    job, said = held("job.sh")
    assert minutes(job) == DAY
    assert said.count("ZeroDivisionError") == 2


@pytest.mark.parametrize(("complaint", "jobs"), [("Job violates accounting/QOS policy", 1), ("Socket timed out", 0)])
def test_a_site_that_refuses_our_limits_gets_the_users_but_a_timeout_is_not_repeated(cli, monkeypatch, complaint, jobs):
    Path("bin").mkdir()
    refuse = f'case "$1" in --time=*) echo "sbatch: error: Batch job submission failed: {complaint}" >&2; exit 1; esac'
    Path(write_script("bin/sbatch", refuse, f'exec {shutil.which("sbatch")} "$@"')).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    cli("sbatch", "-H", "job.sh", status=1 - jobs)
    assert [minutes(job.id) for job in queue.queued()] == [DAY] * jobs


def test_submitting_never_opens_the_database_or_loads_a_learner():
    code = "import sys; from runcast.cli.main import execute; execute(sys.argv[1:]); print(*sys.modules)"
    result = subprocess.run([RUNCAST[0], "-c", code, "sbatch", "-H", "job.sh"], capture_output=True, text=True)
    assert "instead of 24 h" in result.stderr
    assert not {"sqlite3", "sklearn", "scipy", "numba", "lightgbm", "matplotlib"} & set(result.stdout.split())


def test_a_job_that_submits_jobs_starts_no_sync(held, store, monkeypatch):
    background.log_path(store, "runcast").unlink()
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    held("job.sh")
    assert not background.log_path(store, "runcast").exists()


@pytest.mark.parametrize("arguments", ["--risk 2 job.sh", "--risk", "--dry-run=yes job.sh"])
def test_a_bad_option_of_ours_is_bad_usage(cli, arguments):
    cli("sbatch", *arguments.split(), status=2)
    assert queue.queued() == []
