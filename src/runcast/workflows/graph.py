"""A workflow that has yet to run: its steps, the files between them, and what waits for what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from runcast.errors import InputError, suggestion
from runcast.run import Job

_LONGEST_CYCLE_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Step:
    """One task of a workflow. An `idle` one only orders others. Its runs may be stored under one of `aliases`."""

    id: str
    job: Job
    parents: Sequence[str] = ()
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    idle: bool = False
    aliases: Sequence[str] = ()


@dataclass(frozen=True)
class Workflow:
    """`sizes` has the bytes of the files that exist already; `notes` say what the steps leave out."""

    name: str
    steps: Sequence[Step]
    sizes: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    machines: Mapping[str, int | None] = field(default_factory=dict)  # those that its file lists, with their cores


@dataclass(frozen=True)
class Graph:
    """Steps by their position. In `order`, each comes after its parents."""

    children: list[list[int]]
    parent_counts: list[int]
    order: list[int]


def graph_of(workflow: Workflow) -> Graph:
    """Refuses a repeated id, a missing parent and a cycle."""
    positions: dict[str, int] = {}
    for position, step in enumerate(workflow.steps):
        if positions.setdefault(step.id, position) != position:
            raise InputError(f'{workflow.name}: two tasks have the id "{step.id}". Rename one.')
    children: list[list[int]] = [[] for _ in workflow.steps]
    counts = []
    for position, step in enumerate(workflow.steps):
        parents = dict.fromkeys(step.parents)
        for parent in parents:
            if parent not in positions:
                raise InputError(
                    f'{workflow.name}: the parent "{parent}" of task "{step.id}" is missing. '
                    f"Add it, or drop the dependency.{suggestion(parent, positions)}"
                )
            children[positions[parent]].append(position)
        counts.append(len(parents))
    order = _parents_first(children, counts)
    if len(order) < len(counts):
        cycle = _cycle(workflow, positions, set(order))
        shown = cycle if len(cycle) <= _LONGEST_CYCLE_SHOWN else [*cycle[: _LONGEST_CYCLE_SHOWN - 2], "...", cycle[-1]]
        raise InputError(
            f"{workflow.name}: these tasks wait for one another in a cycle: {' -> '.join(shown)}. "
            "Drop one of those dependencies."
        )
    return Graph(children, counts, order)


def _parents_first(children: list[list[int]], parent_counts: list[int]) -> list[int]:
    """Leaves out the steps in a cycle, and those after one."""
    waiting = list(parent_counts)
    order = [step for step, count in enumerate(waiting) if not count]
    for step in order:  # it grows as it is read
        for child in children[step]:
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    return order


def _cycle(workflow: Workflow, positions: Mapping[str, int], ordered: set[int]) -> list[str]:
    """Every step that can't be ordered has a parent that can't, so a walk upward has to repeat itself."""
    name = next(name for name, position in positions.items() if position not in ordered)
    walked: dict[str, int] = {}
    while name not in walked:
        walked[name] = len(walked)
        name = next(parent for parent in workflow.steps[positions[name]].parents if positions[parent] not in ordered)
    return [name, *reversed(list(walked)[walked[name] :])]


def time_to_end(graph: Graph, durations: Sequence[float]) -> list[float]:
    """For each step, the length of the longest chain that starts with it."""
    lengths = [0.0] * len(durations)
    for step in reversed(graph.order):
        lengths[step] = durations[step] + max((lengths[child] for child in graph.children[step]), default=0.0)
    return lengths


def critical_path(graph: Graph, durations: Sequence[float]) -> list[int]:
    """The longest chain: no number of cores finishes the workflow sooner."""
    lengths = time_to_end(graph, durations)
    path: list[int] = []
    choices = [step for step, count in enumerate(graph.parent_counts) if not count]
    while choices:
        path.append(max(choices, key=lengths.__getitem__))
        choices = graph.children[path[-1]]
    return path
