"""Arranging for a job that our limit kills to run again: one small job, which waits for it in the queue.

Requeueing would keep the job's id, but it replaces the kill in the accounts with REQUEUED, is possible only for
MinJobAge, and leaves `afterok` on an array failed for good. So the rerun is a new job, and dependents are moved.
"""

import json
import os
from collections.abc import Sequence

from runcast.schedulers.slurm import dependents, programs, queue
from runcast.schedulers.slurm.ledger import Cut, Ledger
from runcast.schedulers.slurm.recipe import Recipe
from runcast.schedulers.slurm.request import Request, parse_time
from runcast.schedulers.slurm.site import Site

_SCRIPT = '#!/bin/sh\nexec "$@"\n'
_SIZE = ("--nodes=1", "--ntasks=1", "--time=10", "--mem=500M")
_KEPT = "RUNCAST_SUBMITTED_WITH"
_SET_IN_A_JOB = ("SLURM", "TMPDIR", "HOSTNAME", "ENVIRONMENT")


def obstacle(request: Request, recipe: Recipe, site: Site) -> str | None:
    """Why a kill of this job couldn't be mended."""
    if site.cancels_dependents:
        return "this site cancels a killed job's dependents (kill_invalid_depend)"
    if "wait" in request or "SBATCH_WAIT" in os.environ:
        return "--wait would end at the kill"
    if "no-requeue" in request or "SBATCH_NO_REQUEUE" in os.environ:
        return "--no-requeue says that it must not run twice"
    if "singleton" in (request.get("dependency") or ""):
        return "the next job of its name would start before the rerun"
    if "clusters" in request:
        return "another cluster may not have this installation and store"
    if variable := recipe.counts_members():
        return f"the script reads {variable}, which would differ in a rerun"
    return None


def watches(cuts: Sequence[Cut], request: Request) -> list[int]:
    """When a rescue should look in, in minutes from the start of the job, or of an array's last member.

    `afterany` and `afternotok` jobs from plain sbatch start at the kill, unless it has made them wait by then. A job's
    timeout can be foreseen; a memory kill, or an earlier member's timeout, may come at any moment.
    """
    limits = [parse_time(cut.option.partition("=")[2]) or 60 for cut in cuts if cut.resource == "time"]
    minutes = {round(limit / 60) - 1 for limit in limits}
    if "array" in request or any(cut.resource == "memory" for cut in cuts):
        minutes.add(0)
    return sorted(minutes)


def arm(ledger: Ledger, job_id: str, recipe: Recipe, minutes: Sequence[int]) -> str:
    """Submit the job's rescue, and give its id. It starts at the first of these `watches`, or when the job ends."""
    wake = [f"afterany:{job_id}", *(f"after:{job_id}+{m}" if m else f"after:{job_id}" for m in minutes[:1])]
    request = recipe.request()
    # A GPU partition may refuse a job without GPUs, or keep it pending.
    shared = ("account", "wckey") if request.gpus else ("account", "wckey", "partition", "qos", "reservation")
    theirs = {f"SBATCH_{name.upper()}" for name in shared}
    environment = {k: v for k, v in recipe.environment().items() if k in theirs or not k.startswith("SBATCH_")}
    environment[_KEPT] = json.dumps({k: v for k, v in environment.items() if k.startswith(_SET_IN_A_JOB)})
    program = [*programs.PYTHON, "-m", "runcast.api.slurm_rescue", str(ledger.store), ledger.cluster, job_id]
    arguments = [
        *(f"--job-name={queue.RESCUE}", f"--comment=runcast:rescues={job_id}", f"--dependency={'?'.join(wake)}"),
        *(*_SIZE, "--export=ALL", "--open-mode=append"),
        f"--output={str(ledger.path(job_id, 'log')).replace('%', '%%')}",
        *(f"--{name}={request.get(name)}" for name in shared if name in request),
    ]
    rescue = queue.submit(
        [*arguments, "/dev/stdin", *program, *map(str, minutes[1:])], _SCRIPT, environment=environment
    )
    ledger.write(job_id, "rescue", rescue)
    return rescue


def restore_environment() -> None:
    """In a rescue: the rerun gets the submitter's variables, and none that describe the rescue's own allocation."""
    for name in [name for name in os.environ if name.startswith(_SET_IN_A_JOB)]:
        del os.environ[name]
    os.environ.update(json.loads(os.environ.pop(_KEPT)))


def followed(request: Request, ledger: Ledger) -> dict[str, str]:
    """The options to change in a new job, so that it follows the reruns of the jobs that have a rescue."""
    dependency = request.get("dependency") or ""
    rescues = {job: rescue for job in dependents.targets(dependency) if (rescue := ledger.read(job, "rescue"))}
    for job in list(rescues):
        if (succession := dependents.succession_of(ledger, job)).reruns:
            dependency = dependents.moved(dependency, "", succession)
            del rescues[job]
    changes = {"dependency": dependents.gated(dependency, rescues.get)}
    if rescues and (request.get("kill-on-invalid-dep") or "").lower() == "yes":
        changes["kill-on-invalid-dep"] = "no"
    return {name: value for name, value in changes.items() if value != request.get(name)}


def undo(job_id: str, cuts: Sequence[Cut], cluster: str) -> bool:
    """Give a job its user's limits back. Slurm lets its owner do that only while it is pending."""
    fields = [cut.undo for cut in cuts if cut.undo]
    if len(fields) < len(cuts):
        return False
    try:
        programs.ask(["scontrol", "update", f"JobId={job_id}", *fields], cluster=cluster, patience_s=20)
    except programs.SlurmError:
        return False
    return True
