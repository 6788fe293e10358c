import time

import pytest

from runcast.errors import InputError
from tests.readers.samples import CONDOR_EVENTS, CONDOR_HISTORY

M = 2**20


def log(*events):
    lines = (
        f"{event[:3]} (1.0.0) 2025-03-05 18:0{n}:00 Event.\n\t{event[4:]}\n...\n" for n, event in enumerate(events)
    )
    return "".join(lines)


def test_each_attempt_is_a_run(read):
    result = read(CONDOR_EVENTS)
    assert result.each("id", "task", "cpus", "requested_memory_bytes") == [("12.3", "fit_a", 2, 100 * M)] * 2
    assert result.each("state", "runtime_s", "peak_memory_bytes", "machine") == [
        ("cancelled", 60, 42 * M, "e2.example.org"),
        ("completed", 300, 52 * M, "10.0.0.3"),
    ]


@pytest.mark.parametrize(
    ("events", "outcomes"),
    [
        (["001", "005 (0) Abnormal termination (signal 11)"], [("failed", 60)]),
        (["001", "016 (return value 1)", "005 (return value 0)"], [("completed", 120)]),
        (["001", "007", "012 Job has gone over cgroup memory limit\n\tCode 34 Subcode 0"], [("out_of_memory", 60)]),
        (["001", "012 Job has exceeded request_disk\n\tCode 34 Subcode 104"], [("cancelled", 60)]),
        (["001", "004", "012 Code 46 Subcode 0", "009"], [("timeout", 60)]),
        (["001", "012 via condor_hold\n\tCode 1", "013", "001", "024"], [("cancelled", 60), ("cancelled", 60)]),
        (["000", "005 (return value 0)"], []),
        (["000", "001", "006"], []),
    ],
)
def test_the_first_ending_event_ends_an_attempt(read, events, outcomes):
    assert read(log(*events)).each("state", "runtime_s") == outcomes


def test_a_date_without_a_year_is_the_latest_past_one_even_over_new_year(read):
    (run,) = read(
        "001 (1.0.0) 12/31 23:59:00 Job executing\n...\n005 (1.0.0) 01/01 00:01:00 Job terminated\n...\n"
    ).runs
    assert run.runtime_s == 120
    assert -1 < (time.time() - run.ended) / 86400 < 366


def test_a_cut_event_ends_nothing(read):
    result = read(CONDOR_EVENTS[: CONDOR_EVENTS.index("\t(1) Normal")])
    assert (result.each("state"), len(result.warnings)) == (["cancelled"], 1)


def test_an_ad_tells_of_its_last_attempt(read):
    (run,) = read(CONDOR_HISTORY).runs
    assert (run.id, run.task, run.user, run.machine) == ("310.2", "simulate", "ana", "e7.example.org")
    assert (run.runtime_s, run.peak_memory_bytes, run.requested_memory_bytes) == (1500, 1400000 * 1024, None)


@pytest.mark.parametrize(
    ("more", "outcomes"),
    [
        ('lastremotewallclocktime = 9\nDAGNodeName = "n"', [("n", "completed", 9)]),
        ("CommittedTime = 0\nExitCode = 10", [("simulate", "failed", 7400)]),
        ('ExitBySignal = TRUE\nJobBatchName = "b"', [("b", "failed", 1500)]),
        ("JobStatus = 3", [("simulate", "cancelled", 1500)]),
        ("JobStatus = 3\nRemoteWallClockTime = 0.0", []),
        ("JobStatus = 5", []),
    ],
)
def test_an_attributes_last_value_wins_in_any_case(read, more, outcomes):
    assert read(f"{CONDOR_HISTORY}{more}\n").each("task", "state", "runtime_s") == outcomes


@pytest.mark.parametrize("between", ["\n", "*** Offset = 0 ClusterId = 310\n"])
def test_ads_are_parted_by_blank_or_starred_lines(read, between):
    assert read(CONDOR_HISTORY + between + CONDOR_HISTORY.replace("310", "311")).each("id") == ["310.2", "311.2"]


def test_machine_ads_are_sent_to_the_right_command(read):
    with pytest.raises(InputError, match="machine import"):
        read('Machine = "e1"\nMips = 20000\n')
