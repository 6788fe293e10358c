"""A Nextflow config with a `withName` block for each process. It keeps to the strict syntax."""

import re
from collections.abc import Iterator, Mapping, Sequence

from runcast.errors import InputError
from runcast.resources import Resource
from runcast.workflows.exports.amounts import Amount, Amounts, heading

# The unit, how many of a trace's bytes or milliseconds that is, and the exit status of a task that ran out.
_SPELLING: Mapping[Resource, tuple[str, int, int]] = {"time": ("min", 60_000, 140), "memory": ("MB", 1 << 20, 137)}
_VARIABLE = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_SPECIAL_IN_PATTERN = re.compile(r"^!|[\\.^$*+?()\[\]{}|]")


def config(tasks: Mapping[str, Amounts], inputs: Mapping[str, Sequence[str]], risk: float) -> str:
    """`inputs` has, for some processes, the variables that hold their input files."""
    lines = [
        f"// {heading(risk)}",
        "// A retry doubles memory after exit 137, or time after exit 140, and keeps what earlier retries raised.",
        "process {",
        "    errorStrategy = { task.exitStatus in [137, 140] ? 'retry' : 'terminate' }",
        "    maxRetries = 3",
    ]
    for task, amounts in tasks.items():
        lines += ["", f"    withName: {_selector(task)} {{"]
        for resource, amount in amounts.items():
            lines += [f"        // {amount.comment}", f"        {resource} = {{"]
            lines += [f"            {line}" for line in _closure(amount, resource, inputs.get(task, ()))]
            lines.append("        }")
        lines.append("    }")
    return "\n".join([*lines, "}"]) + "\n"


def checked_variable(name: str) -> str:
    if not _VARIABLE.fullmatch(name):
        raise InputError(f'"{name}" isn\'t a variable\'s name. Give it as the process declares it, such as "reads".')
    return name


def _closure(amount: Amount, resource: Resource, variables: Sequence[str]) -> Iterator[str]:
    """Its own variables end in an underscore, so as not to hide an input. A bare time would be in milliseconds."""
    name, unit_in_trace, status = _SPELLING[resource]
    if amount.formula:
        yield f"def mb_ = [{', '.join(variables)}].flatten().sum(0) {{ file_ -> file_.size() }} / 1048576"
        yield f"def first_ = {amount.expression('mb_', '[0, {}].max()')}"
    else:
        yield f"def first_ = {amount.count()}"
    yield f"def last_ = (task.previousTrace?.{resource} ?: 0) / {unit_in_trace}"
    yield f"def next_ = [{amount.floor}, first_, last_].max() * (task.exitStatus == {status} ? 2 : 1)"
    capped = "next_" if amount.ceiling is None else f"[next_, {amount.ceiling}].min()"
    yield f"Math.round(Math.ceil({capped})) + ' {name}'"


def _selector(task: str) -> str:
    """Nextflow reads the name as a pattern, and Groovy reads the pattern as a string."""
    pattern = _SPECIAL_IN_PATTERN.sub(r"\\\g<0>", task)
    pattern = "".join(c if c.isprintable() else f"\\x{{{ord(c):x}}}" for c in pattern)
    return "'" + pattern.replace("\\", "\\\\").replace("'", "\\'") + "'"
