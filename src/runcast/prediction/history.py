"""The pooled history model of one resource, with the recent jobs that it needs to answer without the database."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from runcast.arrays import Floats, Ints
from runcast.features.job_table import JobTable, look_up
from runcast.features.recent import NetworkInputs, Past, describe
from runcast.limits.correction import Record, corrected
from runcast.limits.distribution import LEVELS, Distribution
from runcast.limits.thrifty import price_of_a_kill
from runcast.models.pooled.network import AT_THE_BASE, Network
from runcast.prediction.choice import basis_of
from runcast.prediction.task_model import Basis, Evidence

NAME = "history"
"""What its evidence gives as the model."""

SOON_S = 60.0
"""A job is asked about no earlier than this long after the last one ended."""

USUAL = ("request", "cpus", "nodes")
"""Where a question leaves these out, the job is like its task's last one."""

_JOBS_AT_ONCE = 2048


@dataclass(frozen=True)
class Learned:
    """What was known at one moment."""

    network: Network
    record: Record
    scores: Floats  # the correction that the record calls for

    def uncorrected(self, jobs: NetworkInputs) -> Distribution:
        logs, request = self.network.quantiles(jobs.x, jobs.anchors, LEVELS), jobs.request[:, None]
        # The network can't tell these apart, and a limit just short of the request kills what runs right up to it.
        return Distribution(np.where((request - AT_THE_BASE < logs) & (logs < request), request, logs))

    def finished(self, uncorrected: Distribution, jobs: NetworkInputs) -> Distribution:
        return Distribution(np.minimum(corrected(uncorrected, self.scores).logs, jobs.ceiling[:, None]))

    def price(self, risk: float) -> float | None:
        """What a kill must cost for thrifty limits to hold kills to this risk."""
        return price_of_a_kill(self.corrected_record, risk)

    @cached_property
    def corrected_record(self) -> Record:
        return replace(self.record, logs=corrected(Distribution(self.record.logs), self.scores).logs)


@dataclass(frozen=True)
class Census:
    """A row for each task, or each stem, or each user."""

    keys: Ints  # sorted hashes
    runs: Ints  # that completed, or were killed for this resource
    killed: Ints
    usual: Floats  # the last job's `USUAL`
    machine: Ints  # the last job's
    checked: Ints  # for each job in the record, its row here


@dataclass(frozen=True)
class HistoryModel:
    past: Past
    learned: Learned
    censuses: Mapping[Basis, Census]
    errors: Floats  # for each job in the record: how far off its expected value was, as a share
    held_out: Floats  # and its normal score

    def like_the_last(self, jobs: JobTable) -> JobTable:
        """The jobs, with what they leave unsaid taken from the last of their task, or else of their stem."""
        for basis in ("task", "stem"):
            census = self.censuses[basis]
            row, known = look_up(census.keys, getattr(jobs, basis))
            usual = np.where(known[:, None], census.usual[row], np.nan)
            given = np.column_stack([getattr(jobs, name) for name in USUAL])
            request, cpus, nodes = np.where(np.isnan(given), usual, given).T
            machine = np.where(known & (jobs.machine == 0), census.machine[row], jobs.machine)
            jobs = replace(jobs, request=request, cpus=cpus, nodes=nodes, machine=machine)
        return jobs

    def distribution(self, jobs: JobTable) -> Distribution:
        logs = []
        for start in range(0, len(jobs), _JOBS_AT_ONCE):
            described = describe(self.past, jobs.take(slice(start, start + _JOBS_AT_ONCE)))
            logs.append(self.learned.finished(self.learned.uncorrected(described), described).logs)
        return Distribution(np.vstack(logs))

    def evidence(self, jobs: JobTable, index: int) -> Evidence:
        """For one job: the runs of its own task, stem or user, and how the model did on the latest of those."""
        rows = {}
        for basis, census in self.censuses.items():
            row, known = look_up(census.keys, getattr(jobs, basis)[[index]])
            if known[0]:
                rows[basis] = int(row[0])
        chosen = basis_of(lambda basis: self.censuses[basis].runs[rows[basis]] if basis in rows else 0, owned=True)
        if chosen is None:
            return Evidence(0, 0, "user", NAME)
        census, place = self.censuses[chosen], rows[chosen]
        counts, checked = (int(census.runs[place]), int(census.killed[place])), census.checked == place
        if checked.sum() < 3:
            return Evidence(*counts, chosen, NAME)
        errors = np.sort(self.errors[checked])
        return Evidence(*counts, chosen, NAME, float(errors[len(errors) // 2]), self.held_out[checked])
