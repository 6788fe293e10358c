"""The limit that reserves least, counting a rerun at the user's own request after a kill.

A limit L costs width × L + P(need > L) × (width × request + price). The price of a kill is the least at which
recent jobs would have been killed no more often than the risk, so it rises by itself when kills do.
"""

from typing import NamedTuple

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.limits.correction import Record
from runcast.limits.distribution import LEVELS, SCORES, Distribution, score_of

_CAP_OVER_RISK = 10
_HIGHEST_CAP = 0.5
_PRICES = np.array([0, *np.geomspace(1e-6, 1e4, 126)])  # in units of the recent jobs' mean reservation
_KILLS_TO_JUDGE = 10  # the record must be long enough to expect so many

# (last jobs, the share of them that may be killed, over the risk). The price lags behind events, which on four
# public logs let through a tenth more kills than it aimed at.
_ALLOWED = ((1000, 1.5), (4000, 0.9))


def cap(risk: float) -> float:
    """No single job's chance of being killed passes this."""
    return min(_CAP_OVER_RISK * risk, _HIGHEST_CAP)


class _Choices(NamedTuple):
    """The limits that each job may get, the request last: jobs × choices."""

    limits: Floats
    cost: Floats  # the expected reservation, in single precision, which is quicker to search
    chance: Floats  # of a kill

    def at(self, price: float) -> Floats:
        best: Ints = (self.cost + np.float32(price) * self.chance).argmin(axis=1)
        return self.limits[np.arange(len(best)), best]


def _choices(distribution: Distribution, request: Floats, width: Floats, most: float) -> _Choices:
    first = int(np.searchsorted(SCORES, score_of(most) - 1e-9))
    asked = request[:, None]
    limits = np.hstack([np.minimum(np.exp(distribution.logs[:, first:]), asked), asked])
    chance = np.where(limits < asked, np.append(1 - LEVELS[first:], 0).astype(np.float32), np.float32(0))
    cost = (limits.astype(np.float32) + chance * asked.astype(np.float32)) * width.astype(np.float32)[:, None]
    return _Choices(limits, cost, chance)


def price_of_a_kill(record: Record, risk: float) -> float | None:
    """None if the record is too short to tell; infinite if only the requests themselves would have done."""
    if (unasked := np.isnan(record.request)).any():
        record = record.take(np.flatnonzero(~unasked))
    if len(record) * risk < _KILLS_TO_JUDGE:
        return None
    choices = _choices(Distribution(record.logs), record.request, record.width, cap(risk))
    outcome, prices = np.minimum(record.outcome, record.request), _PRICES * np.mean(record.width * record.request)
    low, high = 0, len(prices)
    while low < high:  # kills only fall as the price rises
        middle = (low + high) // 2
        killed = outcome > choices.at(prices[middle])
        holds = all(killed[-window:].mean() <= share * risk for window, share in _ALLOWED)
        low, high = (low, middle) if holds else (middle + 1, high)
    return float(prices[low]) if low < len(prices) else np.inf


def thrifty_limits(
    distribution: Distribution, request: Floats, width: Floats, risk: float, price: float | None
) -> Floats:
    """Without a price, each job is held to the risk itself. One without a request gets the plain limit."""
    if price == np.inf:
        limits = request
    else:
        limits = _choices(distribution, request, width, risk if price is None else cap(risk)).at(price or 0)
    return np.where(np.isnan(request), distribution.limit(risk), limits)
