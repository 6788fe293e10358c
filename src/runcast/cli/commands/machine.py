from collections.abc import Mapping
from pathlib import Path

import click

from runcast.cli import options, output
from runcast.cli.machine_bench import bench
from runcast.run import Value
from runcast.units import counted, format_value


@click.group("machine")
def command() -> None:
    """Describe machines, so that runs on one predict runs on another.

    \b
    Example:
      runcast machine import machines.csv
      runcast machine list
    """


command.add_command(bench)


@command.command("import")
@click.argument("file")
@options.output_format
@options.store
def import_(file: str, output_format: str, store: Path | None) -> None:
    """Read a table with a `machine` column, or HTCondor machine ads.

    Every other column is a property. Those that end in _score are speeds: twice the score, twice as fast.

    \b
    Example:
      runcast machine import machines.csv
      condor_status -long | runcast machine import -
    """
    from runcast.api.machines import import_machines

    machines = import_machines(file, store=store)
    if output_format == "table":
        output.say(f"Described {counted(len(machines), 'machine')}.")
    _show(machines, output_format)


@command.command("list")
@options.output_format
@options.store
def list_(output_format: str, store: Path | None) -> None:
    """Show the described machines and their properties.

    \b
    Example:
      runcast machine list --format csv
    """
    from runcast.api.machines import list_machines

    machines = list_machines(store=store)
    if not machines and output_format == "table":
        output.note("No machine is described yet. Use `runcast machine bench` or `runcast machine import FILE`.")
    _show(machines, output_format)


def _show(machines: Mapping[str, Mapping[str, Value]], output_format: str) -> None:
    names = list(dict.fromkeys(name for properties in machines.values() for name in properties))
    if output_format != "table":
        rows: list[dict[str, object]] = [{"machine": machine, **known} for machine, known in machines.items()]
        output.records(rows, ["machine", *names], output_format)
    elif machines:
        cells = ([m, *(format_value(known.get(name, "-"), name) for name in names)] for m, known in machines.items())
        output.table(["machine", *names], cells)
