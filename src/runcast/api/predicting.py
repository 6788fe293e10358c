"""Predictions for one job, or for each row of a table."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

from runcast import settings
from runcast.errors import InputError
from runcast.features.encoding import FIELDS_AS_FEATURES
from runcast.prediction import checks, questions
from runcast.prediction.answers import COLUMNS, Prediction, answer
from runcast.prediction.library import Library
from runcast.prediction.warnings import Caution
from runcast.run import Job, Task, Value
from runcast.store.database import Store, open_store
from runcast.store.folder import StorePath

if TYPE_CHECKING:
    from runcast.readers.table import Questions


def predict(
    task: str,
    features: Mapping[str, Any] | None = None,
    *,
    risk: float | None = None,
    user: str | None = None,
    store: StorePath = None,
) -> Prediction:
    """What a job of this task will take, and what to ask for. A model that is missing or stale is trained first.

    A feature is a number, text as on the command line (`"4GB"`, `"bwa"`), or a path, which stands for its size.
    `cpus`, `gpus`, `nodes`, `machine` and `scale` may be given among them. `risk` is the chance of going over each
    limit: 0.01, unless configured otherwise.
    """
    chosen = settings.load(risk)
    with open_store(store) as opened:
        library = Library(opened.folder, opened)
        job, unused = question(library, opened, task, features, user)
        (prediction,) = answer(library, [job], chosen)
        if not prediction.evidence:
            raise InputError(
                f'no run of "{task}" completed or was killed at a limit, so nothing tells how much it needs. '
                "Import one that did."
            )
    return replace(prediction, warnings=(*prediction.warnings, *unused))


def question(
    library: Library, store: Store, task: str, features: Mapping[str, Any] | None, user: str | None
) -> tuple[Job, list[Caution]]:
    """The job that is asked about, checked. What isn't said of a scheduler's job is as in the last of its name."""
    values = {name: value for name, given in (features or {}).items() if (value := _value(name, given)) is not None}
    found = questions.find_task(store, task, user, or_stem=True)
    job, unused = checks.checked_job(store, questions.job_of(found, values))
    if not found.owner or library.history_for([job], "time")[2][0]:  # the history model fills these in itself
        return job, unused
    last = next(store.runs([found], latest=1), job)
    like_it = {name: getattr(last, name) for name in FIELDS_AS_FEATURES}
    like_it |= {"requested_s": last.request("time"), "requested_memory_bytes": last.request("memory")}
    return replace(job, **{name: value for name, value in like_it.items() if name not in values}), unused


def _value(name: str, given: Any) -> Value | None:
    if isinstance(given, os.PathLike):
        return questions.parse_text(name, f"@{os.fspath(given)}")
    if isinstance(given, Real) and not isinstance(given, bool):
        if math.isinf(given):
            raise InputError(f"{name} is infinite. Give a finite number.")
        return None if math.isnan(given) else float(given)
    return None if given is None else questions.parse_text(name, str(given))


def predict_table(
    table: Any, *, task: str | None = None, risk: float | None = None, user: str | None = None, store: StorePath = None
) -> Any:
    """`predict` for each row of a pandas or polars frame, a list of dicts, or a file with a plain table.

    Gives the same kind of table (dicts for a file) with `expected_s`, `limit_s`, `expected_memory_bytes` and
    `limit_memory_bytes` added. `task` is for rows that name none. Warnings go through Python's `warnings`.
    """
    import warnings

    from runcast.api.frames import with_columns

    asked, predictions = answer_table(table, task=task, risk=risk, user=user, store=store)
    for message in summarised(predictions):
        warnings.warn(message, stacklevel=2)
    if isinstance(table, str | os.PathLike):
        table = [dict(zip(asked.header, row, strict=True)) for row in asked.rows]
    elif len(table) != len(predictions):
        raise InputError("the table has rows that are empty or repeat its header. Drop them first.")
    return with_columns(table, {name: [getattr(each, name) for each in predictions] for name in COLUMNS})


def answer_table(
    table: Any, *, task: str | None, risk: float | None, user: str | None, store: StorePath
) -> tuple["Questions", list[Prediction]]:
    chosen = settings.load(risk)
    place, asked = _read(table, task)
    with open_store(store) as opened:
        library = Library(opened.folder, opened)
        jobs = checks.checked_table(opened, _jobs(opened, asked, place, user), asked.header, place)
        predictions = answer(library, jobs, chosen)
    return asked, predictions


def _read(table: Any, task: str | None) -> tuple[str, "Questions"]:
    from runcast.readers.frames import records_of
    from runcast.readers.grid import records_grid
    from runcast.readers.reading import Options, Reading
    from runcast.readers.source import open_source
    from runcast.readers.table import questions_of, read_questions

    if isinstance(table, str | os.PathLike):
        with open_source(os.fspath(table), Options(task=task)) as source:
            return source.name, read_questions(source)
    if (records := records_of(table)) is None and table != []:
        raise InputError("a table is a path, a pandas or polars frame, or a list of dicts.")
    reading = Reading("the table", Options(task=task))
    return reading.name, questions_of(records_grid(reading, records or []), reading)


def _jobs(store: Store, asked: "Questions", place: str, user: str | None) -> list[Job]:
    found: dict[tuple[str, str | None], Task] = {}
    jobs = []
    for line, job in zip(asked.lines, asked.jobs, strict=True):
        try:
            if (key := (job.task, job.user or user)) not in found:
                found[key] = questions.find_task(store, job.task or _only_task(store), key[1], or_stem=True)
            sizes = {k: questions.parse_text(k, str(v)) for k, v in job.features.items() if str(v).startswith("@")}
        except InputError as error:
            raise InputError(f"{place}, line {line}: {error}") from None
        jobs.append(questions.of_task(replace(job, features={**job.features, **sizes}), found[key]))
    return jobs


def _only_task(store: Store) -> str:
    if len(names := {info.name for info in store.tasks()}) != 1:
        raise InputError("no task is named. Add a `task` column, or give TASK.") if names else questions.no_runs(store)
    return names.pop()


def summarised(predictions: Sequence[Prediction]) -> list[str]:
    """One message for each task and kind of warning: the first, with the number of rows that it applies to."""
    first: dict[tuple[str, str], tuple[int, str]] = {}
    counts: dict[tuple[str, str], set[int]] = {}
    for row, prediction in enumerate(predictions, start=1):
        for caution in prediction.warnings:
            first.setdefault(key := (prediction.task, caution.kind), (row, caution.message))
            counts.setdefault(key, set()).add(row)
    return [
        f"{key[0]}, row {row}{f' and {len(counts[key]) - 1:,} more' * (len(counts[key]) > 1)}: {message}"
        for key, (row, message) in first.items()
    ]
