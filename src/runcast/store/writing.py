"""Adding runs so that each attempt is there once, and keeping the tasks' counts in step."""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, islice
from pathlib import PurePath
from typing import Any

from runcast.resources import KILLS
from runcast.run import FIELDS, SCHEDULERS, Run, stem
from runcast.store import identity, spool
from runcast.store.rows import COLUMNS, Row, from_row, to_columns, to_row
from runcast.store.spool import FileStamp, Measured, Submission

_BATCH = 900  # SQLite before 3.32 takes at most 999 values in a statement
_PLACES = ", ".join("?" * (len(FIELDS) + 3))
_DAY_S = 86400.0
_LONGEST_WAIT_S = 90 * _DAY_S  # from a submission to its last attempt; beyond, the id has been used again
_MEMBER = re.compile("[_+].*")


@dataclass
class Added:
    """What became of the runs that were offered."""

    new: int = 0
    updated: int = 0
    known: int = 0


class Writer:
    """Adds the runs of one file, within the caller's transaction. Two of its records are never one run."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.added = Added()
        self.repeats: Counter[str] = Counter()
        self.claimed: set[int] = set()
        self.counts: defaultdict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0])
        self.last_old, self.any_submission = connection.execute(
            "SELECT (SELECT max(number) FROM runs), EXISTS (SELECT 1 FROM submissions)"
        ).fetchone()

    def add(self, runs: Iterable[Run]) -> Added:
        stream = iter(runs)
        while batch := list(islice(stream, _BATCH)):
            self._add_batch(self._with_submissions(batch) if self.any_submission else batch)
        self._save_counts()
        return self.added

    def remember(self, submission: Submission) -> None:
        """Keep a submission, and join it to the job's runs if they got here first."""
        job = submission.run
        row = (job.id, job.submitted, spool.encode(submission))
        self.connection.execute("INSERT OR REPLACE INTO submissions VALUES (?, ?, ?)", row)
        query = f"SELECT number, handle, {COLUMNS} FROM runs WHERE handle = ?1 OR handle BETWEEN ?2 AND ?3"
        for number, handle, *values in self.connection.execute(query, (job.id, f"{job.id}_", f"{job.id}_:")).fetchall():
            if _was_submitted_as(old := from_row(values), job):
                self._update(number, handle, old, identity.witnessed(old, submission.of(old)))
        self._save_counts()

    def _with_submissions(self, batch: Sequence[Run]) -> list[Run]:
        ids = [_MEMBER.sub("", run.id or "") for run in batch]
        jobs = defaultdict(list)
        query = f"SELECT id, record FROM submissions WHERE id IN ({_places(ids)}) ORDER BY submitted DESC"
        for job_id, record in self.connection.execute(query, ids):
            if isinstance(entry := spool.decode(record), Submission):
                jobs[job_id].append(entry)
        return [
            next((identity.witnessed(run, job.of(run)) for job in jobs[key] if _was_submitted_as(run, job.run)), run)
            for run, key in zip(batch, ids, strict=True)
        ]

    def _add_batch(self, batch: Sequence[Run]) -> None:
        handles = [identity.handle(run, self.repeats) for run in batch]
        if stored := self._stored(handles):
            rows = zip(*to_columns(batch).values(), strict=True)
            pairs = zip(batch, handles, rows, strict=True)
            is_new = [
                handle not in stored or not self._merge(run, handle, row, stored[handle]) for run, handle, row in pairs
            ]
            batch, handles = list(compress(batch, is_new)), list(compress(handles, is_new))
        if batch:
            self._insert({"handle": handles, "owner": [run.owner for run in batch], **to_columns(batch)})

    def _insert(self, columns: dict[str, Sequence[Any]]) -> None:
        """sqlite3 is slow to bind None and to start a statement, so it is spared both as far as can be."""
        count = len(columns["task"])
        columns = {name: values for name, values in columns.items() if values.count(None) < count}
        values = list(chain.from_iterable(zip(*columns.values(), strict=True)))
        step, row = _BATCH - _BATCH % len(columns), f"({_places(list(columns))})"
        for start in range(0, len(values), step):
            some = values[start : start + step]
            rows = ",".join([row] * (len(some) // len(columns)))
            self.connection.execute(f"INSERT OR FAIL INTO runs ({', '.join(columns)}) VALUES {rows}", some)
        for task, owner, state in zip(columns["task"], columns["owner"], columns["state"], strict=True):
            self._count(task, owner, state, 1)
        self.added.new += count

    def _stored(self, handles: Sequence[str]) -> dict[str, list[tuple[int, Row]]]:
        found = defaultdict(list)
        if self.last_old is not None:
            query = f"SELECT number, handle, {COLUMNS} FROM runs WHERE handle IN ({_places(handles)}) AND +number <= ?"
            for row in self.connection.execute(query, (*handles, self.last_old)):
                if row[0] not in self.claimed:
                    found[row[1]].append((row[0], row[2:]))
        return found

    def _merge(self, run: Run, handle: str, row: Row, candidates: Sequence[tuple[int, Row]]) -> bool:
        for number, old_row in candidates:
            if old_row == row and number not in self.claimed:
                self.claimed.add(number)
                self.added.known += 1
                return True
        free = [(number, from_row(old_row)) for number, old_row in candidates if number not in self.claimed]
        same = [pair for pair in free if pair[1] == run] or [p for p in free if identity.same_attempt(p[1], run)]
        if not same:
            return False
        number, old = min(same, key=lambda pair: abs((pair[1].runtime_s or 0) - (run.runtime_s or 0)))
        self.claimed.add(number)
        if old == run or (new := identity.merged(old, run)) == old:
            self.added.known += 1
        else:
            self._update(number, handle, old, new)
        return True

    def _update(self, number: int, handle: str, old: Run, new: Run) -> None:
        self.connection.execute(f"REPLACE INTO runs VALUES ({_PLACES})", (number, handle, new.owner, *to_row(new)))
        self._count(old.task, old.owner, old.state, -1)
        self._count(new.task, new.owner, new.state, 1)
        self.added.updated += 1

    def _count(self, task: str, owner: str, state: str, step: int) -> None:
        counts = self.counts[task, owner]
        counts[0] += step
        counts[1] += step * (state in KILLS)
        counts[2] += 1

    def _save_counts(self) -> None:
        self.connection.executemany(
            """INSERT INTO tasks (name, owner, stem, runs, kills, changes) VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT (name, owner) DO UPDATE SET
            runs = runs + excluded.runs, kills = kills + excluded.kills, changes = changes + excluded.changes""",
            ((name, owner, stem(name), *counts) for (name, owner), counts in self.counts.items()),
        )
        self.counts.clear()


def _places(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def _was_submitted_as(run: Run, job: Run) -> bool:
    moment, submitted = run.submitted or run.started, job.submitted
    return (
        (run.source or "").rpartition("+")[2] in SCHEDULERS
        and (None in (run.cluster, job.cluster) or run.cluster == job.cluster)
        and (None in (run.user, job.user) or run.user == job.user)
        and (moment is None or submitted is None or -_DAY_S < moment - submitted < _LONGEST_WAIT_S)
    )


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
