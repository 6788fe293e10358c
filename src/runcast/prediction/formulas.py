"""A task's runs as a short formula for one resource's limit, with the evidence for it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from runcast import units
from runcast.features.encoding import Machines
from runcast.limits.fitting.formula import RISING_POWERS, Limit, fit_limit
from runcast.models.formula import POWERS
from runcast.prediction.task.samples import sample_of
from runcast.resources import RESOURCES, Resource
from runcast.run import Run, Value

SIZE = "input_bytes"
LATEST_RUNS = 2000
"""A formula is fitted to no more runs than this."""

_ENOUGH_SIZES = 5  # with this many runs of known size, those without one are set aside


class TaskFormula(NamedTuple):
    """`names` are the features in the limit's columns. `used` is the least and the most that a run needed."""

    resource: Resource
    risk: float
    names: tuple[str, ...]
    limit: Limit
    used: tuple[float, float]

    @property
    def variables(self) -> list[str]:
        """The features that its value depends on."""
        return [SIZE] if self.limit.steeper else [self.names[column] for column, _ in self.limit.formula.terms]

    def at(self, known: Mapping[str, Value]) -> float | None:
        """None unless each variable is a number that it can take."""
        row = [value if isinstance(value := known.get(name), float | int) else math.nan for name in self.names]
        limit = float(self.limit.at(np.array([row], float))[0])
        return limit if 0 < limit < math.inf else None

    def evidence(self) -> str:
        """The runs behind it, the range that it holds for, and the share of held-out runs that it covered."""
        spans = [(name, *self.limit.ranges[self.names.index(name)]) for name in self.variables]
        ranges = [f"{name} {_span(low, high, name)}" for name, low, high in spans]
        behind = f"with {', '.join(ranges)}" if ranges else what_runs_used(self.used, self.resource)
        return backing(self.limit.runs, behind, self.limit.covered, self.limit.assumed, self.risk)


def backing(runs: int, behind: str, covered: float | None, assumed: bool, risk: float) -> str:
    text = f"From {units.counted(runs, 'run')} {behind}; "
    if covered is None:
        text += "too few to hold any out."
    else:
        text += f"it covered {math.floor(covered * 1000) / 10:g}% of held-out runs."
    if assumed:
        text += f" Too few independent runs back a {risk * 100:g}% risk: widened as if log-normal."
    return text


def what_runs_used(amounts: Sequence[float], resource: Resource) -> str:
    return f"that {RESOURCES[resource].verb} {_span(min(amounts), max(amounts), f'_{RESOURCES[resource].unit}')}"


def _span(low: float, high: float, name: str) -> str:
    return " to ".join(dict.fromkeys(units.format_value(value, name) for value in (low, high)))


def size_formula(runs: Sequence[Run], resource: Resource, risk: float) -> TaskFormula | None:
    """None unless the runs have an input size."""
    telling = [run for run in runs if run.at_least(resource) is not None]
    sized = [run for run in telling if isinstance(size := run.features.get(SIZE), float | int) and size >= 0]
    if not any(run.features[SIZE] for run in sized) or len(sized) < min(_ENOUGH_SIZES, len(telling)):
        return None
    return _fitted(sized, resource, risk, {}, [SIZE], RISING_POWERS)


def feature_formula(runs: Sequence[Run], resource: Resource, risk: float, machines: Machines) -> TaskFormula | None:
    """In whichever few numeric features tell most."""
    return _fitted(runs, resource, risk, machines, None, POWERS)


def _fitted(
    runs: Sequence[Run],
    resource: Resource,
    risk: float,
    machines: Machines,
    names: Sequence[str] | None,
    powers: Sequence[float],
) -> TaskFormula | None:
    if not any(run.at_least(resource) is not None for run in runs):
        return None
    encoding, sample, killed, _ = sample_of(runs, resource, machines)
    if names is None:
        names = [column.name for column in encoding.columns if column.levels is None]
    limit = fit_limit(sample, killed, [encoding.names.index(name) for name in names], risk, powers)
    return TaskFormula(resource, risk, tuple(names), limit, (float(sample.y.min()), float(sample.y.max())))
