"""The closed list of warnings. Each says what was seen, the likely cause, and the next step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from runcast.arrays import Bools, Floats
from runcast.errors import suggestion
from runcast.features.encoding import known_of, level_of, property_names
from runcast.limits.distribution import runs_to_back
from runcast.models.auto.model import Auto
from runcast.prediction.task_model import MATTERS, Evidence, TaskModel
from runcast.run import Job, Resource, stem
from runcast.units import counted, format_limit, format_value

Kind = Literal[
    "few_runs", "outside_range", "unknown_value", "missing_feature", "mostly_killed", "drift", "giveaway", "capped"
]

_FAR = 0.1  # on a feature's axis: about 10% beyond the range


@dataclass(frozen=True)
class Caution:
    """A warning about a prediction. Programs should go by `kind`; the message's words may change."""

    kind: Kind
    message: str


_START_UP = Caution(
    "outside_range",
    "start-up takes most of even the largest run's time, which hides how the time grows. Make one larger run.",
)


def about_ceiling(resource: Resource, ceiling: float, risk: float) -> Caution:
    return Caution(
        "capped",
        f"the {resource} limit is held at the configured ceiling ({format_limit(ceiling, resource)}), so the risk of "
        f"going over it is about {100 * risk:.2g}%. Raise the ceiling, or split the job.",
    )


def about_backing(runs: int, risk: float) -> Iterator[Caution]:
    if runs < (needed := runs_to_back(risk)):
        yield Caution(
            "few_runs",
            f"{counted(runs, 'run')} can't back a risk of {100 * risk:g}%, which takes {needed:,}. The limits "
            "are widened, assuming log-normal errors. More runs will narrow them.",
        )


def about_evidence(evidence: Evidence, job: Job, resource: Resource) -> Iterator[Caution]:
    if evidence.basis in ("stem", "user"):
        lender = f"the tasks named like it ({stem(job.task)})" if evidence.basis == "stem" else "its user's other jobs"
        yield Caution(
            "few_runs",
            f"{job.task} has too few runs of its own, so this comes from {lender}. If it differs from them, "
            "allow more until it has run a few times.",
        )
    if evidence.killed > evidence.runs / 2:
        yield Caution(
            "mostly_killed",
            f"{evidence.killed:,} of {counted(evidence.runs, 'run')} ran out of {resource}, so what the task needs is "
            "mostly a guess from lower bounds. Let the next runs finish under a generous limit.",
        )


def about_jobs(model: TaskModel, jobs: Sequence[Job], resource: Resource) -> list[list[Caution]]:
    x, new = model.matrix(jobs)
    far = model.calibrated.grid.axes.beyond(x) * ~model.calibrated.collinear.follows > _FAR
    missing = np.isnan(x) & ~new & ~model.seen.optional & (model.seen.importance >= MATTERS)
    common = list(_about_runs(model, resource))
    hidden = _start_up_hides(model, x, far) & (resource == "time")
    return [
        [
            *_about_features(model, job, x[row], far[row], new[row], missing[row]),
            *[_START_UP] * int(hidden[row]),
            *common,
        ]
        if odd
        else common
        for row, (job, odd) in enumerate(zip(jobs, (far | new | missing).sum(axis=1), strict=True))
    ]


def _start_up_hides(model: TaskModel, x: Floats, far: Bools) -> Bools:
    auto = model.calibrated.model
    if not isinstance(auto, Auto) or (size := auto.extrapolation.size) < 0 or not far[:, size].any():
        return np.zeros(len(x), bool)
    law = auto.members.law
    hides: Bools = far[:, size] & (x[:, size] > law.form.axes.high[size])
    return hides & (law.work_share(law.form.axes.clamped(auto.collinear.leaders_only(x))) < 0.5)


def _about_runs(model: TaskModel, resource: Resource) -> Iterator[Caution]:
    if drift := model.seen.drift:
        yield Caution(
            "drift",
            f"the latest runs took {abs(np.expm1(drift)):.0%} {'more' if drift > 0 else 'less'} {resource} than "
            f"expected{', which has been added' * (drift > 0)}. The program or the machine may have changed. "
            "If so, `runcast forget --before DATE` drops the older runs.",
        )
    for name in model.seen.giveaways:
        yield Caution(
            "giveaway",
            f"{name} gives the {resource} away, so it was probably measured after the run. If so, forget the task "
            f"and import it again with `--observed {name}`.",
        )


def _about_features(model: TaskModel, job: Job, x: Floats, far: Bools, new: Bools, missing: Bools) -> Iterator[Caution]:
    names = model.encoding.names
    properties = property_names(model.machines)
    for column in np.flatnonzero(far):
        if names[column] not in properties:
            yield Caution("outside_range", _outside(model, x, int(column)))
    for column in np.flatnonzero(new):
        if names[column] not in properties:
            yield Caution("unknown_value", _unknown(model, job, x, int(column)))
    for column in np.flatnonzero(missing):
        if (name := names[column]) not in properties:
            text = known_of(job, model.machines).get(name)
            fault = "wasn't given" if text is None else f'"{text}" is neither a number nor a file'
            yield Caution(
                "missing_feature",
                f"{name} matters and {fault}, so the limits cover the values seen so far. "
                f"Give {name}=VALUE to narrow them.",
            )


def _outside(model: TaskModel, x: Floats, column: int) -> str:
    axes, name, value = model.calibrated.grid.axes, model.encoding.names[column], float(x[column])
    edge = float(axes.clamped(x)[column])
    shown = format_value(edge, name)
    if not axes.varies[column]:
        seen = f"{name} was {shown} in every run, so its effect is a guess, and the limits are wider."
    elif value > edge > 0:
        times = f"{value / edge:,.0f}" if value > 99 * edge else f"{value / edge:.3g}"
        seen = f"{name} is {times} times the largest seen ({shown}), so the limits are wider."
    else:
        side = "above the largest" if value > edge else "below the smallest"
        seen = f"{name} is {side} seen ({shown}), so the limits are wider."
    between = float(f"{(value * edge) ** 0.5 if min(value, edge) > 0 and value > 2 * edge else value:.2g}")
    return f"{seen} One run at {format_value(between, name)} would narrow them."


def _unknown(model: TaskModel, job: Job, x: Floats, column: int) -> str:
    name = model.encoding.names[column]
    value = level_of(known_of(job, model.machines)[name])
    others = suggestion(value, model.encoding.columns[column].levels or ())
    if name != "machine":
        return f'no run had {name} "{value}", so the limits are wider. One run with it would narrow them.{others}'
    if any(name.endswith("_score") and not np.isnan(cell) for name, cell in zip(model.encoding.names, x, strict=True)):
        return (
            f'no run was on "{value}", so this is scaled by its scores, and wider. A few small runs there would help.'
        )
    return (
        f'no run was on "{value}", and there are no scores to compare it by, so the limits are wider. '
        f"Run `runcast machine bench` on both kinds, or a few small runs there.{others}"
    )
