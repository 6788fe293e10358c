import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.programs import require

MB = 1024**2
ODD_NAMES = ['it\'s "odd"', "${System.exit(3)} $x", "two words", "a\\u0041\\", "line\nbreak", "!A.*", "größe"]


def evaluated(config, questions, folder):
    require(shutil.which("groovy"), "Groovy (apt-get install groovy)")
    (folder / "runcast.config").write_text(config)
    asked = [dict(zip(("process", "sizes", "exits"), question, strict=True)) for question in questions]
    (folder / "questions.json").write_text(json.dumps(asked))
    command = ["groovy", Path(__file__).with_name("evaluate.groovy"), "runcast.config", "questions.json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def amounts(answer):
    return int(answer["memory"].removesuffix(" MB")), int(answer["time"].removesuffix(" min"))


@pytest.mark.slow
def test_closures_follow_size_and_a_retry_raises_only_what_ran_out(remember, cli, tmp_path):
    for name in ("RNA:ALIGN", "RNA:SORT"):
        remember(name, lambda mb: 600 * mb, lambda mb: 20 * mb, count=200, spread=0.05)
    for name in ODD_NAMES:
        remember(name, lambda mb: 60, lambda mb: 60, count=3)
    config = cli("export", "nextflow", "--input", "RNA:ALIGN=reads", "--max-memory", "4GB").out
    questions = [("RNA:ALIGN", [50 * MB], exits) for exits in ([], [137], [140], [137, 140], [137, 137], [1])]
    questions += [("RNA:ALIGN", [10 * MB, 40 * MB], []), ("RNA:SORT", [0], [])]
    answers = evaluated(config, questions + [(name, [], []) for name in ODD_NAMES], tmp_path)

    (memory, time), *retries, paired, constant = map(amounts, answers[: len(questions)])
    assert 1080 < memory / 1.25 < 1200  # memory gets a quarter more
    assert 540 < time < 600
    doubled = [(round(m / memory, 1), round(t / time, 1)) for m, t in retries]
    assert doubled == [(2, 1), (1, 2), (2, 2), (round(4096 / memory, 1), 1), (1, 1)]
    assert [answer["errorStrategy"] for answer in answers[1:6]] == ["retry"] * 4 + ["terminate"]
    assert paired == (memory, time)
    assert 2000 < constant[0] / 1.25 < 2400  # it has to cover the largest inputs


def test_the_config_has_nothing_that_the_strict_syntax_forbids(remember, cli):
    remember("A", lambda mb: mb, lambda mb: mb)
    code = re.sub(r"//.*", "", cli("export", "nextflow", "--input", "A=reads").out)
    assert not re.search(r"\b(import|class|for|while|switch|try|it)\b|\+\+|\((int|long|double)\)", code)
    assert not re.search(r"^ {0,8}(def|if)\b", code, re.MULTILINE)  # statements stand only inside closures


def test_a_named_input_without_sizes_in_the_store_gives_constants_and_a_warning(cli, tmp_path):
    (tmp_path / "A.csv").write_text("runtime_s\n50\n60\n70\n")
    cli("import", tmp_path / "A.csv")
    outcome = cli("export", "nextflow", "--input", "A=reads")
    assert "reads" not in outcome.out
    assert "have no input_bytes" in outcome.err


def test_another_engines_tasks_are_left_out_unless_named_and_a_low_ceiling_is_counted(cli, tmp_path):
    rows = ["rule,snakemake,60,1e9", "PROCESS,nextflow,60,1e9", "PROCESS,nextflow,61,3e9"]
    (tmp_path / "runs.csv").write_text("\n".join(["task,source,runtime_s,peak_memory_bytes", *rows]))
    cli("import", tmp_path / "runs.csv")
    outcome = cli("export", "nextflow", "--max-memory", "2GB")
    assert re.findall(r"withName: '(\w+)'", outcome.out) == ["PROCESS"]
    assert "1 of those runs needed more" in outcome.out
    assert "withName: 'rule'" in cli("export", "nextflow", "rule").out
