"""The page of `report`: the answer first, then the tasks that matter most."""

from collections.abc import Sequence
from pathlib import Path

from runcast.prediction.fresh_models import FreshModels
from runcast.prediction.lookup import at_site
from runcast.progress import Progress
from runcast.report import words
from runcast.report.accounts import Books, books_of
from runcast.report.detail import LATEST_RUNS, Detail, detail_of
from runcast.report.hindsight import Hindsight
from runcast.report.page import PagePath, write_page
from runcast.resources import RESOURCES
from runcast.run import Task
from runcast.settings import Settings
from runcast.store.database import Store
from runcast.units import counted, format_time

# These keep the page under 5 MB and its making short, whatever the store holds.
_MOST_DETAILED = 30
_MOST_LISTED = 200
_MOST_CHANGES = 5


def write_store_page(store: Store, only: Task | None, settings: Settings, path: PagePath, progress: Progress) -> Path:
    """The backtest is the first half of the progress, and the tasks the second."""
    if not store.tasks():
        return write_page("empty.html", path)
    books = books_of(store, only)
    replayed = list(books.by_task) if only else _worth_replaying(books)
    hindsight = Hindsight(store, replayed, settings, lambda done, total: progress(done, 2 * total))
    ranked = _ranked(books, hindsight)[:_MOST_DETAILED]
    models, details = FreshModels(store), []
    for done, task in enumerate(ranked):
        progress(len(ranked) + done, 2 * len(ranked))
        details.append(detail_of(store, models, task, hindsight, at_site(settings, store)))
    notes = list(hindsight.backtest.notes)
    if replayed and not only:
        notes.append(f"The backtest leaves out {counted(len(books.by_task) - len(replayed), 'small task')}.")
    return write_page(
        "report.html",
        path,
        held={resource: words.held(resource, account.used) for resource, account in books.total.accounts.items()},
        days=[format_time(moment)[:10] for moment in books.span or ()],
        books=books,
        resources=[resource for resource in RESOURCES if books.total.accounts[resource].measured],
        hindsight=hindsight,
        notes=notes,
        changes=_changes(details, hindsight),
        details=details,
        anchors={detail.task: f"task{number}" for number, detail in enumerate(details, start=1)},
        listed=list(books.by_task.items())[:_MOST_LISTED],
        latest=LATEST_RUNS,
    )


def _worth_replaying(books: Books) -> list[Task] | None:
    """None for all. A scheduler's jobs share one model, but other tasks each need theirs fitted many times over."""
    own = [task for task, usage in books.by_task.items() if not usage.scheduled]
    left_out = set(own[_MOST_LISTED:])
    return [task for task in books.by_task if task not in left_out] if left_out else None


def _ranked(books: Books, hindsight: Hindsight) -> list[Task]:
    """By what the backtest saved on each, and then by weight. A scheduler's jobs that no longer run come last."""

    def merit(task: Task) -> tuple[float, float, bool]:
        thrift, current = hindsight.thrift(task), hindsight.was_replayed(task) or not books.by_task[task].scheduled
        return max(round(hindsight.gain(task), 3), 0), thrift.saved if thrift else 0, current

    return sorted(books.by_task, key=merit, reverse=True)


def _changes(details: Sequence[Detail], hindsight: Hindsight) -> list[Detail]:
    """A lower request is no advice for a task on which the backtest lost by it."""

    def is_sound(detail: Detail) -> bool:
        raises = any(ask.new and ask.new > (ask.request or 0) for ask in detail.advice.asks.values())
        return raises or hindsight.gain(detail.task) >= 0

    def can_be_thrifty(detail: Detail) -> bool:
        return not detail.advice.line and detail.advice.engine == "slurm" and bool(hindsight.thrift(detail.task))

    worthwhile = (each for each in details if (each.advice.line and is_sound(each)) or can_be_thrifty(each))
    return list(worthwhile)[:_MOST_CHANGES]
