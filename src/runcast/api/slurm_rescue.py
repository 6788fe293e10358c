"""What a rescue does once it runs: `python -m runcast.api.slurm_rescue STORE CLUSTER JOBID [MINUTES]...`.

It is on a compute node, so it never opens the database. It exits with 1 if the job has failed for good.
"""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runcast.api.slurm_retry import last_attempts, succeed
from runcast.errors import RuncastError
from runcast.run import SIGNAL, Run
from runcast.schedulers.slurm import accounting, dependents, queue, rerun, rescue
from runcast.schedulers.slurm.dependents import Succession
from runcast.schedulers.slurm.ledger import CutJob, Ledger
from runcast.schedulers.slurm.recipe import Recipe
from runcast.store import spool

_WATCH_S = 180.0  # the minute before the limit, Slurm's 30 s between looks at it, and KillWait, with room to spare
_LAG_S = 180.0
_POLL_S = 3.0


def run(ledger: Ledger, job_id: str, own_id: str, later: Sequence[int]) -> int:
    """If the job outlasts this watch, a new rescue takes this one's place, for the `later` ones."""
    if not (record := ledger.record(job_id)):
        raise RuncastError(f"the store has no record of job {job_id}.")
    recipe = Recipe(**record.submission.recipe)
    if not _watch(job_id, own_id):
        _pass_on(Succession(own_id, {own_id: rescue.arm(ledger, job_id, recipe, later)}))
        return 0
    states = _final_states(job_id)
    if set(states.values()) == {"COMPLETED"}:
        return 0
    done = dependents.succession_of(ledger, job_id)
    if killed := [member for member in _killed_by_us(job_id, record, states) if member not in done.reruns]:
        new_id = recipe.submit(recipe.again(rerun.only(killed, recipe.request())))
        try:
            job = replace(record.submission.run, id=new_id, submitted=time.time())
            spool.write(ledger.store, replace(record.submission, run=job))
        finally:  # the rerun is in the queue, whatever the disk says
            succeed(ledger, dict.fromkeys(killed, new_id), record.submission.run.task, own_id)
    elif done.reruns:  # by `retry`, which was quicker
        _pass_on(done._replace(job=own_id))
    return 0 if killed or done.reruns else 1


def _watch(job_id: str, own_id: str) -> bool:
    """Hold back the job's dependents until it has ended. False if it goes on for longer than we may wait."""
    deadline = time.monotonic() + _WATCH_S
    while True:
        jobs = queue.queued()
        others = [job for job in jobs if job.id != own_id]
        dependents.update(others, lambda text, _: dependents.gated(text, {job_id: own_id}.get), None)
        if all(job.job_id != job_id for job in jobs):
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_S)


def _pass_on(succession: Succession) -> None:
    others = [job for job in queue.queued() if job.name != queue.RESCUE]
    dependents.update(others, lambda text, index: dependents.moved(text, index, succession), None)


def _final_states(job_id: str) -> dict[str, str]:
    deadline = time.monotonic() + _LAG_S
    while time.monotonic() < deadline:
        if accounting.field(job_id, "State") and not accounting.unsettled(job_id):
            states = accounting.field(job_id, "State")
            if not {"PENDING", "RUNNING"} & set(states.values()):
                return states
        time.sleep(_POLL_S)
    raise RuncastError(f"Slurm's accounts don't say how job {job_id} ended.")


def _killed_by_us(job_id: str, record: CutJob, states: dict[str, str]) -> list[str]:
    ends, codes = (accounting.field(job_id, name) for name in ("End", "ExitCode"))
    runs = last_attempts(job_id, None, set())
    over_memory = {member for member, run in runs.items() if run.ran_out_of("memory")}  # Slurm may call that cancelled
    cancelled = {member for member, state in states.items() if state.startswith("CANCELLED")} - over_memory
    if any(ends.get(member) == max(ends.values()) for member in cancelled):
        return []  # its user called the whole array off
    return [member for member, run in runs.items() if _is_ours(run, codes.get(member, ""), record)]


def _is_ours(run: Run, exit_code: str, record: CutJob) -> bool:
    if exit_code == "9:0" and SIGNAL in run.observed and not run.is_over_its_memory:
        return False  # `exit 9` fails in just that way, and nobody is here to judge
    resource = rerun.ran_out_of(run, exit_code)
    return bool(resource and record.cut_that_killed(resource, run.limit(resource) or 0))


if __name__ == "__main__":
    _store, _cluster, _job_id, *_later = sys.argv[1:]
    _own_id = os.environ["SLURM_JOB_ID"]
    rescue.restore_environment()
    sys.exit(run(Ledger(Path(_store), _cluster), _job_id, _own_id, list(map(int, _later))))
