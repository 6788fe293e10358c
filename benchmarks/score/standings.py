"""Results beside the peers' recorded ones, and against the bars that each suite has to meet."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean, geometric_mean, median

from benchmarks.score.figures import Result
from benchmarks.score.tables import read_csv

_RECORDED = Path(__file__).parents[1] / "peers" / "recorded.csv"


@dataclass(frozen=True)
class Bar:
    """The highest ratios to the best peer, and the range of the percentage missed."""

    error: float
    limit: float
    fewest_missed: float
    most_missed: float


BARS = {
    "fit": Bar(0.92, 0.80, 2, 7),
    "memory": Bar(0.98, 1.00, 2, 7),
    "scale": Bar(0.90, 0.70, 0, 12),
    "transfer": Bar(1.00, 0.50, 0, 10),
    "workflow": Bar(1.00, 1.00, 0, 15),
    "replay": Bar(0.85, 0.95, 0, 6),
    "site": Bar(0.88, 0.95, 0, 6),
    "site-memory": Bar(0.88, 1.00, 0, 6),
    "personal": Bar(0.93, 1.00, 0, 5.5),
    "trace": Bar(1.00, 1.00, 0, 5.5),
    "nodes": Bar(1.00, 0.80, 0, 10),
    "wait": Bar(0.95, 0.95, 2, 7),
}


def of_case(case: str, result: Result) -> str:
    line = ""
    for figure in ("error", "limit"):
        rivals = _recorded(figure).get(case, {"no peer": math.nan})
        best = min(rivals, key=rivals.__getitem__)
        line += f"{figure} {getattr(result, figure):5.1f} ({best} {rivals[best]:.1f})".ljust(37)
    return f"{line}missed {result.missed:4.1f}%"


def of_suite(suite: str, results: dict[str, Result]) -> tuple[bool, str]:
    """Whether the suite meets its bar, and a line with its ratios."""
    (error, error_text), (limit, limit_text) = _against_best(results, "error"), _against_best(results, "limit")
    missed, bar = fmean(result.missed for result in results.values()), BARS[suite]
    holds = error <= bar.error and limit <= bar.limit and bar.fewest_missed <= missed <= bar.most_missed
    bars = f"bars {bar.error}, {bar.limit}, {bar.fewest_missed}-{bar.most_missed}%"
    return holds, f"{suite}: {error_text}; {limit_text}; missed {missed:.1f}%; {bars}"


def _against_best(results: dict[str, Result], figure: str) -> tuple[float, str]:
    """The ratio to the peer that does best over these cases, and words that say so."""
    if not results.keys() <= _recorded(figure).keys():
        return math.nan, f"{figure}: no peer"
    rivals = [_recorded(figure)[case] for case in results]
    overall = {peer: _mean(rival[peer] for rival in rivals) for peer in set.intersection(*map(set, rivals))}
    best = min(sorted(overall), key=overall.__getitem__)
    own = _mean(getattr(result, figure) for result in results.values())
    ratio = own / overall[best]
    each = [
        getattr(result, figure) / min(rival.values()) for result, rival in zip(results.values(), rivals, strict=True)
    ]
    cases = f"of each case's best: median {median(each):.2f}, {min(each):.2f} to {max(each):.2f}"
    return ratio, f"{figure} x{ratio:.2f} of {best} ({cases})"


def _mean(values: Iterable[float]) -> float:
    return geometric_mean(max(value, 1e-9) for value in values)


@cache
def _recorded(figure: str) -> dict[str, dict[str, float]]:
    """By case, then by peer."""
    cases: dict[str, dict[str, float]] = defaultdict(dict)
    for row in read_csv(_RECORDED):
        cases[row["case"]][row["peer"]] = float(row[figure])
    return dict(cases)
