"""From a distribution to a request. Every command's asks come from `decide`, and no precaution is taken elsewhere."""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from runcast.arrays import Bools, Floats, Ints
from runcast.engines import ENGINES
from runcast.limits.distribution import LEVELS, SCORES, runs_to_back
from runcast.limits.estimates import Estimates, Lately
from runcast.resources import RESOURCES, Resource
from runcast.settings import Settings

ENOUGH_TO_CUT = 10
"""The runs from which a task's own model lowers a request: a dozen steady ones, even if one or two failed."""

ENOUGH_IF_POOLED = 3
"""The pooled model has seen how far a few runs can be trusted: its cuts after 3 to 9 kill no more than later ones."""

_NEAR_ITS_LIMIT = 0.9  # programs that watch the clock stop with a few percent to spare
_AFTER_A_KILL = 2.0  # times the limit that killed
_OVER_THE_LATEST = 1.25  # room above the most that a few runs needed
_SURPRISE = 1.5  # times the limit: one such run counts, where it takes two that merely passed it
_REFUTED_AT = 0.05  # or at a higher risk, so that asking for a lower one never gives less
_AFTER_AN_EDIT = 2.0  # one that is probably harmless
_WILD = 10.0  # a 1% limit of so many times the expected value, beyond the runs, is no more than "unknown"
_LEAST_SAMPLES = 3
_A_HABIT = 3  # runs that reach their limit. Fewer may be a mistake, which a user who asks for raises wants mended
_HAIR = 1e-9


class _Precautions(NamedTuple):
    headroom: float
    caution: float  # over the runs, a further share while they are too few to back the risk


_PRECAUTIONS: Mapping[Resource, _Precautions] = {
    "time": _Precautions(1.0, 3.0),  # a few steady runs haven't met a busy file system yet
    "memory": _Precautions(1.25, 0.0),  # room for a peak between two samples
}


class Reason(IntEnum):
    """Why the ask is what it is. From `FIXED` on, the request is left alone."""

    CUT = auto()
    RAISED = auto()
    SET = auto()  # there is no request
    FIXED = auto()
    KILLED = auto()
    FEW_RUNS = auto()
    RUNS_TO_ITS_LIMIT = auto()
    PEAKS_FOLLOW_THE_LIMIT = auto()
    CHANGED = auto()
    MISSING_FEATURE = auto()
    UNRECORDED_FEATURE = auto()
    NEW_VALUE = auto()
    TOO_FAR = auto()
    WATCHES_ITS_LIMIT = auto()
    NONE_TO_SPARE = auto()
    UNSAMPLED = auto()
    RISK_BROKEN = auto()
    NOT_LOWERED = auto()


DOUBTS = (
    Reason.KILLED,
    Reason.FEW_RUNS,
    Reason.CHANGED,
    Reason.MISSING_FEATURE,
    Reason.UNRECORDED_FEATURE,
    Reason.NEW_VALUE,
    Reason.TOO_FAR,
)
"""With these, the runs so far don't say what the job needs."""


class Bounds(NamedTuple):
    """What each job asks for and may get. Each column has an entry for each job, or one for all."""

    request: Floats  # infinite for no limit; NaN where nothing can be left alone, so that an ask is due in any case
    engine: Ints | int  # its place in `ENGINES`
    width: Floats | float = 1.0  # how many times over the limit is reserved
    user: Ints | int = 0  # whose share of thrifty kills it counts toward
    unfinished: Ints | int = 0  # like jobs that are in the queue, or running
    is_default: bool = False  # nobody chose the request for this job, so it may be raised too
    may_raise: bool = False  # its user's own request, too
    is_fixed: bool = False
    watches_limit: Bools | bool = False  # it fits its work to its limit
    risk_is_broken: Bools | bool = False  # its user's cuts have killed more jobs than they should have
    may_cut: bool = True
    killed_at: float = 0.0  # the limit that has just killed a like job, which the model has yet to hear of
    holds_cache: bool = False  # the site is known to count the page cache in its peaks
    most: float = np.inf  # that the site allows
    samples: Floats | float = np.inf  # how often the scheduler looks at the amount, in the job's expected time


class LimitPolicy(NamedTuple):
    resource: Resource
    settings: Settings
    thrifty: bool = False


class Allowance(NamedTuple):
    """What follows a limit, in this order: a factor, an addition, a floor, rounding up, and for a raise a ceiling."""

    factor: Floats
    extra: Floats
    floor: Floats
    step: Floats
    ceiling: Floats  # in whole steps

    def applied(self, limit: Floats) -> Floats:
        return self.whole(np.maximum(limit * self.factor + self.extra, self.floor))

    def whole(self, amount: Floats) -> Floats:
        whole: Floats = np.ceil(amount / self.step - _HAIR) * self.step
        return whole


