import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from runcast.api.exporting import export

ODD_NAMES = ['it\'s "odd"', "$HOME ${x}", "two words", "a#b\\", "line\nbreak: 1", "größe 🧬", "A:B", "yes"]


def read(text):
    return yaml.safe_load(text)


def value(expression, size_mb, attempt=1):
    return eval(expression, {"input": SimpleNamespace(size_mb=size_mb), "attempt": attempt})


def test_limits_follow_input_size_and_attempt_between_floor_and_ceiling(remember, cli):
    remember("align", lambda mb: 600 * mb, lambda mb: 20 * mb, count=200, spread=0.05, source="sacct")
    text = cli("export", "snakemake", "--max-time", "48h").out
    rule = read(text)["set-resources"]["align"]
    assert 500 * 1.08 < value(rule["runtime"], 50) < 500 * 1.2  # 1% of log-normal errors of 0.05 pass 1.12
    assert 1049 * 1.08 < value(rule["mem_mb"], 50) / 1.25 < 1049 * 1.2  # memory gets a quarter more
    assert value(rule["mem_mb"], 50, attempt=2) == 2 * value(rule["mem_mb"], 50)
    assert value(rule["mem_mb"], 0) == 135  # 128 MiB
    assert rule["mem_mb_per_cpu"] == 0
    assert value(rule["runtime"], 200, attempt=3) == 48 * 60
    assert re.search(r"# From 200 runs with input_bytes 1 MB to 100 MB; it covered 9[89](\.5)?% of held-out runs", text)


def test_one_task_need_not_be_in_a_list(remember):
    remember("align", lambda mb: 600)
    assert list(read(export("snakemake", "align").text)["set-resources"]) == ["align"]


def test_runs_measured_outside_a_scheduler_get_room_for_snakemake_itself(remember):
    remember("local", lambda mb: 600, lambda mb: 1000, source="snakemake")
    remember("queued", lambda mb: 600, lambda mb: 1000, source="snakemake+sacct")
    local, queued = read(export("snakemake").text)["set-resources"].values()
    assert value(local["mem_mb"], 5) - value(queued["mem_mb"], 5) == pytest.approx(400, abs=10)  # three digits
    assert value(local["runtime"], 5) - value(queued["runtime"], 5) == 1


def test_a_configured_floor_holds_and_a_ceiling_that_cuts_is_warned_of(remember, store):
    remember("align", lambda mb: 1, lambda mb: 20 * mb)
    (store.parent / "config.toml").write_text('time.floor = "10m"\nmemory.ceiling = "1GB"')
    result = export("snakemake")
    rule = read(result.text)["set-resources"]["align"]
    assert (value(rule["runtime"], 50), value(rule["mem_mb"], 100)) == (10, 1073)
    assert "the ceiling is below what align may need" in result.warnings[0]


def test_names_stay_text_and_snakemake_takes_the_profile(remember, snakemake):
    for name in ODD_NAMES:
        remember(name, lambda mb: 6000, count=6)
    result = export("snakemake")
    profile = read(result.text)
    assert {*profile["set-resources"], *profile["not-set"]} == set(ODD_NAMES)
    assert set(profile["not-set"]) == {"A:B", "line\nbreak: 1"}
    assert "A:B" in result.warnings[-1]
    Path("limits").mkdir()
    Path("limits/config.yaml").write_text(result.text)
    Path("Snakefile").write_text('rule:\n    name: "$HOME ${x}"\n    output: "out"\n    shell: "true"')
    minutes = value(profile["set-resources"]["$HOME ${x}"]["runtime"], 0)
    assert f"runtime={minutes}" in snakemake("--dry-run", "--profile", "limits").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["snakemake", "algin"], 'Did you mean "align"'),
        (["snakemake", "broken"], "nothing to export"),
        (["snakemake", "--max-time", "90"], "with its unit"),
        (["snakemake", "--input", "align=reads"], "are for nextflow"),
        (["nextflow", "--into", "profiles/x"], "is for snakemake"),
        (["nextflow", "--pipeline", Path(__file__).parent], "no .nf file"),
        (["nextflow", "--input", "algin=reads"], 'Did you mean "align"'),
        (["nextflow", "--input", "align=reads]; exit()"], "isn't a variable's name"),
        (["nextflow", "--input", "reads"], "not PROCESS=VARIABLE"),
        (["htcondor", "--dag", "gone.dag"], "can't read gone.dag"),
    ],
)
def test_bad_requests_are_refused(remember, cli, arguments, message):
    remember("align", lambda mb: 60, count=3)
    remember("broken", lambda mb: 60, count=3, state="failed")
    outcome = cli("export", *arguments, status=2)
    assert (message in outcome.err, outcome.out) == (True, "")


def test_with_no_limit_to_set_no_retries_are_set_either(remember, cli, tmp_path):
    remember("align", lambda mb: 60, count=3)
    outcome = cli("export", "snakemake", "--into", tmp_path / "profile")
    assert not (tmp_path / "profile").exists()
    assert "is unchanged" in outcome.err
    assert "Wrote" not in outcome.err
    assert "retries:" not in cli("export", "snakemake").out


def test_a_line_above_a_fixed_input_is_written_as_it_was_fitted(cli, tmp_path):
    rows = (f"{60 * mb},{(3000 + mb) * 2**20}" for mb in range(1000, 5000, 20))
    (tmp_path / "align.csv").write_text("\n".join(["runtime_s,input_bytes", *rows]))
    cli("import", tmp_path / "align.csv")
    text = cli("export", "snakemake").out.partition('runtime: "')[2].partition('"')[0]
    for mb in (1000, 4000, 40_000):
        assert mb < eval(text, {"attempt": 1, "input": SimpleNamespace(size_mb=3000 + mb)}) < 1.6 * mb
