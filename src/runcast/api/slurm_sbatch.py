"""Submitting a job with predicted limits. Whatever goes wrong on our side, the job is submitted."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from runcast.engines import SLURM
from runcast.errors import InputError
from runcast.resources import Resource
from runcast.run import RISK, THRIFTY_RISK, stem
from runcast.schedulers.slurm import draft, options, programs, queue, script, site, site_cache
from runcast.schedulers.slurm.aftercare import cause_of
from runcast.schedulers.slurm.draft import Change, Draft
from runcast.schedulers.slurm.kills import Inquiry
from runcast.schedulers.slurm.ledger import Cut, Ledger
from runcast.schedulers.slurm.limits import JobLimit, limits_of
from runcast.schedulers.slurm.plan import Plan as Plan
from runcast.schedulers.slurm.request import parse_memory, parse_time
from runcast.settings import Settings
from runcast.store import spool
from runcast.store.folder import MODELS, StorePath, check_writable, locate, prepare

_KEEPS_WAITING = (
    "--kill-on-invalid-dep is turned off, as it would cancel this job before a rescue could rerun the one that it "
    "waits for. If that one fails by itself, this one stays pending."
)
_HINT_EVERY_S = 7 * 86400.0
_LOOK_EVERY_S = 60.0  # for a sooner start, so that a loop of submissions doesn't load the controller
_SCONTROLS_NAMES = {"time": "TimeLimit", "mem": "MinMemoryNode", "mem-per-cpu": "MinMemoryCPU"}
# Not a timeout: then the job may be in the queue after all, and would run twice.
_REFUSED_LIMITS = re.compile(
    rb"(?:job submission failed|allocation failure).*"
    rb"(?:time limit|memory|policy|node configuration|unspecified error|permission denied)",
    re.IGNORECASE,
)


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
    rescue: bool = False,
    advise_only: bool = False,
    dry_run: bool = False,
    looks_around: bool = True,
    store: StorePath = None,
) -> Plan:
    """Decide on the limits for `sbatch ARGUMENTS`, with `stdin` as the script if they name none.

    It reads published models only. It doesn't fail: a plan with an `obstacle` submits the job unchanged.
    `looks_around` is for a partition that would start it sooner, which may take two seconds.
    """
    so_far = Plan(arguments=arguments, stdin=stdin)
    try:
        so_far = replace(so_far, draft=(read := draft.read(options.parse(arguments, script.is_script), stdin)))
        if "off" in read.wishes:
            return Plan(arguments=arguments, stdin=stdin)
        folder = locate(store)
        # If we couldn't remember the user's request, models would learn from our limit.
        (check_writable if dry_run else prepare)(folder)
        so_far = replace(so_far, folder=folder)
        settings = read.settings(risk, lower_memory=lower_memory, rescue=rescue, advise_only=advise_only)
        so_far = replace(so_far, settings=settings)
        if read.request.names_several_clusters:
            raise InputError("Slurm chooses among several clusters")
        where = site_cache.remembered(folder, read.request.get("clusters") or None, keep=not dry_run, hurried=True)
        ledger = Ledger(folder, where.cluster)
        so_far = replace(so_far, cluster=where.cluster, dependency=_dependency(read, ledger, settings))
        if "quiet" in read.request and read.request.settings["quiet"].origin == "script":
            raise InputError("with --quiet in the script, sbatch doesn't tell the job's id")
        limits = limits_of(read.request, where.partition(read.request.get("partition")) or site.Partition())
        is_open = not limits["time"].fixed or (settings.lower_memory and not limits["memory"].fixed)
        # Slurm answers while numpy loads.
        inquiry = Inquiry(ledger, keep=not dry_run) if is_open and (folder / MODELS).exists() else None
        from runcast.schedulers.slurm.advice import advise  # here, so that even a broken numpy is only an obstacle

        unseen = inquiry.unseen(read.task, read.recipe.job_name()) if inquiry else {}
        unfinished = inquiry.unfinished(read.recipe.job_name()) if inquiry else 0
        thrifty |= "thrifty" in read.wishes
        so_far = replace(so_far, terms={THRIFTY_RISK if thrifty else RISK: settings.risk})
        decisions, warnings = advise(read, where, folder, settings, thrifty, unseen, unfinished)
        if "kill-on-invalid-dep" in so_far.dependency:
            warnings.append(_KEEPS_WAITING)
        so_far = replace(so_far, decisions=decisions, warnings=warnings, cuts=list(_cuts(decisions, limits)))
        if so_far.cuts and (why := _why_not_cut(read, where, settings, inquiry)):
            cut = {each.resource for each in so_far.cuts}
            kept = [Change(each.resource, each.asked, why) if each.resource in cut else each for each in decisions]
            return replace(so_far, decisions=kept, cuts=(), hints_at_memory=settings.lower_memory)
        so_far = replace(so_far, sooner=_sooner(so_far, where, ledger, keep=not dry_run) if looks_around else None)
        if dry_run or settings.lower_memory or len({each.reason for each in decisions}) == 1:
            return so_far
        return replace(so_far, hints_at_memory=_hint_is_due(ledger, read.task, _HINT_EVERY_S))
    except Exception as error:
        return replace(so_far, decisions=(), cuts=(), obstacle=cause_of(error))


def submit(
    planned: Plan, on_stdout: Callable[[bytes], None], on_stderr: Callable[[bytes], None], warn: Callable[[str], None]
) -> int:
    """Run sbatch, handing over its lines as they come, and give its exit status. A sync follows in the background."""
    line = options.parse(planned.command[1:], script.is_script)
    hushed = "quiet" in line.values and planned.folder is not None  # we need the id, so the silence is ours to keep
    unchanged = replace(planned, decisions=(), cuts=())
    receipts, complaints, reserved = [], [], None

    def heard(output: bytes) -> None:
        if receipt := queue.parse_receipt(output):
            receipts.append(receipt)
            _follow_up(planned, reserved, *receipt, warn)
        if not (hushed and receipt):
            on_stdout(output)

    def complained(output: bytes) -> None:
        complaints.append(output)
        on_stderr(output)

    with ExitStack() as stack:
        if planned.changes and planned.draft and planned.folder and planned.cluster is not None:
            try:
                reserved = stack.enter_context(Ledger(planned.folder, planned.cluster).reserved(planned.record()))
            except Exception as error:
                warn(f"your request can't be remembered, so the job is submitted unchanged: {cause_of(error)}.")
                return submit(unchanged, on_stdout, on_stderr, warn)
        status = programs.relay(["sbatch", *line.words({"quiet"} if hushed else ())], planned.stdin, heard, complained)
    if status and planned.changes and not receipts and any(map(_REFUSED_LIMITS.search, complaints)):
        warn(f"sbatch refused the job with {' '.join(planned.changes)}, so it is submitted again, unchanged.")
        return submit(unchanged, on_stdout, on_stderr, warn)
    return status


def _dependency(read: Draft, ledger: Ledger, settings: Settings) -> dict[str, str]:
    if settings.advise_only or not read.request.get("dependency"):
        return {}
    from runcast.schedulers.slurm import rescue

    return rescue.followed(read.request, ledger)


def _cuts(decisions: Sequence[Change], limits: Mapping[Resource, JobLimit]) -> Iterator[Cut]:
    for change in decisions:
        if not change.option:
            continue
        limit, text = limits[change.resource], change.option.partition("=")[2]
        amount = (parse_time if change.resource == "time" else parse_memory)(text) or 0
        if amount * limit.shares < (change.asked or math.inf):
            step = SLURM.directives[change.resource].step * limit.shares  # scontrol takes plain minutes and MiB
            asked = math.ceil(change.asked / step) if change.asked else "UNLIMITED"
            name = _SCONTROLS_NAMES.get(limit.option)
            yield Cut(change.resource, change.option, change.asked, name and f"{name}={asked}")


def _why_not_cut(read: Draft, where: site.Site, settings: Settings, inquiry: Inquiry | None) -> str | None:
    if inquiry and inquiry.fault:
        return f"Slurm can't say whether a job like it was just killed ({inquiry.fault})"
    if settings.rescue:
        from runcast.schedulers.slurm import rescue

        if obstacle := rescue.obstacle(read.request, read.recipe, where):
            return f"it couldn't be rescued, as {obstacle}"
    return None


def _sooner(planned: Plan, where: site.Site, ledger: Ledger, *, keep: bool) -> str | None:
    """It is only a hint, so no fault in it may change the submission."""
    read, cut = planned.draft, next((each for each in planned.cuts if each.resource == "time"), None)
    if not (read and cut and planned.changes):
        return None
    with suppress(Exception):
        from runcast.schedulers.slurm import sooner

        opened = sooner.opened_by(cut, read.request, where)
        if opened and (not keep or _hint_is_due(ledger, f"sooner {read.task}", _LOOK_EVERY_S)):
            return sooner.line(planned.command[1:], planned.stdin, read.request, opened, where, ledger.store)
    return None


def _hint_is_due(ledger: Ledger, task: str, every_s: float) -> bool:
    if ledger.is_recent(stem(task), every_s):
        return False
    ledger.mark(stem(task))
    return True


def _follow_up(
    planned: Plan, reserved: Path | None, job_id: str, cluster: str | None, warn: Callable[[str], None]
) -> None:
    if not planned.draft or not planned.folder:
        return
    planned = replace(planned, cluster=cluster or planned.cluster)
    care = planned.aftercare()

    def remember() -> None:
        if reserved:
            reserved.replace(care.ledger.path(job_id, "owed"))
            care.ledger.hand_in(job_id)
        else:
            spool.write(care.ledger.store, planned.record(job_id).submission)

    care.give(job_id, remember, warn)
