"""One job's decision, with its reason in words."""

import math
from typing import Any, NamedTuple

import numpy as np

from runcast.limits.estimates import Estimates
from runcast.limits.policy import ENOUGH_TO_CUT, Decisions, Reason, enough_to_cut
from runcast.prediction.promises import Promise
from runcast.resources import RESOURCES, Resource, ResourceRow
from runcast.run import VERSION, Job
from runcast.units import counted

_TOO_FAR = "the job is too unlike its runs so far to tell what it needs"
_FOLLOWS = "its peaks fill whatever it is given, as they do where they include the page cache, and it completes"
_IN_WORDS = {
    Reason.TOO_FAR: _TOO_FAR,
    Reason.PEAKS_FOLLOW_THE_LIMIT: _FOLLOWS,
    Reason.RUNS_TO_ITS_LIMIT: "it usually runs to its limit",
    Reason.UNSAMPLED: "the job is too short for the scheduler's samples to show its peak",
}


class Ask(NamedTuple):
    """One job's row of `Decisions`, with None for the unknown."""

    expected: float | None
    limit: float | None
    wanted: float | None
    amount: float | None
    reason: Reason
    too_low: bool
    backed: bool
    refuted: bool
    why: str  # it is left alone; empty if it isn't
    alarm: str | None  # for one that is too low
    instead_of: float | None  # the request, if it is cut


def ask_of(
    estimates: Estimates, decisions: Decisions, place: int, job: Job, resource: Resource, broken: Promise | None
) -> Ask:
    """`broken` is the promise that the user's earlier cuts have broken, if any."""
    *amounts, code, too_low, backed, refuted = (column[place].item() for column in decisions)
    expected, limit, wanted, amount = (None if math.isnan(each) else each for each in amounts)
    reason, row, alarm = Reason(code), RESOURCES[resource], None
    if too_low and reason == Reason.PEAKS_FOLLOW_THE_LIMIT:
        alarm = f"more memory isn't advised: {_FOLLOWS}."
    elif too_low and reason == Reason.TOO_FAR and amount:
        alarm = f"the {resource} limit of {row.show(amount)} may be too low: {_TOO_FAR}. Try a smaller step first."
    elif too_low and wanted and amount:
        alarm = f"the {resource} limit of {row.show(amount)} looks too low: {_grounds(reason, expected, wanted, row)}."
    why = "" if reason <= Reason.FIXED else _why(reason, estimates, place, job, row.show_limit(wanted or 0))
    if broken and reason == Reason.RISK_BROKEN:
        why = f"{broken.killed:,} of the {broken.cut:,} {resource} limits that runcast has lately lowered for you "
        why += "killed their job, which is more than the risk allows, so it has stopped lowering"
    request = job.request(resource) if reason == Reason.CUT else None
    return Ask(expected, limit, wanted, amount, reason, too_low, backed, refuted, why, alarm, request)


def _grounds(reason: Reason, expected: float | None, wanted: float, row: ResourceRow) -> str:
    seen = (
        "a like job has just run out of it"
        if reason == Reason.KILLED or not expected
        else f"expected {row.show(expected)}"
    )
    unless = ", unless the job checkpoints" if reason in (Reason.RUNS_TO_ITS_LIMIT, Reason.WATCHES_ITS_LIMIT) else ""
    return f"{seen}. Ask for at least {row.show_limit(wanted)}{unless}"


def _why(reason: Reason, estimates: Estimates, place: int, job: Job, wanted: str) -> str:
    def fact(column: Any) -> Any:
        each = np.atleast_1d(column) if np.isscalar(column) else column
        return each[place % len(each)]

    match reason:
        case Reason.KILLED:
            return f"a run of {job.task} has just been killed at its limit, and too few have completed since"
        case Reason.CHANGED:
            return f"{job.task} has changed ({fact(estimates.changed)}), and too few runs show what it needs now"
        case Reason.FEW_RUNS:
            runs, pieces = (0 if fact(estimates.borrowed) else int(fact(each)) for each in estimates.track[:2])
            had = counted(pieces, "run") if runs else "no runs"
            arrays = ", as each array counts once (#RUNCAST can tell its members apart)" if pieces < runs else ""
            return f"{had} to go by{arrays}, and it takes {enough_to_cut(estimates)}"
        case Reason.MISSING_FEATURE:
            return _lacks(fact(estimates.missing), job.task)
        case Reason.UNRECORDED_FEATURE:
            had = counted(int(fact(estimates.recorded)), "earlier run")
            name = fact(estimates.rarest) or min(job.features.keys() - {VERSION})
            return f"{had} of {job.task} recorded {name}, and it takes {ENOUGH_TO_CUT}"
        case Reason.NEW_VALUE:
            return f"too few earlier runs of {job.task} had {fact(estimates.new_value)}"
        case Reason.NONE_TO_SPARE if estimates.record is not None:
            had = counted(int(fact(estimates.track.runs)), "run")
            return f"at this risk, {had} can't rule out that it needs all of it"
        case Reason.WATCHES_ITS_LIMIT:
            return f"it seems to fit its work to its time limit ({job.watches_limit})"
        case _:
            return _IN_WORDS.get(reason, f"it takes up to {wanted} to be safe")


def _lacks(name: str, task: str) -> str:
    if name in ("cpus", "nodes", "machine"):
        return f"it leaves its {name.replace('machine', 'partition')} to the scheduler, and that has mattered"
    if name in ("gpus", "gpu_type", "constraint"):
        return f"earlier runs of {task} asked for something that it doesn't ({name})"
    return f"it lacks an argument or an input file that earlier runs of {task} had ({name})"
