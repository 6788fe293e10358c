import pytest

from runcast.report import paste
from runcast.run import Run

LIMITS = {"time": 25 * 3600 + 1.0, "memory": 2**30 + 1.0}


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("sacct", "#SBATCH --time=1-01:01:00 --mem=1025M"),
        ("table", "#SBATCH --time=1-01:01:00 --mem=1025M"),
        ("pbs", "#PBS -l walltime=25:01:00,mem=2049mb"),  # for both nodes
        ("htcondor", "allowed_execute_duration = 90001\nrequest_memory = 1025"),
        ("nextflow", "time '1502 min'\nmemory '1025 MB'"),  # it is signalled up to 90 s early
        ("snakemake", "resources: runtime=1502, mem_mb=1474"),  # a minute and 400 MB for Snakemake itself
        ("snakemake+sacct", "resources: runtime=1501, mem_mb=1074"),  # which Slurm's figures include
    ],
)
def test_the_line_is_in_the_language_of_what_ran_the_task_and_rounds_up(source, line):
    assert paste.line(paste.engine_of(source), LIMITS, Run(task="a", source=source, nodes=2.0)) == line
