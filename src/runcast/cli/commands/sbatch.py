import shlex
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TextIO

import click

from runcast.cli import output
from runcast.cli.untouched import Untouched, risk_in
from runcast.resources import RESOURCES

if TYPE_CHECKING:
    from runcast.api.slurm_sbatch import Plan

_OPTIONS = (
    ("--dry-run", "Print the sbatch line, and submit nothing."),
    ("--risk R", "The chance of going over each limit. Default: 0.01, or as configured."),
    ("--thrifty", "Reserve least, counting reruns. The risk then holds over all jobs, and not for each."),
    ("--lower-memory", "Lower memory too. Slurm only samples it, so a short peak may have gone unseen."),
    ("--rescue", "If runcast's limit kills the job, run it again with your request. Adds one small job to the queue."),
    ("--advise-only", "Say what would do, and learn from the job, but change nothing."),
)


@click.command(cls=Untouched, own_options=_OPTIONS)
@click.pass_context
def command(context: click.Context) -> int:
    """Submit a job as sbatch does, with the time and memory that it needs.

    The arguments, stdout and exit status are sbatch's. Limits in the script are the ceiling, and limits on the
    command line are left alone. With too few runs to go by, or any fault of runcast's, the job goes in unchanged.

    \b
    Example:
      runcast sbatch align.sh sample7.fastq --threads 8
      runcast sbatch --dry-run --risk 0.05 --array 1-40 sweep.sh
    """
    from runcast.api import slurm_sbatch

    given, arguments, reads_stdin = slurm_sbatch.own_options(context.args)
    if "help" in given:
        output.say(context.get_help())
        return 0
    if given.get("store"):
        context.meta["runcast.store"] = given["store"]
    typed_in = sys.stdin is None or sys.stdin.isatty()
    plan = slurm_sbatch.plan(
        arguments,
        sys.stdin.buffer.read() if reads_stdin and not typed_in else None,
        risk=risk_in(given, context),
        lower_memory="lower-memory" in given,
        thrifty="thrifty" in given,
        dry_run="dry-run" in given,
        rescue="rescue" in given,
        advise_only="advise-only" in given,
        store=context.meta.get("runcast.store"),
    )
    if not {"usage", "version"} & set(given):
        _explain(plan, quiet="quiet" in given)
    if "dry-run" in given:
        output.say(shlex.join(plan.command))
        return 0
    return slurm_sbatch.submit(plan, _writer(sys.stdout), _writer(sys.stderr), output.warn)


def _explain(plan: "Plan", quiet: bool) -> None:
    if plan.obstacle:
        output.warn(f"limits unchanged: {plan.obstacle}.")
    for note in () if quiet else notes(plan):
        output.note(note, "runcast")
    for warning in plan.warnings:
        output.warn(warning)


def notes(plan: "Plan", unasked: bool = False) -> Iterator[str]:
    """What becomes of each limit, and why. To someone who ran plain sbatch, only what helps."""
    reasons = {decision.reason for decision in plan.decisions}
    if len(reasons) == 1 and not (plan.is_news or unasked):
        yield f"limits unchanged: {reasons.pop()}."
        return
    for decision in plan.worth_telling:
        if unasked and not (decision.option or decision.is_offer or decision.is_outlook):
            continue
        show = RESOURCES[decision.resource].show
        instead = f" instead of {show(decision.asked) if decision.asked else 'no limit'}"
        what = f"{decision.option}{instead}" if decision.option else f"{decision.resource} unchanged"
        if decision.option and not plan.changes:
            what = f"would set {what}"
        where = " With plain sbatch, that goes on a #RUNCAST line." if unasked and decision.is_offer else ""
        yield f"{what}: {decision.reason}.{where}"
    if plan.sooner:
        yield plan.sooner


def _writer(stream: TextIO) -> Callable[[bytes], None]:
    def write(data: bytes) -> None:
        stream.buffer.write(data)
        stream.buffer.flush()

    return write
