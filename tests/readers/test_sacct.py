import json
from zoneinfo import ZoneInfo

import pytest

from runcast.errors import InputError
from runcast.readers.sacct.values import parse_time
from tests.readers import samples
from tests.readers.samples import sacct_job

M, G = 2**20, 2**30


def test_steps_fold_into_their_job(read):
    first, second = read(samples.SACCT).runs
    assert (first.id, first.task, first.user, first.machine, first.cpus) == ("11", "fold", "ana", "main", 2)
    assert (first.runtime_s, first.peak_memory_bytes, first.requested_s) == (600, 900 * M, 3600)
    assert (first.submitted, first.started, first.ended) == (1740816000, 1740816060, 1740816660)
    assert (second.id, second.task, second.state, second.requested_memory_bytes) == ("12_3", "a|b", "timeout", 4 * G)


def test_times_are_in_the_zone_given(read):
    assert read(samples.SACCT, timezone=ZoneInfo("Asia/Kolkata")).runs[0].submitted == 1740816000 - 5.5 * 3600


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 5400), ("20:00", 1200), ("1:02:03", 3723), ("1-6", 108000), ("0-01:30", 5400), ("1-02:03:04", 93784),
     ("02:03.250", 123.25), ("UNLIMITED", None), ("Partition_Limit", None), ("1-02:03:+", None)],
)  # fmt: skip
def test_times_are_read_as_sbatch_reads_them(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize(
    ("asked", "allocated", "per_node"),
    [("12Gn", "", 12 * G), ("2000Mc", "", 16000 * M), ("96G", "", 48 * G), ("2147486648Mn", "", 24000 * M),
     ("0n", "cpu=16,mem=10G,node=2", 5 * G), ("", "mem=1T", 512 * G), ("0n", "", None), ("0?", "mem=1+", None)],
)  # fmt: skip
def test_the_memory_request_is_per_node(read, asked, allocated, per_node):
    text = f"JobID|State|Elapsed|NNodes|NCPUS|ReqMem|AllocTRES\n1|COMPLETED|1:00|2|16|{asked}|{allocated}\n"
    assert read(text).each("requested_memory_bytes") == [per_node]


@pytest.mark.parametrize(
    ("step", "peak"),
    [("2|15|1G|", 8 * G), ("2|16|3G|cpu=1:00,mem=20G,vmem=31G", 10 * G), ("|16|1G|", G), ("|16|1K|mem=4096", 4096),
     ("1|1|0|energy=0", None), ("1|1|1.5T|vmem=9T", 1536 * G), ("1|1|7K|cpu=0,mem=9K,pages=0", 9216)],
)  # fmt: skip
def test_the_peak_is_the_largest_steps_per_node(read, step, peak):
    header = "JobID|State|Elapsed|NNodes|NTasks|MaxRSS|TRESUsageInTot"
    text = f"{header}\n1|COMPLETED|1:00|2|||\n2|RUNNING|0:05|1|||\n1.0|COMPLETED|1:00|{step}\n1.1|FAILED|0:01|1|1||\n"
    assert read(text).each("peak_memory_bytes") == [peak]


def test_a_failure_is_a_memory_kill_where_the_figures_say_so(read):
    jobs = ["1|FAILED|1:00|1G|", "1.0|FAILED|1:00||2G", "2|FAILED|1:00|1G|", "2.0|OUT_OF_MEMORY|1:00||1M"]
    jobs += ["3|FAILED|1:00|1G|", "3.0|FAILED|1:00||1G", "4|COMPLETED|1:00|1G|", "4.0|OUT_OF_MEMORY|1:00||2G"]
    result = read("\n".join(["JobID|State|Elapsed|ReqMem|MaxRSS", *jobs, ""]))
    assert result.each("state") == ["out_of_memory", "out_of_memory", "failed", "out_of_memory"]


def test_only_attempts_that_started_and_ended_are_runs(read):
    result = read(
        "JobID|State|Start|Elapsed|NodeList\n"
        "1_[4-9%2]|PENDING|Unknown|00:00:00|None assigned\n"
        "2|SUSPENDED|2025-03-01T08:00:00|00:01:00|n1\n"
        "3|CANCELLED by 5|None|00:00:00|n1\n"
        "4|FAILED|2025-03-01T08:00:00|00:00:00|None assigned\n"
        "5|CANCELLED|2025-03-01T08:00:00|00:00:00|n1\n"
        "6+1|COMPLETED|2025-03-01T08:00:00|00:00:00|n1\n"
        "7|PREEMPTED|2025-03-01T08:00:00|00:01:00|n1\n"
        "7|NODE_FAIL|2025-03-01T09:00:00|00:02:00|n1\n"
        "JobID|State|Start|Elapsed|NodeList\n"
        "7|NODE_FAIL|2025-03-01T09:00:00|00:02:00|n1\n"
    )
    assert result.each("id", "state", "runtime_s") == [
        ("6+1", "completed", 0),
        ("7", "cancelled", 60),
        ("7", "cancelled", 120),
    ]
    assert result.skipped == {"pending or running": 2, "never started": 3, "listed again": 1}


def test_a_repeat_far_down_a_long_dump_is_dropped(read):
    jobs = "".join(f"{n}|COMPLETED|1:00|\n{n}.0|COMPLETED|1:00|{n}K\n" for n in range(1, 3001))
    result = read(f"JobID|State|Elapsed|MaxRSS\n{jobs}{jobs}")
    assert result.each("peak_memory_bytes") == [n * 1024 for n in range(1, 3001)]


@pytest.mark.parametrize("delimiter", ["|", ",", ";", "\t", "\x1f", "<>"])
@pytest.mark.parametrize("trailing", [False, True])
@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4, 5, 6), (1, 6, 2, 0, 5, 4, 3), (5, 3, 2, 0, 4, 6, 1)])
def test_free_text_may_hold_delimiters_and_newlines(read, delimiter, trailing, order):
    name = f"zcat{delimiter}sort"
    rows = [
        ["JobID", "JobName", "State", "Constraints", "Elapsed", "SubmitLine", "AllocTRES"],
        ["1", name, "COMPLETED", f"a{delimiter}b", "01:00", f"sbatch --wrap x {delimiter} y\n\nz", "cpu=2,mem=1G"],
        ["2", "plain", "CANCELLED by 7", "", "02:00", "sbatch", "cpu=4,mem=1G"],
    ]
    result = read("".join(delimiter.join([row[i] for i in order] + [""] * trailing) + "\n" for row in rows))
    assert result.each("id", "task", "runtime_s", "cpus") == [("1", name, 60, 2), ("2", "plain", 120, 4)]
    assert not result.warnings


