"""Sharing out what is left of a budget. Each run is killed at its limit, so the limits are what keeps it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

KILL_S = 0.5
"""Set aside for each run, for the time that it takes to end one at its limit."""

_HEADROOM = 2.0  # times the predicted limit, which in a campaign's first runs rests on very little


class Cost(NamedTuple):
    """A run's predicted wall time: the median, and what it is unlikely to exceed."""

    expected_s: float
    limit_s: float


class Bid(NamedTuple):
    cost: Cost | None
    nodes: int
    most_s: float | None


def is_affordable(bid: Bid, left_s: float) -> bool:
    return ((bid.cost.expected_s if bid.cost else 0) + KILL_S) * bid.nodes < left_s


def limits(bids: Sequence[Bid], free_s: float, *, alone: bool, slots: int) -> list[float]:
    """Time limits for as many of the first bids as can start now. With `KILL_S`, they add up to at most `free_s`.

    A run starts if it can be given all that it might need, or else when it is `alone`, and then gets everything.
    What is over is shared among the free `slots`, so that runs that come later can start beside these.
    """
    needs: list[float] = []
    for bid in bids[:slots]:
        need = min(bid.most_s or math.inf, _HEADROOM * bid.cost.limit_s if bid.cost else math.inf)
        if (rest := free_s - (need + KILL_S) * bid.nodes) < 0:
            break
        free_s = rest
        needs.append(need)
    if not needs and alone and bids and is_affordable(bids[0], free_s):
        return [free_s / bids[0].nodes - KILL_S]
    return [
        min(need + free_s / slots / bid.nodes, bid.most_s or math.inf) for need, bid in zip(needs, bids, strict=False)
    ]
