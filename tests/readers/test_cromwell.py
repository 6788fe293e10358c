import json

import pytest

from tests.readers.samples import CROMWELL, cromwell, cromwell_call


def test_each_call_is_a_run_as_long_as_its_command(read):
    result = read(CROMWELL)
    assert result.each("task", "name", "runtime_s") == [
        ("Call.sort", "Call.sort (2)", 1200),
        ("Inner.index", "Inner.index", 1200),
    ]
    run = result.runs[0]
    assert (run.cpus, run.requested_memory_bytes, run.peak_memory_bytes) == (2, 3.5 * 2**30, None)
    assert (run.started - run.submitted, run.features) == (3900, {"reads": 1200})


def test_other_backends_time_the_whole_job(read):
    assert read(CROMWELL.replace("UserAction", "Other")).each("runtime_s") == [1800, 1800]


@pytest.mark.parametrize(
    ("changes", "states"),
    [
        ({"executionStatus": "Failed", "returnCode": 1}, ["failed"]),
        ({"executionStatus": "Failed", "returnCode": 137}, ["out_of_memory"]),
        ({"executionStatus": "RetryableFailure", "failures": [{"message": "ran out of memory"}]}, ["out_of_memory"]),
        ({"executionStatus": "RetryableFailure", "backendStatus": "Preempted"}, ["cancelled"]),
        ({"executionStatus": "Failed", "runtimeAttributes": {"runtime_minutes": "20"}}, ["timeout"]),
        ({"executionStatus": "Aborted"}, ["cancelled"]),
        ({"executionStatus": "Running"}, []),
        ({"callCaching": {"hit": True}}, []),
    ],
)
def test_the_state_follows_the_status_and_the_failure(read, changes, states):
    assert read(cromwell(cromwell_call(**changes))).each("state") == states


def test_attempts_and_shards_are_runs_of_their_own(read):
    assert len(read(cromwell(cromwell_call(), cromwell_call(attempt=2), cromwell_call(shardIndex=3))).runs) == 3


def test_the_calls_may_follow_a_long_source_or_be_in_a_list_of_workflows(read):
    long = json.dumps({"submittedFiles": {"workflow": "x" * 500_000}, **json.loads(CROMWELL)})
    assert read(long).runs == read(f"[{CROMWELL}]").runs == read(CROMWELL).runs


def test_sub_workflows_that_were_not_expanded_are_missed_aloud(read):
    assert "expandSubWorkflows" in read(cromwell(cromwell_call(), {"subWorkflowId": "w2"})).warnings[0]
