"""Asking about each job as of its submission, with only the jobs that had ended by then to go by."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from runcast.arrays import Bools, Ints
from runcast.errors import InputError
from runcast.evaluation.backtest import own_models
from runcast.evaluation.backtest.baselines import last_two
from runcast.evaluation.backtest.result import Backtest, Outcome, Policy, Replayed
from runcast.evaluation.backtest.tally import Ledger
from runcast.features.job_table import UNTIMED, Columns, JobTable
from runcast.limits.distribution import Distribution
from runcast.prediction.answers import limits_of
from runcast.prediction.choice import choice_of
from runcast.prediction.history import Learned
from runcast.prediction.history_replay import Replay
from runcast.prediction.history_shelf import in_order, read_columns
from runcast.prediction.questions import no_runs
from runcast.progress import Progress
from runcast.run import ENOUGH_TO_CUT, RESOURCES, Resource, Task
from runcast.settings import Settings
from runcast.store.database import Store
from runcast.units import counted, format_time


@dataclass(frozen=True)
class Start:
    """The first run to replay: by a share of the runs, or else by a moment."""

    share: float | None = None
    moment: float | None = None

    def row(self, log: JobTable) -> int:
        if self.moment is None:
            return int((self.share or 0) * len(log))
        if (row := int(np.searchsorted(log.submitted, self.moment))) < len(log):
            return row
        if (last := log.submitted[-1]) < UNTIMED:
            raise InputError("these runs have no dates, so a date won't do. Give a share, such as --from 0.7.")
        raise InputError(f"no run was submitted after that: the last was at {format_time(last)}. Give an earlier date.")


@dataclass(frozen=True)
class _History:
    """The store's runs in the order of submission. The `asked` rows are replayed."""

    store: Store
    logs: dict[Resource, JobTable]
    tasks: Sequence[Task]
    numbers: Ints  # in the store
    asked: Ints

    @property
    def first(self) -> int:
        return int(self.asked[0])


def replay(
    store: Store,
    start: Start,
    policies: Sequence[Policy],
    settings: Settings,
    progress: Progress,
    only: Collection[Task] | None = None,
) -> Backtest:
    """`policies` are runcast's own; the two baselines are added. With `only`, other tasks are just learned from."""
    columns = read_columns(store, ("id", "owner", "number"))
    if not columns["id"]:
        raise no_runs(store)
    logs, places = in_order(columns)
    _, examples, task = np.unique(logs["time"].task, return_index=True, return_inverse=True)
    tasks = [Task(columns["task"][place], columns["owner"][place]) for place in places[examples].tolist()]
    numbers = np.array(columns["number"])[places]
    wanted = set(tasks if only is None else only)
    rows = np.flatnonzero(np.array([each in wanted for each in tasks])[task])
    asked = rows[start.row(logs["time"] if only is None else logs["time"].take(rows)) :]
    history = _History(store, logs, [tasks[code] for code in task.tolist()], numbers, asked)
    runs, done = _replayed(history, columns, places[asked].tolist()), 0
    measured = [resource for resource in RESOURCES if not np.isnan(logs[resource].need).all()]

    def advance(count: int, _: int) -> None:
        nonlocal done
        progress(done := done + count, len(runs) * len(measured))

    with threadpool_limits(1):
        found = {resource: _outcomes(history, runs, resource, policies, settings, advance) for resource in measured}
    notes = [*_about_times(history, columns), *_about_new_tasks(history)]
    notes += [note for resource in measured for note in _about_answers(history, resource, found[resource][-1])]
    return Backtest(runs, len(places), found.get("time", ()), found.get("memory", ()), tuple(notes))


def _replayed(history: _History, columns: Columns, places: Sequence[int]) -> Replayed:
    ids, users, states = ([columns[name][place] for place in places] for name in ("id", "user", "state"))
    time, memory = (history.logs[resource].take(history.asked) for resource in RESOURCES)
    submitted = np.where(time.submitted < UNTIMED, np.nan, time.submitted)
    tasks = [history.tasks[row] for row in history.asked.tolist()]
    return Replayed(ids, tasks, users, states, submitted, time.used, memory.used, time.request, memory.request)


