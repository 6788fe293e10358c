"""How a campaign stands: its runs, what they cost, and what that saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Literal

from runcast.campaigns import budget
from runcast.campaigns.attempts import STDERR, Attempt
from runcast.campaigns.budget import Bid, Cost
from runcast.campaigns.campaign import Campaign, Setting
from runcast.campaigns.plan import Planned
from runcast.run import Run, Scale, State

Stage = State | Literal["waiting", "over_budget", "started"]
History = Sequence[tuple[Attempt, Run | None]]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A run of the plan. `expected_s` is for one that hasn't ended; `problem` for one that ended badly."""

    name: str
    scale: Scale
    machine: str
    parameters: Mapping[str, Setting]
    nodes: int
    state: Stage
    runtime_s: float | None = None
    expected_s: float | None = None
    problem: str | None = None
    folder: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Costs are wall time × nodes. `spent_s` counts every attempt, even at runs that the file no longer lists.

    `saving` is what the completed small runs would have cost at `full_scale_s` each, over all that was spent.
    `full_scale_s` is the mean cost of the full-scale runs: measured if any has completed, else predicted.
    """

    task: str
    folder: Path
    runs: tuple[Entry, ...]
    budget_s: float
    spent_s: float
    to_come_s: float | None
    full_scale_s: float | None
    saving: float | None


def summarise(campaign: Campaign, plan: Sequence[Planned], history: History, costs: Sequence[Cost | None]) -> Summary:
    latest = {attempt.key: (attempt, run) for attempt, run in history}
    spent_s = sum((run.runtime_s or 0) * attempt.order.nodes for attempt, run in history if run)
    entries = [
        _entry(planned, latest.get(planned.key), cost, campaign.budget_s - spent_s)
        for planned, cost in zip(plan, costs, strict=True)
    ]
    full = [entry for entry in entries if entry.scale == "full"]
    full_costs = [(entry.runtime_s or 0) * entry.nodes for entry in full if entry.state == "completed"]
    full_costs = full_costs or [entry.expected_s * entry.nodes for entry in full if entry.expected_s]
    full_scale_s = fmean(full_costs) if full_costs else None
    small = sum(entry.scale == "down" and entry.state == "completed" for entry in entries)
    to_come = [entry.expected_s * entry.nodes for entry in entries if entry.expected_s]
    return Summary(
        task=campaign.task,
        folder=campaign.folder,
        runs=tuple(entries),
        budget_s=campaign.budget_s,
        spent_s=spent_s,
        to_come_s=sum(to_come) if to_come else None,
        full_scale_s=full_scale_s,
        saving=small * full_scale_s / spent_s if small and full_scale_s and spent_s else None,
    )


def _entry(planned: Planned, last: tuple[Attempt, Run | None] | None, cost: Cost | None, left_s: float) -> Entry:
    attempt, run = last or (None, None)
    state: Stage = "waiting" if budget.is_affordable(Bid(cost, planned.nodes, None), left_s) else "over_budget"
    if attempt:
        state = run.state if run else "started"
    return Entry(
        name=planned.key,
        scale=planned.scale,
        machine=planned.machine.name,
        parameters=planned.values,
        nodes=planned.nodes,
        state=state,
        runtime_s=run.runtime_s if run else None,
        expected_s=cost.expected_s if cost and (not run or run.state == "cancelled") else None,
        problem=problem_of(attempt, run) if attempt and run else None,
        folder=attempt.folder if attempt else None,
    )


def problem_of(attempt: Attempt, run: Run) -> str | None:
    """Why it didn't complete: for a failure, with the last thing that it said."""
    if run.state != "failed":
        return {
            "timeout": "killed at its time limit, or at the end of the budget",
            "out_of_memory": "killed for its memory",
            "cancelled": "ended from outside",
        }.get(run.state)
    try:
        with (attempt.folder / STDERR).open("rb") as file:
            file.seek(max(file.seek(0, 2) - 4096, 0))
            said = file.read().decode(errors="replace").strip().rpartition("\n")[2].strip()[:200]
    except OSError:
        said = ""
    return f"exit status {float(run.observed.get('exit_status', 1)):.0f}{said and ': '}{said}"
