import shlex

import pytest

from runcast.schedulers.slurm import options, request
from runcast.schedulers.slurm.limits import limits_of
from runcast.schedulers.slurm.script import Script
from runcast.schedulers.slurm.site import Partition

HOUR, MB, GB = 3600, 2**20, 2**30
PARTITION = Partition(default_s=HOUR, longest_s=48 * HOUR, default_per_cpu=GB, most_per_node=16 * GB)


def limits(directives, line="", partition=PARTITION):
    asked = request.resolve(options.parse(shlex.split(line)), {}, Script(f"#SBATCH {directives}").directives())
    return limits_of(asked, partition)


def test_a_job_has_its_own_limits_or_the_partitions_defaults():
    assert [each[2:5] for each in limits("-t 600 --mem=2G").values()] == [
        (10 * HOUR, False, 48 * HOUR),
        (2 * GB, False, 16 * GB),
    ]
    assert [each[2:4] for each in limits("-c 2").values()] == [(HOUR, True), (2 * GB, True)]
    assert limits("", partition=Partition())["time"].asked is None


@pytest.mark.parametrize(
    ("directives", "option"),
    [
        ("--mem=8G", "mem=1000M"),
        ("-c 4 --mem-per-cpu=2G", "mem-per-cpu=250M"),
        ("-N 2 -n 8 --mem-per-cpu=2G", "mem-per-cpu=250M"),
        ("--gres=gpu:2 --mem-per-gpu=4G", "mem-per-gpu=500M"),
        ("-c 2", "mem-per-cpu=500M"),
    ],
)
def test_memory_is_written_in_the_users_own_form(directives, option):
    limit = limits(directives)["memory"]
    assert f"{limit.option}={limit.text(1000 * MB)}" == option


def test_the_most_memory_is_a_whole_amount_for_each_cpu():
    limit = limits("-c 3")["memory"]
    assert limit.text(limit.most) == "5461M"


@pytest.mark.parametrize(
    ("resource", "directives", "line", "reason"),
    [
        ("time", "-t 600", "-t 500", "command line"),
        ("time", "-t 600 --signal=B:USR1@60", "", "--signal"),
        ("time", "-t 600", "--time-min=60", "--time-min"),
        ("memory", "", "--mem=8G", "command line"),
        ("memory", "--mem=0", "", "whole nodes"),
        ("memory", "--exclusive --mem=8G", "", "whole nodes"),
        ("memory", "-n 16 --mem-per-cpu=2G", "", "Slurm chooses"),
    ],
)
def test_some_limits_are_not_ours_to_change(resource, directives, line, reason):
    assert reason in limits(directives, line)[resource].fixed