@pytest.mark.parametrize("header", ["JobID|JobName|State|Elapsed", "JobID|State|Elapsed|JobName"])
def test_a_name_may_hold_a_newline(read, header):
    cells = {"JobID": "1", "JobName": "two\nlines", "State": "COMPLETED", "Elapsed": "01:00"}
    assert read(f"{header}\n{'|'.join(map(cells.get, header.split('|')))}\n").each("task") == ["two\nlines"]


def test_a_cut_record_is_skipped_with_a_warning(read):
    result = read("JobID|JobName|State|Elapsed|NCPUS\n1|a|COMPLETED|01:0\n2|b|COMPLETED|02:00|1\n3|c|COMPL\n")
    assert (result.each("id"), result.skipped) == (["2"], {"cut off or damaged": 2})
    assert "line 2" in result.warnings[0]


def test_fixed_width_has_cut_headers_states_and_names(read):
    assert read(f"$ sacct\n{samples.SACCT_FIXED}").each("task", "state", "runtime_s", "peak_memory_bytes") == [
        ("assemble_+", "out_of_memory", 3609, 12472 * 1024),
        ("tidy", "cancelled", 41, None),
    ]


@pytest.mark.parametrize("padded", ["     é中", "        é中"])
def test_fixed_width_is_padded_by_bytes_or_characters(read, padded):
    assert read(samples.SACCT_FIXED.replace("      tidy", padded)).each("task")[1] == "é中"