def _outcomes(
    history: _History,
    runs: Replayed,
    resource: Resource,
    policies: Sequence[Policy],
    settings: Settings,
    advance: Progress,
) -> tuple[Outcome, ...]:
    log, first, asked = history.logs[resource], history.first, history.asked
    expected, *limits = np.full((1 + len(policies), len(log)), np.nan)
    for rows, distribution, learned in _answers(history, resource):
        jobs, expected[rows] = log.take(rows), distribution.median()
        for policy, limit in zip(policies, limits, strict=True):
            at_risk = replace(settings, risk=policy.risk or settings.risk)
            limit[rows] = limits_of(distribution, jobs, resource, at_risk, policy.kind == "thrifty", learned)
        advance(len(rows), 0)
    request, guess = log.request[asked], last_two(log, first)[asked - first]
    rivals = [] if np.isnan(request).all() else [(Policy("request"), request, request)]
    rivals.append((Policy("last_two"), guess, guess))
    rivals += [(policy, expected[asked], limit[asked]) for policy, limit in zip(policies, limits, strict=True)]
    ledger = Ledger(runs, log.take(asked), resource)
    return tuple(ledger.outcome(*rival) for rival in rivals)


def _answers(history: _History, resource: Resource) -> Iterator[tuple[Ints, Distribution, Learned | None]]:
    """Rows and their distributions, each from the model that `predict` would have chosen."""
    log, chosen = history.logs[resource], set(history.store.tasks_with_chosen_models())
    asked: Bools = np.isin(np.arange(len(log)), history.asked)
    choice = choice_of(log, chosen)
    pooled = asked & choice.by_history(log)
    if pooled.any() and np.isfinite(choice.pooled_since):
        for each in Replay(log, resource, history.first).rounds():
            if (wanted := pooled[each.rows]).any():
                yield each.rows[wanted], Distribution(each.distribution.logs[wanted]), each.learned
    if (own := asked & ~pooled).any() and (fits := own_models.plan(log, np.flatnonzero(own), history.tasks, chosen)):
        for rows, distribution in own_models.answers(history.store, fits, history.tasks, history.numbers, resource):
            yield rows, distribution, None


def _about_times(history: _History, columns: Columns) -> Iterator[str]:
    untimed = int((history.logs["time"].submitted < UNTIMED).sum())
    if untimed:
        before = ", and ahead of those that have" * (untimed < len(history.numbers))
        yield (
            f"{counted(untimed, 'run')} had no dates. Such runs are taken in the order of import, each ending "
            f"before the next{before}."
        )
    if unqueued := list(columns["submitted"]).count(None) - untimed:
        yield f"{counted(unqueued, 'run')} had no time of submission. Such runs are taken to have started at once."


def _about_new_tasks(history: _History) -> Iterator[str]:
    """Where `sbatch` would hold back for most jobs, the saving shown isn't yet to be had through it."""
    log = history.logs["time"]
    past, asked = log.take(log.telling()), log.take(history.asked)
    order = np.lexsort((past.ended, past.stem))
    stems, first, counts = np.unique(past.stem[order], return_index=True, return_counts=True)
    enough = counts >= ENOUGH_TO_CUT
    ready = dict(
        zip(stems[enough].tolist(), past.ended[order[first[enough] + ENOUGH_TO_CUT - 1]].tolist(), strict=True)
    )
    since = np.array([ready.get(stem, np.inf) for stem in asked.stem.tolist()])
    if (early := int((asked.scheduled & (asked.submitted < since)).sum())) > len(asked) / 10:
        yield (
            f"{early:,} of {counted(len(asked), 'run')} had fewer than {ENOUGH_TO_CUT} earlier runs of their task. "
            "`runcast sbatch` leaves such limits alone, so it would have saved and killed less than is shown."
        )


def _about_answers(history: _History, resource: Resource, outcome: Outcome) -> Iterator[str]:
    log = history.logs[resource].take(history.asked)
    measured = ~np.isnan(log.need)
    if count := int((~measured).sum()):
        yield f"{counted(count, 'replayed run')} had no measure of {resource}. Its figures leave such runs out."
    if count := int((measured & np.isnan(log.request)).sum()):
        yield (
            f"{counted(count, 'replayed run')} had no request for {resource}. Such runs show no saving, their "
            "thrifty limits are the plain ones, and a rerun reserves just what it needs."
        )
    if count := int((measured & np.isnan(outcome.limit)).sum()):
        yield (
            f"{counted(count, 'replayed run')} had nothing to predict {resource} from. Such runs keep their request, "
            "or are left out if they have none."
        )
