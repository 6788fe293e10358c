"""Runs from sacct's text: one for each job attempt, with its steps folded in."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

from runcast.readers.figures import SLURM_ENDED
from runcast.readers.reading import NEVER_STARTED, REPEATED, UNFINISHED
from runcast.readers.sacct import layouts, values
from runcast.readers.sacct.values import COUNTS, MINUTES, REQUESTS, SECONDS, STATES, TIMES, TRES
from runcast.readers.source import Source
from runcast.run import SIGKILL_CODES, SIGNAL, Run, State

_WINDOW = 500  # jobs; a step is expected within this many of its job's row
_ORPHAN = "a step without its job"


@dataclass(slots=True)
class _JobRows:
    """A job's row, and what its steps add."""

    cells: list[str]
    peak_bytes: float = 0.0
    had_memory_kill: bool = False


def recognises(source: Source) -> bool:
    return layouts.find_layout(source.head) is not None


def read(source: Source) -> Iterator[Run]:
    layout = layouts.find_layout(source.head)
    if layout is None:
        raise source.error("this isn't sacct's output. Ask for it with -P and a header")
    names = layout.names
    if not {"jobid", "jobidraw"} & set(names):
        raise source.error("without JobID, steps can't be told from jobs. Add JobID to sacct's --format")
    if "state" not in names:
        source.warn("there is no State, so killed and running jobs pass for completed. Add it to --format")
    if not {"elapsed", "elapsedraw", "end"} & set(names):
        source.warn("there is no Elapsed, so run times are unknown. Add Elapsed and MaxRSS to sacct's --format")
    if layout.delimiter and source.ends_in_mid_line:
        source.warn("the last line has no end, so its last cell may be cut off")
    return source.kept(_runs(_attempts(layouts.rows(source, layout), names, source), names, source))


def _picker(names: Sequence[str], wanted: str) -> Callable[[list[str]], tuple[str, ...]]:
    """Picks these cells from a row; of `a/b`, the first that is there. An absent one is the row's last, a blank."""
    places = (next((names.index(n) for n in choice.split("/") if n in names), -1) for choice in wanted.split())
    return itemgetter(*places)


def _attempts(rows: Iterator[list[str]], names: Sequence[str], source: Source) -> Iterator[_JobRows]:
    at_id = names.index("jobid" if "jobid" in names else "jobidraw")
    # Without Start, the attempts of a requeued job differ only in how they went.
    identity = _picker(names, "cluster jobid/jobidraw submit " + ("start" if "start" in names else "state elapsed"))
    step_figures = _picker(names, "tresusageintot maxrss ntasks nnodes/allocnodes alloctres state")
    is_cut_step = _cut_step_test(names)
    latest: dict[str, _JobRows] = {}
    window: dict[str, _JobRows] = {}
    seen: set[str] = set()
    attempt = None
    for cells in rows:
        cells.append("")
        job_id, dot, _ = cells[at_id].partition(".")
        is_cut = not dot and job_id[-1] == "+"
        if dot or (is_cut and is_cut_step(cells, attempt)):
            if job := (attempt if is_cut else latest.get(job_id)):
                _fold(job, *step_figures(cells))
            else:
                cause = f"a step of job {job_id} doesn't follow its job's row"
                source.warn_once(_ORPHAN, f"{cause}. Keep sacct's rows whole and in their order")
                source.skipped[_ORPHAN] += 1
            continue
        key = "|".join(identity(cells)) + (str(len(seen)) if is_cut else "")
        attempt = _JobRows(cells)
        if key in window:
            source.skipped[REPEATED] += 1
            attempt = window[key]
            attempt.cells = cells
        elif key in seen:
            source.skipped[REPEATED] += 1
        else:
            if len(window) >= 2 * _WINDOW:
                yield from map(window.pop, list(window)[:_WINDOW])
                latest = {kept.cells[at_id]: kept for kept in window.values()}
            window[key] = attempt
            seen.add(key)
        latest[job_id] = attempt
    yield from window.values()


def _cut_step_test(names: Sequence[str]) -> Callable[[list[str], _JobRows | None], bool]:
    """A narrow JobID column may cut an id before its dot, as in `12345678_10+`."""
    pick = _picker(names, "jobid/jobidraw jobidraw jobname maxrss ntasks partition/user/timelimit")

    def is_step(cells: list[str], job: _JobRows | None) -> bool:
        cut_id, raw_id, name, max_rss, tasks, of_jobs_only = pick(cells)
        if job is None or not pick(job.cells)[0].startswith(cut_id[:-1]):
            return False
        lacks_what_jobs_have = pick(job.cells)[-1] and not of_jobs_only
        return bool("." in raw_id or name in ("batch", "extern") or max_rss or tasks or lacks_what_jobs_have)

    return is_step


