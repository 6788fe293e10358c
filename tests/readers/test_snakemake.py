import pytest

from tests.readers.samples import SNAKEMAKE, SNAKEMAKE_JSON

PLAIN = "s\th:m:s\tmax_rss\n0.31\t0:00:00\t0\n0.27\t0:00:00\t-\n"


def test_wildcards_params_and_input_sizes_are_features(read):
    (run,) = read(SNAKEMAKE).runs
    assert (run.task, run.id, run.runtime_s, run.peak_memory_bytes, run.cpus) == ("align", "3", 41.5, 250 * 2**20, 4)
    assert run.features == {"sample": "a", "k": 31, "fast": "True", "input_bytes": 2 * 2**20, "input_files": 2}
    assert run.observed == {"read_bytes": 12 * 2**20, "cpu_s": 38.1}


def test_json_lines_may_give_the_time_as_text(read):
    assert read(SNAKEMAKE_JSON).each("task", "runtime_s", "features") == [("sort", 10.5, {"level": 9})]


def test_a_peak_that_was_never_sampled_is_unknown(read):
    assert read(PLAIN).each("runtime_s", "peak_memory_bytes") == [(0.31, None), (0.27, None)]


@pytest.mark.parametrize(
    ("path", "given", "task"),
    [("benchmarks/map/s1.tsv", None, "map"), ("benchmarks/map.s1.tsv", None, "map"), ("x/s1.tsv", None, "s1"),
     ("benchmarks/map/a/b.txt", None, "map"), ("benchmarks/map/s1.tsv", "mine", "mine")],
)  # fmt: skip
def test_the_rule_comes_from_the_path_unless_a_task_is_given(read, path, given, task):
    assert read(PLAIN, path, task=given).runs[0].task == task


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
def test_a_packed_files_suffix_is_no_part_of_its_tag(read, suffix):
    assert read(PLAIN, f"benchmarks/map/s1.tsv{suffix}").runs[0].name == "map (s1)"


def test_a_literal_is_never_run(read, tmp_path):
    (run,) = read(SNAKEMAKE.replace("{'fast': True}", f"open({str(tmp_path / 'made')!r}, 'w')")).runs
    assert "fast" not in run.features
    assert not (tmp_path / "made").exists()


def test_benchmarks_joined_in_a_spreadsheet_keep_their_units(read):
    result = read("All rules\nrule;reads;s;h:m:s;max_rss\nmap;48M;1,5;0:00:01;2,5\n")
    assert result.each("task", "runtime_s", "peak_memory_bytes") == [("map", 1.5, 2.5 * 2**20)]
    assert result.each("features") == [{"reads": 48e6}]


def test_an_added_column_that_tells_how_the_run_went_is_no_feature(read):
    (run,) = read("rule,reads,s,h:m:s,runtime_min,exit_code\nmap ,5,90,0:01:30,1.5,0\n").runs
    assert (run.task, run.features, run.observed) == ("map", {"reads": 5}, {"runtime_min": 1.5, "exit_code": 0})
