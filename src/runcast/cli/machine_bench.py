"""`runcast machine bench`."""

from pathlib import Path

import click

from runcast import units
from runcast.cli import options, output

_UNITS = {
    "scientific_score": "MFLOPS",
    "linear_algebra_score": "MFLOPS",
    "integer_score": "million steps/s",
    "memory_score": "MB/s",
    "disk_score": "MB/s",
}


@click.command()
@click.argument("name", required=False)
@click.option(
    "--disk",
    type=click.Path(exists=True, file_okay=False),
    default=".",
    metavar="FOLDER",
    help="A folder on the disk that your jobs use. Default: the current one.",
)
@options.output_format
@options.store
def bench(name: str | None, disk: str, output_format: str, store: Path | None) -> None:
    """Time this machine, and store its scores.

    They become features of the runs on machine NAME, which by default is the name that `runcast run` gives here.

    \b
    Example:
      runcast machine bench
      srun --partition gpu runcast machine bench
    """
    from runcast.api.measuring import bench_machine

    with output.progress("Timing this machine") as progress:
        machine = bench_machine(name, disk=disk, store=store, progress=progress)
    if output_format != "table":
        record: dict[str, object] = {"machine": machine.name, **machine.properties}
        output.records([record], list(record), output_format)
        return
    rows = [
        (key, f"{value:,g}" if key in _UNITS else units.format_value(value, key), _UNITS.get(key, ""))
        for key, value in machine.properties.items()
    ]
    output.table((machine.name, "", ""), rows)
