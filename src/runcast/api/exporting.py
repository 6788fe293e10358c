"""Resource settings for workflow engines, each in its own language."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runcast import settings
from runcast.errors import InputError, suggestion
from runcast.limits.distribution import score_of
from runcast.prediction.formulas import LATEST_RUNS, SIZE
from runcast.prediction.questions import find_task, no_runs
from runcast.readers.dag import read_dag
from runcast.run import Task
from runcast.schedulers.slurm.programs import current_user
from runcast.settings import Settings
from runcast.store.database import Store, open_store
from runcast.store.folder import StorePath
from runcast.units import counted
from runcast.workflows.dagman import workflow_of_dag
from runcast.workflows.exports import htcondor, nextflow, snakemake
from runcast.workflows.exports.requests import Requests, requests_of
from runcast.workflows.graph import graph_of
from runcast.workflows.history import History
from runcast.workflows.names import listed
from runcast.workflows.sizes import sized

_ENGINES = ("snakemake", "nextflow", "htcondor")


@dataclass(frozen=True)
class Export:
    """The file's text, and what its user should know."""

    text: str
    warnings: tuple[str, ...]


def export(
    engine: str,
    tasks: Sequence[str] = (),
    *,
    inputs: Mapping[str, Sequence[str]] | None = None,
    dag: str | os.PathLike[str] | None = None,
    risk: float | None = None,
    max_time_s: float | None = None,
    max_memory_bytes: float | None = None,
    user: str | None = None,
    store: StorePath = None,
) -> Export:
    """Limits for these tasks, or for all of one's own that no other engine ran.

    The engine is "snakemake", "nextflow" or "htcondor".
    For Nextflow, `inputs` has the variables that hold each process's input files. For HTCondor, `dag` asks for
    VARS for that DAG's nodes instead of submit lines. The two ceilings beat the configured ones.
    """
    if engine not in _ENGINES:
        raise InputError(f'there is no export for "{engine}".{suggestion(engine, _ENGINES)}')
    if (inputs and engine != "nextflow") or (dag and (engine != "htcondor" or tasks)):
        raise InputError("input variables are for nextflow, and a DAG is for htcondor, in place of tasks.")
    in_force = settings.load(risk)
    in_force = replace(
        in_force,
        time_ceiling=max_time_s or in_force.time_ceiling,
        memory_ceiling=max_memory_bytes or in_force.memory_ceiling,
    )
    variables = {task: list(map(nextflow.checked_variable, names)) for task, names in (inputs or {}).items()}
    with open_store(store) as opened:
        if dag:
            return _for_dag(Path(dag), History(opened, user), in_force)
        chosen = _chosen(opened, tasks, user, engine)
        for name in variables.keys() - chosen.keys():
            raise InputError(f'there is no process "{name}" to export.{suggestion(name, chosen)}')
        found = _requests(opened, chosen, in_force, lambda name: engine == "snakemake" or name in variables)
    usable = {name: requests for name, requests in found.items() if requests}
    if not usable:
        raise InputError(f"no run of {listed(found)} finished or ran out of anything, so there is nothing to export.")
    warnings = _warnings(found)
    if engine == "htcondor":
        return Export(htcondor.submit_lines(usable, in_force.risk), tuple(warnings))
    if engine == "nextflow":
        if flat := [name for name in variables if not any(r.formula.variables for r in found[name].values())]:
            warnings.append(f"the runs of {listed(flat)} have no {SIZE}, so the limits are constants.")
        return Export(nextflow.config(usable, variables, in_force.risk), tuple(warnings))
    if refused := [name for name in usable if not snakemake.can_be_set(name)]:
        warnings.append(f"Snakemake can't set resources by the name {listed(refused)}. See `not-set` in the profile.")
    return Export(snakemake.profile(usable, in_force.risk), tuple(warnings))


def _chosen(store: Store, names: Sequence[str], user: str | None, engine: str) -> dict[str, list[Task]]:
    """By name. A rule that both the plugin and `sync` have recorded is two tasks, and both count."""
    infos = store.tasks()
    if not infos:
        raise no_runs(store)
    owners = {info.owner for info in infos} - {""}
    owner = user or (min(owners) if len(owners) == 1 else current_user())
    mine = defaultdict(list)
    for info in infos:
        is_foreign = (store.first_source(info.task) or "").partition("+")[0] in set(_ENGINES) - {engine}
        if info.owner in ("", owner) and (names or not is_foreign):
            mine[info.name].append(info.task)
    if not (names or mine):
        others = f", or pick a user with --user: {listed(sorted(owners))}" * bool(owners)
        raise InputError(f"{owner} has no tasks for {engine}. Name some{others}.")
    return {name: mine.get(name) or [find_task(store, name, user)] for name in names or mine}


def _requests(
    store: Store, chosen: Mapping[str, Sequence[Task]], in_force: Settings, by_size: Callable[[str], bool]
) -> dict[str, Requests]:
    return {
        name: requests_of(list(store.runs(tasks, latest=LATEST_RUNS)), in_force, by_size=by_size(name))
        for name, tasks in chosen.items()
    }


def _warnings(found: Mapping[str, Requests]) -> list[str]:
    warnings = []
    for resource in ("time", "memory"):
        if lacking := [name for name, requests in found.items() if resource not in requests]:
            warnings.append(f"no run tells the {resource} of {listed(lacking)}, so that is left as it is.")
    if cut := [name for name, requests in found.items() if any(request.cut for request in requests.values())]:
        warnings.append(f"the ceiling is below what {listed(cut)} may need, so kills are likelier than the risk says.")
    for name, requests in found.items():
        for resource, request in requests.items():
            if request.over_ceiling:
                warnings.append(f"{counted(request.over_ceiling, 'past run')} of {name} passed the {resource} ceiling.")
    return warnings


def _for_dag(path: Path, history: History, in_force: Settings) -> Export:
    dag = read_dag(path)
    workflow = workflow_of_dag(str(path), dag)
    tasks = [history.task_of(step) for step in workflow.steps]
    steps = sized(workflow, graph_of(workflow), tasks, history)
    nodes = {node.id: node for node in dag.nodes}
    sizes: dict[Task, dict[str, float | None]] = defaultdict(dict)
    unknown, nested = [], []
    for step, task, job, log_sd in zip(workflow.steps, tasks, steps.jobs, steps.log_sds, strict=True):
        node = nodes[job.name or step.id]
        if node.idle:
            continue
        if not (name := node.spelling):
            nested.append(node.id)
        elif task is None:
            unknown.append(node.id)
        elif isinstance(size := job.features.get(SIZE), float):  # a node's jobs share its VARS
            sizes[task][name] = max(size * math.exp(score_of(in_force.risk) * log_sd), sizes[task].get(name) or 0)
        else:
            sizes[task].setdefault(name, None)
    found = {task.name: requests_of(history.runs(task), in_force, by_size=True) for task in sizes}
    usable = {t.name: htcondor.Nodes(found[t.name], list(sizes[t].items())) for t in sizes if found[t.name]}
    if not usable:
        raise InputError(f"no run tells of any job that {path} declares. Import its node log with `runcast import`.")
    warnings = _warnings(found)
    if unknown:
        warnings.append(f"there are no runs of {listed(unknown)}, so those nodes are left as they are.")
    if nested:
        warnings.append(f"VARS can't reach {listed(nested)}. Export each splice's or sub-DAG's own file.")
    return Export(htcondor.dag_vars(usable, in_force.risk), tuple(warnings))
