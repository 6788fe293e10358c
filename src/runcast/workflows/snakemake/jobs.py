"""A job as Snakemake's log announces it. The recorder, the forecast and the resource functions describe it alike."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from runcast import units
from runcast.run import Job, Value

ASKED_ABOUT: set[str] = set()
"""The rules that called a resource function in this process. If any did, the recorder has the models retrained."""

_REMARK = re.compile(r" \((?:pipe|service|nodelocal|cached|(?:before )?update|access: [^()]*|[^()]*storage[^()]*)\)$")


class Announced(NamedTuple):
    """Paths are as the workflow gives them, so most are relative to `folder`."""

    number: int
    rule: str
    wildcards: Mapping[str, str]
    threads: int
    folder: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    script: str
    local: bool
    checkpoint: bool
    idle: bool  # it only names targets, as `all` does


def announced(record: Any, folder: str) -> Announced:
    """From the log record of a `job_info` event."""
    inputs, outputs = (tuple(_REMARK.sub("", str(path)) for path in paths) for paths in (record.input, record.output))
    return Announced(
        number=record.jobid,
        rule=record.rule_name,
        wildcards={name: str(value) for name, value in record.wildcards.items()},
        threads=int(record.threads),
        folder=folder,
        inputs=inputs,
        outputs=outputs,
        script=record.shellcmd or "",
        local=bool(record.local),
        checkpoint=bool(record.is_checkpoint),
        idle=not (outputs or record.log or record.shellcmd),
    )


def job_of_rule(rule: str, wildcards: Mapping[str, str], threads: int, known: Mapping[str, Value]) -> Job:
    """`known` has the features of its inputs."""
    features = {name: units.parse_value(text, name) for name, text in wildcards.items()}
    name = f"{rule} ({', '.join(f'{key}={text}' for key, text in wildcards.items())})" if wildcards else rule
    return Job(task=rule, name=name, source="snakemake", cpus=float(threads) or None, features={**features, **known})


def predecessor(tasks: Iterable[str]) -> dict[str, Value]:
    """The feature, as the store's provenance spells it."""
    return {"predecessor": "+".join(names)} if (names := sorted(set(tasks))) else {}