def _fold(job: _JobRows, usage: str, max_rss: str, tasks: str, node_count: str, tres: str, state: str) -> None:
    nodes = COUNTS[node_count] or TRES[tres].nodes
    if usage and (peak := values.used_memory(usage)):
        peak /= nodes or 1
    elif (peak := values.size(max_rss)) and nodes and tasks != "1":  # MaxRSS is one task's
        peak *= math.ceil((COUNTS[tasks] or 1) / nodes)
    if peak and peak > job.peak_bytes:
        job.peak_bytes = peak
    if STATES[state] == "OUT_OF_MEMORY":
        job.had_memory_kill = True


def _runs(attempts: Iterator[_JobRows], names: Sequence[str], source: Source) -> Iterator[Run | str]:
    pick = _picker(
        names,
        "jobid/jobidraw jobname comment cluster user partition state exitcode nodelist submit start end "
        "elapsedraw/elapsed timelimitraw/timelimit alloccpus/ncpus nnodes/allocnodes reqmem alloctres totalcpu maxrss",
    )
    runtimes = SECONDS if "elapsedraw" in names else TIMES
    limits = MINUTES if "timelimitraw" in names else TIMES
    moment = values.clock(source.options.timezone)
    for attempt in attempts:
        (job_id, name, comment, cluster, user, partition, state_cell, exit_code, node_list, submit, start, end,
         elapsed, limit, cpu_count, node_count, memory, allocated, cpu_time, rss) = pick(attempt.cells)  # fmt: skip
        word = STATES[state_cell] or ("COMPLETED" if exit_code in ("", "0:0") else "FAILED")
        if not (state := SLURM_ENDED.get(word)):
            yield UNFINISHED
            continue
        runtime_s, started, ended = runtimes[elapsed], moment(start), moment(end)
        if runtime_s is None and started and ended and ended >= started:
            runtime_s = ended - started
        has_no_place = start in ("None", "Unknown") or node_list.startswith(("None assign", "None assi+"))
        if has_no_place or "[" in job_id or (runtime_s == 0 and state == "cancelled"):
            yield NEVER_STARTED
            continue
        peak = attempt.peak_bytes or values.size(rss)
        tres = TRES[allocated]
        cpus, nodes = COUNTS[cpu_count] or tres.cpus, COUNTS[node_count] or tres.nodes
        request = _per_node(REQUESTS[memory], tres.memory_bytes, cpus, nodes)
        task, name = values.task_and_name(name, comment) if comment else (name, name)
        observed = {"cpu_s": cpu_s} if (cpu_s := TIMES[cpu_time]) else {}
        if state == "failed" and exit_code in SIGKILL_CODES:
            observed[SIGNAL] = 9.0
        yield Run(
            task=task or source.task(),
            id=job_id,
            name=name or None,
            cluster=cluster or None,
            source="sacct",
            state=true_state(state, peak, request, attempt.had_memory_kill),
            runtime_s=runtime_s,
            peak_memory_bytes=peak,
            requested_s=limits[limit] or None,
            requested_memory_bytes=request,
            cpus=cpus,
            gpus=tres.gpus,
            nodes=nodes,
            submitted=moment(submit),
            started=started,
            ended=ended,
            user=user or None,
            machine=partition or None,
            observed=observed,
        )


def _per_node(
    request: tuple[float, str] | None, allocated: float | None, cpus: float | None, nodes: float | None
) -> float | None:
    # From 21.08 ReqMem has no unit, and is the request before placement: more nodes, CPUs or GPUs add to the limit.
    if request is None or (request[1] == "c" and not cpus) or (allocated and not request[1]):
        return allocated and allocated / (nodes or 1)
    memory, per = request
    return memory if per == "n" else memory * ((cpus or 1) if per == "c" else 1) / (nodes or 1)


def true_state(state: State, peak: float | None, request: float | None, had_memory_kill: bool) -> State:
    """Without cgroups, Slurm reports a memory kill as a failure."""
    return "out_of_memory" if state == "failed" and (had_memory_kill or (peak or 0) > (request or math.inf)) else state
