"""A Nextflow config with a `withName` block for each process. It keeps to the strict syntax."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from runcast import units
from runcast.errors import InputError
from runcast.prediction.formulas import size_expression
from runcast.run import Resource
from runcast.workflows.exports.requests import Request, Requests, heading


class _Directive(NamedTuple):
    unit_name: str
    unit: float
    unit_in_trace: int  # of bytes or milliseconds
    exit_status: int  # of a task that ran out of it
    extra: float


# Nextflow has Slurm signal a task 30 s before its limit, and Slurm may do so up to 60 s sooner.
DIRECTIVES: Mapping[Resource, _Directive] = {
    "time": _Directive("min", 60.0, 60_000, 140, 90.0),
    "memory": _Directive("MB", units.BYTES_IN["mb"], 1 << 20, 137, 0.0),
}
_VARIABLE = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_SPECIAL_IN_PATTERN = re.compile(r"^!|[\\.^$*+?()\[\]{}|]")


def config(tasks: Mapping[str, Requests], inputs: Mapping[str, Sequence[str]], risk: float) -> str:
    """`inputs` has, for some processes, the variables that hold their input files."""
    lines = [
        f"// {heading(risk)}",
        "// A retry doubles memory after exit 137, or time after exit 140, and keeps what earlier retries raised.",
        "process {",
        "    errorStrategy = { task.exitStatus in [137, 140] ? 'retry' : 'terminate' }",
        "    maxRetries = 3",
    ]
    for task, requests in tasks.items():
        lines += ["", f"    withName: {_selector(task)} {{"]
        for resource, request in requests.items():
            lines += [f"        // {request.comment}", f"        {resource} = {{"]
            lines += [f"            {line}" for line in _closure(request, resource, inputs.get(task, ()))]
            lines.append("        }")
        lines.append("    }")
    return "\n".join([*lines, "}"]) + "\n"


def checked_variable(name: str) -> str:
    if not _VARIABLE.fullmatch(name):
        raise InputError(f'"{name}" isn\'t a variable\'s name. Give it as the process declares it, such as "reads".')
    return name


def _closure(request: Request, resource: Resource, variables: Sequence[str]) -> Iterator[str]:
    """Its own variables end in an underscore, so as not to hide an input. A bare time would be in milliseconds."""
    name, unit, unit_in_trace, status, extra = DIRECTIVES[resource]
    if request.formula.variables:
        yield f"def mb_ = [{', '.join(variables)}].flatten().sum(0) {{ file_ -> file_.size() }} / 1048576"
        yield f"def first_ = {size_expression(request.formula.limit, 'mb_', unit, extra, '[0, {}].max()')}"
    else:
        yield f"def first_ = {request.whole(request.largest + extra, unit)}"
    yield f"def last_ = (task.previousTrace?.{resource} ?: 0) / {unit_in_trace}"
    yield f"def next_ = [{request.floor_in(unit)}, first_, last_].max() * (task.exitStatus == {status} ? 2 : 1)"
    amount = "next_" if request.ceiling is None else f"[next_, {request.ceiling_in(unit)}].min()"
    yield f"Math.round(Math.ceil({amount})) + ' {name}'"


def _selector(task: str) -> str:
    """Nextflow reads the name as a pattern, and Groovy reads the pattern as a string."""
    pattern = _SPECIAL_IN_PATTERN.sub(r"\\\g<0>", task)
    pattern = "".join(c if c.isprintable() else f"\\x{{{ord(c):x}}}" for c in pattern)
    return "'" + pattern.replace("\\", "\\\\").replace("'", "\\'") + "'"