class Decisions(NamedTuple):
    """A column each. Amounts are NaN where unknown, and so is the ask of a job that is left without a limit."""

    expected: Floats
    limit: Floats  # the model's quantile, within the configured floor and ceiling
    wanted: Floats  # the ask, if the request didn't matter
    ask: Floats
    reason: Ints
    too_low: Bools  # the ask is a request that the job is likely to exceed
    backed: Bools  # enough runs back the risk
    refuted: Bools  # the latest runs passed the limit, and the ask goes by them


def allowance(estimates: Estimates, bounds: Bounds, policy: LimitPolicy) -> Allowance:
    resource, settings, track = policy.resource, policy.settings, estimates.track
    headroom, caution = _PRECAUTIONS[resource]
    rows = [(d.step, d.floor, d.overhead, d.notice) for engine in ENGINES for d in [engine.directives[resource]]]
    step, floor, overhead, notice = np.array(rows, float)[np.atleast_1d(bounds.engine)].T
    margin = np.where(_is_backed(estimates, policy), 0, caution / np.maximum(track.pieces, ENOUGH_TO_CUT))
    ceiling = np.maximum(np.floor(min(bounds.most, settings.ceiling(resource)) / step), 1) * step
    floor = np.full_like(floor, settings.floor(resource)) if settings.floor(resource) else floor
    return Allowance(headroom + margin, notice + overhead * (track.unaccounted > 0), floor, step, ceiling)


def _refuting(bar: Floats, lately: Lately) -> Floats:
    """What the latest runs needed, if they passed this; else 0."""
    is_refuted = (np.minimum(lately.last, lately.before_last) > bar) | (lately.last > _SURPRISE * bar)
    return np.where(is_refuted, np.maximum(lately.last, lately.before_last), 0)


def covering(quantile: Floats, lately: Lately, bar: Floats | None = None) -> Floats:
    """A limit that a kill, or the latest runs, haven't refuted. The quantile of many runs hardly moves for a few.

    The runs are held against `bar`, if that is given.
    """
    latest = _refuting(quantile if bar is None else bar, lately)
    needed = np.maximum(lately.since_upset, latest)
    covered: Floats = np.maximum(quantile, np.maximum(_OVER_THE_LATEST * needed, _AFTER_A_KILL * lately.killed_at))
    return covered


