"""The partition that a cut opens to a job, where that would start it much sooner."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runcast.run import NO_LIMIT_S, current_user
from runcast.schedulers.slurm import options, script
from runcast.schedulers.slurm.ledger import Cut
from runcast.schedulers.slurm.limits import limits_of, margin_in
from runcast.schedulers.slurm.request import Request, parse_time
from runcast.schedulers.slurm.site import Site
from runcast.units import format_duration

_PATIENCE_S = 1.0  # a submission waits for this
_MOST_PARTITIONS = 3
_SOONER_BY_S, _SOONER_SHARE = 300.0, 0.5


def opened_by(cut: Cut, request: Request, site: Site) -> list[str]:
    """The partitions whose longest time lies between the cut and the request, the shortest first."""
    if request.deferred_by or request.get("reservation") or request.get("clusters"):
        return []
    if not (home := site.partition(request.get("partition"))) or not home.name:
        return []
    ask_s, longest = parse_time(cut.option.partition("=")[2]) or NO_LIMIT_S, {}
    for each in site.partitions:
        if (
            (other := site.partition(each.name))
            and not other.preempts
            and (request.wants_gpus or not other.is_for_gpus)
        ):
            most = limits_of(request, other)["time"].most
            if other.name != home.name and ask_s * margin_in(other, home) <= most < (cut.asked or NO_LIMIT_S):
                longest[other.name or ""] = most
    return sorted(longest, key=longest.__getitem__)[:_MOST_PARTITIONS]


def line(
    arguments: Sequence[str], stdin: bytes | None, request: Request, names: Sequence[str], site: Site, folder: Path
) -> str | None:
    """`arguments` are sbatch's, with the cut."""
    from runcast.prediction.wait import live
    from runcast.schedulers.slurm import listing, waits

    queue, home = listing.everyones(patience_s=_PATIENCE_S), site.partition(request.get("partition"))
    if not (home and home.name and (site.hides_jobs or any(job.stage != "ended" for job in queue))):
        return None
    given, names = options.parse(arguments, script.is_script), [home.name, *names]
    lines = ([f"--partition={name}", *given.words({"partition", "quiet"})] for name in names)
    with ThreadPoolExecutor(len(names)) as pool:
        trials = list(pool.map(lambda words: waits.trial(words, stdin, _PATIENCE_S), lines))
    ask_s = parse_time(given.values["time"])
    requests = [live.Request(current_user(), name, request.cpus or 1, ask_s, request.gpus or 0) for name in names]
    here, *others = waits.Forecaster(folder, site).if_submitted(queue, requests, trials)
    if here and any(wait and wait.basis == "slurm" for wait in others):  # like with like
        here, *others = (None if each.wait_s is None else waits.Wait(each.wait_s, None, "slurm") for each in trials)
    taken = [
        (wait, name)
        for wait, name, each in zip(others, names[1:], trials[1:], strict=True)
        if wait and each.wait_s is not None
    ]
    if not (here and taken):
        return None
    wait, name = min(taken, key=lambda pair: pair[0].expected_s)
    if wait.expected_s > min(_SOONER_SHARE * here.expected_s, here.expected_s - _SOONER_BY_S):
        return None
    there, now = (format_duration(round(each.expected_s / 60) * 60) for each in (wait, here))
    when = "at once" if wait.expected_s < 30 else f"in {there}"
    whose = ", by Slurm's estimate" if "slurm" in (wait.basis, here.basis) else ""
    fits = f"with this limit it fits the partition {name}"
    return f"{fits}, and would start there {when} instead of in {now}{whose}. See `runcast advise`."
