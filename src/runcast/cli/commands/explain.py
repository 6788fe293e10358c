from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runcast import units
from runcast.cli import options, output

if TYPE_CHECKING:
    from runcast.prediction.explanation import Explanation

_FEATURES_SHOWN = 4


@click.command("explain")
@click.argument("task", shell_complete=options.complete_task)
@click.argument("values", nargs=-1, metavar="[NAME=VALUE]...")
@options.risk
@options.user
@options.output_format
@options.store
def command(
    task: str, values: tuple[str, ...], risk: float | None, user: str | None, output_format: str, store: Path | None
) -> None:
    """Say why: a short formula, what matters most, and the nearest past runs.

    The formula is calibrated by itself, and knows fewer features, so it is often well above `predict`.
    As CSV, there is a row for each resource, and no runs.

    \b
    Example:
      runcast explain align
      runcast explain align reads=48e6 threads=8
    """
    from runcast.api.explaining import explain
    from runcast.prediction.answers import COLUMNS
    from runcast.prediction.questions import split_assignments
    from runcast.readers.moments import exact_time
    from runcast.store.rows import to_record

    result = explain(task, split_assignments(values), risk=risk, user=user, store=store)
    if output_format == "json":
        nearest = [to_record(run) for run in result.nearest]
        for record in nearest:
            record |= {name: record[name] and exact_time(record[name]) for name in ("submitted", "started", "ended")}
        figures = {name: getattr(result.prediction, name, None) for name in COLUMNS}
        reasons = {resource: asdict(each) for resource, each in result.reasons.items()}
        output.as_json({"task": result.task, "risk": result.risk, **figures, "reasons": reasons, "nearest": nearest})
    elif output_format == "csv":
        rows = ([task, name, each.formula, each.formula_limit, each.evidence] for name, each in result.reasons.items())
        output.as_csv(["task", "resource", "formula", "formula_limit", "evidence"], rows)
    else:
        output.say(f"{output.printable(task)}{' with ' * bool(values)}{', '.join(values)}")
        _print_reasons(result)
        _print_runs(result)
    for caution in result.prediction.warnings if result.prediction else ():
        output.warn(caution.message)


def _print_reasons(result: "Explanation") -> None:
    for resource, each in result.reasons.items():
        output.say(f"\n{resource.capitalize()}, at {100 * result.risk:g}% risk")
        output.say(f"  limit = {each.formula}\n  {each.evidence}")
        unit, shown = ("s", units.format_duration) if resource == "time" else ("memory_bytes", units.format_size)
        if expected := getattr(result.prediction, f"expected_{unit}", None):
            limit = units.format_limit(getattr(result.prediction, f"limit_{unit}"), resource)
            here = f"Here it gives {units.format_limit(each.formula_limit, resource)}. " if each.formula_limit else ""
            output.say(f"  {here}The full model expects {shown(expected)}, and asks for {limit}.")
        effects = "the user's latest jobs, and the request (the model of the whole log answers)"
        if each.effects is not None:
            effects = ", ".join(f"{name} (±{effect:.0%})" for name, effect in each.effects.items() if effect >= 0.01)
        output.say(f"  What matters most: {effects}." if effects else "  No feature makes a clear difference.")


def _print_runs(result: "Explanation") -> None:
    from runcast.features.encoding import known_of

    known = [known_of(run, {}) for run in result.nearest]
    ranked = [name for each in result.reasons.values() for name in each.effects or ()] + list(known[0])
    names = [name for name in dict.fromkeys(ranked) if any(name in row for row in known)][:_FEATURES_SHOWN]
    rows = (
        [
            *(units.format_value(row[name], name) if name in row else "-" for name in names),
            "-" if run.runtime_s is None else units.format_duration(run.runtime_s),
            "-" if run.peak_memory_bytes is None else units.format_size(run.peak_memory_bytes),
            run.state,
            run.id or "",
        ]
        for run, row in zip(result.nearest, known, strict=True)
    )
    output.say(f"\n{'Nearest' if result.prediction else 'Latest'} runs")
    output.table([*names, "time", "memory", "state", "id"], rows, indent="  ", drop_empty=True)
