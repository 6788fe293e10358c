"""A mistyped feature would pass for a missing one, and give a plausible, wrong answer. So it is an error."""

import difflib
from collections.abc import Container, Iterable, Sequence

from runcast.errors import InputError, suggestion
from runcast.features.encoding import FIELDS_AS_FEATURES, Column
from runcast.prediction.library import Library
from runcast.prediction.warnings import Caution
from runcast.run import RESOURCES, Job, Task


def _columns(library: Library, jobs: Iterable[Job]) -> dict[str, Column]:
    tasks = {Task(job.task, job.owner) for job in jobs}
    models = (library.model_for(task, resource) for task in tasks for resource in RESOURCES)
    return {column.name: column for model in models if model for column in model.encoding.columns}


def check_job(library: Library, job: Job, given: Container[str]) -> list[Caution]:
    """Refuses features that the task doesn't have, and warns of fields that none of its runs recorded."""
    stated = [name for name in FIELDS_AS_FEATURES if name in given]
    columns = _columns(library, [job] if job.features or stated else [])
    for name, value in job.features.items():
        if name not in columns:
            others = suggestion(name, columns) or " Its runs have none; `import --features` can add some."
            raise InputError(f'the task "{job.task}" has no feature "{name}".{others}')
        if isinstance(value, str) and columns[name].levels is None:
            raise InputError(f'{name} is a number, and "{value}" isn\'t. Give one such as 12, 48e6, 4GB or @FILE.')
    return [
        Caution("unknown_value", f"no run recorded its {name}, so that was not used. Import runs that do.")
        for name in stated
        if name not in columns
    ]


def check_header(library: Library, jobs: Sequence[Job], header: Sequence[str], place: str) -> None:
    """A table may carry any other columns, but not one that is nearly the name of a feature that it lacks."""
    if not (given := {name for job in jobs for name in job.features}):
        return
    columns = _columns(library, jobs)
    lacking = {name.lower(): name for name in columns if name not in given and name not in header}
    for name in sorted(given - set(columns)):
        if nearest := difflib.get_close_matches(name.lower(), lacking, n=1, cutoff=0.8):
            raise InputError(f'{place}: no task has a feature "{name}". Did you mean "{lacking[nearest[0]]}"?')
