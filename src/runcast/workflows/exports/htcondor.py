"""HTCondor's `request_memory` and `allowed_execute_duration`, as submit lines or as a DAG's VARS."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from runcast import units
from runcast.prediction.formulas import SIZE
from runcast.run import Resource
from runcast.workflows.exports.requests import Requests, heading

_COMMANDS: Mapping[Resource, tuple[str, float]] = {
    "time": ("allowed_execute_duration", 1.0),
    "memory": ("request_memory", units.BYTES_IN["mb"]),
}
_UNITS = "request_memory is in MB, and allowed_execute_duration in seconds."


class Nodes(NamedTuple):
    """The nodes of one task, as the DAG spells them, each with the bytes of its input if those are known."""

    requests: Requests
    sizes: Sequence[tuple[str, float | None]]


def submit_lines(tasks: Mapping[str, Requests], risk: float) -> str:
    """A block for each task, to go before `queue` in its submit file."""
    lines = [f"# {heading(risk)}", f"# {_UNITS}"]
    for task, requests in tasks.items():
        lines += ["", _title(task)]
        for resource, request in requests.items():
            command, unit = _COMMANDS[resource]
            lines += [f"# {request.comment}", f"{command} = {request.whole(request.largest, unit)}"]
    return "\n".join(lines) + "\n"


def dag_vars(tasks: Mapping[str, Nodes], risk: float) -> str:
    """A file for the DAG to INCLUDE. APPEND makes these beat the submit files' own values."""
    lines = [f"# {heading(risk)}", f"# {_UNITS}"]
    for task, (requests, sizes) in tasks.items():
        lines += ["", _title(task)]
        lines += [f"# {_COMMANDS[resource][0]}: {request.comment}" for resource, request in requests.items()]
        lines += [f"VARS {node} APPEND {' '.join(_variables(requests, size))}" for node, size in sizes]
    return "\n".join(lines) + "\n"


def _variables(requests: Requests, size: float | None) -> Iterator[str]:
    for resource, request in requests.items():
        command, unit = _COMMANDS[resource]
        amount = request.formula.at({} if size is None else {SIZE: size}) or request.largest
        yield f'{command}="{request.whole(amount, unit)}"'


def _title(task: str) -> str:
    """In quotes, so that no line break or closing backslash in the name reaches the next line."""
    return f"# Task {json.dumps(task, ensure_ascii=not task.isprintable())}"
