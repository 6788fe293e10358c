"""A Snakemake profile: `set-resources` as formulas in input size and attempt."""

import re
from collections.abc import Iterator, Mapping

from runcast.prediction.formulas import size_expression
from runcast.run import Resource
from runcast.workflows.exports.requests import Request, Requests, heading

UNITS: Mapping[Resource, float] = {"time": 60.0, "memory": 1e6}
"""Of `runtime` and `mem_mb`. Snakemake's megabyte is decimal; executors that take it as binary give a little more."""

START_UP: Mapping[Resource, float] = {"time": 60.0, "memory": 400e6}
"""Room for the two Snakemake processes in a cluster job, for which Slurm counted 270 MB."""

_NAMES: Mapping[Resource, str] = {"time": "runtime", "memory": "mem_mb"}
_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')


def can_be_set(task: str) -> bool:
    """Snakemake splits these settings at the first colon, takes a leading dash as a flag, and would refuse them all."""
    return ":" not in task and not task.startswith("-")


def profile(tasks: Mapping[str, Requests], risk: float) -> str:
    """The text of a profile's config.yaml."""
    lines = [f"# {heading(risk)}", "# runtime is in minutes. A retry asks for more of both resources.", "retries: 2"]
    usable = {task: requests for task, requests in tasks.items() if can_be_set(task)}
    if usable:
        lines += ["set-resources:", *_rules(usable)]
    if others := {task: requests for task, requests in tasks.items() if task not in usable}:
        lines += ["# Snakemake can't set resources by these names, and skips this part. Copy each formula to its rule."]
        lines += ["not-set:", *_rules(others)]
    return "\n".join(lines) + "\n"


def _rules(tasks: Mapping[str, Requests]) -> Iterator[str]:
    for task, requests in tasks.items():
        yield f"  {_quoted(task)}:"
        for resource, request in requests.items():
            yield f"    # {request.comment}"
            yield f'    {_NAMES[resource]}: "{_expression(request, resource)}"'


def _expression(request: Request, resource: Resource) -> str:
    unit, extra = UNITS[resource], 0.0 if request.whole_job else START_UP[resource]
    if request.formula.variables:
        formula = size_expression(request.formula.limit, "input.size_mb", unit, extra)
        text = f"attempt * max({request.floor_in(unit)}, 1 + int({formula}))"
    else:
        text = f"attempt * {request.whole(request.largest + extra, unit)}"
    return text if request.ceiling is None else f"min({request.ceiling_in(unit)}, {text})"


def _quoted(text: str) -> str:
    """A double-quoted YAML scalar. JSON's surrogate pairs wouldn't read back."""

    def escaped(match: re.Match[str]) -> str:
        return (
            f"\\{match[0]}" if match[0] in '"\\' else match[0] if match[0].isprintable() else f"\\U{ord(match[0]):08x}"
        )

    return f'"{_NEEDS_ESCAPE.sub(escaped, text)}"'
