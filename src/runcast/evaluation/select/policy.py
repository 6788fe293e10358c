"""Which of two models to prefer, and the three filters that leave one. They see validation scores only."""

import math
from collections.abc import Callable, Hashable, Sequence

from runcast.evaluation.select.result import Member, Scores, SelectionPolicy, Verdict

_GROUPS: dict[int, Callable[[Member], Hashable]] = {
    1: lambda member: (member.regressor, member.training_set),
    2: lambda member: member.regressor,
    3: lambda member: None,
}


def choose(members: Sequence[Member], policy: SelectionPolicy) -> tuple[Member, tuple[Verdict, ...]]:
    """The policy isn't transitive, so order counts: within a group, each member challenges the best so far."""
    trace, left = [], [member for member in members if not member.looks_like]
    for number, group_of in _GROUPS.items():
        best: dict[Hashable, Member] = {}
        for member in left:
            if (holder := best.setdefault(group_of(member), member)) is not member:
                wins, reason = challenge(holder.validation, member.validation, policy)
                winner, loser = (member, holder) if wins else (holder, member)
                best[group_of(member)] = winner
                trace.append(Verdict(number, winner.name, loser.name, reason))
        left = list(best.values())
    return left[0], tuple(trace)


def challenge(holder: Scores, challenger: Scores, policy: SelectionPolicy) -> tuple[bool, str]:
    """Whether the challenger wins, and why the winner does. In a tie, the holder stays."""
    if holder.mape is None and challenger.mape is None:
        return challenger.upp < holder.upp, "neither ever overpredicts"
    if holder.mape is None or challenger.mape is None:
        return holder.mape is None, "the other never overpredicts"
    if holder.upp == challenger.upp:
        low, high = sorted((holder.mape, challenger.mape))
        errors = f"MAPE {low:.1f}% against {high:.1f}%" if low < high else "the same MAPE"
        return challenger.mape < holder.mape, f"the same UPP, and {errors}"
    safer, other = sorted((holder, challenger), key=lambda scores: scores.upp)
    worth_it, reason = _worth_it(safer, other, policy)
    return worth_it == (safer is challenger), reason


def _worth_it(safer: Scores, other: Scores, policy: SelectionPolicy) -> tuple[bool, str]:
    fall = 100 * (other.upp - safer.upp) / other.upp
    rises = {name.upper(): _rise(getattr(other, name), getattr(safer, name)) for name in ("mae", "rmse", "mape")}
    if max(rises.values()) < 0:
        return True, f"UPP is {fall:.0f}% lower, and every error is lower too"
    if policy.max_mape_rise is None:
        name, allowed = max(rises, key=rises.__getitem__), policy.weight * fall
        worth_it = rises[name] < allowed
    else:
        name, allowed = "MAPE", policy.max_mape_rise
        worth_it = rises[name] <= allowed
    change = f"{name} {abs(rises[name]):.0f}% {'lower' if rises[name] < 0 else 'higher'}"
    return (
        worth_it,
        f"{'' if worth_it else 'the other has '}UPP {fall:.0f}% lower, {change} (a rise of {allowed:.0f}% allowed)",
    )


def _rise(before: float, after: float) -> float:
    return 100 * (after - before) / before if before else math.inf
