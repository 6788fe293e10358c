"""What really happened to the jobs whose limits runcast cut. Nothing here is replayed or predicted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from runcast.arrays import Bools, Floats
from runcast.evaluation.backtest.tally import rate_of
from runcast.features.job_table import JobTable
from runcast.limits.distribution import most_by_chance, runs_to_back
from runcast.resources import Resource
from runcast.run import NO_LIMIT_S


class Promise(NamedTuple):
    """The cuts at one stated risk, which is None where it wasn't recorded."""

    risk: float | None
    thrifty: bool
    cut: int
    killed: int
    covered: int  # the jobs that the risk is over: for thrifty limits, all of their users' since they began

    @property
    def is_broken(self) -> bool:
        return bool(self.risk and self.killed > most_by_chance(self.risk, self.covered))

    @property
    def jobs_to_tell(self) -> int:
        return runs_to_back(self.risk) if self.risk else 0


class Cuts(NamedTuple):
    """One resource, in CPU-hours or GB-hours. A job that had asked for no limit shows no saving."""

    cut: int
    killed: int
    requested: float
    saved: float  # less what each killed job reserved in vain, as it has to run again
    lost: float  # the CPU-hours that the killed jobs had used
    promises: Sequence[Promise]


def cuts_of(logs: Mapping[Resource, JobTable], risk: Floats, thrifty_risk: Floats) -> dict[Resource, Cuts]:
    """For each resource that was ever cut. A job has at most one of the two risks, and NaN for the other."""
    time = logs["time"]
    cut = {resource: log.scheduled & (log.limit < log.request) for resource, log in logs.items()}
    in_vain = np.any([cut[resource] & log.killed for resource, log in logs.items()], axis=0)
    found = {}
    for resource, log in logs.items():
        if not (rows := cut[resource]).any():
            continue
        rate, killed = rate_of(log, time.used, resource), rows & log.killed
        request = np.where((log.request == NO_LIMIT_S) & (resource == "time"), log.limit, log.request)
        saved = np.where(in_vain, 0, request) - log.limit
        found[resource] = Cuts(
            cut=int(rows.sum()),
            killed=int(killed.sum()),
            requested=float((rate * request)[rows].sum()),
            saved=float((rate * saved)[rows].sum()),
            lost=float(np.nansum((rate_of(time, time.used, "time") * time.used)[killed])),
            promises=_promises(log, rows, np.nan_to_num(np.fmin(risk, thrifty_risk)), thrifty_risk > 0),
        )
    return found


def _promises(log: JobTable, cut: Bools, risks: Floats, thrifty: Bools) -> list[Promise]:
    """Those with most jobs first."""
    found = []
    for risk, is_thrifty in set(zip(risks[cut].tolist(), thrifty[cut].tolist(), strict=True)):
        covered = rows = cut & (risks == risk) & (thrifty == is_thrifty)
        if is_thrifty:  # the accounts don't show which of the jobs that were left alone came through runcast
            covered = rows | (~cut & _since_their_first(log, rows))
        counts = (int(each.sum()) for each in (rows, rows & log.killed, covered))
        found.append(Promise(risk or None, is_thrifty, *counts))
    return sorted(found, key=lambda each: (-each.cut, each.risk or 0, each.thrifty))


def _since_their_first(log: JobTable, rows: Bools) -> Bools:
    """The jobs that were submitted no earlier than their user's first among `rows`."""
    users, user = np.unique(log.user, return_inverse=True)
    first = np.full(len(users), np.inf)
    np.minimum.at(first, user[rows], log.submitted[rows])
    since: Bools = log.submitted >= first[user]
    return since
