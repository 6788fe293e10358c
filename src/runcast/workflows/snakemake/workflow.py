"""The jobs of a dry run as a workflow, with the features that they will be recorded with."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from runcast.measurement.wrapped import wrapped_in_script
from runcast.prediction.questions import job_of
from runcast.run import Task, Value
from runcast.workflows.files import Files
from runcast.workflows.graph import Step, Workflow
from runcast.workflows.names import listed
from runcast.workflows.snakemake.jobs import Announced, job_of_rule, predecessor


def workflow_of_plan(name: str, jobs: Sequence[Announced]) -> Workflow:
    """From jobs with their parents first. A step's id is its rule and wildcards."""
    files, steps = Files(), []
    writers: dict[str, Step] = {}
    for planned in (job for job in jobs if not job.idle):
        inputs, outputs = _paths(planned, planned.inputs), _paths(planned, planned.outputs)
        parents = [writers[path].id for path in inputs if path in writers]
        if not _up_to_date(outputs, inputs, files):
            files.stale.update(outputs)
        job = job_of_rule(planned.rule, planned.wildcards, planned.threads, files.counted(inputs))
        step_id = job.name or job.task
        if wrapped := wrapped_in_script(planned.script):
            inputs = _paths(planned, wrapped.inputs)
            job = job_of(Task(wrapped.task), {"cpus": job.cpus or 1.0, **files.described(inputs), **wrapped.values})
        job = replace(job, features={**_origin(inputs, writers, files.sizes), **job.features})
        steps.append(Step(step_id, job, parents, inputs, outputs))
        writers |= dict.fromkeys(outputs, steps[-1])
    notes = []
    if checkpoints := [job.rule for job in jobs if job.checkpoint]:
        notes.append(f"the jobs that follow the checkpoint {listed(checkpoints)} aren't known yet, and are left out.")
    if not steps:
        notes.append("Snakemake has nothing to do. To forecast every job, add `-- --forceall`.")
    return Workflow(name, steps, files.sizes, tuple(notes))


def _paths(job: Announced, paths: Sequence[str]) -> list[str]:
    return [os.path.normpath(os.path.join(job.folder, path)) for path in paths]


def _up_to_date(outputs: Sequence[str], inputs: Sequence[str], files: Files) -> bool:
    """Whether what an earlier execution left came from these same inputs, and so has the size that it will have."""
    try:
        newest = max(map(os.path.getmtime, inputs), default=0.0)
        return files.stale.isdisjoint(inputs) and all(os.path.getmtime(path) >= newest for path in outputs)
    except OSError:
        return False


def _origin(inputs: Sequence[str], writers: Mapping[str, Step], sizes: Mapping[str, float]) -> dict[str, Value]:
    """The provenance that the store will work out from the files."""
    parents = [writers[path].job for path in inputs if path in writers]
    if not parents:
        return {"dataset": os.path.basename(max(inputs, key=lambda path: sizes.get(path, 0)))} if inputs else {}
    datasets = sorted({str(job.features["dataset"]) for job in parents if "dataset" in job.features})
    return predecessor(job.task for job in parents) | ({"dataset": "+".join(datasets)} if datasets else {})
