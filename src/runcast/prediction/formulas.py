"""A task's runs as a short formula for one resource's limit, with the evidence for it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from runcast import units
from runcast.features.encoding import Machines
from runcast.limits.formula import RISING_POWERS, Limit, fit_limit
from runcast.models.formula import POWERS
from runcast.prediction.samples import sample_of
from runcast.run import Resource, Run, Value

SIZE = "input_bytes"
LATEST_RUNS = 2000
"""A formula is fitted to no more runs than this."""

_ENOUGH_SIZES = 5  # with this many runs of known size, those without one are set aside


@dataclass(frozen=True)
class TaskFormula:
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
        used = f"took {_span(*self.used, '_s')}" if self.resource == "time" else f"held {_span(*self.used, 'bytes')}"
        behind = f"with {', '.join(ranges)}" if ranges else f"that {used}"
        text = f"From {units.counted(self.limit.runs, 'run')} {behind}; "
        if self.limit.covered is None:
            text += "too few to hold any out."
        else:
            text += f"it covered {math.floor(self.limit.covered * 1000) / 10:g}% of held-out runs."
        if self.limit.assumed:
            text += f" Too few independent runs back a {self.risk * 100:g}% risk: widened as if log-normal."
        return text


def _span(low: float, high: float, name: str) -> str:
    return " to ".join(dict.fromkeys(units.format_value(value, name) for value in (low, high)))


def size_formula(runs: Sequence[Run], resource: Resource, risk: float) -> TaskFormula | None:
    """In input size where the runs have it, and else a constant."""
    telling = [run for run in runs if run.needed(resource) is not None]
    sized = [run for run in telling if isinstance(size := run.features.get(SIZE), float | int) and size >= 0]
    if not any(run.features[SIZE] for run in sized) or len(sized) < min(_ENOUGH_SIZES, len(telling)):
        return constant_formula(telling, resource, risk)
    return _fitted(sized, resource, risk, {}, [SIZE], RISING_POWERS)


def constant_formula(runs: Sequence[Run], resource: Resource, risk: float) -> TaskFormula | None:
    return _fitted(runs, resource, risk, {}, [], POWERS)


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
    if not any(run.needed(resource) is not None for run in runs):
        return None
    encoding, sample, killed, _ = sample_of(runs, resource, machines)
    if names is None:
        names = [column.name for column in encoding.columns if column.levels is None]
    x = sample.x[:, [encoding.names.index(name) for name in names]]
    limit = fit_limit(x, sample.y, killed, sample.group, risk, powers)
    return TaskFormula(resource, risk, tuple(names), limit, (float(sample.y.min()), float(sample.y.max())))


def rounded_up(number: float) -> str:
    """In three significant digits, and never less."""
    if number <= 0:
        return "0"
    step = 10.0 ** (math.floor(math.log10(number)) - 2)
    rounded = math.ceil(number / step - 1e-9) * step
    return f"{rounded:.0f}" if rounded >= 100 else f"{rounded:.3g}"


def size_expression(limit: Limit, size: str, unit: float, extra: float = 0.0, excess: str = "max(0, {})") -> str:
    """A formula in size, plus `extra`, in `unit`s. `size` is in MB; `excess` says how to write a positive part."""
    formula, megabyte = limit.formula, units.BYTES_IN["mb"]
    terms = [rounded_up((limit.margin * formula.base + extra) / unit)]
    for _, power in formula.terms:
        slope = rounded_up(limit.margin * formula.scale * megabyte**power / unit)
        terms.append(f"{slope} * {size}" + f" ** {power:g}" * (power != 1))
    if limit.steeper:
        beyond = excess.format(f"{size} - {rounded_up(limit.ranges[0][1] / megabyte)}")
        terms.append(f"{rounded_up(limit.steeper * megabyte / unit)} * {beyond}")
    return " + ".join(terms)
