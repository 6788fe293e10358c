from typing import Any

import click

from runcast.api import NAMES
from runcast.cli import options, output

_COLUMNS = ("task", "user", "model", "time_runs", "time_typical_error", "memory_runs", "memory_typical_error")


@click.command("train")
@click.argument("task", required=False, shell_complete=options.complete_task)
@click.option("--model", metavar="NAME", help=f"One of {', '.join(NAMES)}. The task keeps the choice.")
@options.seed
@options.user
@options.output_format
@options.store
def command(task: str | None, output_format: str, **choices: Any) -> None:
    """Train one task's models, or all, or choose another model.

    `predict` trains by itself when it has to. The errors shown are medians, on runs that were held out.

    \b
    Example:
      runcast train
      runcast train align --model bagged-m5p
    """
    from runcast.api.training import train

    with output.progress("training") as progress:
        results = train(task, progress=progress, **choices)
    rows = []
    for each in results:
        found = [each.evidence.get(resource) for resource in ("time", "memory")]
        figures = [figure for known in found for figure in ((known.runs, known.typical_error) if known else (0, None))]
        rows.append([each.task, each.user, each.model, *figures])
    if output_format != "table":
        output.records([dict(zip(_COLUMNS, row, strict=True)) for row in rows], _COLUMNS, output_format)
        return
    header = ["task", "user", "model", "timed runs", "time error", "runs with a peak", "memory error"]
    output.table(header, ([_shown(cell) for cell in row] for row in rows), drop_empty=True)


def _shown(cell: str | float | None) -> str:
    if isinstance(cell, float):
        return f"{cell:.1%}"
    return f"{cell:,}" if isinstance(cell, int) and cell else cell or ""
