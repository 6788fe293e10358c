from tests.readers.samples import SWF


def test_times_count_from_the_logs_start(read):
    assert read(SWF).each("submitted", "started", "ended") == [(1e9, 1e9 + 10, 1e9 + 110), (1e9 + 60, None, None)]


def test_a_job_that_reached_its_request_without_completing_timed_out(read):
    result = read(SWF)
    assert result.each("id", "state", "machine") == [("1", "completed", "queue 2"), ("2", "timeout", None)]
    assert sum(result.skipped.values()) == 1


def test_memory_per_processor_becomes_memory_per_node(read):
    assert read(SWF).each("peak_memory_bytes", "requested_memory_bytes")[0] == (4 * 2**20, 8 * 2**20)


def test_the_task_is_the_executable_if_the_log_has_them_else_the_user(read):
    assert read(SWF).each("task") == ["7", "9"]
    assert read(SWF.replace(" 1 -1 2 ", " 1 55 2 ")).each("task")[0] == "55"


def test_a_cut_line_is_skipped_with_a_warning(read):
    assert "line 8" in read(f"{SWF}4 80 5 17").warnings[0]
