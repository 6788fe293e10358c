"""Submitting a job with predicted limits. Whatever goes wrong on our side, the job is submitted."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from runcast import settings as configured
from runcast.errors import InputError, RuncastError
from runcast.run import Run, current_user
from runcast.schedulers.slurm import background, draft, options, programs, queue, script, site
from runcast.schedulers.slurm.draft import Change, Draft
from runcast.schedulers.slurm.limits import NO_LIMIT_S
from runcast.settings import Settings
from runcast.store import spool
from runcast.store.folder import StorePath, check_writable, locate, prepare
from runcast.units import parse_number

# Not a timeout: then the job may be in the queue after all, and would run twice.
_REFUSED_LIMITS = re.compile(
    rb"(?:job submission failed|allocation failure).*"
    rb"(?:time limit|memory|policy|node configuration|unspecified error|permission denied)",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What would be submitted. `obstacle` says why nothing could be decided, if so."""

    arguments: Sequence[str]
    stdin: bytes | None = None
    decisions: Sequence[Change] = ()
    warnings: Sequence[str] = ()
    obstacle: str | None = None
    draft: Draft | None = None
    folder: Path | None = None
    cluster: str | None = None
    settings: Settings | None = None

    @property
    def changes(self) -> list[str]:
        return [decision.option for decision in self.decisions if decision.option]

    @property
    def command(self) -> list[str]:
        return ["sbatch", *self.changes, *self.arguments]


def own_options(words: Sequence[str]) -> tuple[dict[str, str], list[str], bool]:
    """Every option's value; the arguments without runcast's own; and whether the script comes on stdin."""
    line, ours = options.parse(words, script.is_script), options.OUR_FLAGS | options.OUR_VALUES
    for name, value, _ in line.options:
        if name in ours and bool(value) == (name in options.OUR_FLAGS):
            raise InputError(f"--{name} takes {'no' if value else 'a'} value. See `runcast sbatch --help`.")
    return line.values, line.words(ours), draft.reads_stdin(line)


def plan(
    arguments: Sequence[str],
    stdin: bytes | None = None,
    *,
    risk: float | None = None,
    lower_memory: bool = False,
    thrifty: bool = False,
    dry_run: bool = False,
    store: StorePath = None,
) -> Plan:
    """Decide on the limits for `sbatch ARGUMENTS`, with `stdin` as the script if they name none.

    It reads published models only. It doesn't fail: a plan with an `obstacle` submits the job unchanged.
    """
    so_far = Plan(arguments=arguments, stdin=stdin)
    try:
        so_far = replace(so_far, draft=(read := draft.read(options.parse(arguments, script.is_script), stdin)))
        folder = locate(store)
        # If we couldn't remember the user's request, models would learn from our limit.
        (check_writable if dry_run else prepare)(folder)
        so_far = replace(so_far, folder=folder)
        so_far = replace(so_far, settings=(settings := _settings(read, risk, lower_memory)))
        if "," in (cluster := read.request.get("clusters") or "") or cluster == "all":
            raise InputError("Slurm chooses among several clusters")
        where = site.remembered(folder, cluster or None, keep=not dry_run)
        so_far = replace(so_far, cluster=where.cluster)
        if "quiet" in read.request and read.request.settings["quiet"].origin == "script":
            raise InputError("with --quiet in the script, sbatch doesn't tell the job's id")
        from runcast.schedulers.slurm.advice import advise  # here, so that even a broken numpy is only an obstacle

        decisions, warnings = advise(read, where, folder, settings, thrifty or "thrifty" in read.wishes)
    except Exception as error:
        return replace(so_far, obstacle=_told(error))
    return replace(so_far, decisions=decisions, warnings=warnings)


def submit(
    planned: Plan, on_stdout: Callable[[bytes], None], on_stderr: Callable[[bytes], None], warn: Callable[[str], None]
) -> int:
    """Run sbatch, handing over its lines as they come, and give its exit status. A sync follows in the background."""
    line = options.parse(planned.arguments, script.is_script)
    hushed = "quiet" in line.values and planned.folder is not None  # we need the id, so the silence is ours to keep
    receipts, complaints = [], []

    def heard(output: bytes) -> None:
        if receipt := queue.parse_receipt(output):
            receipts.append(receipt)
            try:
                _remember(planned, *receipt)
            except Exception as error:
                warn(f"the job is submitted, but runcast can't follow it up: {_told(error)}.")
        if not (hushed and receipt):
            on_stdout(output)

    def complained(output: bytes) -> None:
        complaints.append(output)
        on_stderr(output)

    command = ["sbatch", *planned.changes, *line.words({"quiet"} if hushed else ())]
    status = programs.relay(command, planned.stdin, heard, complained)
    if status and planned.changes and not receipts and any(map(_REFUSED_LIMITS.search, complaints)):
        warn(f"sbatch refused the job with {' '.join(planned.changes)}, so it is submitted again, unchanged.")
        return submit(replace(planned, decisions=()), on_stdout, on_stderr, warn)
    return status


def _settings(read: Draft, risk: float | None, lower_memory: bool) -> Settings:
    """A flag beats a #RUNCAST line, which beats the files."""
    if risk is None and "risk" in read.wishes and (risk := parse_number(read.wishes["risk"])) is None:
        raise InputError(f'"--risk {read.wishes["risk"]}" on a #RUNCAST line is no number. Give one such as 0.05')
    settings = configured.load(risk)
    return settings._replace(lower_memory=lower_memory or "lower-memory" in read.wishes or settings.lower_memory)


def _remember(planned: Plan, job_id: str, cluster: str | None) -> None:
    if not planned.draft or not planned.folder:
        return
    cluster = cluster or planned.cluster
    asked = {decision.resource: decision.asked for decision in planned.decisions if decision.option}
    run = Run(
        task=planned.draft.task,
        id=job_id,
        cluster=cluster,
        source="sbatch",
        user=current_user(),
        submitted=time.time(),
        user_requested_s=asked["time"] or NO_LIMIT_S if "time" in asked else None,
        user_requested_memory_bytes=asked.get("memory"),
        features=planned.draft.features,
    )
    spool.write(planned.folder, spool.Submission(run, asdict(planned.draft.recipe), planned.draft.members))
    if cluster and planned.settings:
        background.start_sync(planned.folder, cluster, planned.settings.sync_interval)


def _told(error: Exception) -> str:
    if isinstance(error, RuncastError | OSError):
        return str(error).rstrip(".")
    return f"a fault in runcast itself ({error!r})"
