"""The published models' say on a submission, in Slurm's words. Nothing here opens the database, or trains."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from runcast.errors import InputError
from runcast.limits.policy import ENOUGH_TO_CUT, Bounds, Reason, member_risk
from runcast.prediction.answers import Prediction, answer
from runcast.prediction.estimates import POOLED
from runcast.prediction.models import Models
from runcast.resources import RESOURCES, Resource
from runcast.run import stem
from runcast.schedulers.slurm.draft import Change, Draft
from runcast.schedulers.slurm.limits import JobLimit, limits_of, sampling_s
from runcast.schedulers.slurm.request import Request
from runcast.schedulers.slurm.site import Site
from runcast.settings import Settings
from runcast.units import counted, format_duration

# The others are of no concern to a submitter.
_TO_TELL = ("outside_range", "unknown_value", "mostly_killed", "giveaway", "chosen_again")
_STILL_TELLING = (Reason.FEW_RUNS, Reason.NONE_TO_SPARE, Reason.NOT_LOWERED)  # the job is like its runs so far


def advise(
    draft: Draft,
    site: Site,
    folder: Path,
    settings: Settings,
    thrifty: bool,
    unseen: Mapping[Resource, float],
    unfinished: int,
) -> tuple[list[Change], list[str]]:
    """What becomes of each limit, and warnings. Raises InputError where we can't tell what the job is.

    `unseen` are the limits that have just killed like jobs, which the models have yet to learn from.
    `unfinished` like jobs are in the queue.
    """
    request = draft.request
    if not (partition := site.partition(request.get("partition"))):
        raise InputError("can't tell which partition it is for")
    if draft.unknown:
        raise InputError(draft.unknown[0])
    limits = limits_of(request, partition)

    def adjust(resource: Resource, bounds: Bounds) -> Bounds:
        its, may_cut = limits[resource], settings.lower_memory or not RESOURCES[resource].is_peak
        bounds = bounds._replace(
            may_cut=may_cut and not unseen, killed_at=unseen.get(resource, 0.0), holds_cache=site.peaks_hold_cache
        )
        return bounds._replace(
            is_default=its.is_default,
            is_fixed=bool(its.fixed),
            most=its.most,
            unfinished=unfinished + request.members - 1,
        )

    risk = member_risk(settings.risk, request.members)
    here = settings._replace(risk=risk, sampling_s=sampling_s(request, site.sampling_s))
    members = answer(Models(folder), draft.jobs(partition, site.cluster), here, thrifty=thrifty, adjust=adjust)
    deciding = {resource: _most_demanding(members, resource) for resource in RESOURCES}
    terms = f"at {100 * settings.risk:g}% risk"
    if thrifty:
        terms = f"thrifty, with {100 * settings.risk:g}% risk over all jobs"
    elif request.members > 1:
        terms += f" for its {request.members:,} members together"
    changes = [_change(limit, deciding[resource], terms) for resource, limit in limits.items()]
    for resource, limit in unseen.items():
        why = f"a job like it has just run out of {resource} at {RESOURCES[resource].show(limit)}"
        changes = [change._replace(reason=why) for change in changes]
    warnings = [] if changes[0].option else _over_the_partitions_limit(request, limits["time"], deciding["time"])
    warnings += [alarm for resource, each in deciding.items() if (alarm := each.asks[resource].alarm)]
    cautions = (each for change in changes if change.option for each in deciding[change.resource].warnings)
    others = {change.resource for change in changes if not change.option}
    warnings += dict.fromkeys(each.message for each in cautions if each.kind in _TO_TELL and each.subject not in others)
    return changes, warnings


def _most_demanding(members: Sequence[Prediction], resource: Resource) -> Prediction:
    """An array has one limit. One member that is left alone leaves it alone, unless another needs more still."""

    def demand(prediction: Prediction) -> tuple[float, bool, float]:
        ask = prediction.asks[resource]
        return ask.amount or math.inf, ask.too_low, ask.wanted or 0

    return max(members, key=demand)


def _change(limit: JobLimit, prediction: Prediction, terms: str) -> Change:
    resource, ask = limit.resource, prediction.asks[limit.resource]
    evidence, why = prediction.evidence.get(resource), ask.why
    if not (evidence and ask.expected):
        return Change(resource, limit.asked, limit.fixed or why)
    name = stem(prediction.task) if evidence.basis == "stem" else prediction.task
    expected = RESOURCES[resource].show(ask.expected)
    if ask.reason >= Reason.FIXED or not ask.amount:
        is_offer, is_outlook = ask.reason == Reason.NOT_LOWERED, False
        if evidence.site_model and evidence.basis != "user" and ask.reason in _STILL_TELLING:
            why += f" (the site's model expects {expected})"
            is_outlook = ask.reason == Reason.FEW_RUNS
        return Change(resource, limit.asked, limit.fixed or why, None, is_offer, is_outlook)
    site = " and the site's model" if evidence.site_model else ""
    reason = f"expected {expected}, from {counted(evidence.runs, 'run')} of {name}{site}, {terms}"
    if evidence.model == POOLED and evidence.runs < ENOUGH_TO_CUT:
        reason += f" (very wide, until {ENOUGH_TO_CUT} runs show how steady it is)"
    elif not ask.backed:
        reason += " (widened, as the runs are few)"
    return Change(resource, limit.asked, reason, f"--{limit.option}={limit.text(ask.amount)}")


def _over_the_partitions_limit(request: Request, limit: JobLimit, prediction: Prediction) -> list[str]:
    if limit.is_default or "time-min" in request or (limit.asked or float("inf")) <= limit.most:
        return []
    cure = "Ask for less, or choose"
    if prediction.expected_s and prediction.expected_s > limit.most and prediction.evidence["time"].basis != "user":
        cure = f"It is expected to take {format_duration(prediction.expected_s)}, so choose"
    return [
        f"--time={request.get('time')} is over {limit.bound} of {limit.text(limit.most)}, so the job "
        f"is refused, or stays pending for ever. {cure} another partition or QOS."
    ]