def test_a_step_whose_id_is_cut_before_the_dot_is_still_a_step(read):
    text = samples.SACCT_FIXED.replace("46630292    ", "46630292_100").replace("46630292.ba+", "46630292_10+")
    assert read(text).each("id", "peak_memory_bytes") == [("46630292_100", 12472 * 1024), ("46630293", None)]


def test_xdmod_has_no_header(read):
    times = "2015-06-26T13:57:00|" * 3 + "2015-06-26T14:57:00|01:00:00"
    result = read(f"9|9|hpc|main|q|acct|g|1|ana|2|{times}|0:0|COMPLETED|2|16|16|3000Mc|||1-00:00:00|n[1-2]|a|b\n")
    assert result.each("task", "cluster", "user", "requested_memory_bytes") == [("a|b", "hpc", "ana", 24000 * M)]


def test_a_snakemake_job_is_named_by_its_rule(read):
    uuid = "59b3d4de-2b08-4a7c-a78d-3f2c8560439c"
    rows = (
        f"1|{uuid}|COMPLETED|1:00|rule_bwa_map_wildcards_s1\n2|{uuid}|COMPLETED|1:00|rule_all\n3|x|FAILED|1:00|rule_a\n"
    )
    result = read(f"JobID|JobName|State|Elapsed|Comment\n{rows}")
    assert result.each("task", "name") == [("bwa_map", "bwa_map (s1)"), ("all", "all"), ("x", "x")]


def test_without_ids_it_says_what_to_ask_for(read):
    with pytest.raises(InputError, match="Add JobID"):
        read("JobName|Elapsed|MaxRSS\na|1:00|\nbatch|1:00|2G\n")


def test_an_export_with_columns_of_its_own_is_a_plain_table(read):
    result = read("JobID,Elapsed,State,reads\n1,90,COMPLETED,5\n")
    assert (result.format, result.each("runtime_s", "features")) == ("plain table", [(90, {"reads": 5})])


def test_an_export_with_bare_seconds_is_a_plain_table(read):
    assert read("JobID,Elapsed,State\n1,90,COMPLETED\n").each("runtime_s") == [90]


def as_json(*jobs):
    return json.dumps({"jobs": jobs})


def test_json_figures_are_per_node(read):
    result = read(as_json(sacct_job()))
    assert result.each("requested_memory_bytes", "peak_memory_bytes", "requested_s", "cpus") == [(2 * G, 3e8, 600, 8)]


def test_json_of_old_and_new_releases(read):
    old = sacct_job(state={"current": "REQUEUED"}, array={"job_id": 70, "task_id": 0}, time={"elapsed": 5, "limit": 2})
    unlimited = sacct_job(time={"elapsed": 5, "limit": {"set": True, "infinite": True, "number": 0}})
    het = sacct_job(het={"job_id": 80, "job_offset": {"set": True, "number": 1}})
    result = read(as_json(old, unlimited, het, het, sacct_job(state={"current": ["RUNNING"]})))
    assert result.each("id", "state", "requested_s") == [
        ("70_0", "cancelled", 120),
        ("71", "completed", None),
        ("80+1", "completed", 600),
    ]
    assert result.skipped == {"listed again": 1, "pending or running": 1}


def test_long_json_that_is_cut_keeps_its_whole_jobs(read):
    result = read(as_json(*(sacct_job(job_id=n) for n in range(1, 1001)))[:-50])
    assert (len(result.runs), result.skipped) == (999, {"cut off or damaged": 1})


def test_json_without_jobs_is_a_log_all_the_same(read):
    assert read(as_json()).runs == []


def test_the_first_line_of_a_script_is_no_record_though_it_has_enough_pipes(read):
    text = "JobID|State|SubmitLine|Elapsed\n1|COMPLETED|sbatch --wrap ls | wc\necho|01:00\n"
    assert read(text).each("runtime_s") == [60]
