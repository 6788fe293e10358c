"""HTCondor's `request_memory` and `allowed_execute_duration`, as submit lines or as a DAG's VARS."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from runcast.engines import HTCONDOR
from runcast.workflows.exports.amounts import Amounts, heading

_UNITS = "request_memory is in MB, and allowed_execute_duration in seconds."


class Nodes(NamedTuple):
    """The nodes of one task, as the DAG spells them, each with the bytes of its input if those are known."""

    amounts: Amounts
    sizes: Sequence[tuple[str, float | None]]


def submit_lines(tasks: Mapping[str, Amounts], risk: float) -> str:
    """A block for each task, to go before `queue` in its submit file."""
    lines = [f"# {heading(risk)}", f"# {_UNITS}"]
    for task, amounts in tasks.items():
        lines += ["", _title(task)]
        for resource, amount in amounts.items():
            lines += [f"# {amount.comment}", f"{HTCONDOR.directives[resource].name} = {amount.count()}"]
    return "\n".join(lines) + "\n"


def dag_vars(tasks: Mapping[str, Nodes], risk: float) -> str:
    """A file for the DAG to INCLUDE. APPEND makes these beat the submit files' own values."""
    lines = [f"# {heading(risk)}", f"# {_UNITS}"]
    for task, (amounts, sizes) in tasks.items():
        lines += ["", _title(task)]
        lines += [f"# {HTCONDOR.directives[resource].name}: {amount.comment}" for resource, amount in amounts.items()]
        lines += [f"VARS {node} APPEND {' '.join(_variables(amounts, size))}" for node, size in sizes]
    return "\n".join(lines) + "\n"


def _variables(amounts: Amounts, size: float | None) -> Iterator[str]:
    for resource, amount in amounts.items():
        yield f'{HTCONDOR.directives[resource].name}="{amount.count(size)}"'


def _title(task: str) -> str:
    """In quotes, so that no line break or closing backslash in the name reaches the next line."""
    return f"# Task {json.dumps(task, ensure_ascii=not task.isprintable())}"
