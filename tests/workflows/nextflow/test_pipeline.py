from pathlib import Path

import pytest

from runcast.workflows.nextflow.pipeline import Pipeline

PIPELINE = Path(__file__).with_name("pipeline")
NF_CORE = "task.exitStatus in ((130..145) + 104) ? 'retry' : 'finish'"


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("RNA:QC", {"files": ("reads",), "strategy": "'ignore'", "is_array": False, "sees_memory": False}),
        ("RNA:MAP", {"files": ("reads", "index"), "strategy": NF_CORE, "retries": "1", "varies": False}),
        ("RNA:DEDUP", {"files": ("bam",), "strategy": "'retry'", "retries": "params.tries", "sees_memory": True}),
        ("RNA:COUNT", {"files": ("bam",), "is_array": True}),
        ("COUNT", {"is_array": False}),
        ("RNA:REPORT", {"files": None, "strategy": None}),
        ("TYPED", {"files": ("reads", "index"), "strategy": NF_CORE, "varies": True}),
    ],
)
def test_a_process_is_read_with_the_settings_that_reach_it(name, facts):
    process = Pipeline(PIPELINE).process(name)
    assert {fact: getattr(process, fact) for fact in facts} == facts


def test_modules_of_one_name_count_only_where_they_agree(tmp_path):
    for name in ("bam", "cram"):
        (tmp_path / f"{name}.nf").write_text(f"process SORT {{\n  input:\n  path {name}\n  script:\n  'true'\n}}")
    pipeline = Pipeline(tmp_path)
    assert pipeline.process("A:SORT")[:2] == (None, "'terminate'")
    assert pipeline.process("A:OTHER") is None


@pytest.mark.parametrize(
    ("config", "template", "sees"),
    [
        ('process { withName: SORT { ext.args = { "-m ${task.memory.toMega()}M" } } }', "", True),
        ("process { withLabel: big { ext { heap = { task.memory } } } }", "", True),
        ("process.ext = [args: '-Xmx8g']", "", True),
        ('profiles { site { process { beforeScript = { "export M=$task.memory" } } } }', "", True),
        ("", "sort -S ${task.memory.toGiga()}G", True),
        ('process { withName: OTHER { ext.args = { "$task.memory" } } }', "", False),
        ('process { clusterOptions = { "-l h_vmem=$task.memory" }; ext.args = "-u" }', "sort", False),
    ],
)
def test_memory_may_reach_the_program_through_a_config_or_a_template(tmp_path, config, template, sees):
    (tmp_path / "main.nf").write_text("process SORT {\n  label 'big'\n  script:\n  template 'sort.sh'\n}")
    (tmp_path / "nextflow.config").write_text(config)
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/sort.sh").write_text(template)
    process = Pipeline(tmp_path).process("A:SORT")
    assert (process.sees_memory, process.varies) == (sees, False)