def decide(estimates: Estimates, bounds: Bounds, policy: LimitPolicy) -> Decisions:
    """The first rule that applies settles a job. Where in doubt, its request stays."""
    expected, request, track = estimates.distribution.median(), bounds.request, estimates.track
    lately = estimates.lately._replace(killed_at=np.maximum(estimates.lately.killed_at, bounds.killed_at))
    quantile, least = _quantiles(estimates, bounds, policy)
    limit = quantile.clip(policy.settings.floor(policy.resource), policy.settings.ceiling(policy.resource))
    limit = np.where((policy.thrifty | (limit < request * (1 + _HAIR))) & (limit > request), request, limit)
    room, is_peak = allowance(estimates, bounds, policy), RESOURCES[policy.resource].is_peak
    bar = np.fmin(quantile, estimates.distribution.limit(_REFUTED_AT))
    covered = covering(np.nan_to_num(quantile), lately, np.nan_to_num(bar))
    unrefuted = np.maximum(least, quantile / room.factor)  # what thrift adds to the least is room too
    needed = np.where(covered > np.nan_to_num(quantile), covered, unrefuted)
    wanted = room.applied(needed * np.where(estimates.edited, _AFTER_AN_EDIT, 1))
    runs, was_killed = np.where(estimates.borrowed, 0, track.runs), lately.killed_at > 0
    # The page cache fills whatever a job is given. Only a kill shows that it needed that much.
    is_full = (2 * track.filled >= runs) | (bounds.holds_cache & (quantile > request))
    is_cache = is_peak & (runs > 0) & is_full & ~was_killed & (lately.since_upset == 0)
    wanted = np.where(is_cache & (lately.filled_at > 0), np.minimum(wanted, room.whole(lately.filled_at)), wanted)
    few = (runs == 0) | (track.pieces < enough_to_cut(estimates))
    # Thrift answers for kills over all jobs, so it also takes the pooled model's word on what is new in one.
    by_user = policy.thrifty & np.isfinite(request) & (estimates.record is not None)
    few = few & ~(by_user & np.greater_equal(estimates.stems, ENOUGH_IF_POOLED))
    missing, new_value, changed = (
        np.array(names) != "" for names in (estimates.missing, estimates.new_value, estimates.changed)
    )
    unrecorded = np.less(estimates.recorded, ENOUGH_TO_CUT)
    # A limit that is wide out of ignorance is no ground for alarm, or for a raise.
    ignorant = few | estimates.unfamiliar | missing | unrecorded
    too_low = (runs > 0) & (np.where(ignorant, expected, quantile) > request * (1 + _HAIR))
    too_low = too_low & (bounds.is_default | (_SURPRISE * np.maximum(expected, lately.largest) > request))
    too_low |= np.where(bounds.is_default, _AFTER_A_KILL, 1 + _HAIR) * lately.killed_at > request
    # Kills among small runs give a tail without end. No raise goes far beyond all that was seen.
    seen = np.fmax(np.maximum(expected, lately.largest), np.maximum(lately.killed_at, request))
    wanted = np.where(too_low, np.minimum(wanted, room.applied(_WILD * seen)), wanted)
    raised = np.minimum(wanted, room.ceiling)  # a ceiling caps a raise, but is no ground to cut below the need
    is_guess = ignorant & (estimates.distribution.limit(0.01) > _WILD * expected)
    is_unbounded = ~np.isfinite(request) & (quantile > _WILD * np.maximum(expected, lately.largest))
    is_wild, must_set = (is_guess | is_unbounded) & ~was_killed, np.isnan(request)
    final = ~np.array([engine.retries for engine in ENGINES])[bounds.engine]  # a kill would be the job's end
    fills_it = (expected >= _NEAR_ITS_LIMIT * request) & (expected <= request * (1 + _HAIR))
    checkpoints = final & ~must_set & (not is_peak) & (runs > 0) & (fills_it | (2 * track.kills >= runs))
    if bounds.may_raise:
        at_its_limit = np.minimum(track.kills + track.filled, track.pieces)
        checkpoints = checkpoints & (~too_low | (at_its_limit >= _A_HABIT))
    can_rise = (bounds.is_default | bounds.may_raise) & np.logical_not(bounds.watches_limit)
    has_plainer_reason = few | changed | final & (missing | unrecorded | new_value)
    rules = {
        Reason.FIXED: bounds.is_fixed,
        Reason.SET: must_set & ~np.isnan(wanted) & ~is_wild,
        Reason.RUNS_TO_ITS_LIMIT: checkpoints & ~(bounds.is_default & (lately.killed_at > _OVER_THE_LATEST * request)),
        Reason.PEAKS_FOLLOW_THE_LIMIT: is_cache & ~must_set,
        Reason.TOO_FAR: is_wild & (too_low | must_set | ~has_plainer_reason),
        Reason.RAISED: can_rise & too_low & (raised > request),
        Reason.KILLED: was_killed,
        Reason.FEW_RUNS: few | np.isnan(wanted),
        Reason.MISSING_FEATURE: final & missing,
        Reason.UNRECORDED_FEATURE: final & unrecorded,
        Reason.NEW_VALUE: final & new_value & ~by_user,
        Reason.CHANGED: changed,
        Reason.WATCHES_ITS_LIMIT: bounds.watches_limit,
        Reason.NONE_TO_SPARE: (wanted >= request) | (wanted > bounds.most),
        Reason.UNSAMPLED: (track.unaccounted < runs) & np.less(bounds.samples, _LEAST_SAMPLES),
        Reason.RISK_BROKEN: bounds.risk_is_broken,
        Reason.NOT_LOWERED: not bounds.may_cut,
    }
    reason = np.select([np.broadcast_to(rule, len(limit)) for rule in rules.values()], list(rules), Reason.CUT)
    left = np.where(np.isinf(request), np.nan, request)
    ask = np.select([reason == Reason.CUT, reason < Reason.FIXED], [wanted, raised], left)
    backed = np.broadcast_to(_is_backed(estimates, policy), len(limit))
    refuted = (_OVER_THE_LATEST * _refuting(bar, lately) > quantile) & (reason < Reason.FIXED) & ~was_killed
    return Decisions(expected, limit, wanted, ask, reason, too_low & (reason >= Reason.FIXED), backed, refuted)


def enough_to_cut(estimates: Estimates) -> int:
    """Only the pooled model has a record."""
    return ENOUGH_TO_CUT if estimates.record is None else ENOUGH_IF_POOLED


def member_risk(risk: float, members: int) -> float:
    """The risk for each of an array's members, at which that of any of them dying is `risk`."""
    return float(-np.expm1(np.log1p(-risk) / members)) if members > 1 else risk


def _is_backed(estimates: Estimates, policy: LimitPolicy) -> Bools:
    backed: Bools = np.greater_equal(estimates.checked, runs_to_back(policy.settings.risk))
    return backed


def _quantiles(estimates: Estimates, bounds: Bounds, policy: LimitPolicy) -> tuple[Floats, Floats]:
    """The limit, and the one at the most risk that any job may carry. They differ only if it is thrifty."""
    risk, distribution = policy.settings.risk, estimates.distribution
    if not policy.thrifty:
        return (quantile := distribution.limit(risk)), quantile
    from runcast.limits.thrifty import terms_of, thrifty_limits

    request = np.where(np.isinf(bounds.request), np.nan, bounds.request)
    width, user = (np.broadcast_to(column, len(request)) for column in (bounds.width, bounds.user))
    terms = None if estimates.record is None else terms_of(estimates.record, risk)
    caps = terms.caps_of(user, bounds.unfinished, risk) if terms else np.full(len(request), risk)
    quantile = thrifty_limits(distribution, request, width, risk, caps, terms.price if terms else 0)
    least = np.minimum(quantile, distribution.at_score(np.interp(1 - caps, LEVELS, SCORES)))
    return quantile, np.where(np.isnan(request), quantile, least)
