"""Where a run's inputs came from: the task that wrote them, and the data set that they go back to."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from runcast.run import Run
from runcast.store.spool import FileStamp, Measured


def origin(connection: sqlite3.Connection, inputs: Sequence[FileStamp]) -> dict[str, str]:
    """The features `predecessor` and `dataset`. Inputs that no run wrote are a data set, named by the largest."""
    # By size and not by time too: workflow engines touch the outputs of a step after it ends.
    query = "SELECT task, dataset FROM files WHERE path = ? AND size = ?"
    writers = [row for file in inputs for row in connection.execute(query, (_text(file.path), file.size))]
    if not writers:
        return {"dataset": _text(PurePath(max(inputs, key=lambda file: file.size).path).name)} if inputs else {}
    tasks, datasets = ("+".join(sorted(set(filter(None, column)))) for column in zip(*writers, strict=True))
    return {"predecessor": tasks} | ({"dataset": datasets} if datasets else {})


def traced(connection: sqlite3.Connection, entry: Measured) -> Run:
    """The run with its provenance, after noting what it wrote for the runs to come."""
    run = replace(entry.run, features={**origin(connection, entry.inputs), **entry.run.features})
    connection.executemany(
        "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)",
        [(_text(file.path), file.size, run.task, run.features.get("dataset")) for file in entry.outputs],
    )
    return run


def _text(path: str) -> str:
    """A file's name need not be UTF-8, but SQLite's text must."""
    return path.encode(errors="backslashreplace").decode()
