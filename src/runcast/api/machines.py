"""Machines: names with properties. A run's features include its machine's."""

from collections.abc import Iterable
from typing import Any

from runcast.readers.htcondor import ads
from runcast.readers.reading import Reading, quoted
from runcast.readers.source import open_source
from runcast.readers.table.grid import records_grid, records_of
from runcast.readers.table.reader import Entry, entries_of, read_sheet
from runcast.run import Value
from runcast.store.database import open_store
from runcast.store.folder import StorePath

Machines = dict[str, dict[str, Value]]


def import_machines(source: Any, *, store: StorePath = None) -> Machines:
    """Describe machines from a table with a `machine` column (a path, a frame or dicts), or HTCondor machine ads.

    Properties that end in `_score` are speeds. They add to what is known of a machine. Gives what was read.
    """
    if (records := records_of(source)) is not None:
        reading = Reading("the table")
        machines = _checked(entries_of(records_grid(reading, records), reading, "machine", "a machine"), reading)
    else:
        with open_source(source) as file:
            if ads.recognises(file):
                machines = ads.read_machines(file)
            else:
                machines = _checked(read_sheet(file, "machine", "`machine import`"), file)
    with open_store(store, write=True) as opened:
        opened.describe_machines(machines)
    return machines


def list_machines(*, store: StorePath = None) -> Machines:
    """Each described machine's properties, by name."""
    with open_store(store) as opened:
        return opened.machines()


def _checked(entries: Iterable[Entry], reading: Reading) -> Machines:
    machines: Machines = {}
    for line, machine, properties in entries:
        known = machines.setdefault(machine, {})
        for name, value in properties.items():
            if is_score := name.lower().endswith(("_score", " score")):
                name = "_".join(name.lower().split())
            if is_score and (isinstance(value, str) or value <= 0):
                raise reading.error(f"{name} is a speed, and {quoted(str(value))} is not a positive number", line)
            if known.setdefault(name, value) != value:
                raise reading.error(f"{quoted(machine)} is there twice, with another {name}. Keep one row", line)
    return machines
