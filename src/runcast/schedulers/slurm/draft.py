"""A submission, understood: its script, what it asks for, its task and its features."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from runcast.errors import InputError, suggestion
from runcast.measurement.wrapped import wrapped_in_script
from runcast.prediction.questions import parse_text
from runcast.resources import Resource
from runcast.run import FIELDS, Job, Value, current_user
from runcast.schedulers.slurm import allocation, features, limits, options, recipe, request, script
from runcast.schedulers.slurm.options import Line
from runcast.schedulers.slurm.recipe import Recipe
from runcast.schedulers.slurm.request import Request
from runcast.schedulers.slurm.script import Script
from runcast.schedulers.slurm.site import Partition

_TAKES_VALUE = {"--task": True, "--risk": True, "--lower-memory": False, "--thrifty": False}


class Change(NamedTuple):
    """`asked` is the user's limit or the partition's default. `option` is what we add; None leaves it alone."""

    resource: Resource
    asked: float | None
    reason: str
    option: str | None = None


class Draft(NamedTuple):
    """`wishes` are the options on #RUNCAST lines, and `unknown` the features there that have no value yet."""

    task: str
    features: Mapping[str, Value]
    unknown: Sequence[str]
    wishes: Mapping[str, str]
    request: Request
    recipe: Recipe

    def job(self, partition: Partition, cluster: str) -> Job:
        """As the accounts would show it had the user submitted it unchanged."""
        asked, given = limits.limits_of(self.request, partition), allocation.expected(self.request, partition)
        return Job(
            task=self.task,
            source="sbatch",
            cluster=cluster,
            user=current_user(),
            machine=partition.name,
            requested_s=asked["time"].asked,
            requested_memory_bytes=asked["memory"].asked,
            cpus=given.cpus,
            gpus=self.request.gpus,
            nodes=self.request.nodes,
            features=self.features,
        )


def reads_stdin(line: Line) -> bool:
    return not line.command and not {"wrap", "help", "usage", "version"} & set(line.values)


def read(line: Line, stdin: bytes | None) -> Draft:
    """Raises InputError for a submission that we can't be sure of understanding."""
    source = _script_of(line, stdin)
    directives = source.directives()
    asked = request.resolve(line, os.environ, directives)
    if options.NEXT_COMPONENT in asked:
        raise InputError("the parts of a heterogeneous job have no history of their own")
    if source.has_foreign_directives and "ignore-pbs" not in asked and "SBATCH_IGNORE_PBS" not in os.environ:
        raise InputError("the script has #PBS or #BSUB lines, which runcast doesn't read")
    program, *arguments = line.command or features.main_command(source.text) or ["wrap" if stdin is None else "sbatch"]
    folder = Path(asked.get("chdir") or "").absolute()
    exported = features.exported(asked.get("export"))
    wishes, assignments = _sorted_notes(source.notes())
    fill = partial(features.expand, arguments=arguments, variables=os.environ | exported)
    declared, unknown = _declared({name: fill(text) for name, text in assignments.items()}, folder)
    if inside := wrapped_in_script(source.text):  # its runs will have these features, so the job must have them too
        declared = features.of_wrapped(inside, fill, folder) | declared
    found = features.of_arguments([*arguments, *(f"{name}={value}" for name, value in exported.items())], folder)
    return Draft(
        task=_text(fill(wishes.get("task", "")) or asked.get("job-name") or Path(program).name),
        features=found | declared,
        unknown=unknown,
        wishes=wishes,
        request=asked,
        recipe=Recipe(line.words(), os.getcwd(), source.text, recipe.variables_of(source.text, os.environ)),
    )


def _script_of(line: Line, stdin: bytes | None) -> Script:
    if line.command:
        if found := script.find(line.command[0], Path.cwd(), line.values.get("chdir")):
            return found
        raise InputError(f"can't read {line.command[0]} ahead of sbatch")
    if "wrap" in line.values:
        return Script(line.values["wrap"])
    if stdin is None:
        raise InputError("there is no script to read")
    return Script(os.fsdecode(stdin))


def _sorted_notes(notes: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The options and the NAME=VALUE pairs of the #RUNCAST lines."""
    wishes, assignments, words = {}, {}, iter(notes)
    for word in words:
        name, joined, value = word.partition("=")
        if name in _TAKES_VALUE:
            wishes[name[2:]] = value if joined or not _TAKES_VALUE[name] else next(words, "")
        elif joined and name and not name.startswith("-") and f"--{name}" not in _TAKES_VALUE:
            assignments[name] = value
        else:
            raise InputError(f'"{word}" on a #RUNCAST line is no option or NAME=VALUE.{suggestion(name, _TAKES_VALUE)}')
    return wishes, assignments


def _declared(assignments: Mapping[str, str | None], folder: Path) -> tuple[dict[str, Value], list[str]]:
    """The values, and the names that have none: an unset variable, or a file that an earlier job has yet to write."""
    known, unknown = {}, []
    for name, text in assignments.items():
        if name in FIELDS:
            raise InputError(f'"{name}" on a #RUNCAST line is a field of every run. Give the feature another name')
        path = folder / os.path.expanduser(text[1:]) if text and text.startswith("@") else None
        if not text or (path and not os.path.exists(path)):
            unknown.append(name)
        else:
            known[name] = parse_text(name, f"@{path}" if path else _text(text))
    return known, unknown


def _text(word: str) -> str:
    """An argument need not be UTF-8, but the store's text must."""
    return os.fsencode(word).decode(errors="replace")
