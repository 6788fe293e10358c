"""One HTML file on what the stored runs reserved, used and could save."""

import os
from pathlib import Path

from runcast import settings
from runcast.errors import InputError
from runcast.prediction.lookup import find_task
from runcast.progress import Progress, silent
from runcast.report.evaluation_pages import write_comparison as write_comparison, write_selection as write_selection
from runcast.report.forecast_page import write_forecast as write_forecast
from runcast.report.page import checked_path as checked_path
from runcast.report.store_page import write_store_page
from runcast.store.database import open_store
from runcast.store.folder import StorePath


def write_report(
    task: str | None = None,
    *,
    output: str | os.PathLike[str] = "report.html",
    risk: float | None = None,
    user: str | None = None,
    progress: Progress = silent,
    store: StorePath = None,
) -> Path:
    """Write a report on one task, or on the whole store, and give its path. It needs no network to be read.

    It has a backtest, the tasks to change first, and charts for those that matter most. Models that are missing or
    stale are trained first. `user` says whose job name `task` is.
    """
    in_force, path = settings.load(risk), checked_path(output)
    if user is not None and task is None:
        raise InputError("a user says whose job name a task is. Name the task too, or leave the user out.")
    with open_store(store) as opened:
        only = None if task is None else find_task(opened, task, user)
        return write_store_page(opened, only, in_force, path, progress)
