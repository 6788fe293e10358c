from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from runcast.cli import options, output
from runcast.resources import MEMORY, TIME, ResourceRow


def _amount(row: ResourceRow) -> Callable[..., float | None]:
    def checked(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
        if text is not None and not row.amount(text):
            raise click.BadParameter(f'"{text}" won\'t do. Give {row.wanted}, with its unit.')
        return row.amount(text)

    return checked


@click.command("export")
@click.argument("engine", type=click.Choice(["snakemake", "nextflow", "htcondor"]))
@click.argument("tasks", nargs=-1, metavar="[TASK]...", shell_complete=options.complete_task)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="PROCESS=VARIABLE",
    help="nextflow: the variable that holds a process's input files, so that limits follow their size. Repeatable.",
)
@click.option("--dag", type=click.Path(path_type=Path), help="htcondor: write VARS for this DAG's nodes.")
@click.option("--max-time", "max_time_s", callback=_amount(TIME), metavar="TIME", help="A ceiling, such as 48h.")
@click.option("--max-memory", "max_memory_bytes", callback=_amount(MEMORY), metavar="SIZE", help="Such as 250GB.")
@options.risk
@options.user
@options.store
def command(engine: str, tasks: tuple[str, ...], inputs: tuple[str, ...], **choices: Any) -> None:
    """Print resource settings in a workflow engine's own language.

    Each limit is a short formula, calibrated on the task's runs, with its evidence in a comment.
    Without TASK, all your tasks are exported.

    \b
    Example:
      runcast export snakemake --max-time 48h > profiles/default/config.yaml
      runcast export nextflow --input RNASEQ:ALIGN=reads > runcast.config
      runcast export htcondor --dag analysis.dag > limits.vars
    """
    from runcast.api.exporting import export

    variables = defaultdict(list)
    for text in inputs:
        process, _, variable = text.rpartition("=")
        if not (process and variable):
            raise click.UsageError(f'--input "{text}" is not PROCESS=VARIABLE, such as ALIGN=reads.')
        variables[process].append(variable)
    result = export(engine, tasks, inputs=variables, **choices)
    click.echo(result.text, nl=False)
    for message in result.warnings:
        output.warn(message)
