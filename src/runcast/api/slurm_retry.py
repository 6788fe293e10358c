"""Submitting a killed job again, with more of what it ran out of."""

import re
import shlex
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from runcast import settings as configured
from runcast.errors import InputError, listed
from runcast.resources import RESOURCES, Resource
from runcast.run import NO_LIMIT_S, Run, current_user
from runcast.schedulers.slurm import accounting, dependents, limits, queue, recovery, rerun, site_cache
from runcast.schedulers.slurm.dependents import Succession
from runcast.schedulers.slurm.ledger import Ledger
from runcast.schedulers.slurm.programs import SlurmError
from runcast.schedulers.slurm.recipe import Recipe
from runcast.schedulers.slurm.site import Partition
from runcast.store import spool
from runcast.store.database import Store, open_store
from runcast.store.folder import StorePath
from runcast.store.spool import Submission

_JOB_ID = re.compile(r"\d+(_\d+)?", re.ASCII)
_LAG_S = 15.0  # how long we wait for the accounts to catch up with the queue
_LONGEST_WAIT_S = 90 * 86400.0  # from a submission to its last requeue


class Retried(NamedTuple):
    """One resubmission: the killed job or members, their limit before and after (seconds, or bytes a node).

    `new_id` is None for a dry run. `followers` are the jobs that waited for the killed one, and now wait for this.
    """

    killed: Sequence[str]
    resource: Resource
    before: float
    after: float
    command: Sequence[str]
    new_id: str | None
    warnings: Sequence[str]
    followers: Sequence[str] = ()


def retry(
    job_id: str, *, factor: float = 2.0, dry_run: bool = False, force: bool = False, store: StorePath = None
) -> list[Retried]:
    """Resubmit a job that ran out of time or memory, or an array's members that did, with `factor` times as much.

    `force` resubmits what was retried before, and trusts a guess at the line of a job that we didn't submit.
    """
    if not _JOB_ID.fullmatch(job_id):
        raise InputError(f'"{job_id}" is no job id. Give one such as 1234, or 1234_7 for one member of an array.')
    if not 1 < factor <= 100:
        raise InputError(f"a factor of {factor:g} is out of range. Give one above 1 and at most 100, such as 2.")
    settings = configured.load()
    with open_store(store, write=not dry_run) as opened:
        ours = opened.submission(queue.job_id_of(job_id))
        cluster = ours.run.cluster if ours else None
        killed = _killed(job_id, cluster, None if force else opened)
        first = next(iter(killed.values()))[0]
        if ours and (first.submitted or 0) - (ours.run.submitted or 0) > _LONGEST_WAIT_S:
            ours = None  # the id has been used again
        recipe, certain = (
            (Recipe(**ours.recipe).restored(accounting.field(job_id, "SubmitLine").popitem()[1]), True)
            if ours
            else recovery.recover(first)
        )
        partition = (
            site_cache.remembered(opened.folder, cluster, keep=not dry_run).partition(first.machine) or Partition()
        )
        warnings = list(_warnings(recipe, ours is not None, certain))
        steps = [rerun.raised(*pair, recipe.request(), partition, settings, factor) for pair in killed.items()]
        lines = [recipe.again(step.changes) for step in steps]
        if not (certain or force or dry_run):
            raise InputError(
                f"job {job_id} wasn't submitted through runcast, and Slurm keeps its line without quotes. If this is "
                f"right, add --force; if not, mend it and run it in {recipe.folder}:"
                + "".join(f"\n  sbatch {shlex.join(line.words())}" for line in lines)
            )
        results = []
        for step, line in zip(steps, lines, strict=True):
            if new_id := None if dry_run else recipe.submit(line):
                _remember(opened, new_id, killed[step.resource], ours, recipe, partition)
            command = ["sbatch", *line.words()]
            results.append(Retried(step.ids, step.resource, step.before, step.after, command, new_id, warnings))
    if reruns := {member: each.new_id for each in results if each.new_id for member in each.killed}:
        ledger = Ledger(opened.folder, first.cluster or "")
        try:
            followers, stuck = succeed(ledger, reruns, ours.run.task if ours else first.task, cluster=cluster)
        except (SlurmError, OSError) as error:  # the reruns' ids must still be told
            warnings.append(f"jobs that wait for {job_id} may not follow the rerun: {error}")
            return results
        if stuck:
            warnings.append(
                f"{listed(stuck)} can't follow the rerun, and won't start until `scontrol update JobId=ID "
                "Dependency=...` says what to wait for."
            )
        results[-1] = results[-1]._replace(followers=followers)
    return results


