"""What a job should do otherwise next time, in a line."""

import math
from collections.abc import Sequence
from dataclasses import replace

from runcast.engines import SLURM_MEMORY
from runcast.limits.policy import Reason
from runcast.prediction import cores
from runcast.prediction.answers import Prediction
from runcast.resources import KILLS, RESOURCES
from runcast.run import SIGNAL, Run
from runcast.schedulers.slurm import billing
from runcast.schedulers.slurm.site import Site
from runcast.units import counted

_WORTH_A_LINE = 0.5  # of a request
_WORTH_SAVING = 0.1
_FELT = 1.25


def on_cores(job: Run, runs: Sequence[Run], site: Site) -> str | None:
    """`runs` are the latest of its task."""
    partition = site.partition(job.machine)
    if not (idle := cores.idle_cores(runs, job.cpus)) or not partition:
        return None
    if partition.unit == "node":
        return f"it {idle.finding}: a partition that shares nodes would cost less"
    memory, threads = job.requested_memory_bytes or 0, max((node.threads for node in partition.nodes), default=1)
    enough = max(idle.enough, math.ceil(memory / (partition.most_per_cpu or math.inf)))
    given = min(math.ceil(enough / threads) * threads, idle.cpus)
    before, after = (billing.rate_in(site, partition, each) for each in (job, replace(job, cpus=given)))
    if given == idle.cpus:
        return None
    line = f"it {idle.finding}: ask for {counted(enough, 'CPU')}"
    if memory:
        line += f" and the same {SLURM_MEMORY.text(memory)} of memory"
    if (saved := 1 - after * idle.stretch(given) / before if before else 0) >= _WORTH_SAVING:
        line += f", to save {saved:.0%} of its cost"
    elif idle.stretch(given) > _FELT:
        return None
    return line + (f" (it may take {idle.stretch(given):.1f} times as long)" if idle.stretch(given) > _FELT else "")


def on_ended(
    job_id: str, members: Sequence[Run], on_its_cores: str | None, prediction: Prediction | None, is_cut: bool
) -> str:
    """What killed it, or else what wastes most. `prediction` is for the next job like it, which `is_cut` by runcast."""
    states = {run.state for run in members}
    if states & KILLS or any(SIGNAL in run.observed for run in members):
        lacked = " and ".join(name for name in RESOURCES if any(run.ran_out_of(name) for run in members))
        if not lacked:
            return f"it was killed, perhaps for memory: if so, `runcast retry {job_id}` runs it again with more"
        return f"it ran out of {lacked}: `runcast retry {job_id}` runs it again with more"
    if not members:
        return "it never started"
    if not (done := [run for run in members if run.state == "completed"]):
        return "it didn't complete, so it doesn't show what it needs"
    if on_its_cores:
        return on_its_cores
    for resource, row in RESOURCES.items() if prediction else ():
        assert prediction
        ask, limit = prediction.asks[resource], max(run.limit(resource) or 0 for run in done)
        needed = max(run.used(resource) or 0 for run in done)
        if ask.reason == Reason.CUT and ask.amount and needed < ask.amount < _WORTH_A_LINE * limit:
            command = "runcast sbatch --lower-memory" if row.is_peak else "runcast sbatch"
            return f"`{command}` would ask for {row.show_limit(ask.amount)} instead of {row.show(limit)}"
    if (once := cores.idle_cores(done, done[0].cpus, fewest=1)) and once.runs < cores.FEWEST_RUNS and once.cpus > 2:
        return f"it {once.finding}: if the next runs do too, ask for {counted(once.enough, 'CPU')}"
    is_roomy = all((run.runtime_s or 0) < _WORTH_A_LINE * (run.requested_s or math.inf) for run in done)
    if is_roomy and not is_cut and prediction and (why := prediction.asks["time"].why):
        return f"no lower limit is advised yet: {why}"
    return "nothing to change"
