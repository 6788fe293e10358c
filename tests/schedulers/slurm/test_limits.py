import shlex

import pytest

from runcast.schedulers.slurm import limits, options, request
from runcast.schedulers.slurm.limits import Outlook
from runcast.schedulers.slurm.script import Script
from runcast.schedulers.slurm.site import Partition

HOUR, MB, GB = 3600, 2**20, 2**30
PARTITION = Partition(default_s=HOUR, longest_s=48 * HOUR, default_per_cpu=GB, most_per_node=16 * GB)


def asked(directives, line=""):
    return request.resolve(options.parse(shlex.split(line)), {}, Script(f"#SBATCH {directives}").directives())


def time(directives, expected=500, limit=601, *, runs=12, killed=0, line="", partition=PARTITION):
    return limits.decide_time(asked(directives, line), partition, Outlook(expected, limit, runs, killed, "from runs"))


def memory(directives, limit=800 * MB, *, lower=True, samples=100, line=""):
    outlook = Outlook(limit * 0.9, limit, 12, 0, "from runs")
    return limits.decide_memory(asked(directives, line), PARTITION, outlook, lower=lower, samples=samples)


def test_a_dozen_runs_lower_the_time_with_a_quarter_to_spare():
    decision = time("-t 24:00:00")
    assert (decision.option, decision.asked, decision.warning) == ("--time=0:13:00", 24 * HOUR, None)


def test_a_limit_that_enough_runs_back_is_only_rounded():
    backed = Outlook(500, 601, 12, 0, "from runs", backed=True)
    assert limits.decide_time(asked("-t 600"), PARTITION, backed).option == "--time=0:11:00"


@pytest.mark.parametrize(
    ("decision", "reason"),
    [
        (time("-t 600", runs=9), "9 runs"),
        (time("-t 600", line="-t 500"), "command line"),
        (time("-t 600 --signal=B:USR1@60"), "--signal"),
        (time("-t 600", line="--time-min=60"), "--time-min"),
        (time("-t 600", killed=6), "runs to its limit"),
        (time("-t 600", 9.5 * HOUR, 9.6 * HOUR), "runs to its limit"),
    ],
)
def test_time_is_left_alone_where_a_cut_could_harm(decision, reason):
    assert decision.option is None
    assert reason in decision.reason


def test_the_scripts_limit_is_a_ceiling_with_a_warning():
    decision = time("-t 60", 2 * HOUR, 3 * HOUR)
    assert decision.option is None
    assert "looks too low" in decision.warning
    assert "Ask for at least 3:00:00" in decision.warning


def test_a_limit_that_is_wide_out_of_ignorance_raises_no_alarm():
    assert time("-t 60", 600, 3 * HOUR, runs=2).warning is None
    unlike_them = Outlook(600, 3 * HOUR, 500, 0, "from runs", unfamiliar=True)
    assert limits.decide_time(asked("-t 60"), PARTITION, unlike_them).warning is None
    assert "looks too low" in time("-t 60", 2 * HOUR, 9 * HOUR, runs=2).warning


def test_a_default_that_is_too_low_is_raised_but_not_past_maxtime():
    assert time("", 2 * HOUR, 3 * HOUR).option == "--time=3:45:00"
    assert time("", 40 * HOUR, 60 * HOUR).option == "--time=2-00:00:00"


def test_a_request_over_maxtime_is_cut_to_fit_or_else_warned_of():
    assert time("-t 7-0").option == "--time=0:13:00"
    decision = time("-t 7-0", 50 * HOUR, 60 * HOUR)
    assert decision.option is None
    assert "pending for ever" in decision.warning


def test_a_job_without_any_limit_gets_one():
    decision = time("", partition=Partition())
    assert (decision.option, decision.asked) == ("--time=0:13:00", None)


@pytest.mark.parametrize(
    ("directives", "option"),
    [
        ("--mem=8G", "--mem=1000M"),
        ("-c 4 --mem-per-cpu=2G", "--mem-per-cpu=250M"),
        ("-N 2 -n 8 --mem-per-cpu=2G", "--mem-per-cpu=250M"),
        ("--gres=gpu:2 --mem-per-gpu=4G", "--mem-per-gpu=500M"),
        ("-c 2", "--mem-per-cpu=500M"),
    ],
)
def test_memory_is_lowered_in_the_users_own_form(directives, option):
    assert memory(directives).option == option


@pytest.mark.parametrize(
    ("decision", "reason"),
    [
        (memory("--mem=8G", lower=False), "--lower-memory"),
        (memory("", line="--mem=8G"), "command line"),
        (memory("--mem=8G", samples=1), "too short"),
        (memory("--mem=0"), "whole nodes"),
        (memory("--exclusive --mem=8G"), "whole nodes"),
        (memory("-n 16 --mem-per-cpu=2G"), "Slurm chooses"),
        (memory("--mem=900M"), "none to spare"),
    ],
)
def test_memory_is_left_alone_where_a_cut_could_harm(decision, reason):
    assert decision.option is None
    assert reason in decision.reason


def test_memory_is_raised_unasked_only_from_a_default_and_within_a_node():
    assert memory("", 4 * GB, lower=False).option == "--mem-per-cpu=5G"
    assert memory("-c 2", 40 * GB, lower=False).option == "--mem-per-cpu=8G"
    stated = memory("--mem=1G", 4 * GB)
    assert stated.option is None
    assert "looks too low" in stated.warning


def test_an_arrays_risk_is_that_of_any_member_dying():
    assert 1 - (1 - limits.member_risk(0.05, 200)) ** 200 == pytest.approx(0.05)