def succeed(
    ledger: Ledger, new_jobs: Mapping[str, str], task: str, rescue: str | None = None, cluster: str | None = None
) -> tuple[list[str], list[str]]:
    """Note the new job of each killed member, and move the jobs that wait for them, or for their rescue.

    Gives the jobs that were moved, and those that this job still keeps from ever starting.
    """
    job_id = queue.job_id_of(next(iter(new_jobs)))
    reruns = {**dependents.succession_of(ledger, job_id).reruns}
    reruns |= {member: new + member.removeprefix(job_id) for member, new in new_jobs.items()}
    jobs = [job for job in queue.queued(cluster=cluster) if job.name != queue.RESCUE]
    waiting = [job.id for job in jobs if job.job_id == job_id and job.id not in reruns]
    states = accounting.field(job_id, "State", cluster=cluster)
    ended = [state for member, state in states.items() if member not in reruns and member not in waiting]
    succession = Succession(job_id, reruns, waiting, bool(set(ended) - {"COMPLETED", "PENDING"}))

    def rewrite(dependency: str, index: str) -> str:
        dependency = dependents.moved(dependency, index, succession)
        return dependents.moved(dependency, index, succession._replace(job=rescue)) if rescue else dependency

    moved, refused = dependents.update(jobs, rewrite, cluster)
    ledger.write(job_id, "rerun", succession)
    for new in set(new_jobs.values()):
        ledger.write(new, "task", task)
    failed = re.compile(rf":{job_id}(?:_[\d*]+)?\(failed\)")
    stuck = [job.job_id for job in jobs if failed.search(rewrite(job.dependency, job.id.partition("_")[2]))]
    return moved, list(dict.fromkeys(refused + stuck))


def _killed(job_id: str, cluster: str | None, store: Store | None) -> dict[Resource, list[Run]]:
    """The last attempts that ran out of something; with a store, only those that haven't been retried."""
    waiting = {job.id for job in queue.queued(ids=[job_id], cluster=cluster)}
    last = {member: run for member, run in last_attempts(job_id, cluster, waiting).items() if member not in waiting}
    if stranger := next((run.user for run in last.values() if run.user != current_user()), None):
        raise InputError(f"job {job_id} is {stranger}'s. Only its owner can retry it.")
    if any("+" in member for member in last):
        raise InputError(f"job {job_id} is heterogeneous, and retry can't raise one part of it. Resubmit it by hand.")
    codes = accounting.field(job_id, "ExitCode", cluster=cluster)
    killed = [(lack, run) for member, run in last.items() if (lack := rerun.ran_out_of(run, codes.get(member, "")))]
    if not killed:
        states = Counter(run.state for run in last.values()) + Counter({"still in the queue": len(waiting)})
        if not states:
            raise InputError(f"Slurm's accounts have no job {job_id} that ran. Check the id with sacct.")
        told = ", ".join(f"{count} {state}" if states.total() > 1 else state for state, count in states.items())
        raise InputError(f"job {job_id} didn't run out of time or memory ({told}), so there is nothing to retry.")
    reruns = [store and _rerun_of(run, store) for _, run in killed]
    if all(reruns):
        again = ", ".join(sorted(set(map(str, reruns))))
        raise InputError(f"job {job_id} was retried already, as {again}. Retry that, or add --force to do it again.")
    left = [pair for pair, done in zip(killed, reruns, strict=True) if not done]
    return {resource: runs for resource in RESOURCES if (runs := [run for lack, run in left if lack == resource])}


def last_attempts(job_id: str, cluster: str | None, waiting: set[str]) -> dict[str, Run]:
    deadline = time.monotonic() + _LAG_S
    while accounting.unsettled(job_id, cluster=cluster) - waiting and time.monotonic() < deadline:
        time.sleep(1)
    runs = sorted(accounting.of_jobs([job_id], cluster=cluster), key=lambda run: run.started or 0)
    return {run.id: run for run in runs if run.id and job_id in (run.id, queue.job_id_of(run.id))}


def _rerun_of(run: Run, store: Store) -> str | None:
    """A rescue can't write to the database, so its reruns are in the ledger alone."""
    rescued = dependents.succession_of(Ledger(store.folder, run.cluster or ""), queue.job_id_of(run.id or "")).reruns
    return store.note(_retried_key(run)) or rescued.get(run.id or "")


def _retried_key(run: Run) -> str:
    return f"retried {run.cluster} {run.id} {run.started}"


def _remember(
    store: Store, new_id: str, killed: Sequence[Run], ours: Submission | None, recipe: Recipe, partition: Partition
) -> None:
    """The rerun is the same task with the same features, and the user's request is still the first one."""
    first, asked = killed[0], limits.limits_of(recipe.request(), partition)
    run = replace(
        ours.run if ours else Run(task=first.task, source="sbatch", cluster=first.cluster, user=first.user),
        id=new_id,
        submitted=time.time(),
        user_requested_s=asked["time"].asked or NO_LIMIT_S,
        user_requested_memory_bytes=asked["memory"].asked or first.requested_memory_bytes,
    )
    spool.write(store.folder, replace(ours, run=run) if ours else Submission(run, recipe.stored()))
    with store.transaction():
        for member in killed:
            store.leave_note(_retried_key(member), new_id)


def _warnings(recipe: Recipe, ours: bool, certain: bool) -> Iterator[str]:
    if not ours:
        yield (
            "it wasn't submitted through runcast, so the rerun has today's environment and script, and the line in "
            f"Slurm's accounts{'' if certain else ', whose quotes are a guess'}."
        )
    if recipe.line.command and not recipe.script_is_unchanged():
        yield f"{recipe.line.command[0]} has changed or gone since. The rerun has the script as it was submitted."
    if variable := recipe.counts_members():
        yield f"the script reads {variable}, which in the rerun describes only the members that run again."
