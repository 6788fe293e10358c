"""The page of `report`: the answer first, then the tasks that matter most."""

from pathlib import Path
from typing import get_args

from runcast.prediction.cores import FEWEST_RUNS
from runcast.prediction.fresh_models import FreshModels
from runcast.prediction.lookup import at_site
from runcast.prediction.routing import ENOUGH_RUNS
from runcast.progress import Progress
from runcast.report import words
from runcast.report.accounts import Books, books_of
from runcast.report.advice import Advice, Topic, advice_for
from runcast.report.detail import LATEST_RUNS, Detail, detail_of, latest_runs
from runcast.report.hindsight import Hindsight
from runcast.report.page import PagePath, write_page
from runcast.resources import RESOURCES
from runcast.run import Task
from runcast.settings import Settings
from runcast.store.database import Store
from runcast.units import counted, format_time

# These keep the page under 5 MB and its making short, whatever the store holds.
_MOST_TRIED = 15  # for each topic
_MOST_CHANGES = 10  # likewise
_MOST_LISTED = 200
_FEW_TASKS = 3  # so many are detailed whether or not there is anything to change


def write_store_page(store: Store, only: Task | None, settings: Settings, path: PagePath, progress: Progress) -> Path:
    """The backtest is the first half of the progress, and the tasks the second."""
    if not store.tasks():
        return write_page("empty.html", path)
    books = books_of(store, only)
    replayed = list(books.by_task) if only else _worth_replaying(books)
    hindsight = Hindsight(store, books.names, replayed, settings, lambda done, total: progress(done, 2 * total))
    models, settings, tried = FreshModels(store), at_site(settings, store), _candidates(books, hindsight)
    found: dict[Task, Detail] = {}
    for done, task in enumerate(tried):
        progress(len(tried) + done, 2 * len(tried))
        runs = latest_runs(store, books.names[task])
        advice = advice_for(models, task, runs, hindsight, settings) if runs else None
        if advice and (advice.topic or len(books.by_task) <= _FEW_TASKS):
            found[task] = detail_of(store, models, task, runs, advice, hindsight, settings)
    ranked = sorted(found.values(), key=lambda each: -_at_stake(each.task, each.advice, books))
    changes = {
        topic: [each for each in ranked if each.advice.topic == topic][:_MOST_CHANGES] for topic in get_args(Topic)
    }
    details = [*(each for some in changes.values() for each in some), *(e for e in ranked if not e.advice.topic)]
    notes = list(hindsight.backtest.notes)
    if replayed and not only:
        notes.append(f"The backtest leaves out {counted(len(books.by_task) - len(replayed), 'small task')}.")
    held = {resource: words.held(resource, account.used) for resource, account in books.total.accounts.items()}
    listed = list(books.by_task.items())[:_MOST_LISTED]
    return write_page(
        "report.html",
        path,
        held=held,
        billed=held["time"]._replace(unit=held["time"].unit.replace("CPU", "billing"))
        if books.is_billed
        else held["time"],
        days=[format_time(moment)[:10] for moment in books.span or ()],
        books=books,
        labels={task: words.group_name(books.names[task]) for task in (*found, *(task for task, _ in listed))},
        resources=[resource for resource in RESOURCES if books.total.accounts[resource].measured],
        hindsight=hindsight,
        notes=notes,
        changes={topic: some for topic, some in changes.items() if some},
        details=details,
        anchors={detail.task: f"task{number}" for number, detail in enumerate(details, start=1)},
        listed=listed,
        latest=LATEST_RUNS,
    )


def _worth_replaying(books: Books) -> list[Task] | None:
    """None for all. A scheduler's jobs share one model, but other tasks each need theirs fitted many times over."""
    own = [task for task, usage in books.by_task.items() if not usage.scheduled]
    left_out = set(own[_MOST_LISTED:])
    return [task for task in books.by_task if task not in left_out] if left_out else None


def _candidates(books: Books, hindsight: Hindsight) -> list[Task]:
    """Those with most at stake on each topic. A scheduler's jobs that no longer run come last."""
    usage = books.by_task
    current = {task for task, each in usage.items() if hindsight.was_replayed(task) or not each.scheduled}

    def saved(task: Task) -> float:
        trials = (hindsight.thrift(task), *(hindsight.trial(task, resource) for resource in RESOURCES))
        return max((each.saved_share for each in trials if each and each.holds), default=0) * usage[task].weight(
            books.total
        )

    killed = sorted(
        (task for task in usage if usage[task].kills), key=lambda task: (task not in current, -usage[task].lost_cost)
    )
    idle = (task for task, each in usage.items() if 2 * each.unused > each.watched and each.runs >= FEWEST_RUNS)
    wasteful = sorted(idle, key=lambda task: (task not in current, -usage[task].unused * usage[task].price))
    roomy = sorted(
        (task for task in usage if task in current and usage[task].runs >= ENOUGH_RUNS), key=lambda task: -saved(task)
    )
    few = list(usage) if len(usage) <= _FEW_TASKS else []
    return list(dict.fromkeys(task for some in (killed, wasteful, roomy, few) for task in some[:_MOST_TRIED]))


def _at_stake(task: Task, advice: Advice, books: Books) -> float:
    """In billing units: what kills lost, what fewer CPUs would save, or what lower limits wouldn't reserve."""
    usage = books.by_task[task]
    if advice.topic == "kills":
        return usage.lost_cost
    if advice.topic == "cores":  # beside GPUs, CPUs are a small part of the price
        return advice.idle_hours * (min(usage.price, 1) if advice.job.gpus else usage.price)
    cuts = (1 - each.new / each.request for each in advice.asks.values() if each.new and each.request)
    share = advice.thrift.saved_share if advice.thrift else max(cuts, default=1)
    return share * usage.price * (usage.accounts["time"].reserved or usage.accounts["time"].used)
