"""What every export is made from: a formula for each resource, and the bounds that it is held within."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from runcast import units
from runcast.prediction.formulas import TaskFormula, constant_formula, size_formula
from runcast.run import RESOURCES, SCHEDULERS, Resource, Run
from runcast.settings import Settings

_FLOORS: Mapping[Resource, float] = {"time": 60.0, "memory": 128 * units.BYTES_IN["mb"]}


@dataclass(frozen=True)
class Request:
    """`whole_job` says that a scheduler measured every run, so that an engine's own start-up is in the figures."""

    formula: TaskFormula
    floor: float
    ceiling: float | None
    whole_job: bool
    over_ceiling: int = 0  # past runs that needed more

    def floor_in(self, unit: float) -> int:
        return math.ceil(self.floor / unit)

    def ceiling_in(self, unit: float) -> int | None:
        return None if self.ceiling is None else max(math.floor(self.ceiling / unit), 1)

    def whole(self, amount: float, unit: float) -> int:
        """An amount in whole units, within the bounds."""
        count = max(math.ceil(amount / unit), self.floor_in(unit))
        return min(count, self.ceiling_in(unit) or count)

    @property
    def largest(self) -> float:
        """Its value for the largest input seen."""
        limit = self.formula.limit
        return float(limit.at(np.array([[high for _, high in limit.ranges]], float))[0])

    @property
    def cut(self) -> bool:
        return self.ceiling is not None and self.ceiling < self.largest

    @property
    def comment(self) -> str:
        return self.formula.evidence() + self.about_ceiling * self.cut

    @property
    def about_ceiling(self) -> str:
        past = f": {self.over_ceiling:,} of those runs needed more" * bool(self.over_ceiling)
        return f" The ceiling cuts it, so the risk is higher{past}."


Requests = Mapping[Resource, Request]


def requests_of(runs: Sequence[Run], settings: Settings, *, by_size: bool) -> Requests:
    """For the resources that the runs tell of."""
    whole_job = all((run.source or "").rpartition("+")[2] in SCHEDULERS for run in runs)
    fit = size_formula if by_size else constant_formula
    return {
        resource: Request(
            formula,
            settings.floor(resource) or _FLOORS[resource],
            settings.ceiling(resource),
            whole_job,
            sum((run.needed(resource) or 0) > (settings.ceiling(resource) or math.inf) for run in runs),
        )
        for resource in RESOURCES
        if (formula := fit(runs, resource, settings.risk))
    }


def heading(risk: float) -> str:
    return f"Written by runcast. At most {risk * 100:g}% of first attempts should exceed a limit that no ceiling cuts."
