import pytest

from tests.readers.samples import PBS


def test_memory_is_per_node_and_cpus_are_the_slots(read):
    (run,) = read(PBS).runs
    assert (run.id, run.task, run.machine, run.runtime_s, run.requested_s) == ("41.pbs", "mesh", "main", 216, 21600)
    assert (run.nodes, run.cpus, run.peak_memory_bytes, run.requested_memory_bytes) == (2, 7, 2**20, 4 * 2**30)


def test_without_walltime_the_run_time_is_from_start_to_end(read):
    assert read(PBS.replace(" resources_used.walltime=00:03:36", "")).each("runtime_s") == [218]


@pytest.mark.parametrize(
    ("status", "walltime", "states"),
    [(-3, "00:00:00", []), (-29, "00:10:00", ["timeout"]), (271, "06:00:00", ["timeout"]),
     (-27, "00:10:00", ["out_of_memory"]), (-10, "00:10:00", ["out_of_memory"]), (271, "00:10:00", ["cancelled"]),
     (1, "00:10:00", ["failed"]), (0, "00:00:00", ["completed"]), (0, "06:00:09", ["completed"])],
)  # fmt: skip
def test_the_state_follows_the_exit_status(read, status, walltime, states):
    assert read(PBS.replace("status=0", f"status={status}").replace("00:03:36", walltime)).each("state") == states


@pytest.mark.parametrize("change", [(";Q;", ";D;"), (";E;", ";R;")])
def test_a_deleted_or_rerun_job_was_cancelled(read, change):
    assert read(PBS.replace(*change)).each("state") == ["cancelled"]


def test_a_record_cut_in_its_last_figure_is_skipped(read):
    result = read(PBS[:-4])
    assert (result.runs, result.skipped) == ([], {"cut off or damaged": 1})
