"""What every export is made from: for each resource, a constant or a formula in size, with its precautions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from runcast.engines import ENGINES, Engine
from runcast.features.job_table import JobTable, tables_of_jobs
from runcast.limits.distribution import runs_to_back
from runcast.limits.estimates import Track, unknown
from runcast.limits.policy import Allowance, Bounds, LimitPolicy, allowance, covering
from runcast.prediction.answers import most_demanding, recent
from runcast.prediction.census import census_of
from runcast.prediction.formulas import SIZE, TaskFormula, backing, size_formula, what_runs_used
from runcast.prediction.models import Models
from runcast.prediction.task.latest import latest_of
from runcast.resources import RESOURCES, Resource
from runcast.run import Run, Task
from runcast.settings import Settings
from runcast.units import MIB

_MOST_FACTOR = 8.0


@dataclass(frozen=True)
class Amount:
    """Counts are in the engine's own steps."""

    formula: TaskFormula | None
    room: Allowance
    largest: float  # the ask for the most demanding job seen, before any ceiling
    evidence: str
    over_ceiling: int  # past runs that needed more

    @property
    def floor(self) -> int:
        return math.ceil(float(self.room.floor[0] / self.room.step[0]))

    @property
    def ceiling(self) -> int | None:
        return round(count) if (count := self.room.ceiling[0] / self.room.step[0]) < math.inf else None

    @property
    def cut(self) -> bool:
        return bool(self.room.ceiling[0] < self.largest)

    @property
    def comment(self) -> str:
        if not self.cut:
            return self.evidence
        past = f": {self.over_ceiling:,} of those runs needed more" if self.over_ceiling else ""
        return f"{self.evidence} The ceiling cuts it, so the risk is higher{past}."

    def count(self, size: float | None = None) -> int:
        """For an input of this size, or else for the most demanding job."""
        limit = self.formula.at({SIZE: size}) if self.formula and size is not None else None
        ask = self.room.applied(np.array([limit]))[0] if limit else self.largest
        return round(float(min(ask, self.room.ceiling[0]) / self.room.step[0]))

    def expression(self, size: str, excess: str = "max(0, {})") -> str:
        """The formula, without floor or ceiling. `size` is in MB; `excess` says how to write a positive part."""
        assert self.formula
        limit, factor, step = self.formula.limit, self.room.factor[0], self.room.step[0]
        terms = [_rounded_up((factor * limit.margin * limit.formula.base + self.room.extra[0]) / step)]
        for _, power in limit.formula.terms:
            slope = _rounded_up(factor * limit.margin * limit.formula.scale * MIB**power / step)
            terms.append(f"{slope} * {size}" if power == 1 else f"{slope} * {size} ** {power:g}")
        if limit.steeper:
            beyond = excess.format(f"{size} - {_rounded_up(limit.ranges[0][1] / MIB)}")
            terms.append(f"{_rounded_up(factor * limit.steeper * MIB / step)} * {beyond}")
        return " + ".join(terms)


Amounts = Mapping[Resource, Amount]


def amounts_of(
    models: Models, task: Task, runs: Sequence[Run], engine: Engine, settings: Settings, *, by_size: bool
) -> Amounts:
    """For the resources that the runs tell of. A constant is what `predict` asks for the most demanding recent job."""
    bounds = Bounds(np.array([np.nan]), ENGINES.index(engine))
    needs = {r: each for r in RESOURCES if (each := [need for run in runs if (need := run.at_least(r)) is not None])}
    formulas = {resource: size_formula(runs, resource, settings.risk) if by_size else None for resource in needs}
    jobs = [] if all(formulas.values()) else recent(runs)
    constants = most_demanding(models, task, jobs, settings, lambda *_: bounds) if jobs else {}
    amounts, tables = {}, tables_of_jobs(runs)
    for resource, formula in formulas.items():
        table = tables[resource]
        track = Track(*census_of(table).counts[:, -2:-1]) if table.telling().any() else unknown(1).track
        facts = unknown(1)._replace(track=track, checked=track.pieces if formula else 0)
        room = allowance(facts, bounds, LimitPolicy(resource, settings))
        room = _after_the_latest(room, formula, runs, table) if formula else room
        over = sum(need > settings.ceiling(resource) for need in needs[resource])
        if formula:
            largest = room.applied(formula.limit.at(np.array([[formula.limit.ranges[0][1]]])))[0]
            amounts[resource] = Amount(formula if formula.variables else None, room, largest, formula.evidence(), over)
        elif resource in constants:
            prediction = constants[resource][1]
            known, used = prediction.evidence[resource], what_runs_used(needs[resource], resource)
            checked = known.checked or 0
            covered = 1 - (known.over(settings.risk) or 0) / checked if checked > 2 else None
            text = backing(known.runs, used, covered, known.runs < runs_to_back(settings.risk), settings.risk)
            amounts[resource] = Amount(None, room, prediction.asks[resource].wanted or 0, text, over)
    return amounts


def _after_the_latest(room: Allowance, formula: TaskFormula, runs: Sequence[Run], table: JobTable) -> Allowance:
    """A kill, or runs that refute the formula, scale all of it. Where that isn't enough, they set its floor."""
    limits, after = np.array([formula.at(run.features) or np.nan for run in runs]), np.array([np.finfo(float).max])
    sized, one = np.flatnonzero(~np.isnan(limits)), np.ones(1)
    latest = latest_of([runs[row] for row in sized.tolist()], table.take(sized), limits[sized], formula.resource)
    shares, amounts = (each.lately(np.zeros(1, int), after) for each in (latest.shares, latest.amounts))
    factor = covering(one, shares)
    floor = np.maximum(room.floor, room.factor * covering(0 * one, amounts) * (factor > _MOST_FACTOR))
    return room._replace(factor=room.factor * np.minimum(factor, _MOST_FACTOR), floor=floor)


def heading(risk: float) -> str:
    return f"Written by runcast. At most {risk * 100:g}% of first attempts should exceed a limit that no ceiling cuts."


def _rounded_up(number: float) -> str:
    """In three significant digits, and never less."""
    if number <= 0:
        return "0"
    step = 10.0 ** (math.floor(math.log10(number)) - 2)
    rounded = math.ceil(number / step - 1e-9) * step
    return f"{rounded:.0f}" if rounded >= 100 else f"{rounded:.3g}"
