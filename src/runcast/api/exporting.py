"""Resource settings for workflow engines, each in its own language."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runcast import settings
from runcast.engines import EXPORTED, HTCONDOR, engine_of
from runcast.errors import InputError, listed, suggestion
from runcast.limits.distribution import score_of
from runcast.prediction.formulas import LATEST_RUNS, SIZE
from runcast.prediction.fresh_models import FreshModels
from runcast.prediction.lookup import find_task, no_runs, runs_of
from runcast.readers.dag import read_dag
from runcast.resources import RESOURCES
from runcast.run import Task, current_user
from runcast.settings import Settings
from runcast.store.database import Store, open_store
from runcast.store.folder import StorePath
from runcast.units import counted
from runcast.workflows.dagman import workflow_of_dag
from runcast.workflows.exports import htcondor, nextflow, snakemake
from runcast.workflows.exports.amounts import Amounts, amounts_of
from runcast.workflows.graph import graph_of
from runcast.workflows.past_runs import PastRuns
from runcast.workflows.sizes import sized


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
    if engine not in EXPORTED:
        raise InputError(f'there is no export for "{engine}".{suggestion(engine, EXPORTED)}')
    if (inputs and engine != "nextflow") or (dag and (engine != "htcondor" or tasks)):
        raise InputError("input variables are for nextflow, and a DAG is for htcondor, in place of tasks.")
    in_force = settings.load(risk)
    in_force = in_force._replace(time_ceiling=max_time_s or in_force.time_ceiling)
    in_force = in_force._replace(memory_ceiling=max_memory_bytes or in_force.memory_ceiling)
    variables = {task: list(map(nextflow.checked_variable, names)) for task, names in (inputs or {}).items()}
    with open_store(store) as opened:
        if dag:
            return _for_dag(Path(dag), PastRuns(opened, user), FreshModels(opened), in_force)
        chosen = _chosen(opened, tasks, user, engine)
        for name in variables.keys() - chosen.keys():
            raise InputError(f'there is no process "{name}" to export.{suggestion(name, chosen)}')
        models, found = FreshModels(opened), {}
        for name, task in chosen.items():
            runs, by_size = runs_of(opened, task, latest=LATEST_RUNS), engine == "snakemake" or name in variables
            found[name] = amounts_of(models, task, runs, EXPORTED[engine], in_force, by_size=by_size)
    usable = {name: amounts for name, amounts in found.items() if amounts}
    if not usable:
        raise InputError(f"no run of {listed(found)} finished or ran out of anything, so there is nothing to export.")
    warnings = _warnings(found)
    if engine == "htcondor":
        return Export(htcondor.submit_lines(usable, in_force.risk), tuple(warnings))
    if engine == "nextflow":
        if flat := [name for name in variables if not any(each.formula for each in found[name].values())]:
            warnings.append(f"the runs of {listed(flat)} have no {SIZE}, so the limits are constants.")
        return Export(nextflow.config(usable, variables, in_force.risk), tuple(warnings))
    if refused := [name for name in usable if not snakemake.can_be_set(name)]:
        warnings.append(f"Snakemake can't set resources by the name {listed(refused)}. See `not-set` in the profile.")
    return Export(snakemake.profile(usable, in_force.risk), tuple(warnings))


def _chosen(store: Store, names: Sequence[str], user: str | None, engine: str) -> dict[str, Task]:
    if not (infos := store.tasks()):
        raise no_runs(store)
    owner, foreign = user or store.only_owner() or current_user(), EXPORTED.keys() - {engine}
    mine = ((info.name, store.newest(info.task)) for info in infos if info.owner in ("", owner))
    if not (names := names or [name for name, run in mine if run and engine_of(run.source).name not in foreign]):
        owners = sorted({info.owner for info in infos} - {""})
        others = f", or pick a user with --user: {listed(owners)}" if owners else ""
        raise InputError(f"{owner} has no tasks for {engine}. Name some{others}.")
    return {name: find_task(store, name, user) for name in names}


def _warnings(found: Mapping[str, Amounts]) -> list[str]:
    warnings = []
    for resource in RESOURCES:
        if lacking := [name for name, amounts in found.items() if resource not in amounts]:
            warnings.append(f"no run tells the {resource} of {listed(lacking)}, so that is left as it is.")
    if cut := [name for name, amounts in found.items() if any(amount.cut for amount in amounts.values())]:
        warnings.append(f"the ceiling is below what {listed(cut)} may need, so kills are likelier than the risk says.")
    for name, amounts in found.items():
        for resource, amount in amounts.items():
            if amount.over_ceiling:
                warnings.append(f"{counted(amount.over_ceiling, 'past run')} of {name} passed the {resource} ceiling.")
    return warnings


def _for_dag(path: Path, history: PastRuns, models: FreshModels, in_force: Settings) -> Export:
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
    found = {t.name: amounts_of(models, t, history.runs(t), HTCONDOR, in_force, by_size=True) for t in sizes}
    usable = {t.name: htcondor.Nodes(found[t.name], list(sizes[t].items())) for t in sizes if found[t.name]}
    if not usable:
        raise InputError(f"no run tells of any job that {path} declares. Import its node log with `runcast import`.")
    warnings = _warnings(found)
    if unknown:
        warnings.append(f"there are no runs of {listed(unknown)}, so those nodes are left as they are.")
    if nested:
        warnings.append(f"VARS can't reach {listed(nested)}. Export each splice's or sub-DAG's own file.")
    return Export(htcondor.dag_vars(usable, in_force.risk), tuple(warnings))
