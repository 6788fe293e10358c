from pathlib import Path

import click

from runcast.cli import options, output


@click.command("report")
@click.argument("task", required=False, shell_complete=options.complete_task)
@click.option(
    "-o",
    "--output",
    "path",
    type=click.Path(path_type=Path, readable=False),
    default="report.html",
    metavar="FILE",
    help="Default: report.html.",
)
@options.risk
@options.user
@options.store
def command(task: str | None, path: Path, risk: float | None, user: str | None, store: Path | None) -> None:
    """Write one HTML file: what was reserved, used and lost, and what to change first.

    It covers one task, or the whole store. It works offline and can be mailed; it names tasks, users and machines.

    \b
    Example:
      runcast report -o site.html
      runcast report align --risk 0.05 -o align.html
    """
    from runcast.api.reporting import write_report

    with output.progress("reporting") as progress:
        written = write_report(task, output=path, risk=risk, user=user, progress=progress, store=store)
    output.note(f"Wrote {written}")
